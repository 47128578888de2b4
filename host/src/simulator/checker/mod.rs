//! Judges a history by the promises of `docs/safety.md`. It does its own counting, and shares only
//! the types of the history and of marks, selectors and the plainest pod predicates with the product.
//!
//! Each check lets Bailiff off for what it could not have known: what others did while its view was behind, and
//! what an earlier process had claimed. So whatever a check finds is a mistake.

mod actions;
mod budgets;
mod claims;
mod endings;
mod handovers;
mod holders;
mod leftovers;
mod nodes;
mod past;
mod places;
mod requests;
mod returns;
mod scope;
mod triggers;

use nodes::NodeWrite;
use past::Past;
use places::Start;
use requests::Cordon;

use super::Failure;
use super::history::{Event, History};
use crate::plan::model::Lags;

/// The error says what went wrong.
type Finding = Result<(), String>;

fn ensure(holds: bool, message: impl FnOnce() -> String) -> Finding {
    if holds { Ok(()) } else { Err(message()) }
}

pub fn check(history: &History, lags: Lags) -> Result<(), Failure> {
    let past = &Past::new(history);
    let mut removals = past.removals.iter().peekable();
    let mut node_writes = past.node_writes.iter().peekable();
    let mut actions = past.actions.iter().peekable();
    for (position, entry) in history.entries.iter().enumerate() {
        let judge = |kind: &'static str, finding: Finding| {
            finding.map_err(|message| Failure { kind, message: format!("at #{position}, {message}") })
        };
        if let Some(removal) = removals.next_if(|removal| removal.position == position) {
            judge("wrong-pod", scope::is_covered(past, removal))?;
            judge("called-off", scope::is_still_wanted(past, removal))?;
            judge("grace", scope::gets_its_grace(past, removal))?;
            judge("budget", budgets::are_kept(past, removal, lags.budgets))?;
            judge("pace", claims::keeps_pace(past, removal))?;
            judge("zones", claims::keeps_to_one_zone(past, removal))?;
            judge("wave", claims::keeps_to_waves(past, removal))?;
            judge("hold", claims::respects_holds(past, removal))?;
            judge("handover", handovers::keeps_replicas(past, removal))?;
        }
        if let Some(write) = node_writes.next_if(|write| write.position == position) {
            check_node_write(past, write, judge)?;
        }
        if let Some(action) = actions.next_if(|action| action.position == position) {
            judge("two-rolls", actions::is_by_the_holder(past, action))?;
            judge("unprepared", actions::is_prepared(past, action))?;
            judge("twice", actions::is_no_repeat(past, action))?;
        }
        match &entry.event {
            Event::Changed { .. } => judge("give-back", handovers::spares_siblings(past, position))?,
            Event::Reported { run, change, node_news } => {
                judge("false-success", endings::is_true(past, position, *run, change, *node_news))?;
            }
            Event::Ended { run, ending } => {
                judge("false-success", endings::is_earned(past, position, *run, ending))?;
                judge("unfinished", endings::is_expected(past, *run, ending))?;
                judge("leftover", leftovers::lets_go(past, position, *run, ending))?;
            }
            Event::Over => judge("leftover", leftovers::leaves_nothing(past))?,
            _ => {}
        }
    }
    Ok(())
}

fn check_node_write<'p>(
    past: &'p Past<'p>,
    write: &'p NodeWrite<'p>,
    judge: impl Fn(&'static str, Finding) -> Result<(), Failure>,
) -> Result<(), Failure> {
    judge("wrong-node", scope::is_own_node(past, write))?;
    judge("two-rolls", holders::respects_marks(past, write))?;
    judge("two-rolls", returns::cordons_only_its_own(past, write))?;
    judge("unprepared", actions::keeps_shields(write))?;
    judge("uncordon", returns::leaves_others_cordons(write))?;
    judge("uncordon", returns::keeps_failures_out(past, write))?;
    judge("uncordon", returns::uncordon_is_earned(past, write))?;
    judge("false-success", returns::finish_is_earned(past, write))?;
    judge("settle", returns::has_settled(past, write))?;
    if let Some(start) = Start::by(past, write) {
        judge("two-rolls", start.is_the_only_roll())?;
        judge("canary", start.leaves_the_canary_alone())?;
        judge("max-nodes", start.keeps_to_max_nodes())?;
        judge("control-plane", start.keeps_the_control_plane())?;
        judge("max-failures", start.stops_at_max_failures())?;
    }
    if let Some(cordon) = Cordon::by(past, write) {
        judge("max-nodes", cordon.has_a_place())?;
        judge("cap", cordon.keeps_the_cap())?;
        judge("priority", cordon.keeps_priorities())?;
    }
    if let Some(settings) = past.runs[write.run].command.triggers {
        judge("report-only", triggers::only_reports(past, write))?;
        judge("trigger", triggers::has_cause(past, write, settings))?;
        judge("breaker", triggers::keeps_to_max_nodes(past, write, settings))?;
        judge("cleared", triggers::lets_go_when_due(past, write, settings))?;
    }
    Ok(())
}
