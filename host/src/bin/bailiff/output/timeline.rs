//! Draws a plan's timeline: a row for each step or, where those are too many, for each node.

use std::collections::HashMap;
use std::time::Duration;

use bailiff_host::NodeState;
use bailiff_host::plan::{Action, Moment, NodeForecast, Plan};
use console::{Alignment, style};

use super::{clock, inert};

const MOST_STEPS: usize = 48;
const MOST_NODE_ROWS: usize = 20;

const STOPPING: char = '█';
const STARTING: char = '░';
const POINT: char = '◆';

struct Row {
    at: Duration,
    verb: &'static str,
    name: String,
    /// Each is drawn over those before it.
    marks: Vec<(char, Duration, Duration)>,
    note: String,
}

/// Rows are cut at `width`, if there is one.
pub fn draw(plan: &Plan, width: Option<usize>) -> Vec<String> {
    let mut rows = steps(plan);
    let is_by_node = rows.len() > MOST_STEPS && plan.nodes.len() > 1;
    if is_by_node {
        rows = nodes(plan);
    }
    let omitted = rows.drain(MOST_STEPS.min(rows.len())..).count();

    let end = rows.iter().flat_map(|row| &row.marks).map(|(_, _, to)| *to).fold(plan.duration, Duration::max);
    let room = width.unwrap_or(usize::MAX);
    let (cells, longest) = ((room / 4).min(28), (room / 3).min(48));
    let names = rows.iter().map(|row| console::measure_text_width(&row.name)).max().unwrap_or(0).min(longest);
    let cell = |time: Duration| (time.as_secs_f64() / end.as_secs_f64() * (cells - 1) as f64) as usize;
    let mut lines = Vec::new();
    for Row { at, verb, name, marks, note } in &rows {
        let mut bar = vec!['·'; cells];
        for (mark, from, to) in marks {
            bar[cell(*from)..=cell(*to.max(from))].fill(*mark);
        }
        let name = console::pad_str(name, names, Alignment::Left, Some("…"));
        let line = format!(
            "{:>8} {verb:<7} {name} {} {}",
            clock(*at),
            String::from_iter(bar),
            style(inert(note)).dim()
        );
        lines.push(console::truncate_str(line.trim_end(), room, "…").into_owned());
    }
    lines.extend((omitted > 0).then(|| format!("  and {omitted} more steps; -o json has them all")));
    let key =
        if is_by_node { String::new() } else { format!("; {STOPPING} stopping, {STARTING} being replaced") };
    lines.push(style(format!("  0 to {}{key}", clock(end))).dim().to_string());
    lines
}

fn steps(plan: &Plan) -> Vec<Row> {
    let when = |action, uid: fn(&Moment) -> Option<&String>| -> HashMap<_, _> {
        let moments = plan.timeline.iter().filter(|moment| moment.action == action);
        moments.filter_map(|moment| Some((uid(moment)?, moment.at))).collect()
    };
    let gone = when(Action::Gone, |moment| Some(&moment.object.uid));
    let replaced = when(Action::Ready, |moment| moment.replaces.as_ref());
    let row = |Moment { at, action, object, detail, .. }: &Moment| {
        let verb = match action {
            Action::Cordon => "cordon",
            Action::Scale => "scale",
            Action::Release => "release",
            Action::GiveBack => "return",
            Action::Evict => "evict",
            Action::Delete => "delete",
            Action::Budget => "budget",
            Action::Drained => "drained",
            _ => return None,
        };
        let starting = replaced.get(&object.uid).map(|ready| (STARTING, *at, *ready));
        let marks = match action {
            Action::Release => starting.into_iter().chain([(POINT, *at, *at)]).collect(),
            Action::Evict | Action::Delete => {
                let starting = starting.filter(|(_, from, ready)| ready >= from);
                starting
                    .into_iter()
                    .chain([(STOPPING, *at, *gone.get(&object.uid).unwrap_or(&plan.duration))])
                    .collect()
            }
            _ => vec![(POINT, *at, *at)],
        };
        Some(Row { at: *at, verb, name: inert(&object.to_string()), marks, note: detail.clone() })
    };
    plan.timeline.iter().filter_map(row).collect()
}

fn nodes(plan: &Plan) -> Vec<Row> {
    let reached: Vec<_> = plan.nodes.iter().filter(|node| node.from <= plan.duration).collect();
    let row = |group: &[&NodeForecast]| {
        let at = group.iter().map(|node| node.from).min().unwrap_or_default();
        let to = group.iter().map(|node| node.to).max().unwrap_or_default().min(plan.duration);
        let stuck = group.iter().filter(|node| node.state != NodeState::Drained).count();
        let more = if group.len() > 1 { format!(" +{}", group.len() - 1) } else { String::new() };
        let note = if stuck > 0 { format!("{stuck} not drained") } else { clock(to.saturating_sub(at)) };
        Row { at, verb: "drain", name: inert(&group[0].node) + &more, marks: vec![(STOPPING, at, to)], note }
    };
    reached.chunks(reached.len().div_ceil(MOST_NODE_ROWS).max(1)).map(row).collect()
}
