//! Handover: a pod is released from its ReplicaSet, which starts a replacement while the pod still serves. The pod
//! goes once that is available, and is otherwise given back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::releases::group_by_deployment;
use super::replicas::{Found, Replicas, owner};
use super::surplus::name_surplus;
use super::{Need, NeedOf, Preparation};
use crate::engine::progress::{Mode, Progress};
use crate::engine::ruled::RuledPod;
use crate::engine::write::{Purpose, Write};
use crate::engine::{Tick, after};
use crate::event::{Reason, State, Subject};
use crate::kubernetes::TEMPLATE_HASH;
use crate::view::marks::{self, Mark, Owner, Released};
use crate::view::{Item, Kind, Pod, Query};
use crate::{DryRun, wit};

const CHECK_RIGHTS: &str = "ask for the rights of the role bailiff-handover";

/// How far the server's clock may be behind this machine's.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

/// A release that this run has sent or found.
struct Handover {
    pod: Arc<Pod>,
    /// With the scope under which this run deals with it.
    mark: Released,
    state: Preparation,
}

/// A release that waits only for its turn on the wire.
struct Release {
    pod: Arc<Pod>,
    /// Where the pod is followed.
    home: Query,
    mark: Released,
}

/// A replacement that did not come in time. The Deployment's other pods would fare no better.
struct Failure {
    scope: String,
    pod: String,
    reason: Reason,
}

#[derive(Default)]
pub struct Handovers {
    /// By the pod's UID.
    pods: BTreeMap<String, Handover>,
    /// By the Deployment's UID.
    failures: BTreeMap<String, Failure>,
    /// Those of this tick, in rank order.
    unsent: Vec<Release>,
}

fn serves_until(what: &str) -> Progress {
    Progress::Waiting(Reason::new("handover", format!("it serves until {what}")))
}

fn required<T>(found: Found<'_, T>) -> Result<Option<T>, Progress> {
    found.ok_or(Progress::Queued)?.map_err(|why| {
        let message =
            format!("its Deployment and that one's pods must be read for a handover: {}", why.message);
        let reason = Reason::new("handover-unreadable", message).remedy(CHECK_RIGHTS);
        if why.is_provisional { Progress::Waiting(reason) } else { Progress::Failed(reason) }
    })
}

impl Handovers {
    /// `wait_seconds` is set if the policies wish for the pod's release. The error is where the pod stands until
    /// it may go.
    pub fn prepare(
        &mut self,
        tick: &Tick<'_>,
        mode: &Mode,
        ruled: &RuledPod,
        scope: &str,
        wait_seconds: Option<u32>,
    ) -> Result<(), Progress> {
        let (pod, ticket) = (&ruled.pod, Purpose::Release.of(&ruled.pod.meta.uid));
        let is_asked = self.pods.get(&pod.meta.uid).is_some_and(|it| it.state == Preparation::Asked);
        let attempts = tick.attempts(&ticket);
        match (Released::on(&pod.meta), wait_seconds) {
            _ if ruled.ruling().bypass.is_some() => Ok(()),
            (Some(mark), _) => {
                self.await_replacement(tick, pod, Released { scope: scope.to_owned(), ..mark })
            }
            // The view may only be behind the release.
            _ if is_asked && attempts.may_have_landed() && !tick.has_reread(&ticket, &ruled.home) => {
                Err(serves_until("its replacement is created"))
            }
            (None, None) => Ok(()),
            (None, Some(_)) if mode.dry_run != DryRun::None => Err(Progress::Going),
            (None, Some(_)) if mode.one_attempt => {
                let reason = Reason::new("handover-needs-wait", "a handover has to wait for the replacement");
                Err(Progress::Blocked(reason.remedy("leave --wait=false out")))
            }
            (None, Some(seconds)) => self.release(tick, ruled, scope, seconds),
        }
    }

    fn release(
        &mut self,
        tick: &Tick<'_>,
        ruled: &RuledPod,
        scope: &str,
        wait_seconds: u32,
    ) -> Result<(), Progress> {
        let pod = &ruled.pod;
        let ([replica_set, deployment, ..], Some(hash)) = (&ruled.owners[..], pod.meta.label(TEMPLATE_HASH))
        else {
            unreachable!("the guard has checked the release");
        };
        let (replica_set, deployment) = (Owner::of(replica_set.meta()), Owner::of(deployment.meta()));
        if let Some(failure) = self.failures.get(&deployment.uid) {
            return Err(Progress::Blocked(failure.reason.clone()));
        }
        if let Some(why) = tick.attempts(&Purpose::Release.of(&pod.meta.uid)).rejection() {
            let message = format!("cannot release it from its ReplicaSet: {}", why.message);
            return Err(Progress::Failed(Reason { message, ..why.clone() }));
        }
        let replicas = required(Replicas::read(tick, &pod.meta.namespace, &deployment))?;
        let mark = Released {
            version: marks::VERSION,
            hash: hash.to_owned(),
            replica_set,
            deployment,
            scope: scope.to_owned(),
            at: marks::to_the_second(tick.now),
            wait_seconds,
            shortfall: replicas.ok_or(Progress::Queued)?.shortfall(tick),
        };
        self.unsent.push(Release { pod: pod.clone(), home: ruled.home.clone(), mark });
        Err(serves_until("its replacement is created"))
    }

    /// Sends as many of this tick's releases as may be sent. The next tick decides on the others anew.
    pub fn send_releases(&mut self, tick: &mut Tick<'_>) {
        let begun = self.pods.values().map(|handover| handover.mark.deployment.uid.as_str());
        group_by_deployment(&mut self.unsent, begun, |release| release.mark.deployment.uid.as_str());
        for Release { pod, home, mark } in self.unsent.drain(..) {
            if tick.try_send(Write::Release(pod.target(), mark.clone()), &pod.version, &home) {
                self.pods.insert(pod.meta.uid.clone(), Handover { pod, mark, state: Preparation::Asked });
            }
        }
    }

    fn await_replacement(&mut self, tick: &Tick<'_>, pod: &Arc<Pod>, mark: Released) -> Result<(), Progress> {
        let namespace = &pod.meta.namespace;
        let replicas = required(Replicas::read(tick, namespace, &mark.deployment))?;
        // It has nothing to serve for, or with.
        let Some(replicas) = replicas.filter(|_| pod.is_ready()) else { return Ok(()) };
        let new = || Handover { pod: pod.clone(), mark: mark.clone(), state: Preparation::None };
        let handover = self.pods.entry(pod.meta.uid.clone()).or_insert_with(new);
        handover.mark.scope.clone_from(&mark.scope);
        if let Some(Failure { reason, .. }) = self.failures.get(&mark.deployment.uid) {
            let is_refused = tick.attempts(&Purpose::GiveBack.of(&pod.meta.uid)).rejection().is_some();
            let set = required(owner(tick, Kind::REPLICA_SET, namespace, &mark.replica_set))?;
            return Err(if is_refused || set.is_none() { Progress::Blocked } else { Progress::Waiting }(
                reason.clone(),
            ));
        }
        let since = match handover.state {
            Preparation::Undoing(_) | Preparation::Undone => return Err(Progress::Queued),
            _ if replicas.current(&pod.meta).is_none_or(|seen| !seen.is_released()) => {
                tick.has_reread(&Purpose::Release.of(&pod.meta.uid), &replicas.home);
                return Err(serves_until("its replacement is created"));
            }
            Preparation::Waiting { since } => since,
            Preparation::None | Preparation::Asked | Preparation::Ready => tick.now,
        };
        let Some(awaited) = replicas.awaited(tick, mark.shortfall) else {
            handover.state = Preparation::Ready;
            return Ok(());
        };
        handover.state = Preparation::Waiting { since };
        if tick.reached(after(since, Duration::from_secs(mark.wait_seconds.into()))) {
            let (name, seconds) = (&pod.meta, mark.wait_seconds);
            let message =
                format!("pod {name} waited {seconds} s until {awaited}, so its handover is given up");
            let reason = Reason::new("handover-failed", message)
                .remedy("find out why the replacement cannot run, or leave --handover out");
            self.failures
                .insert(mark.deployment.uid, Failure { scope: mark.scope, pod: name.uid.clone(), reason });
        }
        Err(serves_until(&awaited))
    }

    /// Takes on released pods that the job has come across otherwise than by evicting them.
    pub fn adopt<'a>(&mut self, pods: impl Iterator<Item = &'a Arc<Pod>>) {
        for (pod, mark) in pods.filter_map(|pod| Some((pod, Released::on(&pod.meta)?))) {
            let new = || Handover { pod: pod.clone(), mark, state: Preparation::None };
            self.pods.entry(pod.meta.uid.clone()).or_insert_with(new);
        }
    }

    /// Lets a Deployment be tried again once the drain in which it failed is over.
    pub fn forget_failures(&mut self, need: NeedOf<'_>) {
        self.failures.retain(|_, failure| need(&failure.scope, &failure.pod) == Need::Needed);
    }

    /// Gives back the pods that are spare, and those of a failed handover. Returns whether that is done.
    pub fn undo(&mut self, tick: &mut Tick<'_>, need: NeedOf<'_>) -> bool {
        let is_due = |uid: &String, handover: &mut Handover| match need(&handover.mark.scope, uid) {
            _ if matches!(handover.state, Preparation::Undoing(_) | Preparation::Undone) => true,
            Need::Foreign => false,
            Need::Needed => self.failures.contains_key(&handover.mark.deployment.uid),
            Need::Spare => true,
        };
        let mut by_set: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (_, handover) in self.pods.extract_if(.., is_due) {
            by_set.entry(handover.mark.replica_set.uid.clone()).or_default().push(handover);
        }
        let mut is_done = true;
        for mut due in by_set.into_values() {
            give_back(tick, &mut due);
            is_done &= due.iter().all(|handover| handover.state == Preparation::Undone);
            self.pods.extend(due.into_iter().map(|handover| (handover.pod.meta.uid.clone(), handover)));
        }
        is_done
    }
}

/// The pods are of one ReplicaSet. Those that there is nothing more to do about are dropped.
fn give_back(tick: &mut Tick<'_>, due: &mut Vec<Handover>) {
    let (namespace, mark) = (due[0].pod.meta.namespace.clone(), due[0].mark.clone());
    let set = owner(tick, Kind::REPLICA_SET, &namespace, &mark.replica_set);
    let (replicas, set) = match Replicas::read(tick, &namespace, &mark.deployment).zip(set) {
        Some((Ok(replicas), Ok(set))) => (replicas, set),
        Some((Err(why), _) | (_, Err(why))) => {
            let message = format!("pod {} cannot be given back: {}", due[0].pod.meta, why.message);
            return tick.board.warn(&Reason::new("handover-unreadable", message).remedy(CHECK_RIGHTS));
        }
        None => return,
    };
    // The garbage collector takes the pods of a Deployment that is gone.
    let Some(replicas) = replicas else { return due.clear() };
    due.retain_mut(|handover| handover.refresh(tick, &replicas));
    let Some(size) = set.and_then(Item::replicas) else {
        for Handover { pod, .. } in due.drain(..).filter(|handover| handover.pod.is_released()) {
            let message = format!("pod {} cannot be given back, as its ReplicaSet is gone", pod.meta);
            let remedy = format!("bailiff evict -n {namespace} {}", pod.meta.name);
            tick.board.warn(&Reason::new("released", message).remedy(remedy));
        }
        return;
    };

    // An eviction that is under way counts on the replacement.
    let is_ready = |it: &Handover| {
        it.pod.is_released() && !tick.attempts(&Purpose::Remove.of(&it.pod.meta.uid)).in_flight
    };
    let returning: Vec<_> = due.iter_mut().filter(|handover| is_ready(handover)).collect();
    let own = replicas
        .pods
        .pods()
        .filter(|pod| pod.is_active() && pod.meta.label(TEMPLATE_HASH) == Some(&mark.hash));
    // A ReplicaSet that has shrunk meanwhile may have no replacement left to lose.
    let released = returning.iter().map(|it| it.mark.at).min().unwrap_or(tick.now) - CLOCK_SKEW;
    let rank = |pod: &Pod| {
        if pod.is_released() {
            1
        } else if wit::time(pod.meta.created) >= released {
            0
        } else {
            2
        }
    };
    let all = own.chain(returning.iter().map(|handover| &handover.pod)).map(Arc::as_ref).collect();
    if returning.is_empty() || !name_surplus(tick, &replicas.home, all, size as usize, rank) {
        return;
    }
    for Handover { pod, mark, state } in returning.into_iter().filter(|it| it.state != Preparation::Undone) {
        if let Some(why) = tick.attempts(&Purpose::GiveBack.of(&pod.meta.uid)).rejection() {
            let message = format!("cannot give pod {} back: {}", pod.meta, why.message);
            tick.report(
                Subject::of_item(replicas.deployment),
                State::Failed,
                Some(Reason::new(&why.code, message)),
            );
        } else if tick.try_send(Write::GiveBack(pod.target(), mark.clone()), &pod.version, &replicas.home) {
            let message = format!("pod {} is back in its ReplicaSet", pod.meta);
            *state = Preparation::Undoing(Reason::new("given-back", message));
        }
    }
}

impl Handover {
    /// Takes the pod as its Deployment's watch shows it. Returns whether it may still be released.
    fn refresh(&mut self, tick: &mut Tick<'_>, replicas: &Replicas<'_>) -> bool {
        let [release, give_back, remove] = [Purpose::Release, Purpose::GiveBack, Purpose::Remove]
            .map(|purpose| purpose.of(&self.pod.meta.uid));
        let seen = replicas.current(&self.pod.meta).filter(|pod| pod.is_active());
        let Some(pod) = seen.filter(|_| !tick.attempts(&remove).is_accepted()) else { return false };
        self.pod = pod.clone();
        if let Preparation::Undoing(reason) = &self.state
            && (tick.attempts(&give_back).is_accepted() || !pod.is_released())
        {
            tick.report(Subject::of_item(replicas.deployment), State::Restored, Some(reason.clone()));
            self.state = Preparation::Undone;
        }
        let is_unseen = self.state == Preparation::Asked && tick.attempts(&release).may_have_landed();
        pod.is_released() || (is_unseen && !tick.has_reread(&release, &replicas.home))
    }
}
