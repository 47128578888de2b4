//! The server's log: a line for each thing that happens.

use std::sync::Arc;
use std::time::Duration;

use bailiff_host::{Change, DryRun, Event, NodeState, RequestState, State};
use serde_json::{Value, json};

use super::spool::Spool;
use crate::output::{self, Format, lines};

/// How many lines wait for a reader that has stalled.
const BACKLOG: usize = 10_000;

/// How long such a reader may hold up the exit.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// A line as text and as JSON.
type Line = (String, Value);

/// Writing to it never blocks: reviews and the Lease must not depend on whoever collects the log.
#[derive(Clone)]
pub struct Log(Arc<Spool<Line>>);

impl Log {
    pub fn start(format: Format) -> Self {
        let write = move |(text, fields): Line| format.say([text], fields);
        let loss = |count| {
            warning("lines-dropped", &format!("{count} lines were dropped, as the log was not being read"))
        };
        Self(Arc::new(Spool::start(BACKLOG, write, loss)))
    }

    pub async fn flush(&self) {
        let _ = tokio::time::timeout(FLUSH_TIME, self.0.flush()).await;
    }

    /// `fields` has the key `event`.
    pub fn info(&self, message: &str, fields: Value) {
        self.write("info", message, fields);
    }

    pub fn warn(&self, code: &str, message: &str) {
        self.0.push(warning(code, message));
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.write("error", &output::explain(error), json!({"event": "error"}));
    }

    pub fn event(&self, event: &Event) {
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
            Change::Request(request)
                if matches!(
                    request.state,
                    RequestState::Withheld | RequestState::Blocked | RequestState::Failed
                ) =>
            {
                "warn"
            }
            _ => "info",
        };
        for line in lines::describe(&event.change, DryRun::None) {
            self.write(level, line.without_prefix(), json!(event));
        }
    }

    fn write(&self, level: &str, message: &str, fields: Value) {
        self.0.push(line(level, message, fields));
    }
}

fn warning(code: &str, message: &str) -> Line {
    line("warn", message, json!({"event": "warning", "reason": {"code": code, "message": message}}))
}

fn line(level: &str, message: &str, mut fields: Value) -> Line {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let text = format!(
        "time={time} level={level} event={} message={message:?}",
        fields["event"].as_str().unwrap_or_default()
    );
    (fields["time"], fields["level"], fields["message"]) = (time.into(), level.into(), message.into());
    (text, fields)
}
