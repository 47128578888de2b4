//! For workloads with no budget: one replica at a time, each once the last one's replacement is Ready.

use bailiff_guest::deployment::Replicas;
use bailiff_guest::eviction::{Claim, Verdict};
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::wording::count;
use bailiff_guest::{
    Candidate, Eviction, Lookup, Lookups, Needs, Peer, Policy, Reason, Request, Scope, Workload,
};

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Pace {
    #[serde(rename = "match")]
    scope: Scope,
    min_ready_seconds: u32,
}

impl Policy for Pace {
    const NAME: &str = "pace";
    const SETTINGS_HELP: &str = "\
match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)
minReadySeconds: how long a replica must have been Ready before it counts as available (0)";

    fn needs(&self, _request: &Request) -> Needs {
        // Each call would otherwise be shown every replica, however many there are.
        let needs = if self.min_ready_seconds == 0 {
            Needs::default().fact::<Replicas>()
        } else {
            Needs::from(Lookups::OWNER_PEERS)
        };
        needs.scope(&self.scope)
    }
}

impl Eviction for Pace {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        // Budgets that could not be read may not exist, so such a pod is paced.
        let has_budget = pod.budgets().is_ok_and(|budgets| !budgets.is_empty());
        // An unready pod takes nothing with it, and holding it could keep its workload from healing.
        let matters = pod.is_ready() || (pod.meta.is_terminating() && !pod.is_finished());
        if has_budget || !matters || pod.is_mirror() {
            return None;
        }
        self.pace(pod).unwrap_or_else(|reason| pod.is_active().then(|| Verdict::hold(reason)))
    }
}

/// How many of a workload's replicas are available, and when that next rises by time alone.
#[derive(Clone, Copy, Default)]
struct Census {
    available: u32,
    next_rise: Option<Timestamp>,
}

impl Pace {
    fn pace(&self, pod: Candidate<'_>) -> Result<Option<Verdict>, Reason> {
        if !self.scope.covers(pod)? {
            return Ok(None);
        }
        let Some(workload) = workload_of(pod)? else { return Ok(None) };
        let Some(replicas) = workload.replicas() else { return Ok(None) };
        // A terminating pod keeps its turn, which covers the moment before its peers show it going.
        if pod.meta.is_terminating() {
            return Ok(Some(take_turn(workload)));
        }
        let Some(census) = self.census(pod, workload)? else { return Ok(None) };
        if census.available >= replicas {
            return Ok(Some(take_turn(workload)));
        }
        let message = format!(
            "{workload} has no budget, and {} of {} available",
            census.available,
            count(replicas, "replica")
        );
        let reason = Reason::new("awaiting-replica", message)
            .remedy("if this lasts, see why its other pods are not Ready");
        Ok(Some(Verdict { until: census.next_rise, ..Verdict::hold(reason) }))
    }

    /// None if the workload has no selector to count its pods by.
    fn census(&self, pod: Candidate<'_>, workload: Workload<'_>) -> Result<Option<Census>, Reason> {
        let counted = (self.min_ready_seconds == 0).then(|| pod.fact::<Replicas>());
        let peers = match (counted, pod.owner_peers()) {
            (Some(Ok(replicas)), _) => {
                return Ok(replicas.ready.map(|available| Census { available, next_rise: None }));
            }
            (Some(Err(why)), Lookup::Unreadable(_)) => return Err(unreadable(pod, "replicas", why)),
            // A recording of release 0.1 has the peers, and no count.
            (_, peers) => readable(pod, "replicas", peers)?,
        };
        Ok(peers
            .map(|peers| *pod.batch().once(&workload.meta.uid, || self.count(workload, peers, pod.now()))))
    }

    /// [`Replicas::ready`], but for those that have not been Ready for long enough, which the host does not tell.
    fn count<'a>(
        &self,
        workload: Workload<'_>,
        peers: impl Iterator<Item = Peer<'a>>,
        now: Timestamp,
    ) -> Census {
        // An operator's selector may span several StatefulSets, whose pods cannot stand in for each other.
        let is_replica = |peer: &Peer<'_>| {
            let controller = peer.meta.controller.as_ref();
            controller.is_some_and(|owner| owner.uid == workload.meta.uid || owner.is_apps("ReplicaSet"))
        };
        let mut census = Census::default();
        for since in
            peers.filter(|peer| peer.is_healthy() && is_replica(peer)).filter_map(|peer| peer.ready_since)
        {
            let due = since + seconds(self.min_ready_seconds);
            // With no minimum, a kubelet's clock that runs ahead must not cause a wait.
            if self.min_ready_seconds == 0 || due <= now {
                census.available += 1;
            } else {
                census.next_rise = Some(census.next_rise.map_or(due, |next| next.min(due)));
            }
        }
        census
    }
}

/// The pod's controller or, since a rollout spans several ReplicaSets, the owner of those.
fn workload_of(pod: Candidate<'_>) -> Result<Option<Workload<'_>>, Reason> {
    let Some(controller) = readable(pod, "owner", pod.controller())? else { return Ok(None) };
    if !pod.is_controlled_by("ReplicaSet") {
        return Ok(Some(controller));
    }
    let above = readable(pod, "owner", controller.owner())?;
    Ok(Some(above.filter(|owner| owner.replicas().is_some()).unwrap_or(controller)))
}

fn readable<T>(pod: Candidate<'_>, what: &str, lookup: Lookup<'_, T>) -> Result<Option<T>, Reason> {
    match lookup {
        Lookup::Unreadable(why) => Err(unreadable(pod, what, why)),
        known => Ok(known.present()),
    }
}

fn unreadable(pod: Candidate<'_>, what: &str, why: &str) -> Reason {
    Reason::new("workload-unreadable", format!("the {what} of {pod} cannot be read: {why}"))
        .remedy("check your rights, or leave the pod out with the setting match")
}

fn take_turn(workload: Workload<'_>) -> Verdict {
    let busy =
        Reason::new("one-at-a-time", format!("{workload} has no budget, and another of its pods is going"));
    let turn = Claim::units(format!("pace/{}", workload.meta.uid), 1, busy);
    Verdict::allow(Reason::new("paced", format!("{workload} loses one replica at a time"))).claiming(turn)
}

bailiff_guest::export!(Pace: Eviction);

#[cfg(test)]
mod tests;
