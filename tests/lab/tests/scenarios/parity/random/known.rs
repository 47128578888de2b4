//! The differences that the manual names. Each excuses only what has its cause in the case.

use std::fs;

use bailiff_lab::*;

use super::case::{Case, Fate};
use super::outcome::Harm;
use super::trial::Difference;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/kubectl.md");
/// How many replacements of one pod may be evicted before Bailiff must give up.
const MAX_RETURNS: usize = 2;

pub struct Known {
    /// The first cell of its row in the manual.
    pub row: &'static str,
    explains: fn(&Difference, &Case, &Output) -> bool,
}

pub static KNOWN: [Known; 2] = [
    Known { row: "Two replacements in a row land on the node", explains: gave_up_on_returns },
    Known { row: "A pod lands during the drain", explains: evicted_what_landed },
];

pub fn assert_documented() {
    let manual = fs::read_to_string(MANUAL).expect("cannot read the manual");
    for Known { row, .. } in &KNOWN {
        assert!(manual.contains(&format!("\n| {row} |")), "docs/kubectl.md has no row {row:?}");
    }
}

/// The row that explains a difference, given Bailiff's output.
pub fn explanation(difference: &Difference, case: &Case, output: &Output) -> Option<&'static str> {
    KNOWN.iter().find(|known| (known.explains)(difference, case, output)).map(|known| known.row)
}

/// Nothing stopped the drain but `comes-back`, said of pods that really do.
fn gave_up_on_returns(difference: &Difference, case: &Case, output: &Output) -> bool {
    let report = output.events().pop().unwrap_or_default();
    let remaining = report["remaining"].as_array().into_iter().flatten();
    let causes: Vec<_> =
        remaining.filter(|pod| pod["state"] == "blocked" || pod["state"] == "failed").collect();
    matches!(difference, Difference::Unfinished)
        && output.code() == Some(3)
        && !causes.is_empty()
        && causes.iter().all(|pod| {
            pod["reason"]["code"] == "comes-back"
                && pod["object"]["name"].as_str().is_some_and(|name| case.app_of(name).comes_back())
        })
}

/// Replacements that ignore the cordon were evicted, and only a few for each pod that was to go.
fn evicted_what_landed(difference: &Difference, case: &Case, _: &Output) -> bool {
    let Difference::MoreHarm { harm: Harm::EvictedAgain(app), amount } = difference else { return false };
    let app = case.app_of(app);
    let drained = app.shares.iter().filter(|share| share.node < case.drained);
    let originals: usize = drained.map(|share| share.replicas as usize).sum();
    app.comes_back() && case.fate(app) == Fate::Goes && *amount <= MAX_RETURNS * originals
}
