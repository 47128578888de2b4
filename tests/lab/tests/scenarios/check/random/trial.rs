//! One case, as an operator would go through it.
//!
//! A node that is called blocked is drained, to see each blocker. Then suggested changes are made one by one, each
//! followed by a new check. A node that is called drainable, at first or in the end, is drained to see that too.

use bailiff_lab::*;
use fastrand::Rng;

use super::cluster::{Cluster, Drained};
use super::tally::{Claim, Outcome};
use crate::check::checked::Checked;
use crate::plan::random::case::{Case, is_movable};
use crate::plan::random::drain::Ending;
use crate::plan::random::report;

const MAX_CHANGES: usize = 4;

struct Trial<'a> {
    seed: u64,
    dice: Rng,
    cluster: Cluster<'a>,
    outcomes: Vec<Outcome>,
}

/// Reports whatever the checks got wrong, and takes the case out of the lab again.
pub async fn run(lab: &Lab, seed: u64) -> Vec<Outcome> {
    let (case, mut dice) = (Case::new(seed), Rng::with_seed(seed));
    let pods = case.set_up(lab).await;
    // The more pods a node has, the likelier it is.
    let nodes: Vec<_> =
        pods.iter().filter(|pod| is_movable(pod)).map(Object::node).filter(|it| !it.is_empty()).collect();
    let first = format!("{}-0", case.namespace);
    let cluster = Cluster::new(lab, &case, dice.choice(nodes).unwrap_or(first.as_str()));
    let mut trial = Trial { seed, dice, cluster, outcomes: Vec::new() };
    trial.go().await;
    case.clear(lab).await;
    trial.outcomes
}

impl Trial<'_> {
    async fn go(&mut self) {
        let mut checked = self.cluster.check().await;
        if !blockers(&checked).is_empty() {
            self.meet_blockers(&checked).await;
            self.cluster.reopen().await;
            checked = self.mend().await;
        }
        if checked.0["nodes"]["drainable"] == 1 {
            let drained = self.cluster.drain().await;
            let is_clean =
                drained.ending == Ending::Finished && drained.held.is_empty() && drained.stranded.is_empty();
            self.note(Claim::Drainable, is_clean, || format!("{:#}\n{}", checked.0, account(&drained)));
        } else if checked.0["nodes"]["unknown"] == 1 {
            self.note(Claim::CannotTell, true, String::new);
        }
    }

    async fn meet_blockers(&mut self, checked: &Checked) {
        let drained = self.cluster.drain().await;
        let mut found = blockers(checked);
        // A drain that refuses at once shows only why it does. A later check has the others again.
        if drained.ending == Ending::Refused && found.iter().any(|it| it["code"] == "budgets-overlap") {
            found.retain(|it| it["code"] == "budgets-overlap");
        }
        for blocker in found {
            self.note(Claim::Blocker, shows(&drained, blocker), || {
                format!("{blocker:#}\n{}", account(&drained))
            });
        }
    }

    /// Makes changes for as long as any is suggested, and returns the last check.
    async fn mend(&mut self) -> Checked {
        let mut checked = self.cluster.check().await;
        for _ in 0..MAX_CHANGES {
            let before = blockers(&checked);
            let offers: Vec<_> = before
                .iter()
                .flat_map(|&blocker| {
                    blocker["fixes"].as_array().into_iter().flatten().map(move |fix| (blocker, fix))
                })
                .collect();
            let Some((blocker, fix)) = self.dice.choice(offers) else { break };
            self.cluster.apply(fix).await;
            let after = self.cluster.check().await;
            let is_setback = |other: &Value| {
                other["workload"] == blocker["workload"] && !before.iter().any(|old| is_same(old, other))
            };
            let is_mended =
                !blockers(&after).into_iter().any(|other| is_same(other, blocker) || is_setback(other));
            self.note(Claim::Fix, is_mended, || format!("{fix:#}\nfor {blocker:#}\nleft {:#}", after.0));
            checked = after;
        }
        checked
    }

    fn note(&mut self, claim: Claim, holds: bool, evidence: impl FnOnce() -> String) {
        if !holds {
            report(&format!(
                "--seed {} --cases 1: this claim of the kind {claim:?} is false: {}",
                self.seed,
                evidence()
            ));
        }
        self.outcomes.push(Outcome { seed: self.seed, claim, holds });
    }
}

fn blockers(checked: &Checked) -> Vec<&Value> {
    checked.findings().iter().filter(|finding| finding["severity"] == "blocker").collect()
}

fn is_same(one: &Value, other: &Value) -> bool {
    // A budget's blocker is the same whichever of its workloads meet it.
    let culprit = if one["code"].as_str().is_some_and(|code| code.starts_with("budget")) {
        "budgets"
    } else {
        "workload"
    };
    one["code"] == other["code"] && one[culprit] == other[culprit]
}

/// Whether the drain went as the blocker says.
fn shows(drained: &Drained, blocker: &Value) -> bool {
    let workload = blocker["workload"]["name"].as_str();
    let is_held = drained.held.iter().any(|pod| workload.is_none() || pod.label("app") == workload);
    match blocker["code"].as_str() {
        // Which pod loses the race for the last room is up to the scheduler.
        Some("stays-pending") => !drained.stranded.is_empty(),
        Some("budgets-overlap") => is_held && drained.output.says("several-budgets"),
        _ => is_held && drained.ending != Ending::Finished,
    }
}

fn account(Drained { ending, output, held, stranded }: &Drained) -> String {
    let names = |pods: &[Object]| pods.iter().map(Object::name).collect::<Vec<_>>().join(", ");
    format!(
        "really {ending:?}, with [{}] on the node and [{}] Pending\n{output}",
        names(held),
        names(stranded)
    )
}
