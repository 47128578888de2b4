//! Servers whose policies ask for drains, what makes them ask, and how pressing a request is.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::command::whole_pool;
use super::rolls::draw_maintenance;
use crate::simulator::dice::Dice;
use crate::view::Node;
use crate::wit::Taint;
use crate::wit::selection::Condition;
use crate::{Drain, NodeCount, OnRequest, Policy, Proof, Sandbox};

const CONDITION: &str = "KernelDeadlock";

const TAINT: &str = "example.com/spot-notice";

/// Near enough for a request to need no place, and too far off for its drain to cut corners.
const SHORT_NOTICE: Duration = Duration::from_secs(14 * 60);

/// Compiled once for all cases.
static POLICY: LazyLock<Policy> = LazyLock::new(|| Sandbox::default().load("triggers").unwrap());

/// The settings of the policy `triggers` that differ between cases.
#[derive(Clone, Copy, Debug)]
pub struct Triggers {
    /// How long the condition must last.
    pub patience: Duration,
    pub max_nodes: usize,
    /// Whether a node comes back once its symptom has cleared.
    pub returns: bool,
}

/// What the policy looks out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// A node's action cures it.
    Condition,
    /// It is urgent at once.
    Taint,
}

/// The annotations beside a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Urgency {
    pub priority: Option<i32>,
    pub due_in: Option<Duration>,
}

pub(super) fn draw_server(dice: &mut Dice, drain: Drain) -> OnRequest {
    let cap = NonZeroUsize::MIN.saturating_add(dice.pick(&[0, 0, 1]));
    let until = dice.pick(&[Proof::Rebooted, Proof::Rebooted, Proof::Exit]);
    OnRequest {
        drain: Drain { nodes: whole_pool(), ..drain },
        max_out_of_service: dice.chance(50).then_some(NodeCount::Nodes(cap)),
        maintenance: dice.chance(35).then(|| draw_maintenance(dice, until, true)),
        only_reports: dice.chance(12),
    }
}

impl Triggers {
    pub(super) fn draw(dice: &mut Dice) -> Self {
        let patience = Duration::from_secs(dice.pick(&[0, 3, 5]));
        Self { patience, max_nodes: dice.pick(&[1, 2, 2, 4]), returns: dice.chance(60) }
    }

    pub(super) fn policy(self) -> Policy {
        let settings = json!({
            "conditions": [{"type": CONDITION, "status": "True", "forSeconds": self.patience.as_secs()}],
            "taints": [{"key": TAINT, "priority": 100, "deadlineSeconds": SHORT_NOTICE.as_secs()}],
            "maxNodes": self.max_nodes,
            "whenCleared": if self.returns { "return" } else { "stay" },
        });
        POLICY.with_settings(&settings).unwrap()
    }
}

impl Symptom {
    pub const ALL: [Self; 2] = [Self::Condition, Self::Taint];

    pub fn any_on(node: &Node) -> bool {
        Self::ALL.iter().any(|symptom| symptom.shows_on(node))
    }

    pub fn shows_on(self, node: &Node) -> bool {
        match self {
            Self::Condition => Self::condition_since(node).is_some(),
            Self::Taint => node.taints.iter().any(|taint| taint.key == TAINT),
        }
    }

    /// None unless the node has the condition.
    pub fn condition_since(node: &Node) -> Option<Timestamp> {
        let condition = node.conditions.iter().find(|it| it.type_ == CONDITION && it.status == "True")?;
        Timestamp::from_millisecond(condition.changed?).ok()
    }

    pub fn set(self, node: &mut Node, is_on: bool, now: Timestamp) {
        match self {
            Self::Condition => {
                node.conditions.retain(|condition| condition.type_ != CONDITION);
                node.conditions.push(Condition {
                    type_: CONDITION.to_owned(),
                    status: if is_on { "True" } else { "False" }.to_owned(),
                    reason: String::new(),
                    changed: Some(now.as_millisecond()),
                });
                node.conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
            }
            Self::Taint => {
                let taint =
                    Taint { key: TAINT.to_owned(), value: String::new(), effect: "NoSchedule".to_owned() };
                node.record.taints.retain(|taint| taint.key != TAINT);
                node.record.taints.extend(is_on.then_some(taint));
            }
        }
    }
}

impl Urgency {
    /// A deadline is pressing at once, after some seconds, or not within the case.
    pub(super) fn draw(dice: &mut Dice) -> Self {
        let deadlines = [SHORT_NOTICE, Duration::from_secs(15 * 60 + 10), Duration::from_secs(7200)];
        Self {
            priority: dice.chance(60).then(|| dice.pick(&[-1, 1, 5, 10])),
            due_in: dice.chance(30).then(|| dice.pick(&deadlines)),
        }
    }
}
