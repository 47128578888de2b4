//! The workloads that a drain takes Ready pods from, and whether they have them back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use crate::Error;
use crate::engine::Tick;
use crate::engine::preparation::is_replica_of;
use crate::view::marks::Displaced;
use crate::view::{Item, Items, Kind, Pod, Query, Unreadable};
use crate::wit::Controller;

/// How long a controller with no number of replicas gets to make a pod, before it is taken not to want one.
const REPLACEMENT_TIME: Duration = Duration::from_secs(30);

/// A workload as far as it can be read. But for a Deployment, its pods can be told without it, from a list of their
/// whole namespace.
struct Workload<'a> {
    known: &'a Displaced,
    object: Result<&'a Item, &'a Unreadable>,
}

impl<'a> Workload<'a> {
    /// None if it is gone.
    fn read(tick: &Tick<'a>, known: &'a Displaced, follow: bool) -> Poll<Option<Self>> {
        let query = Query::all(Kind::new(&known.api_version, &known.kind)).in_namespace(&known.namespace);
        let Some(reading) = tick.view.read(&query.named(&known.name).following(follow)) else {
            return Poll::Pending;
        };
        Poll::Ready(match reading {
            Ok(found) => (found.first())
                .filter(|object| object.meta().uid == known.uid && object.meta().termination.is_none())
                .map(|object| Self { known, object: Ok(object) }),
            Err(why) => Some(Self { known, object: Err(why) }),
        })
    }

    fn pods_query(&self, follow: bool) -> Query {
        let selector = self.object.ok().and_then(Item::pod_selector).map(ToString::to_string);
        Query::all(Kind::POD).in_namespace(&self.known.namespace).labelled(selector).following(follow)
    }

    fn own<'p>(&self, pods: &'p Items) -> Vec<&'p Arc<Pod>> {
        let is_own = |pod: &&Arc<Pod>| match self.object.ok().filter(|object| object.deployment().is_some()) {
            Some(deployment) => is_replica_of(pod, deployment),
            None => pod.is_active() && pod.meta.controller_uid() == Some(&self.known.uid),
        };
        pods.pods().filter(is_own).collect()
    }
}

fn named(Controller { api_version, kind, name, uid }: Controller, namespace: &str) -> Displaced {
    Displaced { api_version, kind, namespace: namespace.to_owned(), name, uid, ready: 0 }
}

/// The workloads of those pods that are Ready, each with its Ready pods by a read since `since`. None while
/// anything is being read.
pub fn count(
    tick: &Tick<'_>,
    leaving: &[Arc<Pod>],
    since: Timestamp,
) -> Result<Option<Vec<Displaced>>, Error> {
    let mut controllers = BTreeMap::new();
    for pod in leaving.iter().filter(|pod| pod.is_healthy()) {
        // A Job's pod is not meant to last.
        let controller = pod.shown().meta.controller.filter(|it| it.kind != Kind::JOB.name);
        controllers.extend(controller.map(|it| (it.uid.clone(), named(it, &pod.meta.namespace))));
    }
    let (mut counts, mut is_complete) = (Vec::new(), true);
    for controller in controllers.values() {
        match count_one(tick, controller, since)? {
            Poll::Ready(count) => counts.extend(count),
            Poll::Pending => is_complete = false,
        }
    }
    Ok(is_complete.then_some(counts))
}

fn count_one(tick: &Tick<'_>, known: &Displaced, since: Timestamp) -> Result<Poll<Option<Displaced>>, Error> {
    let Poll::Ready(found) = Workload::read(tick, known, false) else { return Ok(Poll::Pending) };
    let Some(workload) = found else { return Ok(Poll::Ready(None)) };
    // A rollout may bring the replacement up under another ReplicaSet.
    let above = workload.object.ok().and_then(|object| object.meta().controller.clone());
    if let Some(above) =
        above.filter(|it| it.kind == Kind::DEPLOYMENT.name && known.kind == Kind::REPLICA_SET.name)
    {
        let deployment = named(above, &known.namespace);
        match Workload::read(tick, &deployment, false) {
            Poll::Pending => return Ok(Poll::Pending),
            Poll::Ready(Some(Workload { object: Ok(_), .. })) => {
                return count_one(tick, &deployment, since);
            }
            Poll::Ready(_) => {}
        }
    }
    let Some(pods) = tick.require_since(&workload.pods_query(false), since)? else {
        return Ok(Poll::Pending);
    };
    let ready = workload.own(pods).iter().filter(|pod| pod.is_ready()).count() as u32;
    Ok(Poll::Ready(Some(Displaced { ready, ..known.clone() })))
}

/// What the workload still lacks, by a read since `since`.
pub fn shortfall(
    tick: &Tick<'_>,
    known: &Displaced,
    since: Timestamp,
) -> Result<Poll<Option<String>>, Error> {
    let Poll::Ready(found) = Workload::read(tick, known, true) else { return Ok(Poll::Pending) };
    let Some(workload) = found else { return Ok(Poll::Ready(None)) };
    let Displaced { api_version, kind, namespace, name, .. } = known;
    if let Err(why) = workload.object
        && Kind::new(api_version, kind) == Kind::DEPLOYMENT
    {
        return Ok(Poll::Ready(Some(format!("{kind} {namespace}/{name} cannot be read: {}", why.message))));
    }
    let Some(pods) = tick.require_since(&workload.pods_query(true), since)? else { return Ok(Poll::Pending) };
    let (pods, replicas) = (workload.own(pods), workload.object.ok().and_then(Item::replicas));
    let (ready, wanted) =
        (pods.iter().filter(|pod| pod.is_ready()).count(), known.ready.min(replicas.unwrap_or(u32::MAX)));
    let starting = pods.iter().filter(|pod| !pod.is_ready()).max_by_key(|pod| pod.meta.created);
    // A read that is still being tried may yet give a number.
    let has_no_number = replicas.is_none() && !workload.object.is_err_and(|why| why.is_provisional);
    let wants_no_more = || has_no_number && starting.is_none() && tick.reached(since + REPLACEMENT_TIME);
    if ready >= wanted as usize || wants_no_more() {
        return Ok(Poll::Ready(None));
    }
    let detail = match starting.map(|pod| (&pod.meta.name, &pod.node_name)) {
        None => "no replacement has been created".to_owned(),
        Some((pod, None)) => format!("pod {pod} has no node"),
        Some((pod, Some(node))) => format!("pod {pod} is not Ready on {node}"),
    };
    Ok(Poll::Ready(Some(format!(
        "{kind} {namespace}/{name} has {ready} of its {wanted} Ready pods back: {detail}"
    ))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::{Bench, pods, second};

    #[test]
    fn a_failed_read_does_not_pass_for_a_workload_that_wants_no_more_pods() {
        let unread = "Deployment shop/web cannot be read: no";
        let short = "StatefulSet shop/web has 0 of its 1 Ready pods back: no replacement has been created";
        for (kind, is_provisional, expected) in [
            (Kind::DEPLOYMENT, true, Some(unread)),
            (Kind::DEPLOYMENT, false, Some(unread)),
            (Kind::STATEFUL_SET, true, Some(short)),
            // Nobody need have the right to read an operator's own kind.
            (Kind::new("example.com/v1", "Database"), false, None),
        ] {
            let known = Displaced {
                api_version: kind.api_version.to_string(),
                kind: kind.name.to_string(),
                namespace: "shop".to_owned(),
                name: "web".to_owned(),
                uid: "web".to_owned(),
                ready: 1,
            };
            let mut bench = Bench::default();
            let why = Unreadable { is_provisional, ..Unreadable::because("no") };
            bench.fail_to_list(&Query::all(kind).in_namespace("shop").named("web"), why);
            bench.list(&pods().in_namespace("shop"), 0, Vec::new());

            let lack = shortfall(&bench.at(60), &known, second(0)).unwrap();

            assert_eq!(lack, Poll::Ready(expected.map(str::to_owned)));
        }
    }
}
