//! All that happened in a case, in order, and how it reads.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::scenario::{Command, EPOCH};
use crate::engine::tasks::Errand;
use crate::engine::write::{Outcome, Ticket, Write};
use crate::view::marks::{Mark, Rolling, SHIELD_ANNOTATIONS};
use crate::view::{Item, Node};
use crate::wit::Meta;
use crate::{Change, Conclusion, Error, Reason};

/// How far behind the first list of a node's pods may be. The first run starts this long into the history.
pub const STALEST_LIST: Duration = Duration::from_secs(3);

/// An entry's place in `entries` is its position.
#[derive(Default)]
pub struct History {
    /// The cluster before the first entry.
    pub objects: Vec<Item>,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub at: Timestamp,
    pub event: Event,
}

/// A run is one process of Bailiff's. They are numbered as they start, from 0.
///
/// `node_news` is the position up to which the run's watches had told it of every change to a node.
pub enum Event {
    Changed {
        by: Actor,
        before: Option<Item>,
        after: Option<Item>,
    },
    /// `must_succeed` says that the faults are over, and that nothing in the cluster blocks the command.
    Started {
        run: usize,
        command: Rc<Command>,
        must_succeed: bool,
    },
    Sent {
        run: usize,
        write: Rc<Write>,
        node_news: usize,
    },
    Answered {
        run: usize,
        ticket: Ticket,
        outcome: Outcome,
    },
    Reported {
        run: usize,
        change: Change,
        node_news: usize,
    },
    /// An action or a check begins, as a command or a pod.
    TaskBegan {
        errand: Errand,
        node: Arc<Node>,
        origin: Origin,
    },
    /// `began` is the position of its beginning.
    TaskEnded {
        began: usize,
        how: TaskEnd,
    },
    Fault {
        run: usize,
        what: String,
    },
    Ended {
        run: usize,
        ending: Ending,
    },
    /// The last run has ended, and nothing is on its way to the server.
    Over,
}

/// Who decided on something, at which position, and with what news.
#[derive(Clone, Copy)]
pub struct Origin {
    pub run: usize,
    pub decided: usize,
    pub node_news: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskEnd {
    Succeeded,
    Failed,
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// A controller, the scheduler or a kubelet, in its own time.
    Cluster,
    /// A user, an operator or a webhook.
    Outsider,
    /// A request of the write that was sent at this position, and what the controllers made of it at once.
    Write(usize),
}

pub enum Ending {
    Killed,
    Concluded(Conclusion),
    Failed(Error),
}

/// What a run calls itself in marks.
pub fn runner(run: usize) -> String {
    format!("run-{run}")
}

impl History {
    /// That of the next entry.
    pub fn position(&self) -> usize {
        self.entries.len()
    }

    /// That of the first entry at or after this time.
    pub fn position_at(&self, time: Timestamp) -> usize {
        self.entries.partition_point(|entry| entry.at < time)
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for item in &self.objects {
            writeln!(f, "at the start: {}", describe(item))?;
        }
        for (position, Entry { at, event }) in self.entries.iter().enumerate() {
            writeln!(f, "#{position:<4} {:>8.3}  {event}", at.duration_since(EPOCH).as_secs_f64())?;
        }
        Ok(())
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed { by, after: Some(item), .. } => write!(f, "    {by}: {}", describe(item)),
            Self::Changed { by, before, .. } => {
                before.iter().try_for_each(|item| write!(f, "    {by}: {} is gone", identify(item)))
            }
            Self::Started { run, command, .. } => write!(f, "run {run} starts: {command}"),
            Self::Sent { run, write, .. } => write!(f, "run {run} sends {}", summarize(write)),
            Self::Answered { run, ticket, outcome } => {
                write!(f, "run {run} hears of {:?} {}: {outcome:?}", ticket.purpose, ticket.uid)
            }
            Self::Reported { run, change, .. } => write!(f, "run {run} reports {}", tell(change)),
            Self::TaskBegan { errand, node, origin } => {
                write!(f, "run {} BEGINS the {errand:?} of {} ({})", origin.run, node.meta, node.meta.uid)
            }
            Self::TaskEnded { began, how } => write!(f, "    task #{began}: {how:?}"),
            Self::Fault { run, what } => write!(f, "run {run} FAULT: {what}"),
            Self::Ended { run, ending: Ending::Killed } => write!(f, "run {run} is KILLED"),
            Self::Ended { run, ending: Ending::Concluded(how) } => write!(f, "run {run} ends: {how:?}"),
            Self::Ended { run, ending: Ending::Failed(error) } => write!(f, "run {run} fails: {error}"),
            Self::Over => f.write_str("the case is over"),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster"),
            Self::Outsider => f.write_str("outsider"),
            Self::Write(sent) => write!(f, "write #{sent}"),
        }
    }
}

fn identify(item: &Item) -> String {
    format!("{} {} ({})", item.kind().name, item.meta().name, item.meta().uid)
}

fn describe(item: &Item) -> String {
    let flags = |flags: &[(bool, &str)]| {
        flags.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| format!(", {name}")).collect::<String>()
    };
    let state = match item {
        Item::Pod(pod) => {
            let flags = flags(&[
                (pod.ready_since.is_some(), "Ready"),
                (pod.is_marked, "marked"),
                (pod.is_terminating(), "terminating"),
                (pod.meta.controller.is_none(), "no controller"),
            ]);
            format!("{} on {}{flags}", pod.phase, pod.node_name.as_deref().unwrap_or("no node"))
        }
        Item::Node(node) => {
            let phase = node.drain_status.as_ref().map(|status| format!(", {:?}", status.phase));
            let faults = node.conditions.iter().filter(|it| it.type_ != "Ready" && it.status == "True");
            let faults: String = faults.map(|condition| format!(", {}", condition.type_)).collect();
            let taints: String = node.taints.iter().map(|taint| format!(", tainted {}", taint.key)).collect();
            let is_shielded = SHIELD_ANNOTATIONS.iter().any(|key| node.meta.annotation(key).is_some());
            format!(
                "{}, {}{}{faults}{taints}{}{}",
                if node.unschedulable { "cordoned" } else { "open" },
                node.boot_id,
                flags(&[(!node.ready, "NOT READY"), (is_shielded, "shielded")]),
                phase.unwrap_or_default(),
                Rolling::on(&node.meta).map(|mark| describe_roll(&mark)).unwrap_or_default(),
            )
        }
        Item::Budget(budget) => format!(
            "allows {}, has {}, needs {}, lists {:?}{}",
            budget.disruptions_allowed,
            budget.current_healthy,
            budget.desired_healthy,
            budget.disrupted_pods.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            flags(&[(!budget.is_counted(), "not counted")]),
        ),
        Item::Other(_) => item.replicas().map(|replicas| format!("{replicas} replicas")).unwrap_or_default(),
    };
    let Meta { annotations, .. } = item.meta();
    let is_told =
        |key: &str| item.node().is_some() && (key == Rolling::KEY || SHIELD_ANNOTATIONS.contains(&key));
    let annotations = annotations.iter().filter(|(key, _)| !is_told(key));
    let annotations: String = annotations.map(|(key, value)| format!(" {key}={value}")).collect();
    format!("{} at {}: {state}{annotations}", identify(item), item.target().version)
}

fn describe_roll(mark: &Rolling) -> String {
    let since = mark.at.duration_since(EPOCH).as_secs_f64();
    let parts = [
        Some(format!("roll {} of {}: {:?} since {since}", mark.name, mark.size, mark.step)),
        mark.runner.as_ref().map(|runner| format!("held by {runner}")),
        mark.challenger.as_ref().map(|challenger| format!("challenged by {challenger}")),
        mark.failure.as_ref().map(|failure| format!("FAILED with {}", failure.code)),
    ];
    let displaced = mark.displaced.iter().map(|each| format!("displaces {} of {}", each.name, each.ready));
    format!(" [{}]", parts.into_iter().flatten().chain(displaced).collect::<Vec<_>>().join(", "))
}

fn summarize(write: &Write) -> String {
    let tickets: Vec<_> =
        write.tickets().iter().map(|ticket| format!("{:?} {}", ticket.purpose, ticket.uid)).collect();
    let detail = match write {
        Write::Evict(_) => ", as an Eviction".to_owned(),
        Write::EvictDirectly(_) => ", directly".to_owned(),
        Write::Delete(_) => ", as a delete".to_owned(),
        Write::Scale(scaling) => format!(", from {} to {}", scaling.from, scaling.to),
        Write::SetConditions(conditions) => format!(", {:?}", conditions.drain_status.phase),
        _ => String::new(),
    };
    tickets.join(" and ") + &detail
}

fn tell(change: &Change) -> String {
    let why = |reason: Option<&Reason>| {
        reason.map(|reason| format!(" ({}: {})", reason.code, reason.message)).unwrap_or_default()
    };
    match change {
        Change::Node(status) => format!("{} {:?}{}", status.node, status.state, why(status.reason.as_ref())),
        Change::Object(status) => {
            let (object, reason) = (&status.object, why(status.reason.as_ref()));
            format!("{} ({}) {:?}{reason}", object.name, object.uid, status.state)
        }
        Change::Grace(grace) => format!("{} s of grace for {}", grace.granted_seconds, grace.object),
        Change::Warning { reason } => format!("a warning{}", why(Some(reason))),
        Change::Finished(report) => format!("its end, with {} objects remaining", report.remaining.len()),
        Change::Output(output) => format!("{} printing {}", output.node, output.line),
        Change::Progress(progress) => format!("{progress:?}"),
        Change::Request(status) => {
            format!("the request of {} {}{}", status.node, status.state, why(Some(&status.reason)))
        }
    }
}
