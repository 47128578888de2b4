//! Judges a history by the promises of `docs/safety.md`. It does its own counting, and shares only
//! the types of the history, selectors and the plainest pod predicates with the product.
//!
//! Each check lets Bailiff off for what it could not have known: what others did while its view was behind, and
//! what an earlier process had claimed. So whatever a check finds is a mistake.

mod budgets;
mod claims;
mod endings;
mod handovers;
mod past;
mod scope;

use past::Past;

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
        match &entry.event {
            Event::Changed { by, after: Some(item), .. } => {
                judge("wrong-node", scope::is_own_node(past, *by, item))?;
                judge("give-back", handovers::spares_siblings(past, position))?;
            }
            Event::Reported { run, change, node_news } => {
                judge("false-success", endings::is_true(past, position, *run, change, *node_news))?;
            }
            Event::Ended { run, ending } => {
                judge("false-success", endings::is_earned(past, position, *run, ending))?;
                judge("unfinished", endings::is_expected(past, *run, ending))?;
            }
            Event::Over => {
                judge("leftover", endings::leaves_nothing(past).and(handovers::leaves_none_released(past)))?;
            }
            _ => {}
        }
    }
    Ok(())
}
