//! The words for each change, with kubectl's where it has them.

use std::io::Write;
use std::time::Duration;

use bailiff_host::{
    Change, Conclusion, DryRun, Grace, NodeState, NodeStatus, Output, Reason, Report, RequestStatus,
    RollProgress, State, Status, Subject,
};
use console::Style;

use super::{clock, inert};

/// How many remaining objects the summary lists.
const SUMMARY_LENGTH: usize = 20;

/// The codes of the failures that come after a node's drain.
const MAINTENANCE_FAILURES: [&str; 4] = ["action-failed", "no-proof", "unhealthy", "not-settled"];

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    /// It will be out of date in a moment, so the live view shows it in place.
    Passing,
    Plain,
    Success,
    Warning,
    Error,
    /// On standard error, but no error in itself.
    Summary,
}

pub struct Line {
    pub tone: Tone,
    text: String,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self { tone, text: inert(text.as_ref()) }
    }

    /// For a log, which gives the level apart.
    pub fn without_prefix(&self) -> &str {
        self.text.trim_start_matches("error: ").trim_start_matches("Warning: ")
    }

    pub fn print(&self) {
        let style = match self.tone {
            Tone::Passing | Tone::Plain => return super::print(&self.text),
            Tone::Success => {
                return super::print(&Style::new().green().bold().apply_to(&self.text).to_string());
            }
            Tone::Warning => Style::new().yellow(),
            Tone::Error => Style::new().red(),
            Tone::Summary => Style::new(),
        };
        let _ = writeln!(std::io::stderr(), "{}", style.for_stderr().apply_to(&self.text));
    }
}

pub fn suffix(dry_run: DryRun) -> &'static str {
    match dry_run {
        DryRun::None => "",
        DryRun::Server => " (server dry run)",
        _ => " (dry run)",
    }
}

pub fn describe(change: &Change, dry_run: DryRun) -> Vec<Line> {
    let (tone, text) = match change {
        Change::Node(NodeStatus { state: NodeState::Queued, reason: None, .. }) => return Vec::new(),
        Change::Node(status) => node(status),
        Change::Object(status) if status.state == State::Queued => return Vec::new(),
        Change::Object(status) => object(status),
        Change::Grace(granted) => (Tone::Plain, grace(granted)),
        Change::Output(Output { node, line, .. }) => (Tone::Plain, format!("node/{node} | {line}")),
        Change::Progress(counts) => (Tone::Passing, progress(counts)),
        Change::Request(RequestStatus { node, state, reason, .. }) => {
            (Tone::Plain, format!("node/{node} request {state}: {reason}"))
        }
        Change::Warning { reason, .. } => {
            return vec![Line::new(Tone::Warning, format!("Warning: {reason}"))];
        }
        Change::Finished(report) => return summary(report),
        _ => return Vec::new(),
    };
    vec![Line::new(tone, text + suffix(dry_run))]
}

pub fn because(reason: Option<&Reason>) -> String {
    reason.map(|reason| format!(": {reason}")).unwrap_or_default()
}

pub fn node_word(state: NodeState) -> &'static str {
    match state {
        NodeState::Cordoned => "cordoned",
        NodeState::AlreadyCordoned => "already cordoned",
        NodeState::Uncordoned => "uncordoned",
        NodeState::AlreadyUncordoned => "already uncordoned",
        NodeState::LeftCordoned => "left cordoned",
        NodeState::Queued => "queued",
        NodeState::Draining => "draining",
        NodeState::Waiting => "waiting",
        NodeState::Drained => "drained",
        NodeState::Acting => "acting",
        NodeState::Recovering => "recovering",
        NodeState::Settling => "settling",
        NodeState::Rolled => "rolled",
        NodeState::AlreadyRolled => "already rolled",
        NodeState::Replaced => "replaced",
        NodeState::Gone => "gone",
        NodeState::Blocked => "blocked",
        NodeState::TimedOut => "timed out",
        NodeState::Interrupted => "interrupted",
        _ => "failed",
    }
}

fn node(NodeStatus { node, state, reason, .. }: &NodeStatus) -> (Tone, String) {
    let why = because(reason.as_ref());
    let word = node_word(*state);
    let (tone, words) = match state {
        NodeState::LeftCordoned => (Tone::Plain, "left cordoned, as no Bailiff drain made its cordon"),
        NodeState::Cordoned
        | NodeState::AlreadyCordoned
        | NodeState::Uncordoned
        | NodeState::AlreadyUncordoned
        | NodeState::Replaced
        | NodeState::Gone => (Tone::Plain, word),
        NodeState::Queued
        | NodeState::Draining
        | NodeState::Waiting
        | NodeState::Acting
        | NodeState::Recovering
        | NodeState::Settling
        | NodeState::AlreadyRolled => (Tone::Passing, word),
        // Only a dry run has more to say of it.
        NodeState::Drained if reason.is_some() => (Tone::Plain, "would wait"),
        NodeState::Drained | NodeState::Rolled => (Tone::Success, word),
        _ if reason.as_ref().is_some_and(|reason| MAINTENANCE_FAILURES.contains(&reason.code.as_str())) => {
            return (Tone::Error, format!("error: node/{node} did not finish its maintenance{why}"));
        }
        // Such a reason names the node and the step itself, and there may have been no drain.
        NodeState::Failed if reason.as_ref().is_some_and(|reason| reason.code == "cordon-failed") => {
            return (Tone::Error, format!("error{why}"));
        }
        _ => return (Tone::Error, format!("error: node/{node} was not drained{why}")),
    };
    (tone, format!("node/{node} {words}{why}"))
}

fn progress(RollProgress { name, done, active, waiting, failed, seconds_left, .. }: &RollProgress) -> String {
    let left = time_left(Duration::from_secs(seconds_left.unwrap_or_default()));
    format!("roll {name}: {done} done, {active} active, {waiting} waiting, {failed} failed{left}")
}

/// The end of a line. It is empty for an estimate that has run out.
pub fn time_left(time: Duration) -> String {
    if time.as_secs() == 0 { String::new() } else { format!(", about {} left", clock(time)) }
}

/// At most `most` of the names, as in `a, b and 3 more`.
pub fn first_of(most: usize, names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(most);
    let named = names.take(most).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// `pod shop/web-0`.
pub fn long_name(object: &Subject) -> String {
    format!("{} {object}", object.kind.to_lowercase())
}

/// `pod/web-0` or `deployment.apps/web`.
fn kubectl_name(object: &Subject) -> String {
    let group = object.api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
    format!("{}{group}/{}", object.kind.to_lowercase(), object.name)
}

pub fn word(state: State) -> &'static str {
    match state {
        State::Queued => "queued",
        State::Evicting => "evicting",
        State::Deleting => "deleting",
        State::Terminating => "terminating",
        State::Evicted => "evicted",
        State::Deleted => "deleted",
        State::Removed => "removed, but not confirmed stopped",
        State::Gone => "gone",
        State::Left => "left",
        State::Blocked => "blocked",
        State::Failed => "failed",
        State::Scaled => "scaled",
        State::Restored => "restored",
        _ => "waiting",
    }
}

fn object(Status { object, state, reason, .. }: &Status) -> (Tone, String) {
    let name = long_name(object);
    let word = word(*state);
    let why = because(reason.as_ref());
    match state {
        State::Evicting | State::Deleting => (Tone::Passing, format!("{word} {name}")),
        State::Evicted | State::Deleted | State::Removed | State::Gone => {
            (Tone::Plain, format!("{} {word}{why}", kubectl_name(object)))
        }
        State::Blocked | State::Failed => (Tone::Error, format!("error: {name} {word}{why}")),
        State::Left | State::Scaled | State::Restored => (Tone::Plain, format!("{name} {word}{why}")),
        _ => (Tone::Passing, format!("{name} {word}{why}")),
    }
}

fn grace(Grace { object, asked_seconds, granted_seconds, reason, .. }: &Grace) -> String {
    let asked = asked_seconds.map_or_else(|| "its own".to_owned(), |seconds| format!("{seconds} s"));
    format!("{} grace: asked for {asked}, granted {granted_seconds} s: {reason}", long_name(object))
}

/// The objects that were on their way when a run ended. Blocked and failed ones have had their own lines.
pub fn still_there(report: &Report) -> Vec<Line> {
    let open = || report.remaining.iter().filter(|status| !is_refused(status));
    let line = |Status { object, state, reason, .. }: &Status| {
        Line::new(
            Tone::Summary,
            format!("  {} {}{}", long_name(object), word(*state), because(reason.as_ref())),
        )
    };
    let mut lines: Vec<_> = open().take(SUMMARY_LENGTH).map(line).collect();
    let more = open().count() - lines.len();
    lines.extend((more > 0).then(|| Line::new(Tone::Summary, format!("  and {more} more"))));
    lines
}

fn is_refused(status: &Status) -> bool {
    matches!(status.state, State::Blocked | State::Failed)
}

/// Where things stand after a run that was cut short.
fn summary(report: &Report) -> Vec<Line> {
    let open = still_there(report);
    let ending = match report.conclusion {
        Conclusion::TimedOut => "error: timed out",
        Conclusion::Interrupted => "error: interrupted",
        conclusion if conclusion == Conclusion::Done || open.is_empty() => return Vec::new(),
        _ => "error: not finished",
    };
    let mut lines = vec![Line::new(
        Tone::Error,
        if open.is_empty() { ending.to_owned() } else { format!("{ending}; still there:") },
    )];
    lines.extend(open);
    let needs_mending = |status: &Status| {
        is_refused(status) || status.reason.as_ref().is_some_and(|reason| reason.remedy.is_some())
    };
    let advice = if report.remaining.iter().any(needs_mending) {
        "Mend what holds them first. The same command then goes on from here."
    } else {
        "Run the same command again to go on."
    };
    lines.push(Line::new(Tone::Summary, advice));
    lines
}
