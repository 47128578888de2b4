//! A plan's first lines: the worst that happens, the verdict, and what that rests on.

use bailiff_host::plan::{Action, Assumption, IfAssumed, Loss, Outlook, Plan};
use bailiff_host::{NodeState, Reason};
use console::Style;

use super::LOSSES;
use crate::output::page::{Page, count};
use crate::output::{clock, timeline};

pub fn show(page: &Page, plan: &Plan) {
    let say = |text: String, style: Style| page.wrap(&text, ("", ""), &style);
    let (finishes, course) = if plan.until.is_some() { course_of_roll(plan) } else { course_of_drain(plan) };
    // Local data is lost only where a flag has accepted that.
    let harms: Vec<_> = plan.losses.iter().filter(|loss| loss.reason.code != "local-data").collect();
    let worst = harms.first().filter(|loss| finishes || is_lasting_outage(loss));
    if let Some(loss) = worst {
        let title =
            LOSSES.iter().find(|(code, _)| *code == loss.reason.code).map_or("Lost", |(_, title)| *title);
        let more =
            if harms.len() > 1 { format!(" (the worst of {} losses)", harms.len()) } else { String::new() };
        let style = if loss.is_lasting { Style::new().red() } else { Style::new().yellow() };
        say(format!("{title}: {}{more}.", loss.reason.message), style.bold());
    }

    let job = if plan.until.is_some() { "roll" } else { "drain" };
    let likely = if finishes { "finishes" } else { "sticks" };
    match plan.outlook {
        Outlook::Finishes if worst.is_some() => say(format!("The {job} finishes {course}."), Style::new()),
        Outlook::Finishes => say(format!("Finishes {course}."), Style::new().green().bold()),
        Outlook::Sticks => say(format!("Sticks {course}."), Style::new().red().bold()),
        _ => say(format!("Cannot tell. Most likely it {likely} {course}."), Style::new().yellow().bold()),
    }

    show_assumed(page, &plan.assumptions);
    if let Some(IfAssumed { assume, outlook, duration, .. }) = &plan.if_assumed {
        let end = if *outlook == Outlook::Finishes { "finishes in" } else { "sticks after" };
        say(format!("With --assume {}, it {end} about {}.", codes(assume), clock(*duration)), Style::new());
    }
}

/// Names those of the assumptions that `--assume` made.
pub fn show_assumed(page: &Page, assumptions: &[Reason]) {
    let is_assumed = |it: &Assumption| assumptions.iter().any(|reason| reason.code == it.code());
    let assumed: Vec<_> = Assumption::all().filter(is_assumed).collect();
    if !assumed.is_empty() {
        page.wrap(&format!("That rests on --assume {}.", codes(&assumed)), ("", ""), &Style::new());
    }
}

/// The only loss that is worse than a drain that sticks.
fn is_lasting_outage(loss: &Loss) -> bool {
    loss.is_lasting && loss.reason.code == "loses-every-replica"
}

/// As `--assume` takes them.
pub fn codes(assumptions: &[Assumption]) -> String {
    assumptions.iter().map(|assumption| assumption.code()).collect::<Vec<_>>().join(",")
}

/// Whether it likely finishes, and the rest of the sentence that says so.
fn course_of_drain(plan: &Plan) -> (bool, String) {
    let undrained: Vec<_> = plan.nodes.iter().filter(|node| node.state != NodeState::Drained).collect();
    let removals =
        plan.timeline.iter().filter(|moment| matches!(moment.action, Action::Evict | Action::Delete));
    let (pods, time) = (count(removals.count(), "pod"), clock(plan.duration));
    let course = match undrained[..] {
        [] => format!("in about {time}, having removed {pods} from {}", count(plan.nodes.len(), "node")),
        [only] => format!("at node {} after about {time}, having removed {pods}", only.node),
        [first, ..] => format!(
            "at node {} after about {time}, having removed {pods}; {} of {} would not drain",
            first.node,
            undrained.len(),
            count(plan.nodes.len(), "node"),
        ),
    };
    (undrained.is_empty(), course)
}

fn course_of_roll(plan: &Plan) -> (bool, String) {
    let those = |states: &[NodeState]| plan.nodes.iter().filter(|node| states.contains(&node.state)).count();
    let (rolled, earlier) =
        (those(&[NodeState::Rolled, NodeState::Replaced]), those(&[NodeState::AlreadyRolled]));
    let (time, nodes) = (clock(plan.duration), count(plan.nodes.len(), "node"));
    if plan.blockers.is_empty() {
        let course = match (rolled, earlier) {
            (0, 1..) => "at once: every node has finished this roll already".to_owned(),
            (_, 0) => format!("in about {time}, having rolled {}", count(rolled, "node")),
            _ => {
                format!("in about {time}, having rolled {rolled} of {nodes}; {earlier} had finished already")
            }
        };
        return (true, course);
    }
    let failed = plan.nodes.iter().find(|node| timeline::has_failed(node)).map(|node| &node.node);
    let held = plan.blockers.iter().flat_map(|blocker| &blocker.objects).next().map(|node| &node.name);
    let course = match failed.or(held) {
        Some(node) => {
            format!("at node {node} after about {time}; {} of {nodes} would finish", rolled + earlier)
        }
        None => "before it starts a node".to_owned(),
    };
    (false, course)
}
