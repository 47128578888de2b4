//! Draws a plan's timeline: a row for each step or, for a roll and where those are too many, for each node.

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

pub fn of_drain(plan: &Plan, width: Option<usize>) -> Vec<String> {
    let steps = steps(plan);
    if steps.len() > MOST_STEPS && plan.nodes.len() > 1 {
        return draw(nodes(plan), "", plan, width);
    }
    draw(steps, &format!("; {STOPPING} stopping, {STARTING} being replaced"), plan, width)
}

pub fn of_roll(plan: &Plan, width: Option<usize>) -> Vec<String> {
    draw(turns(plan), &format!("; {STOPPING} draining, {STARTING} action and recovery"), plan, width)
}

pub fn has_failed(node: &NodeForecast) -> bool {
    matches!(
        node.state,
        NodeState::Blocked | NodeState::TimedOut | NodeState::Failed | NodeState::Interrupted
    )
}

/// Whether a roll would work on the node.
pub fn has_turn(node: &NodeForecast) -> bool {
    has_failed(node) || matches!(node.state, NodeState::Rolled | NodeState::Replaced)
}

/// Rows are cut at `width`, if there is one. `key` explains their marks.
fn draw(mut rows: Vec<Row>, key: &str, plan: &Plan, width: Option<usize>) -> Vec<String> {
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
        let (at, to) = span(group, plan);
        let stuck = group.iter().filter(|node| node.state != NodeState::Drained).count();
        let note = if stuck > 0 { format!("{stuck} not drained") } else { clock(to.saturating_sub(at)) };
        Row { at, verb: "drain", name: name_of(group), marks: vec![(STOPPING, at, to)], note }
    };
    groups(&reached).map(row).collect()
}

/// A roll's nodes, in the order that they start.
fn turns(plan: &Plan) -> Vec<Row> {
    let drained = plan.timeline.iter().filter(|moment| moment.action == Action::Drained);
    let drained: HashMap<_, _> = drained.map(|moment| (&moment.object.name, moment.at)).collect();
    let mut reached: Vec<_> =
        plan.nodes.iter().filter(|node| has_turn(node) && node.from <= plan.duration).collect();
    reached.sort_by_key(|node| node.from);
    let row = |group: &[&NodeForecast]| {
        let (at, to) = span(group, plan);
        let emptied = |node: &&NodeForecast| drained.get(&node.node).copied().unwrap_or(node.to).min(to);
        let draining = group.iter().map(|node| (STOPPING, node.from, emptied(node)));
        let marks = [(STARTING, at, to)].into_iter().chain(draining).collect();
        let note = match group.iter().find(|node| has_failed(node)) {
            Some(node) => format!("{} sticks", node.node),
            None => clock(to.saturating_sub(at)),
        };
        Row { at, verb: "roll", name: name_of(group), marks, note }
    };
    groups(&reached).map(row).collect()
}

/// Nodes share rows where there are too many.
fn groups<T>(nodes: &[T]) -> impl Iterator<Item = &[T]> {
    nodes.chunks(nodes.len().div_ceil(MOST_NODE_ROWS).max(1))
}

fn span(group: &[&NodeForecast], plan: &Plan) -> (Duration, Duration) {
    let from = group.iter().map(|node| node.from).min().unwrap_or_default();
    (from, group.iter().map(|node| node.to).max().unwrap_or_default().min(plan.duration))
}

fn name_of(group: &[&NodeForecast]) -> String {
    let more = if group.len() > 1 { format!(" +{}", group.len() - 1) } else { String::new() };
    inert(&group[0].node) + &more
}
