//! What a drain did to its twin, by the cluster's history and not by the tool's words.

use std::collections::BTreeMap;

use bailiff_lab::*;

use super::app::Sort;
use super::case::Fate;
use super::twin::Twin;

/// Something that a drain did and had no need to. Each names its app, and is counted in pods unless it says
/// otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// Pods that were to stay began to leave.
    Removed(String),
    /// Pods that were to go were still there after an exit of 0.
    LeftBehind(String),
    /// Fewer pods were Ready than a budget demands.
    BelowBudget(String),
    /// Pods got less grace than was theirs. In seconds.
    GraceCut(String),
    /// Pods that were made during the drain began to leave too.
    EvictedAgain(String),
    /// Nodes that were not to be drained were cordoned. In nodes.
    Cordoned,
}

pub struct Outcome {
    pub output: Output,
    /// Whether it exited with 0, its nodes are cordoned, and the pods that were to go are gone.
    pub finished: bool,
    /// How much of each was done, if any.
    pub harms: BTreeMap<Harm, usize>,
}

impl Outcome {
    /// Looks at a twin whose drain has just ended.
    pub async fn observe(twin: &Twin<'_>, witness: &Witness, output: Output) -> Self {
        let history = witness.history().await;
        let nodes = twin.lab.list(Kind::NODE, &format!("pool={}", twin.name)).await;
        let drained = twin.drained_nodes();
        let (picked, others): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|node| drained.iter().any(|name| name == node.name()));

        let left = if output.succeeded() { left_behind(twin, &history) } else { Vec::new() };
        let finished = output.succeeded() && left.is_empty() && picked.iter().all(|node| node.is_cordoned());
        // The autoscaler deletes only nodes that have been cordoned.
        let is_gone = |index: &usize| nodes.iter().all(|node| node.name() != twin.node(*index));
        let cordoned = others.iter().filter(|node| node.is_cordoned()).count()
            + (twin.case.drained..twin.case.nodes).filter(is_gone).count();

        let amounts = left
            .into_iter()
            .chain(history.terminations().into_iter().filter_map(|pod| harm_of_leaving(twin, pod)))
            .chain(shortfalls(twin, &history))
            .chain([(Harm::Cordoned, cordoned)]);
        let mut harms = BTreeMap::<Harm, usize>::new();
        for (harm, amount) in amounts.filter(|(_, amount)| *amount > 0) {
            *harms.entry(harm).or_default() += amount;
        }
        Self { output, finished, harms }
    }
}

fn left_behind(twin: &Twin<'_>, history: &History) -> Vec<(Harm, usize)> {
    let done_with = if twin.case.flags.skip_wait { history.terminations() } else { history.removals() };
    twin.originals
        .iter()
        .filter(|pod| matches!(twin.fate(pod), Fate::Goes | Fate::Blocks))
        .filter(|pod| done_with.iter().all(|sighting| sighting.uid != pod.uid()))
        .map(|pod| (Harm::LeftBehind(twin.case.app_of(pod.name()).name.clone()), 1))
        .collect()
}

fn harm_of_leaving(twin: &Twin<'_>, pod: &Sighting) -> Option<(Harm, usize)> {
    let app = twin.case.app_of(&pod.name);
    // Its own controller clears its pods away.
    if app.sort == Sort::FailingDaemonSet {
        return None;
    }
    let Some(original) = twin.originals.iter().find(|original| original.uid() == pod.uid) else {
        return Some((Harm::EvictedAgain(app.name.clone()), 1));
    };
    if matches!(twin.fate(original), Fate::Stays | Fate::Blocks) {
        return Some((Harm::Removed(app.name.clone()), 1));
    }
    let owed = if app.sort == Sort::Finished { 0 } else { twin.case.flags.grace.unwrap_or(app.grace) };
    let cut = usize::try_from(i64::from(owed) - pod.grace.unwrap_or(0)).ok()?;
    Some((Harm::GraceCut(app.name.clone()), cut))
}

/// How far each app fell below its budgets, or below where it began if that was lower.
fn shortfalls(twin: &Twin<'_>, history: &History) -> Vec<(Harm, usize)> {
    if twin.case.flags.disable_eviction {
        return Vec::new();
    }
    let shortfall = |app: &str, floor: usize| {
        let ready = twin.originals.iter().filter(|pod| pod.label("app") == Some(app) && pod.is_ready());
        floor.min(ready.count()).saturating_sub(history.min_ready(&format!("app={app}")))
    };
    twin.floors.iter().map(|(app, &floor)| (Harm::BelowBudget(app.clone()), shortfall(app, floor))).collect()
}
