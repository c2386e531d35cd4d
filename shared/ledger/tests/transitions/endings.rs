//! What a tombstone keeps, and what giving an event up sets in motion.

use super::*;

#[tokio::test]
async fn a_tombstone_keeps_nothing_of_what_its_event_was_waiting_for() {
    for is_asleep in [false, true] {
        let (world, mut held) = eventful().await;
        let ledger = world.ledger();
        (held.held_for, held.holds, held.unknown_since) = (Some(HeldFor::Burst), true, Some(Time(5)));
        (held.destination, held.remote) = (Some("billing".to_owned()), Some(Remote::default()));
        held.wakes_at = Some(Time(8));
        let waiting = match is_asleep {
            true => ledger.attempts().sleep(&held, Time(9)).await,
            false => ledger.attempts().wait(&held, wait_for(None, false), Time(9)).await,
        };
        ledger.repairs().erase(&waiting.unwrap(), Time(9)).await.unwrap();
        let row = world.record(&held.record().key).await;
        assert_eq!((row.held_for, row.holds, row.unknown_since, row.wakes_at), (None, false, None, None));
        assert_eq!((row.destination, row.remote, row.wait, row.asleep), (None, None, None, false));
    }
}

#[tokio::test]
async fn a_tombstone_names_its_route_unless_none_matched() {
    for (outcome, route) in [(None, Some("own")), (Some(Outcome::NoRoute), None)] {
        let (world, held) = leased(&handled(Handling { route: Some("own".to_owned()), ..Handling::default() })).await;
        assert_eq!(world.ledger().attempts().complete(&held, outcome).await.unwrap().route.as_deref(), route);
    }
}

#[tokio::test]
async fn without_keep_completed_a_payload_goes_only_if_its_event_has_run_here_or_in_its_runs() {
    let cases: [(_, &[&str], _); 4] = [
        (None, &[], false),
        (Some(Outcome::NoRoute), &["audit"], false),
        (Some(Outcome::NoRoute), &[], true),
        (Some(Outcome::SkippedAsStale), &["audit"], true),
    ];
    for (outcome, runs, is_kept) in cases {
        let (world, held) = leased(&handled(fanning_out(runs))).await;
        let world =
            world.with(|ledger| ledger.with_retention(Retention { keeps_completed: false, ..Retention::default() }));
        let completed = world.ledger().attempts().complete(&held, outcome).await.unwrap();
        assert_eq!(world.ledger().bodies().payload(&completed).await.unwrap().is_some(), is_kept);
    }
}

#[tokio::test]
async fn an_erasure_deletes_the_object_of_a_payload_that_is_unfinished_kept_or_dropped() {
    for (completes, keeps_completed) in [(false, true), (true, true), (true, false)] {
        let retention = Retention { keeps_completed, ..Retention::default() };
        let world = World::new().await.with(|ledger| ledger.with_inline_limit(1000).with_retention(retention));
        let (ledger, own) = (world.ledger(), accept(&world, &large(Handling::default())).await.key);
        if completes {
            ledger.attempts().complete(&lease(ledger, &own).await, None).await.unwrap();
        }
        assert_eq!(world.objects(), 1);
        ledger.repairs().erase(&world.record(&own).await, Time(9)).await.unwrap();
        assert_eq!(world.objects(), 0);
    }
}

#[tokio::test]
async fn an_erasure_ends_with_the_search_entries_and_writes_no_row_for_an_expired_event() {
    let world = World::new().await;
    let (ledger, indexed) = (world.ledger(), vec![Indexed::new("customer", "cus_1")]);
    let row = accept(&world, &handled(Handling { indexed, ..Handling::default() })).await;
    let entry = async || ledger.rows().list_by_value("cus_1", Time(0)..=Time::MAX).peek().await.unwrap();
    ledger.repairs().erase(&row, Time(9)).await.unwrap();
    let erasing = world.record(&row.key).await;
    assert_eq!(entry().await, Some(row.received_at));
    ledger.repairs().end_erasure(&row.key).await.unwrap();
    assert_changes(&world, &erasing, json!({ "erasing": null, "indexed": null, "indexed_until": null })).await;
    assert_eq!(entry().await, None);

    let expired = Record::expired(key("stripe:-:-:gone"), Time(1));
    ledger.repairs().erase(&expired, Time(9)).await.unwrap();
    assert_eq!(ledger.rows().record(&expired.key).await.unwrap(), None);
}

#[tokio::test]
async fn giving_an_event_up_reopens_its_twin_unless_an_earlier_system_made_the_change() {
    for way in ["dismiss", "erase", "import"] {
        let (world, own) = pending().await;
        let (ledger, change) = (world.ledger(), Digest::of(b"change"));
        let twin = accept(&world, &NewEvent { key: key("stripe:-:-:evt_2"), ..event("body", "fingerprint") }).await;
        assert!(ledger.attempts().claim_change(&world.record(&own).await, change, HOUR).await.unwrap().is_none());
        let found = ledger.attempts().claim_change(&twin, change, HOUR).await.unwrap().unwrap();
        let mut held = lease(ledger, &twin.key).await;
        assert!(ledger.entities().lock(&mut held, turn(&own), Entity::default()).await.unwrap());
        ledger.attempts().complete_as_twin(&held, found).await.unwrap();
        assert!(!ledger.entities().line(&turn(&own).entity).await.unwrap().entity.known);

        let first = world.record(&own).await;
        let reopened = match way {
            "dismiss" => ledger.repairs().dismiss(&first, Time(9)).await,
            "erase" => ledger.repairs().erase(&first, Time(9)).await,
            _ => ledger.repairs().stop_as_imported(&first, &own, Time(9)).await.map(|()| Vec::new()),
        };
        let runs = way != "import";
        assert_eq!(reopened.unwrap(), Vec::from_iter(runs.then(|| twin.key.clone())));
        assert_eq!(world.record(&twin.key).await.status == Status::Pending, runs);
        assert_eq!((first.twins, world.record(&own).await.twins), (vec![twin.key], Vec::new()));
    }
}

#[tokio::test]
async fn a_step_is_settled_or_lacks_its_result_only_if_it_is_done_and_was_the_one_in_question() {
    for (step, outcome_unknown, expected) in
        [("first", true, [true, true]), ("first", false, [false, true]), ("second", true, [false, false])]
    {
        let (world, held) = eventful().await;
        let last = Setback { step: Some(step.to_owned()), outcome_unknown, ..setback(2) };
        let failed = world.ledger().attempts().fail(&held, last).await.unwrap();
        assert_eq!(
            [failed.settled_step(), failed.step_without_result()],
            expected.map(|is| is.then_some(&failed.steps[0]))
        );
        assert_eq!(world.ledger().repairs().retry(&failed, Time(9)).await.unwrap().step_without_result(), None);
    }
}

#[tokio::test]
async fn a_retry_waits_anew_for_a_source_that_is_unknown() {
    let (world, mut held) = eventful().await;
    held.unknown_since = Some(Time(5));
    let failed = world.ledger().attempts().fail(&held, setback(2)).await.unwrap();
    assert_eq!(world.ledger().repairs().retry(&failed, Time(9)).await.unwrap().unknown_since, None);
}

#[tokio::test]
async fn a_moved_marker_goes_when_its_event_completes() {
    let (world, mut held) = eventful().await;
    held.move_marker("second", "renamed");
    world.ledger().attempts().checkpoint(&mut held).await.unwrap();
    assert_eq!(stored(held.record())["former_markers"][0]["name"], "second");
    assert_eq!(stored(&world.ledger().attempts().complete(&held, None).await.unwrap())["former_markers"], Value::Null);
}
