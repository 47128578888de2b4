//! What the marks say of a cluster, for a person to read.

use std::time::SystemTime;

use bailiff_host::NodeState;
use bailiff_host::status::{Cordon, Leftover, Overview, Request, Roll, RollNode, RollState};
use serde_json::json;

use super::lines::{first_of, long_name};
use super::{Format, clock, warn};

/// How many of a roll's waiting nodes are named.
const WAITING_NODES: usize = 8;

/// How many finished rolls are shown.
const FINISHED_ROLLS: usize = 3;

pub fn show(format: Format, overview: &Overview, now: SystemTime) {
    let mut line = json!(overview);
    line["event"] = "status".into();
    format.say(Page { now }.lines(overview), line);
    if format == Format::Text {
        for warning in &overview.warnings {
            warn(format, &warning.code, &warning.message);
        }
    }
}

struct Page {
    now: SystemTime,
}

impl Page {
    fn lines(&self, overview: &Overview) -> Vec<String> {
        let (finished, unfinished): (Vec<_>, Vec<_>) =
            overview.rolls.iter().partition(|roll| roll.state == RollState::Finished);
        let mut sections: Vec<_> = unfinished.into_iter().map(|roll| self.roll(roll)).collect();
        sections.push(section("Cordons", overview.cordons.iter().map(|cordon| self.cordon(cordon))));
        sections.push(section("Requests", overview.requests.iter().map(|request| self.request(request))));
        sections.push(section("Leftovers", overview.leftovers.iter().map(leftover)));
        if sections.iter().all(Vec::is_empty) {
            sections.push(vec!["Found no unfinished roll, cordon, request or leftover.".to_owned()]);
        }
        let latest = finished.into_iter().take(FINISHED_ROLLS).map(|roll| {
            (roll.name.clone(), format!("{} done, the last {} ago", roll.done, self.age(roll.updated)))
        });
        sections.push(section("Latest finished rolls", latest));
        sections.retain(|section| !section.is_empty());
        sections.join(&String::new())
    }

    /// A clock that is ahead of this machine's makes no age negative.
    fn age(&self, since: SystemTime) -> String {
        clock(self.now.duration_since(since).unwrap_or_default())
    }

    fn roll(&self, roll: &Roll) -> Vec<String> {
        let Roll { name, by, runner, done, active, waiting, failed, .. } = roll;
        let (by, began) = (by.as_deref().unwrap_or_default(), self.age(roll.began));
        let mut lines = vec![
            format!(
                "Roll {name}, by {by}, begun {began} ago: {done} done, {active} active, {waiting} waiting, {failed} failed"
            ),
            match runner {
                Some(runner) => format!("  It is run by process {runner}, unless that was killed."),
                None => "  It has stopped. Run its command again to go on, or add --abort.".to_owned(),
            },
        ];
        let (queued, begun): (Vec<&RollNode>, Vec<_>) =
            roll.nodes.iter().partition(|node| node.step == NodeState::Queued && node.failure.is_none());
        lines.extend(rows(begun.into_iter().map(|node| self.node(node))));
        if !queued.is_empty() {
            let names = first_of(WAITING_NODES, queued.iter().map(|node| node.node.clone()));
            lines.push(format!("  Waiting: {names}"));
        }
        lines
    }

    fn node(&self, node: &RollNode) -> Row {
        let (step, age) = (json!(node.step), self.age(node.since));
        let step = step.as_str().unwrap_or_default();
        let text = match &node.failure {
            Some(failure) => format!("{step} for {age}, and failed: {failure}"),
            None => format!("{step} for {age}"),
        };
        (node.node.clone(), text)
    }

    fn cordon(&self, cordon: &Cordon) -> Row {
        let before = if cordon.was_cordoned { "; it was cordoned before" } else { "" };
        (
            cordon.node.clone(),
            format!("{} by {}, {} ago{before}", cordon.command, cordon.by, self.age(cordon.since)),
        )
    }

    fn request(&self, request: &Request) -> Row {
        let mut text = match (request.state, &request.message) {
            (Some(state), Some(message)) => format!("{state}: {message}"),
            _ => "no server has taken it up".to_owned(),
        };
        match &request.reason {
            // A server's message ends with the reason.
            Some(reason) if request.message.as_ref().is_some_and(|told| told.contains(&reason.message)) => {}
            Some(reason) => text += &format!("; asked for: {reason}"),
            None => text += "; it has been taken back",
        }
        if request.priority != 0 {
            text += &format!("; priority {}", request.priority);
        }
        match request.deadline.map(|deadline| deadline.duration_since(self.now)) {
            Some(Ok(left)) => text += &format!("; deadline in {}", clock(left)),
            Some(Err(past)) => text += &format!("; deadline {} ago", clock(past.duration())),
            None => {}
        }
        (request.node.clone(), text)
    }
}

/// What it is about, and what is said of that.
type Row = (String, String);

fn leftover(Leftover { object, reason, .. }: &Leftover) -> Row {
    (long_name(object), reason.to_string())
}

/// Empty if it has no rows.
fn section(title: &str, entries: impl Iterator<Item = Row>) -> Vec<String> {
    let mut lines = rows(entries);
    if !lines.is_empty() {
        lines.insert(0, title.to_owned());
    }
    lines
}

fn rows(entries: impl Iterator<Item = Row>) -> Vec<String> {
    // Kubernetes' longest name. That of a roll comes from a mark, and may be anything.
    const WIDEST: usize = 253;
    let entries: Vec<_> = entries.collect();
    let width = entries.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(WIDEST);
    entries.iter().map(|(name, text)| format!("  {name:width$}  {text}")).collect()
}
