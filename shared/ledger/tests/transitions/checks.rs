//! What a row holds, and how it differs from before.

use super::*;

/// For the attributes that are private to the ledger.
pub fn stored(record: &Record) -> Value {
    serde_json::to_value(record).unwrap()
}

pub fn names(steps: &[Step]) -> Vec<&str> {
    steps.iter().map(|step| step.name.as_str()).collect()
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

pub async fn assert_changes(world: &World, before: &Record, expected: Value) -> Record {
    let after = world.record(&before.key).await;
    assert_eq!(changes(before, &after), expected);
    after
}
