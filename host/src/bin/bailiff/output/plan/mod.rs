//! A plan, for a person to read.

mod headline;

use bailiff_host::plan::{Blocker, Outlook, Plan, Unknown};
use bailiff_host::{Reason, Subject};
use console::Style;
pub(super) use headline::{codes, show_assumed};

use super::lines::{first_of, long_name};
use super::page::{Page, count};
use super::{Format, clock, print, print_json, timeline};

/// How many objects, and how many causes, an entry names.
const NAMES: usize = 3;

/// Each assumption qualifies the verdict, so more of them are shown than of other lists.
const ASSUMPTIONS: usize = 10;

/// The code of each kind of loss, and its title.
const LOSSES: [(&str, &str); 4] = [
    ("loses-every-replica", "Goes down"),
    ("stays-pending", "Stays Pending"),
    ("not-replaced", "Does not come back"),
    ("local-data", "Data that is lost"),
];

/// `failure` is why the plan does not pass `--fail-on`.
pub fn show(format: Format, plan: &Plan, failure: Option<&Reason>) {
    if format == Format::Json {
        let mut line = serde_json::json!(plan);
        line["event"] = "plan".into();
        if let Some(failure) = failure {
            line["failure"] = serde_json::json!(failure);
        }
        return print_json(line);
    }
    let page = Page::new();
    headline::show(&page, plan);
    if plan.until.is_some() {
        page.order(plan);
    }

    let (decisive, other): (Vec<_>, Vec<_>) = plan.unknowns.iter().partition(|unknown| unknown.is_decisive);
    page.section("It depends on", &decisive, |unknown| page.unknown(unknown));
    let title = if plan.outlook == Outlook::Sticks { "Blockers" } else { "Likely blockers" };
    let (later, first): (Vec<_>, Vec<_>) =
        plan.blockers.iter().partition(|blocker| blocker.is_behind_refusal);
    page.section(title, &first, |blocker| page.blocker(blocker));
    page.section("Blockers behind the refusal", &later, |blocker| page.blocker(blocker));
    for (code, title) in LOSSES {
        let losses: Vec<_> = plan.losses.iter().filter(|loss| loss.reason.code == code).collect();
        page.section(title, &losses, |loss| page.entry(&loss.reason.to_string()));
    }
    if plan.until.is_none() {
        page.timeline(plan);
    }
    page.section("Warnings", &plan.warnings, |warning| page.entry(&warning.to_string()));
    page.section("Unknown, but the verdict is the same either way", &other, |unknown| page.unknown(unknown));
    page.section_of(ASSUMPTIONS, "Assumed", &plan.assumptions, |assumption| page.entry(&assumption.message));
    if let Some(failure) = failure {
        page.heading(&format!("--fail-on: {}.", failure.message));
    }
}

fn some_of(objects: &[Subject]) -> String {
    first_of(NAMES, objects.iter().map(long_name))
}

impl Page {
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
        self.entry(&format!("{}: {reason}", reason.code));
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
