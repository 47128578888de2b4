//! The words for each change, with kubectl's where it has them.

use std::io::Write;

use bailiff_host::{
    Change, Conclusion, DryRun, Grace, NodeState, NodeStatus, Reason, Report, State, Status, Subject,
};
use console::Style;

use super::inert;

/// How many remaining objects the summary lists.
const SUMMARY_LENGTH: usize = 20;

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

pub fn describe(change: &Change, dry_run: DryRun) -> Vec<Line> {
    let suffix = match dry_run {
        DryRun::None => "",
        DryRun::Server => " (server dry run)",
        _ => " (dry run)",
    };
    let (tone, text) = match change {
        Change::Node(status) => node(status),
        Change::Object(status) if status.state == State::Queued => return Vec::new(),
        Change::Object(status) => object(status),
        Change::Grace(granted) => (Tone::Plain, grace(granted)),
        Change::Warning { reason, .. } => {
            return vec![Line::new(Tone::Warning, format!("Warning: {reason}"))];
        }
        Change::Finished(report) => return summary(report),
        _ => return Vec::new(),
    };
    vec![Line::new(tone, text + suffix)]
}

fn because(reason: Option<&Reason>) -> String {
    reason.map(|reason| format!(": {reason}")).unwrap_or_default()
}

fn node(NodeStatus { node, state, reason, .. }: &NodeStatus) -> (Tone, String) {
    let why = because(reason.as_ref());
    let (tone, words) = match state {
        NodeState::Cordoned => (Tone::Plain, "cordoned"),
        NodeState::AlreadyCordoned => (Tone::Plain, "already cordoned"),
        NodeState::Uncordoned => (Tone::Plain, "uncordoned"),
        NodeState::AlreadyUncordoned => (Tone::Plain, "already uncordoned"),
        NodeState::LeftCordoned => (Tone::Plain, "left cordoned, as no Bailiff drain made its cordon"),
        NodeState::Draining => (Tone::Passing, "draining"),
        NodeState::Waiting => (Tone::Passing, "waiting"),
        // Only a dry run has more to say of it.
        NodeState::Drained if reason.is_some() => (Tone::Plain, "would wait"),
        NodeState::Drained => (Tone::Success, "drained"),
        // Such a reason names the node and the step itself, and there may have been no drain.
        NodeState::Failed if reason.as_ref().is_some_and(|reason| reason.code == "cordon-failed") => {
            return (Tone::Error, format!("error{why}"));
        }
        _ => return (Tone::Error, format!("error: node/{node} was not drained{why}")),
    };
    (tone, format!("node/{node} {words}{why}"))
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

/// Where things stand after a run that was cut short. Blocked and failed objects have had their own lines.
fn summary(report: &Report) -> Vec<Line> {
    let open: Vec<_> = report
        .remaining
        .iter()
        .filter(|status| !matches!(status.state, State::Blocked | State::Failed))
        .collect();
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
    lines.extend(open.iter().take(SUMMARY_LENGTH).map(|Status { object, state, reason, .. }| {
        Line::new(
            Tone::Summary,
            format!("  {} {}{}", long_name(object), word(*state), because(reason.as_ref())),
        )
    }));
    if open.len() > SUMMARY_LENGTH {
        lines.push(Line::new(Tone::Summary, format!("  and {} more", open.len() - SUMMARY_LENGTH)));
    }
    let needs_mending =
        |status: &Status| status.reason.as_ref().is_some_and(|reason| reason.remedy.is_some());
    let advice = if open.len() < report.remaining.len() || report.remaining.iter().any(needs_mending) {
        "Mend what holds them first. The same command then goes on from here."
    } else {
        "Run the same command again to go on."
    };
    lines.push(Line::new(Tone::Summary, advice));
    lines
}
