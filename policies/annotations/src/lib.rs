//! What pods already tell Karpenter, cluster-autoscaler and Cluster API. The strictest request wins.

mod autoscaler;
mod cluster_api;
mod karpenter;

use bailiff_guest::drain::{self, Site};
use bailiff_guest::objects::Pod;
use bailiff_guest::{Candidate, Drain, Eviction, Policy, Reason, eviction};

use crate::autoscaler::Protection;
use crate::cluster_api::Behaviour;

#[derive(serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Annotations {
    karpenter: bool,
    cluster_autoscaler: bool,
    cluster_api: bool,
}

impl Default for Annotations {
    fn default() -> Self {
        Self { karpenter: true, cluster_autoscaler: true, cluster_api: true }
    }
}

impl Policy for Annotations {
    const NAME: &str = "annotations";
    const SETTINGS_HELP: &str = "\
karpenter: honour karpenter.sh/do-not-disrupt (true)
clusterAutoscaler: honour its annotations safe-to-evict and safe-to-evict-local-volumes (true)
clusterApi: honour the label cluster.x-k8s.io/drain (true)";
}

impl Eviction for Annotations {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&eviction::Verdict>) -> Option<eviction::Verdict> {
        if !pod.is_active() {
            return None;
        }
        match self.protection(pod) {
            Some(Protection::Always(reason)) => Some(eviction::Verdict::deny(reason)),
            Some(Protection::UntilFinished(reason)) => Some(eviction::Verdict::hold(reason)),
            None if self.karpenter => karpenter::hold(pod),
            None => None,
        }
    }
}

impl Drain for Annotations {
    fn plan_pod(
        &self,
        pod: Candidate<'_>,
        _site: &Site,
        base: Option<&drain::Verdict>,
    ) -> Option<drain::Verdict> {
        let consent = || autoscaler::consent(pod, base.filter(|_| self.cluster_autoscaler)?);
        let mut verdict = self.keep(pod, base).or_else(consent);
        for warning in self.ignored_values(pod) {
            let unprotected = || Reason::new("unprotected", "nothing in its annotations keeps it");
            let standing = verdict.unwrap_or_else(|| drain::Verdict::concurring(base, &pod, unprotected()));
            verdict = Some(standing.warning(warning));
        }
        verdict
    }
}

impl Annotations {
    fn protection(&self, pod: Candidate<'_>) -> Option<Protection> {
        autoscaler::protection(pod).filter(|_| self.cluster_autoscaler)
    }

    /// The strictest of the pod's requests not to be evicted by a drain.
    fn keep(&self, pod: Candidate<'_>, base: Option<&drain::Verdict>) -> Option<drain::Verdict> {
        let stays = belongs_to_node(&pod) || base.is_some_and(|base| base.decision == drain::Decision::Leave);
        let delays = !stays && !pod.is_finished();
        match (self.protection(pod), cluster_api::behaviour(pod).filter(|_| self.cluster_api)) {
            (Some(Protection::Always(reason)), _) if delays && pod.is_active() => {
                Some(drain::Verdict::block(reason))
            }
            (Some(Protection::UntilFinished(reason)), _) | (_, Some(Behaviour::WaitCompleted(reason)))
                if delays =>
            {
                Some(drain::Verdict::wait(reason).sparing(base))
            }
            (_, Some(Behaviour::Skip(reason))) => Some(drain::Verdict::leave(reason).sparing(base)),
            _ => None,
        }
    }

    /// Values that their authors may believe to protect the pod, but that do not.
    fn ignored_values(&self, pod: Candidate<'_>) -> impl Iterator<Item = Reason> {
        let karpenter = karpenter::ignored_value(pod).filter(|_| self.karpenter);
        let cluster_api = cluster_api::ignored_value(pod).filter(|_| self.cluster_api);
        [karpenter, cluster_api].into_iter().flatten()
    }
}

/// Such a pod never finishes and never moves, so neither tool lets it hold a node up.
fn belongs_to_node(pod: &Pod) -> bool {
    pod.is_mirror() || pod.is_daemon()
}

bailiff_guest::export!(Annotations: Eviction, Drain);

#[cfg(test)]
mod tests;
