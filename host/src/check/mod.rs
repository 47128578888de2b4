//! Whether every node can be drained, and the least that mends what stands in the way. See
//! [`Policies::check_drains`].

// Each node gets a `play`, which is a plan of its drain. `diagnosis` reads `causes` out of that, and `report`
// merges those of all the nodes. `remedies` plays the `candidates` that might mend each.

mod acceptance;
mod answer;
mod candidates;
mod causes;
mod codes;
mod diagnosis;
mod inspection;
mod narrowing;
mod novelty;
mod objects;
mod play;
mod remedies;
mod report;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

pub use answer::{Audit, Edit, Finding, Fix, NodeCounts, Undecided};
pub use codes::{CODES, Code, Severity};
use jiff::Timestamp;
use novelty::Base;
use play::Stage;

use crate::plan::{Assumption, Options};
use crate::view::{Kind, Query};
use crate::{Drain, Error, Job, Manifests, Pick, Policies, Snapshot, cores};

/// The annotation that accepts findings, as `CODE[,CODE]: REASON`, on a workload, its pod template or a budget.
pub const ACCEPT: &str = "bailiff/accept";

/// Plays a drain of each node in turn, each from the cluster as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The nodes, and how each is drained. It always leaves DaemonSet pods, and accepts the loss of `emptyDir`
    /// data and of pods with no controller.
    pub drain: Drain,
    /// The unknowns that are taken to go well, beside eviction webhooks.
    pub assume: Vec<Assumption>,
    /// Of a cluster's findings, keep only those of this namespace and those that the manifests bring in.
    pub namespace: Option<String>,
}

impl Check {
    /// A check of these nodes. The empty selector picks all.
    pub fn new(nodes: Pick) -> Self {
        Self { drain: Drain::new(nodes), assume: Vec::new(), namespace: None }
    }

    /// How each node is drained. It names none.
    pub(crate) fn manner(&self) -> Drain {
        let nodes = Pick::Selector(String::new());
        Drain {
            nodes,
            ignore_daemonsets: true,
            delete_emptydir_data: true,
            force: true,
            ..self.drain.clone()
        }
    }

    /// The mistakes that need no cluster to tell.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        Job::Drain(&Drain { nodes: self.drain.nodes.clone(), ..self.manner() }).check()
    }

    fn options(&self) -> Options {
        // Otherwise one webhook would leave every node in doubt.
        let assume = self.assume.iter().copied().chain([Assumption::EVICTION_WEBHOOK]);
        Options { skips_if_assumed: true, must_place_all: true, skims: true, ..Options::assuming(assume) }
    }
}

impl Policies {
    /// Plays a drain of each node against a model of the cluster, on a virtual clock that begins at `start`. It
    /// blocks while the policies run, on every core.
    ///
    /// Manifests are laid over the snapshot, and [`Finding::is_new`] tells what they bring in. With no snapshot, a
    /// cluster is made up for them.
    pub fn check_drains(
        &self,
        job: &Check,
        snapshot: Option<&Snapshot>,
        manifests: Option<&Manifests>,
        start: SystemTime,
    ) -> Result<Audit, Error> {
        job.validate()?;
        let now =
            Timestamp::try_from(start).map_err(|_| Error::Invalid("the start is out of range".into()))?;
        let laid = manifests.map(|manifests| manifests.lay_over(snapshot, now)).transpose()?;
        let is_made_up = laid.as_ref().is_some_and(|laid| laid.is_made_up);
        let cluster = laid.as_ref().map(|laid| &laid.snapshot).or(snapshot);
        let cluster =
            cluster.ok_or_else(|| Error::Invalid("a check needs a snapshot or manifests".into()))?;
        let nodes = if is_made_up { all_nodes(cluster) } else { picked_nodes(cluster, &job.drain.nodes)? };

        let (manner, options) = (job.manner(), job.options());
        let stage = Stage { policies: self, snapshot: cluster, manner: &manner, options: &options, start };
        let plays = cores::try_map(&nodes, |node| stage.play(node, None))?;
        let (mut audit, causes) = (report::summary(&plays), report::causes(&cluster.store, &plays));

        let mut base =
            snapshot.filter(|_| laid.is_some()).map(|snapshot| Base::new(Stage { snapshot, ..stage }));
        let new = base.as_mut().map(|base| base.new_causes(&causes)).transpose()?;
        if let Some(base) = &mut base {
            base.excuse_old_unknowns(&mut audit)?;
        }
        let is_new = |key: &causes::Key| new.as_ref().map(|new| new.contains(key));

        let plays: HashMap<_, _> = nodes.iter().map(String::as_str).zip(plays).collect();
        let wanted = causes.iter().filter(|(key, _)| key.is_blocker() || is_new(key) != Some(false));
        let mut fixes = remedies::find(stage, &plays, wanted, is_made_up)?;

        for (key, cause) in &causes {
            let finding = report::finding(&cluster.store, key, cause, fixes.remove(key).unwrap_or_default());
            let changed = finding.fixes.iter().filter_map(|fix| fix.object.as_ref());
            let mut objects = finding.workload.iter().chain(&finding.budgets).chain(changed);
            let origin = objects.find_map(|object| manifests?.origin(object)).cloned();
            let accepted = acceptance::reason(&cluster.store, key.code, cause, &mut audit.warnings);
            audit.findings.push(Finding { accepted, is_new: is_new(key), origin, ..finding });
        }
        if let Some(laid) = &laid {
            audit.warnings.extend_from_slice(&laid.warnings);
            audit.assumptions.extend_from_slice(&laid.assumptions);
        }
        if is_made_up {
            report::forget_nodes(&mut audit, &nodes);
        }
        if let (Some(namespace), Some(snapshot)) = (&job.namespace, snapshot) {
            narrowing::narrow(&mut audit, &snapshot.store, namespace, manifests.is_some());
        }
        Ok(audit)
    }
}

fn all_nodes(cluster: &Snapshot) -> Vec<String> {
    cluster.store.all(&Kind::NODE).map(|node| node.meta().name.clone()).collect()
}

/// In order of name, each once.
fn picked_nodes(cluster: &Snapshot, pick: &Pick) -> Result<Vec<String>, Error> {
    if cluster.store.all(&Kind::NODE).next().is_none() {
        return Err(Error::Invalid("there is no node to check in the cluster or its snapshot".to_owned()));
    }
    let mut names = BTreeSet::new();
    for query in Query::all(Kind::NODE).picking(pick) {
        let found = cluster.store.answer(&query).unwrap_or_default();
        if found.is_empty() {
            return Err(Error::NotFound(match pick {
                Pick::Selector(selector) => format!("a node that matches {selector}"),
                Pick::Names(_) => query.to_string(),
            }));
        }
        names.extend(found.iter().map(|node| node.meta().name.clone()));
    }
    if names.is_empty() {
        return Err(Error::Invalid("no node is named".to_owned()));
    }
    Ok(names.into_iter().collect())
}
