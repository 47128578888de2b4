//! What the events have told of a roll's nodes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bailiff_host::{Change, NodeState, Proof, Reason};

use crate::output::frame::Panel;

/// The codes of the warnings with which a roll ends, as its nodes are not its own to act on.
const REFUSALS: [&str; 4] = ["other-roll", "roll-running", "taken-over", "aborted"];

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Queued,
    Active,
    Failed,
    Interrupted,
    Done,
    /// It is no longer one of the roll's nodes.
    Left,
}

impl Stage {
    pub fn of(state: NodeState) -> Self {
        match state {
            NodeState::Queued => Self::Queued,
            NodeState::Blocked | NodeState::TimedOut | NodeState::Failed => Self::Failed,
            NodeState::Interrupted => Self::Interrupted,
            NodeState::Rolled | NodeState::AlreadyRolled => Self::Done,
            NodeState::Replaced | NodeState::Gone => Self::Left,
            _ => Self::Active,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cordon {
    /// This run has neither made nor lifted one.
    Untouched,
    On,
    /// Its action is to delete it, and no event says when that has happened.
    OnUnlessDeleted,
    Off,
}

pub struct Row {
    pub state: NodeState,
    pub reason: Option<Reason>,
    /// When it came into its state.
    pub since: Instant,
    pub cordon: Cordon,
    /// The pods of its drain.
    pub pods: Panel,
    /// The last line that was printed in this state.
    pub output: Option<String>,
}

impl Row {
    pub fn stage(&self) -> Stage {
        Stage::of(self.state)
    }
}

pub struct Fleet {
    until: Proof,
    name: Option<String>,
    pub rows: BTreeMap<String, Row>,
    /// The rows of nodes that were deleted before this run.
    pub placeholders: Vec<String>,
    /// The time that was left, and when.
    estimate: Option<(Duration, Instant)>,
    /// Why the whole roll may not go on.
    pub refusal: Option<Reason>,
}

impl Fleet {
    pub fn new(until: Proof) -> Self {
        Self {
            until,
            name: None,
            rows: BTreeMap::new(),
            placeholders: Vec::new(),
            estimate: None,
            refusal: None,
        }
    }

    pub fn track(&mut self, change: &Change) {
        match change {
            Change::Node(status) => self.track_node(&status.node, status.state, status.reason.as_ref()),
            Change::Object(status) => {
                if let Some(row) = status.object.node.as_ref().and_then(|node| self.rows.get_mut(node)) {
                    row.pods.track(status);
                }
            }
            Change::Output(output) if !output.line.trim().is_empty() => {
                if let Some(row) = self.rows.get_mut(&output.node) {
                    row.output = Some(output.line.clone());
                }
            }
            Change::Progress(progress) => {
                self.name = Some(progress.name.clone());
                self.placeholders.clone_from(&progress.placeholders);
                self.estimate = progress.seconds_left.map(|left| (Duration::from_secs(left), Instant::now()));
            }
            Change::Warning { reason, .. } if REFUSALS.contains(&reason.code.as_str()) => {
                self.refusal = Some(reason.clone());
            }
            _ => {}
        }
    }

    pub fn track_node(&mut self, name: &str, state: NodeState, reason: Option<&Reason>) {
        let row = self.rows.entry(name.to_owned()).or_insert_with(|| Row {
            state,
            reason: None,
            since: Instant::now(),
            cordon: Cordon::Untouched,
            pods: Panel::default(),
            output: None,
        });
        let is_replaced = self.until == Proof::Replaced;
        row.cordon = match state {
            NodeState::Acting if is_replaced => Cordon::OnUnlessDeleted,
            NodeState::Cordoned
            | NodeState::AlreadyCordoned
            | NodeState::LeftCordoned
            | NodeState::Draining
            | NodeState::Acting
            | NodeState::Recovering => Cordon::On,
            NodeState::Uncordoned | NodeState::AlreadyUncordoned => Cordon::Off,
            _ if reason.is_some_and(|reason| reason.code == "uncordoned") => Cordon::Off,
            _ => row.cordon,
        };
        // `--uncordon-on-failure` does not take the failure back.
        let is_about_cordon =
            matches!(state, NodeState::Uncordoned | NodeState::AlreadyUncordoned | NodeState::LeftCordoned);
        if is_about_cordon && matches!(row.stage(), Stage::Failed | Stage::Interrupted) {
            return;
        }
        if row.state != state {
            (row.state, row.since, row.output) = (state, Instant::now(), None);
        }
        row.reason = reason.cloned();
    }

    /// `roll NAME`.
    pub fn title(&self) -> String {
        self.name.as_ref().map_or_else(|| "the roll".to_owned(), |name| format!("roll {name}"))
    }

    pub fn at(&self, stages: &[Stage]) -> Vec<(&str, &Row)> {
        let rows = self.rows.iter().filter(|(_, row)| stages.contains(&row.stage()));
        rows.map(|(name, row)| (name.as_str(), row)).collect()
    }

    pub fn count(&self, stage: Stage) -> usize {
        self.rows.values().filter(|row| row.stage() == stage).count()
    }

    /// Zero if there is no estimate.
    pub fn time_left(&self) -> Duration {
        self.estimate.map(|(left, at)| left.saturating_sub(at.elapsed())).unwrap_or_default()
    }
}
