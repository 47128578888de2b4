//! Lays manifests over a cluster, as `kubectl apply` would, and lets that come to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::made_up::{self, Nodes};
use super::sizes::Sizes;
use super::{Manifest, Manifests, REPLICATED, workloads};
use crate::plan::model::{Arrival, run_arrivals};
use crate::snapshot::marker::usual_kinds;
use crate::view::{Item, Kind, Pod};
use crate::{Error, Reason, Snapshot};

/// As many as Kubernetes supports in one cluster.
const MAX_PODS: usize = 150_000;

/// How long before the check the manifests are taken to have been applied, so that no pod seems to be new.
const AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Where the cluster has one of these, it knows more of it than a manifest does.
const LEFT_AS_THEY_ARE: [Kind; 6] =
    [Kind::POD, Kind::JOB, Kind::DAEMON_SET, Kind::VOLUME_CLAIM, Kind::VOLUME, Kind::QUOTA];

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

const MADE_UP: &str = "the cluster has room for every pod, and nodes that suit its selectors, affinities and \
                       volumes; each workload's replicas are spread over the nodes";
const BECOME_READY: &str = "the manifests' pods become Ready, and what has an autoscaler is at its minimum";
const NEW_VOLUMES: &str = "new claims get volumes that every node can reach";

/// A cluster with manifests applied.
pub struct Laid {
    pub snapshot: Snapshot,
    pub is_made_up: bool,
    pub warnings: Vec<Reason>,
    pub assumptions: Vec<Reason>,
}

pub(super) struct Overlay<'a> {
    pub manifests: &'a Manifests,
    /// As it was before.
    pub cluster: &'a Snapshot,
    pub snapshot: Snapshot,
    /// None unless the cluster is made up.
    pub nodes: Option<Nodes>,
    pub applied_at: Timestamp,
    pub priorities: BTreeMap<&'a str, i64>,
    /// The new pods, which are Pending until all have come.
    pub arrivals: Vec<Arrival>,
    pub has_new_volumes: bool,
    pub warnings: Vec<Reason>,
}

impl Manifests {
    /// With no cluster, it makes one up.
    pub(crate) fn lay_over(&self, cluster: Option<&Snapshot>, now: Timestamp) -> Result<Laid, Error> {
        let (is_made_up, empty) = (cluster.is_none(), made_up::empty(self, now));
        let cluster = cluster.unwrap_or(&empty);
        let sizes = Sizes::new(self, &cluster.store);
        let replicated = self.objects.values().filter(|manifest| REPLICATED.contains(&manifest.kind));
        let written = replicated.map(|workload| sizes.of(workload));
        let pods: usize =
            written.chain(sizes.of_others(self).map(|(_, size)| size)).map(|size| size as usize).sum();
        if pods > MAX_PODS {
            let why =
                format!("the manifests ask for {pods} pods, which is more than the limit of {MAX_PODS}");
            return Err(Error::Invalid(why));
        }
        let mut overlay = Overlay {
            manifests: self,
            cluster,
            snapshot: cluster.clone(),
            nodes: is_made_up.then(|| Nodes::for_pods(pods)),
            applied_at: now.checked_sub(AGE).unwrap_or(now),
            priorities: workloads::priorities(self.objects.values()),
            arrivals: Vec::new(),
            has_new_volumes: false,
            warnings: self.warnings.clone(),
        };
        overlay.apply_all(&sizes)?;
        if let Some(nodes) = overlay.nodes.take() {
            nodes.add_to(&mut overlay.snapshot, overlay.applied_at)?;
            // A chart that installs one says nothing of the cluster.
            overlay.snapshot.details.autoscaler = None;
            if overlay.arrivals.is_empty() {
                let message = "the manifests have no workload whose pods can be worked out";
                overlay.warnings.push(Reason::new("no-workloads", message));
            }
        }
        overlay.start_pods();
        overlay.excuse_idle_budgets();

        let assumptions = [
            (is_made_up, "made-up-cluster", MADE_UP),
            (true, "manifests-applied", BECOME_READY),
            (overlay.has_new_volumes && !is_made_up, "new-volumes", NEW_VOLUMES),
        ];
        let assumptions = assumptions.into_iter().filter(|(holds, ..)| *holds);
        let assumptions = assumptions.map(|(_, code, message)| Reason::new(code, message)).collect();
        Ok(Laid { snapshot: overlay.snapshot, is_made_up, warnings: overlay.warnings, assumptions })
    }
}

impl Overlay<'_> {
    fn apply_all(&mut self, sizes: &Sizes<'_>) -> Result<(), Error> {
        let (manifests, cluster) = (self.manifests, self.cluster);
        let mut all: Vec<_> = manifests.objects.values().collect();
        all.retain(|it| !LEFT_AS_THEY_ARE.contains(&it.kind) || it.live(&cluster.store).is_none());
        // A claim may name one.
        all.sort_by_key(|manifest| manifest.kind != Kind::VOLUME);
        for manifest in all {
            let kind = &manifest.kind;
            let daemons = self.nodes.as_ref().filter(|_| *kind == Kind::DAEMON_SET).map(Nodes::count);
            if REPLICATED.contains(kind) {
                self.apply_workload(manifest, sizes.of(manifest) as usize)?;
            } else if let Some(daemons) = daemons {
                self.apply_workload(manifest, daemons)?;
            } else if *kind == Kind::POD {
                self.apply_pod(manifest)?;
            } else if self.takes_as_written(kind) {
                let object = self.as_applied(manifest);
                self.snapshot.add(object)?;
            }
        }
        for (workload, size) in sizes.of_others(manifests) {
            self.rescale(workload, size);
        }
        let namespaces: BTreeSet<_> = manifests.objects.values().map(Manifest::namespace).collect();
        for name in namespaces {
            if self.snapshot.store.get(&Kind::NAMESPACE, "", name).is_none() {
                let metadata = json!({"name": name, "labels": {(NAMESPACE_NAME): name}});
                self.snapshot.add(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
            }
        }
        Ok(())
    }

    fn takes_as_written(&self, kind: &Kind) -> bool {
        // Claims come with the pods that mount them, and a made-up cluster has no node that a volume could name.
        let is_made_apart = *kind == Kind::VOLUME_CLAIM || (*kind == Kind::VOLUME && self.nodes.is_some());
        // Of a kind that was not read, the manifest's object would hide the one that owns the cluster's pods.
        !is_made_apart && (!self.cluster.may_lack(kind) || usual_kinds().any(|usual| usual == *kind))
    }

    /// The object keeps the UID that it has in the cluster. A namespace keeps its labels too, as others set many.
    pub(super) fn as_applied(&self, manifest: &Manifest) -> Value {
        let mut object = manifest.json.clone();
        let live = manifest.live(&self.cluster.store).map(Item::meta);
        if let Some(live) = live {
            object["metadata"]["uid"] = live.uid.as_str().into();
        }
        if manifest.kind == Kind::NAMESPACE {
            let labels = &mut object["metadata"]["labels"];
            for (key, value) in live.iter().flat_map(|live| &live.labels) {
                if labels[key].is_null() {
                    labels[key] = value.as_str().into();
                }
            }
            labels[NAMESPACE_NAME] = manifest.name().into();
        }
        object
    }

    fn start_pods(&mut self) {
        let mut unplaced: Vec<Arc<Pod>> = Vec::new();
        for pod in run_arrivals(&self.snapshot, &self.arrivals, self.applied_at) {
            if pod.node_name.is_none() {
                unplaced.push(pod);
                continue;
            }
            if let Some(details) = self.snapshot.details.pods.get_mut(&pod.meta.uid) {
                details.is_unschedulable = false;
            }
            self.snapshot.put(Item::Pod(pod));
        }
        if let Some((first, others)) = unplaced.split_first() {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            let message =
                format!("once the manifests are applied, no node has a place for pod {}{more}", first.meta);
            self.warnings.push(Reason::new("unplaced", message));
        }
    }
}
