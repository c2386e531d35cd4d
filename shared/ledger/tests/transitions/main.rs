//! Each transition on the ledger alone: what it changes in the row, and that it changes nothing else.
#![allow(clippy::unwrap_used, clippy::panic)]

mod claims;
mod endings;
mod imports;
mod journals;
mod replays;
mod viewer;
mod waits;
mod world;

use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue;
use hookledger_ledger::*;
use hookledger_types::*;
use serde_json::{Value, json};

use world::World;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

fn event(body: &'static str, fingerprint: &str) -> NewEvent {
    NewEvent {
        key: "stripe:-:-:evt_1".parse().unwrap(),
        kind: Some("é".repeat(200)),
        entity: Some("in_1".to_owned()),
        event_at: Some(Time(4)),
        body_hash: Digest::of(body.as_bytes()),
        fingerprint: Some(Digest::of(fingerprint.as_bytes())),
        content: Content { body: body.into(), ..Content::default() },
        origin: Origin::Webhook,
        handling: Handling::default(),
        likeness: Default::default(),
    }
}

fn key(text: &str) -> EventKey {
    text.parse().unwrap()
}

fn handled(handling: Handling) -> NewEvent {
    NewEvent { handling, ..event("body", "fingerprint") }
}

/// With a body that is over 1,000 bytes when compressed.
fn large(handling: Handling) -> NewEvent {
    let body: Vec<_> = (0..40).flat_map(|n| Digest::of(&[n]).0).collect();
    NewEvent { content: Content { body: body.into(), ..Content::default() }, ..handled(handling) }
}

fn fanning_out(routes: &[&str]) -> Handling {
    Handling {
        runs: routes.iter().map(|route| (route.to_string(), Handling::default())).collect(),
        ..Handling::default()
    }
}

fn place(key: &EventKey) -> Option<Waiting> {
    Some(Waiting::new(turn(key).entity, Position(3), false))
}

async fn claim(world: &World, event: &NewEvent) -> Claim {
    world.ledger().intake().claim(event, world.now() + MINUTE).await.unwrap()
}

async fn accept(world: &World, event: &NewEvent) -> Record {
    assert!(matches!(claim(world, event).await, Claim::Accepted));
    world.record(&event.key).await
}

async fn duplicate(world: &World, event: &NewEvent) -> Record {
    match claim(world, event).await {
        Claim::Duplicate(record) => record,
        other => panic!("{other:?}"),
    }
}

async fn leased(event: &NewEvent) -> (World, Lease) {
    let world = World::new().await;
    let held = lease(world.ledger(), &accept(&world, event).await.key).await;
    (world, held)
}

/// For the attributes that are private to the ledger.
fn stored(record: &Record) -> Value {
    serde_json::to_value(record).unwrap()
}

fn names(steps: &[Step]) -> Vec<&str> {
    steps.iter().map(|step| step.name.as_str()).collect()
}

fn wait_for(slot: Option<Time>, in_line: bool) -> Wait {
    Wait { destination: "billing".to_owned(), since: Time(7), slot, in_line }
}

async fn pending() -> (World, EventKey) {
    let (world, event) = (World::new().await, event("body", "fingerprint"));
    assert!(matches!(world.ledger().intake().claim(&event, world.now() + MINUTE).await, Ok(Claim::Accepted)));
    (world, event.key)
}

async fn lease(ledger: &Ledger, key: &EventKey) -> Lease {
    ledger.attempts().lease(key, ledger.now() + MINUTE, Isolation::Shared).await.unwrap().unwrap()
}

/// A lease on a row in which everything that a transition might have to reset is set.
async fn eventful() -> (World, Lease) {
    let (world, key) = pending().await;
    let ledger = world.ledger();
    let backoff = Backoff { not_before: world.now(), due_at: world.now() + HOUR };
    ledger.attempts().release(&lease(ledger, &key).await, backoff, Some(setback(1))).await.unwrap();
    ledger.upkeep().reclaim(&world.record(&key).await, world.now() + HOUR).await.unwrap();
    let mut held = lease(ledger, &key).await;
    (held.flag, held.parked_since) = (Some(Flag::Stale), Some(Time(5)));
    held.set_step("first", StepState::Done, Time(6), Some("1".to_owned()));
    held.set_step("second", StepState::Started, Time(7), None);
    ledger.attempts().checkpoint(&mut held).await.unwrap();
    world.advance(SECOND);
    (world, held)
}

fn setback(attempt: u32) -> Setback {
    Setback { attempt, reason: "why".to_owned(), detail: Some("said".to_owned()), ..Setback::default() }
}

/// The attributes that differ, with their new values. Large ones are only said to be set.
fn changes(before: &Record, after: &Record) -> Value {
    let [old, new] = [before, after].map(|record| {
        let mut row = serde_json::to_value(record).unwrap();
        (row["due_at"], row["expires"]) = (json!(record.due_at), json!(record.tombstone_until()));
        row.as_object().unwrap().clone()
    });
    assert!(after.version == before.version + 1 && old["writer"] != new["writer"]);
    let value = |name: &String| match new.get(name) {
        Some(Value::Array(_) | Value::Object(_)) => json!("set"),
        other => other.cloned().unwrap_or_default(),
    };
    let changed = |name: &&String| old.get(*name) != new.get(*name) && !["version", "writer"].contains(&name.as_str());
    old.keys().chain(new.keys()).filter(changed).map(|name| (name.clone(), value(name))).collect()
}

async fn assert_changes(world: &World, before: &Record, expected: Value) -> Record {
    let after = world.record(&before.key).await;
    assert_eq!(changes(before, &after), expected);
    after
}

#[tokio::test]
async fn a_claim_keeps_what_is_known_of_the_event_and_cuts_a_long_type() {
    let (world, key) = pending().await;
    let row = world.record(&key).await;
    assert_eq!((row.kind, row.entity), (Some("é".repeat(128)), Some("in_1".to_owned())));
    assert_eq!((row.version, row.received_at, row.due_at), (1, world.now(), Some(world.now() + MINUTE)));
    assert_eq!(row.event_at, Some(Time(4)));
    assert_eq!((row.body_hash, row.fingerprint), (Some(Digest::of(b"body")), Some(Digest::of(b"fingerprint"))));
}

#[tokio::test]
async fn a_known_key_is_a_duplicate_by_its_bytes_its_fingerprint_a_poll_or_an_import() {
    let polled = || NewEvent { origin: Origin::Poll, ..event("polled", "polled") };
    let cases = [
        (Some(event("a", "f")), event("a", "g"), true),
        (Some(event("a", "f")), event("b", "f"), true),
        (Some(event("a", "f")), event("b", "g"), false),
        (Some(event("a", "f")), polled(), true),
        (Some(polled()), event("a", "f"), true),
        (None, event("a", "f"), true),
    ];
    for (first, second, is_duplicate) in cases {
        let world = World::new().await;
        match &first {
            Some(first) => drop(world.ledger().intake().claim(first, Time(9)).await.unwrap()),
            None => assert!(world.ledger().intake().import(&second.key, false).await.unwrap().is_none()),
        }
        let claim = world.ledger().intake().claim(&second, Time(9)).await.unwrap();
        assert!(matches!(
            (is_duplicate, claim),
            (true, Claim::Duplicate(_)) | (false, Claim::Conflict { kept: true, .. })
        ));
        assert!(world.ledger().intake().import(&second.key, false).await.unwrap().is_some());
    }
}

fn turn(key: &EventKey) -> Turn {
    Turn { entity: EntityKey::new(key, &["in_1"]), position: Position(3), makes_known: true }
}

#[tokio::test]
async fn parking_is_no_attempt_and_holds_a_place_in_line_until_the_event_has_run_or_is_erased() {
    for is_erased in [false, true] {
        let (world, held) = eventful().await;
        let (ledger, key) = (world.ledger(), &held.record().key);
        let turn = turn(key);
        assert_eq!(held.entity(), None);
        ledger.attempts().park(&held, Waiting::new(turn.entity.clone(), turn.position, false), Time(9)).await.unwrap();
        let expected = json!({ "status": "parked", "waiting": "set", "due_at": 9, "attempts": 1, "lease_until": null, "open_leases": null, "sweeps": null });
        let parked = assert_changes(&world, held.record(), expected).await;
        assert_eq!(&ledger.entities().line(&turn.entity).await.unwrap().head.unwrap().key, key);

        if is_erased {
            ledger.repairs().erase(&parked, Time(9)).await.unwrap();
        } else {
            let woken = lease(ledger, key).await;
            assert_eq!(woken.entity(), Some(&turn.entity));
            ledger.attempts().complete(&woken, None).await.unwrap();
        }
        assert!(world.record(key).await.waiting.is_none());
        assert!(ledger.entities().line(&turn.entity).await.unwrap().head.is_none());
    }
}

#[tokio::test]
async fn the_mark_rises_once_the_event_may_have_had_an_effect_and_only_completion_makes_the_entity_known() {
    for (steps, calls, completes) in [(false, 0, false), (true, 0, false), (false, 1, false), (false, 0, true)] {
        let (world, key) = pending().await;
        let (ledger, mut held) = (world.ledger(), lease(world.ledger(), &key).await);
        assert!(ledger.entities().lock(&mut held, turn(&key), Entity::default()).await.unwrap());
        if steps {
            ledger.attempts().transact(&mut held, "step", Vec::new()).await.unwrap();
        }
        held.calls_made = calls;
        if completes {
            ledger.attempts().complete(&held, None).await
        } else {
            ledger.attempts().fail(&held, setback(1)).await
        }
        .unwrap();
        let entity = ledger.entities().line(&turn(&key).entity).await.unwrap().entity;
        assert_eq!((entity.high_water().is_some(), entity.known), (steps || calls > 0 || completes, completes));
    }
}

#[tokio::test]
async fn a_transaction_replaces_its_steps_marker_and_an_extension_moves_only_the_lease() {
    let (world, mut held) = eventful().await;
    world.ledger().attempts().transact(&mut held, "second", Vec::new()).await.unwrap();
    let steps: Vec<_> = held.steps().iter().map(|step| (step.name.as_str(), step.state)).collect();
    assert_eq!(steps, [("first", StepState::Done), ("second", StepState::Done)]);
    assert_eq!(held.step("second").map(|step| step.at), Some(world.now()));

    let before = held.record().clone();
    world.ledger().attempts().extend(&mut held, Time::MAX).await.unwrap();
    assert_changes(&world, &before, json!({ "lease_until": Time::MAX })).await;
}

#[tokio::test]
async fn only_a_failed_event_has_a_step_to_settle_and_a_dismissal_completes_it() {
    let (world, held) = eventful().await;
    let doubt = Setback { step: Some("second".to_owned()), outcome_unknown: true, ..setback(2) };
    let mut failed = world.ledger().attempts().fail(&held, doubt).await.unwrap();
    assert_eq!(failed.unsettled_step(), Some("second"));
    world.ledger().repairs().dismiss(&failed, Time(9)).await.unwrap();
    let dismissed = world.record(&failed.key).await;
    assert_eq!((dismissed.unsettled_step(), &dismissed.outcome), (None, &Some(Outcome::Dismissed)));
    failed.setbacks.iter_mut().for_each(|setback| setback.outcome_unknown = false);
    assert_eq!(failed.unsettled_step(), None);
}

#[tokio::test]
async fn a_holder_that_was_overtaken_leaves_the_payload_alone_unless_it_was_erased() {
    for is_erased in [false, true] {
        let (world, held) = eventful().await;
        let ledger = world.ledger();
        let completed = ledger.attempts().complete(&held, None).await.unwrap();
        if is_erased {
            ledger.repairs().erase(&completed, Time(9)).await.unwrap();
        }
        assert!(matches!(ledger.attempts().complete(&held, None).await, Err(Error::Superseded)));
        assert_eq!(ledger.bodies().payload(&completed).await.unwrap().is_none(), is_erased);
    }
}

#[tokio::test]
async fn a_lease_counts_the_attempt_and_each_refusal_has_its_reason() {
    let (world, key) = pending().await;
    let (ledger, now) = (world.ledger(), world.now());
    let refusal =
        async |key: &EventKey| ledger.attempts().lease(key, now, Isolation::Shared).await.unwrap().unwrap_err();
    assert_eq!(refusal(&"stripe:-:-:none".parse().unwrap()).await, Refusal::Missing);

    let (before, held) = (world.record(&key).await, lease(ledger, &key).await);
    let taken = json!({ "status": "processing", "attempts": 1, "open_leases": 1, "lease_until": now + MINUTE, "retry_from": now });
    assert_changes(&world, &before, taken).await;
    assert_eq!((refusal(&key).await, held.crashes(), held.until()), (Refusal::Busy, 0, now + MINUTE));

    ledger.attempts().release(&held, Backoff { not_before: now + HOUR, due_at: now }, None).await.unwrap();
    assert_eq!(refusal(&key).await, Refusal::Early);
    world.advance(HOUR - CLOCK_SKEW);
    for _ in 0..2 {
        lease(ledger, &key).await;
        world.advance(2 * MINUTE);
    }
    assert_eq!(refusal(&key).await, Refusal::Suspect);
    let alone = ledger.attempts().lease(&key, now, Isolation::Alone).await.unwrap().unwrap();
    assert_eq!(alone.crashes(), 2);
    ledger.attempts().complete(&alone, None).await.unwrap();
    assert_eq!(refusal(&key).await, Refusal::Finished);
}

#[tokio::test]
async fn the_allowance_for_skew_lengthens_a_lease_and_shortens_a_backoff() {
    let (world, key) = pending().await;
    let ledger = world.ledger();
    let refusal = async || ledger.attempts().lease(&key, world.now() + MINUTE, Isolation::Shared).await.unwrap().err();
    lease(ledger, &key).await;
    world.advance(MINUTE + CLOCK_SKEW);
    assert_eq!(refusal().await, Some(Refusal::Busy));
    world.advance(Duration::from_millis(1));
    let second = lease(ledger, &key).await;

    // Only a row that is suspect shows, by the reason for its refusal, that it no longer counts as early.
    let request =
        ledger.dynamodb().update_item().table_name(ledger.table_name()).key("pk", AttributeValue::S("evt_1".into()));
    let request =
        request.key("sk", AttributeValue::S("event#stripe:-:-".into())).update_expression("SET not_before = :at");
    ledger.upkeep().reclaim(second.record(), Time(9)).await.unwrap();
    request
        .expression_attribute_values(":at", AttributeValue::N((world.now() + CLOCK_SKEW).0.to_string()))
        .send()
        .await
        .unwrap();
    assert_eq!(refusal().await, Some(Refusal::Suspect));
}

#[tokio::test]
async fn only_a_finished_step_clears_the_count_of_crashes() {
    let (world, key) = pending().await;
    lease(world.ledger(), &key).await;
    world.advance(2 * MINUTE);
    let mut held = lease(world.ledger(), &key).await;
    for (state, crashes) in [(StepState::Started, 1), (StepState::Done, 0)] {
        held.set_step("step", state, world.now(), None);
        world.ledger().attempts().checkpoint(&mut held).await.unwrap();
        assert_eq!((held.crashes(), held.record().steps.len()), (crashes, 1));
    }
}

#[tokio::test]
async fn a_release_is_an_attempt_only_with_a_setback() {
    for (setback, name, value) in [(Some(setback(2)), "setbacks", json!("set")), (None, "attempts", json!(1))] {
        let (world, held) = eventful().await;
        world
            .ledger()
            .attempts()
            .release(&held, Backoff { not_before: Time(8), due_at: Time(9) }, setback)
            .await
            .unwrap();
        let expected = json!({
            "status": "pending", "lease_until": null, "open_leases": null, "sweeps": null, "not_before": 8, "due_at": 9, name: value,
        });
        assert_changes(&world, held.record(), expected).await;
    }
    let (world, key) = pending().await;
    let backoff = Backoff { not_before: Time(8), due_at: Time(9) };
    assert_eq!(
        world.ledger().attempts().release(&lease(world.ledger(), &key).await, backoff, None).await.unwrap().retry_from,
        None
    );
}

#[tokio::test]
async fn a_reclaim_takes_the_lease_away_and_is_no_attempt() {
    let (world, held) = eventful().await;
    world.ledger().upkeep().reclaim(held.record(), Time(9)).await.unwrap();
    assert_changes(
        &world,
        held.record(),
        json!({ "status": "pending", "lease_until": null, "due_at": 9, "sweeps": 2 }),
    )
    .await;
}

#[tokio::test]
async fn a_failed_event_keeps_everything_and_resumes_with_a_fresh_retry_age() {
    for finding in [None, Some(Finding::RunAgain), Some(Finding::Happened(Some("2".to_owned())))] {
        let (world, held) = eventful().await;
        let ledger = world.ledger();
        ledger.attempts().fail(&held, setback(1)).await.unwrap();
        let expected = json!({
            "status": "failed", "lease_until": null, "open_leases": null, "sweeps": null, "attempts": 1, "setbacks": "set",
            "due_at": held.record().received_at,
        });
        let failed = assert_changes(&world, held.record(), expected).await;
        assert_eq!(failed.unsettled_step(), None);

        let mut expected = json!({ "status": "pending", "due_at": 9, "retry_from": null, "history": "set" });
        let results = match finding.clone() {
            None => ledger.repairs().retry(&failed, Time(9)).await.map(|_| vec![Some("1"), None]),
            Some(finding) => {
                expected["steps"] = json!("set");
                if matches!(finding, Finding::RunAgain) {
                    expected["forced"] = json!(true);
                }
                let results =
                    if matches!(finding, Finding::RunAgain) { vec![Some("1")] } else { vec![Some("1"), Some("2")] };
                ledger.repairs().settle(&failed, "second", finding, Time(9)).await.map(|_| results)
            }
        };
        let resumed = assert_changes(&world, &failed, expected).await;
        assert_eq!(resumed.steps.iter().map(|step| step.result.as_deref()).collect::<Vec<_>>(), results.unwrap());
    }
}

#[tokio::test]
async fn completion_leaves_a_tombstone_and_a_replay_starts_from_nothing() {
    let (world, held) = eventful().await;
    let (ledger, now) = (world.ledger(), world.now());
    ledger.attempts().complete(&held, Some(Outcome::NoRoute)).await.unwrap();
    let expected = json!({
        "status": "completed", "outcome": "no_route", "completed_at": now, "expires": now + 400 * DAY, "payload": null,
        "payload_until": now + 30 * DAY, "steps": "set", "setbacks": "set", "lease_until": null, "open_leases": null,
        "sweeps": null, "due_at": null, "retry_from": null, "parked_since": null,
    });
    let completed = assert_changes(&world, held.record(), expected).await;

    ledger
        .repairs()
        .replay(
            &completed,
            &hookledger_ledger::Replay::default(),
            ledger.bodies().payload(&completed).await.unwrap().unwrap(),
            Time(9),
        )
        .await
        .unwrap();
    let expected = json!({
        "status": "pending", "generation": 1, "replayed_at": now, "payload": "set", "due_at": 9, "attempts": 0, "steps": null,
        "setbacks": null, "flag": null, "outcome": null, "completed_at": null, "payload_until": null, "expires": null,
        "history": "set", "earlier_runs": "set",
    });
    assert_changes(&world, &completed, expected).await;
}

#[tokio::test]
async fn an_erasure_ends_a_lease_or_a_backoff_and_changes_little_of_a_tombstone() {
    let (world, held) = eventful().await;
    world.ledger().repairs().erase(held.record(), Time(9)).await.unwrap();
    let erased = world.record(&held.record().key).await;
    assert_eq!((&erased.payload, erased.payload_until), (&None, None));
    assert_eq!((erased.lease_until, erased.open_leases, erased.outcome), (None, 0, Some(Outcome::Erased)));

    let (world, held) = eventful().await;
    let released =
        world.ledger().attempts().release(&held, Backoff { not_before: Time(8), due_at: Time(9) }, None).await.unwrap();
    world.ledger().repairs().erase(&released, Time(9)).await.unwrap();
    assert_eq!(world.record(&released.key).await.not_before, None);

    let (world, held) = eventful().await;
    let completed = world.ledger().attempts().complete(&held, None).await.unwrap();
    world.advance(SECOND);
    world.ledger().repairs().erase(&completed, Time(9)).await.unwrap();
    let expected = json!({ "erased_at": world.now(), "payload_until": null, "history": "set", "erasing": true });
    assert_changes(&world, &completed, expected).await;
}
