//! The server's log: a line for each thing that happens.

use bailiff_host::{Change, DryRun, Event, NodeState, State};
use serde_json::{Value, json};

use crate::output::{self, Format, lines};

#[derive(Clone, Copy)]
pub struct Log(pub Format);

impl Log {
    /// `fields` has the key `event`.
    pub fn info(self, message: &str, fields: Value) {
        self.write("info", message, fields);
    }

    pub fn warn(self, code: &str, message: &str) {
        self.write(
            "warn",
            message,
            json!({"event": "warning", "reason": {"code": code, "message": message}}),
        );
    }

    pub fn error(self, error: &anyhow::Error) {
        self.write("error", &output::explain(error), json!({"event": "error"}));
    }

    pub fn event(self, event: &Event) {
        let level = match &event.change {
            // The work that it ends is only paused or handed over.
            Change::Finished(_) => return,
            Change::Warning { .. } => "warn",
            Change::Node(node)
                if matches!(node.state, NodeState::Blocked | NodeState::Failed | NodeState::TimedOut) =>
            {
                "warn"
            }
            Change::Object(object) if matches!(object.state, State::Blocked | State::Failed) => "warn",
            _ => "info",
        };
        for line in lines::describe(&event.change, DryRun::None) {
            self.write(level, line.without_prefix(), json!(event));
        }
    }

    fn write(self, level: &str, message: &str, mut fields: Value) {
        let time = format!("{:.3}", jiff::Timestamp::now());
        let text = format!(
            "time={time} level={level} event={} message={message:?}",
            fields["event"].as_str().unwrap_or_default()
        );
        (fields["time"], fields["level"], fields["message"]) = (time.into(), level.into(), message.into());
        self.0.say([text], fields);
    }
}
