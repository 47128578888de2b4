//! A command, and what its JSON output must still hold.

use serde::Deserialize;
use serde_json::{Value, json};

/// One command of `offline.yaml`, `live.yaml` or `serve.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    command: String,
    pub exit: i32,
    prints: Vec<Value>,
}

impl Sample {
    /// With `-o json`, unless the command asks for another form.
    pub fn arguments(&self) -> Vec<&str> {
        let mut arguments: Vec<_> = self.command.split_whitespace().collect();
        if !arguments.contains(&"-o") {
            arguments.extend(["-o", "json"]);
        }
        arguments
    }

    /// Whether `line` is like one of those that the command must print.
    pub fn describes(&self, line: &Value) -> bool {
        self.prints.iter().any(|promised| keeps(line, promised))
    }

    #[track_caller]
    pub fn assert_printed(&self, lines: &[Value]) {
        for promised in &self.prints {
            let is_kept = lines.iter().any(|line| keeps(line, promised));
            assert!(is_kept, "`{}` no longer prints {promised}, but {:#}", self.command, json!(lines));
        }
    }
}

/// Whether `actual` has every field, item and value of `promised`. It may have more, except in an empty list or where
/// a field is `<absent>`.
pub fn keeps(actual: &Value, promised: &Value) -> bool {
    match (actual, promised) {
        (Value::Object(actual), Value::Object(promised)) => promised.iter().all(|(key, promised)| {
            actual.get(key).map_or(promised.as_str() == Some("<absent>"), |actual| keeps(actual, promised))
        }),
        (Value::Array(actual), Value::Array(promised)) if promised.is_empty() => actual.is_empty(),
        (Value::Array(actual), Value::Array(promised)) => {
            promised.iter().all(|promised| actual.iter().any(|actual| keeps(actual, promised)))
        }
        _ => match promised.as_str() {
            Some("<string>") => actual.is_string(),
            Some("<number>") => actual.is_number(),
            _ => actual == promised,
        },
    }
}

#[test]
fn output_may_gain_but_neither_lose_nor_change() {
    let promised = json!({"time": "<string>", "nodes": [{"state": "drained"}]});
    let grown = json!({"time": "now", "new": 1, "nodes": [{}, {"state": "drained", "new": 1}]});
    assert!(keeps(&grown, &promised));
    assert!(!keeps(&json!({"remaining": [{}]}), &json!({"remaining": []})));
    assert!(keeps(&json!({}), &json!({"labels": "<absent>"})));
    assert!(!keeps(&json!({"labels": {}}), &json!({"labels": "<absent>"})));

    for broken in [
        json!({"nodes": [{"state": "drained"}]}),
        json!({"time": 0, "nodes": [{"state": "drained"}]}),
        json!({"time": "now", "nodes": [{"state": "done"}]}),
        json!({"time": "now", "nodes": []}),
    ] {
        assert!(!keeps(&broken, &promised), "{broken}");
    }
}
