//! A plan, for a person to read.

mod page;

use std::collections::BTreeMap;

use bailiff_host::plan::{Action, Blocker, Outlook, Plan, Unknown};
use bailiff_host::{NodeState, Reason, Subject};
use console::Style;
pub(super) use page::{Page, count};

use super::lines::long_name;
use super::{Format, clock, print, print_json, timeline};

/// How many objects, and how many causes, an entry names.
const NAMES: usize = 3;

pub fn show(format: Format, plan: &Plan) {
    if format == Format::Json {
        let mut line = serde_json::json!(plan);
        line["event"] = "plan".into();
        return print_json(line);
    }
    let page = Page::new();
    page.verdict(plan);
    if plan.until.is_some() {
        page.order(plan);
    }

    let (decisive, other): (Vec<_>, Vec<_>) = plan.unknowns.iter().partition(|unknown| unknown.is_decisive);
    page.section("It depends on", &decisive, |unknown| page.unknown(unknown));
    let title = if plan.outlook == Outlook::Sticks { "Blockers" } else { "Likely blockers" };
    page.section(title, &plan.blockers, |blocker| page.blocker(blocker));
    let mut losses: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for loss in &plan.losses {
        losses.entry(loss.reason.code.as_str()).or_default().push(&loss.reason);
    }
    for (code, title) in [
        ("loses-every-replica", "Goes down"),
        ("stays-pending", "Stays Pending"),
        ("not-replaced", "Does not come back"),
        ("local-data", "Data that is lost"),
    ] {
        page.section(title, &losses.remove(code).unwrap_or_default(), |reason| {
            page.entry(&reason.to_string());
        });
    }
    if plan.until.is_none() {
        page.timeline(plan);
    }
    page.section("Warnings", &plan.warnings, |warning| page.entry(&warning.to_string()));
    page.section("Unknown, but the verdict is the same either way", &other, |unknown| page.unknown(unknown));
    page.section("Assumed", &plan.assumptions, |assumption| page.entry(&assumption.message));
}

fn some_of(objects: &[Subject]) -> String {
    let names: Vec<_> = objects.iter().take(NAMES).map(long_name).collect();
    let more = objects.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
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

impl Page {
    fn verdict(&self, plan: &Plan) {
        let (finishes, course) =
            if plan.until.is_some() { course_of_roll(plan) } else { course_of_drain(plan) };
        let likely = if finishes { "finishes" } else { "sticks" };
        let (text, style) = match plan.outlook {
            Outlook::Finishes => (format!("Finishes {course}."), Style::new().green()),
            Outlook::Sticks => (format!("Sticks {course}."), Style::new().red()),
            _ => (format!("Cannot tell. Most likely it {likely} {course}."), Style::new().yellow()),
        };
        self.wrap(&text, ("", ""), &style.bold());
    }

    fn blocker(&self, Blocker { reason, objects, causes, .. }: &Blocker) {
        let mut bare = reason.clone();
        bare.remedy = None;
        self.entry(&bare.to_string());
        if !objects.is_empty() {
            self.detail("holds", &some_of(objects));
        }
        for cause in causes.iter().take(NAMES) {
            self.detail("because", &cause.message);
        }
        if causes.len() > NAMES {
            self.detail("", &format!("and {} more", causes.len() - NAMES));
        }
        // What lies behind a blocker is the better thing to fix.
        if let Some(remedy) = causes.iter().chain([reason]).find_map(|reason| reason.remedy.as_ref()) {
            self.detail("fix", remedy);
        }
    }

    pub(super) fn unknown(&self, Unknown { reason, objects, .. }: &Unknown) {
        self.entry(&Reason::to_string(reason));
        if !objects.is_empty() {
            self.detail("for", &some_of(objects));
        }
    }

    fn timeline(&self, plan: &Plan) {
        if plan.timeline.is_empty() {
            return;
        }
        self.heading("Timeline");
        for row in &timeline::of_drain(plan, self.width) {
            print(row);
        }
        self.pace(plan);
    }

    fn order(&self, plan: &Plan) {
        if !plan.nodes.iter().any(timeline::has_turn) {
            return;
        }
        self.heading("Order");
        for row in &timeline::of_roll(plan, self.width) {
            print(row);
        }
        let moves = plan.moves;
        if moves.pods > 0 {
            let (pods, evictions) = (count(moves.pods, "pod"), count(moves.evictions, "eviction"));
            let text = format!("It moves {pods} in {evictions}: {:.2} moves a pod.", moves.per_pod());
            self.wrap(&text, ("  ", "  "), &Style::new());
        }
        self.pace(plan);
    }

    fn pace(&self, plan: &Plan) {
        if let Some(pace) = &plan.pace {
            let budget = pace.budget.as_ref().map(|budget| format!("budget {budget}"));
            let holder =
                budget.or(pace.policy.as_ref().map(|policy| format!("policy {policy}"))).unwrap_or_default();
            let remedy = pace.remedy.as_ref().map(|remedy| format!(" ({remedy})")).unwrap_or_default();
            let text =
                format!("The pace is set by {holder}: pods wait {} for it{remedy}.", clock(pace.duration));
            self.wrap(&text, ("  ", "  "), &Style::new());
        }
    }
}
