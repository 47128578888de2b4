//! Whether a Deployment can do without its released pods.

use std::sync::Arc;
use std::time::Duration;

use super::surplus::{is_replica_of, pods_of};
use crate::engine::Tick;
use crate::view::marks::{Mark, Owner, Released};
use crate::view::{Item, Items, Kind, Pod, Query, Unreadable};
use crate::wit;

/// A Deployment and its pods.
pub struct Replicas<'a> {
    pub deployment: &'a Item,
    pub home: Query,
    pub pods: &'a Items,
}

/// None while it is being read, and Ok(None) if the owner is gone.
pub type Found<'a, T> = Option<Result<Option<T>, &'a Unreadable>>;

pub fn owner<'a>(tick: &Tick<'a>, kind: Kind, namespace: &str, owner: &Owner) -> Found<'a, &'a Item> {
    let found = tick.view.read(&Query::all(kind).in_namespace(namespace).named(&owner.name))?;
    Some(found.map(|found| found.first().filter(|item| item.meta().uid == owner.uid)))
}

impl<'a> Replicas<'a> {
    pub fn read(tick: &Tick<'a>, namespace: &str, deployment: &Owner) -> Found<'a, Self> {
        let deployment = match owner(tick, Kind::DEPLOYMENT, namespace, deployment)? {
            Ok(Some(deployment)) => deployment,
            other => return Some(other.map(|_| None)),
        };
        let home = pods_of(deployment);
        Some(tick.view.read(&home)?.map(|pods| Some(Self { deployment, home, pods })))
    }

    /// The pod as this watch shows it, which need not be as its node's does.
    pub fn current(&self, pod: &wit::Meta) -> Option<&'a Arc<Pod>> {
        self.pods.current(pod)?.pod()
    }

    /// How many available pods the Deployment lacks, counting those that are released.
    pub fn shortfall(&self, tick: &Tick<'_>) -> u32 {
        let is_released = |pod: &Pod| {
            Released::on(&pod.meta).is_some_and(|mark| mark.deployment.uid == self.deployment.meta().uid)
        };
        let serving = self.pods.pods().filter(|pod| is_replica_of(pod, self.deployment) || is_released(pod));
        self.desired().saturating_sub(serving.filter(|pod| self.is_available(tick, pod)).count() as u32)
    }

    /// What a released pod serves until. It waits for the replacements of all released pods, so that two
    /// processes never count on the same one.
    pub fn awaited(&self, tick: &Tick<'_>, shortfall: u32) -> Option<String> {
        let own: Vec<_> = self.pods.pods().filter(|pod| is_replica_of(pod, self.deployment)).collect();
        let starting: Vec<_> = own.iter().filter(|pod| !self.is_available(tick, pod)).collect();
        let lacking = (self.desired() as usize).saturating_sub(own.len() - starting.len());
        let newest = starting.into_iter().max_by_key(|pod| pod.meta.created);
        // An older pod that was not available before is no reason to wait.
        let is_older = newest.is_some_and(|it| own.iter().any(|other| other.meta.created > it.meta.created));
        if lacking == 0 || (lacking <= shortfall as usize && own.len() >= self.desired() as usize && is_older)
        {
            return None;
        }
        Some(match newest.filter(|_| own.len() >= self.desired() as usize).map(|pod| (pod, &pod.node_name)) {
            None => "its replacement is created".to_owned(),
            Some((pod, None)) => format!("{} is scheduled", pod.meta.name),
            Some((pod, Some(node))) if !pod.is_ready() => format!("{} is Ready on {node}", pod.meta.name),
            Some((pod, _)) => {
                format!("{} has been Ready for {} s", pod.meta.name, self.deployment.min_ready_seconds())
            }
        })
    }

    fn desired(&self) -> u32 {
        self.deployment.replicas().unwrap_or(0)
    }

    fn is_available(&self, tick: &Tick<'_>, pod: &Pod) -> bool {
        let least = Duration::from_secs(self.deployment.min_ready_seconds().into());
        let has_lasted = |since| least.is_zero() || tick.reached(crate::job::after(wit::time(since), least));
        pod.is_active() && pod.ready_since.is_some_and(has_lasted)
    }
}
