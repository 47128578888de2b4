//! Triggers as they are written, and what they find on a node.

use bailiff_guest::Reason;
use bailiff_guest::objects::{Taint, Timestamp, seconds};
use bailiff_guest::selection::NodeCandidate;
use serde::Deserialize;

/// A trigger that a node meets.
pub struct Cause {
    pub reason: Reason,
    pub due: Due,
    pub priority: i32,
    pub deadline_seconds: Option<u32>,
    pub breaker: bool,
}

/// When a cause has lasted long enough.
#[derive(Clone, Copy)]
pub enum Due {
    At(Timestamp),
    /// The condition does not say when it changed.
    Unknown,
}

impl Cause {
    pub fn due_after(&self, now: Timestamp) -> Option<Timestamp> {
        match self.due {
            Due::At(time) if time > now => Some(time),
            Due::At(_) | Due::Unknown => None,
        }
    }
}

// Both triggers spell out the keys that they share, since serde finds no unknown key beside a flattened struct.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OnCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Status,
    #[serde(default)]
    pub for_seconds: u32,
    #[serde(default)]
    pub priority: i32,
    pub deadline_seconds: Option<u32>,
    #[serde(default = "yes")]
    pub breaker: bool,
}

impl OnCondition {
    pub fn cause(&self, node: NodeCandidate<'_>) -> Option<Cause> {
        let condition =
            node.condition(&self.kind).filter(|condition| condition.status == self.status.name())?;
        let due = match (self.for_seconds, condition.changed) {
            // The node's clock may be ahead, and must not delay what need not last.
            (0, _) => Due::At(node.now()),
            (lasting, Some(changed)) => Due::At(changed + seconds(lasting)),
            (_, None) => Due::Unknown,
        };
        let message = format!("{node} has the condition {}={}", self.kind, condition.status);
        let Self { priority, deadline_seconds, breaker, .. } = *self;
        Some(Cause {
            reason: Reason::new("node-condition", message),
            due,
            priority,
            deadline_seconds,
            breaker,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OnTaint {
    pub key: String,
    pub value: Option<String>,
    pub effect: Option<Effect>,
    #[serde(default)]
    pub priority: i32,
    pub deadline_seconds: Option<u32>,
    #[serde(default = "yes")]
    pub breaker: bool,
}

impl OnTaint {
    pub fn cause(&self, node: NodeCandidate<'_>) -> Option<Cause> {
        let Self { priority, deadline_seconds, breaker, .. } = *self;
        node.taints.iter().any(|taint| self.matches(taint)).then(|| {
            let reason = Reason::new("node-taint", format!("{node} has the taint {}", self.key));
            Cause { reason, due: Due::At(node.now()), priority, deadline_seconds, breaker }
        })
    }

    fn matches(&self, taint: &Taint) -> bool {
        taint.key == self.key
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect.name() == taint.effect)
    }
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Deserialize)]
pub enum Status {
    True,
    False,
    Unknown,
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    fn name(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}
