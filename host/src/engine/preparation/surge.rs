//! Surge: a workload gets more replicas for a while.
//!
//! Others write to a workload too. A GitOps tool puts its size back, and `kubectl replace` or `rollout undo` takes
//! its mark off, so a run also remembers what it has done.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::surplus::{is_replica_of, name_surplus, pods_of};
use super::{Need, NeedOf, Preparation, is_abandoned};
use crate::engine::Tick;
use crate::engine::progress::Progress;
use crate::engine::ruled::RuledPod;
use crate::engine::write::{Purpose, Scaling, ScalingPurpose, Write};
use crate::event::{Reason, State, Subject};
use crate::guard::steps::SCALABLE;
use crate::view::marks::{self, Mark, Scaled};
use crate::view::{Item, Items, Kind, Query, Target};
use crate::wit;

/// The pause before each new try of a scale-up that something keeps undoing. The last is repeated.
const RETRY_PAUSES: [Duration; 4] =
    [Duration::from_secs(5), Duration::from_secs(20), Duration::from_secs(80), Duration::from_secs(320)];

fn marked(kind: Kind) -> Query {
    Query::all(kind).labelled(Some(Scaled::KEY.to_owned()))
}

fn named(workload: &Target) -> Query {
    Query::all(workload.kind.clone()).in_namespace(&workload.namespace).named(&workload.name)
}

fn describe(workload: &Item) -> String {
    format!("{} {}", workload.kind().name, workload.meta())
}

/// A scale-up that this run has sent or found.
struct Surge {
    workload: Target,
    mark: Scaled,
    state: Preparation,
    /// The workload's, as it was seen when the state began. Other watches may be behind that.
    generation: i64,
    /// How many times in a row someone else has undone it, and when they last did.
    resets: Option<(usize, Timestamp)>,
}

impl Surge {
    fn enter(&mut self, state: Preparation, workload: &Item) {
        (self.state, self.generation) = (state, workload.meta().generation);
    }

    /// Takes note of what has become of this run's scale-up.
    fn notice(&mut self, tick: &mut Tick<'_>, workload: &Item) {
        self.report_if_undone(tick);
        let (generation, size) = (workload.meta().generation, workload.replicas().unwrap_or(0));
        let is_stored = tick.attempts(&Purpose::Scale.of(&self.workload.uid)).is_accepted();
        if self.state == Preparation::Asked && is_stored && generation > self.generation {
            self.enter(Preparation::Ready, workload);
        }
        if self.state != Preparation::Ready || generation < self.generation {
            return;
        }
        if size < self.mark.to {
            tick.board.warn(&undone(workload));
        }
        if size != self.mark.to {
            self.enter(Preparation::None, workload);
            self.resets = Some((self.resets.map_or(1, |(count, _)| count + 1), tick.now));
        } else if Scaled::on(workload.meta()).as_ref() != Some(&self.mark) {
            let name = describe(workload);
            let message =
                format!("something has taken Bailiff's mark off {name}, so only this run can scale it back");
            let remedy = format!("if this run is killed, set its replicas to {} yourself", self.mark.from);
            tick.board.warn(&Reason::new("surge-unmarked", message).remedy(remedy));
        }
    }

    fn report_if_undone(&mut self, tick: &mut Tick<'_>) {
        if let Preparation::Undoing(reason) = &self.state
            && tick.attempts(&Purpose::Restore.of(&self.workload.uid)).is_accepted()
        {
            tick.report(Subject::of(self.workload.clone()), State::Restored, Some(reason.clone()));
            self.state = Preparation::Undone;
        }
    }

    fn is_revoked(&self, mark: &Scaled) -> bool {
        matches!(self.state, Preparation::Undoing(_) | Preparation::Undone) && self.mark.pod == mark.pod
    }

    fn scale_back(&mut self, tick: &mut Tick<'_>, query: &Query, workload: &Item, mark: Scaled) {
        let target = workload.target();
        if let Some(why) = tick.attempts(&Purpose::Restore.of(&target.uid)).rejection() {
            let reason =
                Reason::new(&why.code, format!("cannot scale it back to {}: {}", mark.from, why.message));
            return tick.report(Subject::of(target), State::Failed, Some(reason));
        }
        let from = workload.replicas().unwrap_or(mark.to);
        if from == mark.to && !name_extra_replicas(tick, workload, mark.from) {
            return;
        }
        let (to, message) = if from == mark.to {
            (mark.from, format!("back to {} replicas", mark.from))
        } else {
            (from, format!("left at the {from} replicas that someone else has given it"))
        };
        let (version, purpose) =
            (target.version.clone(), ScalingPurpose::Restore(Scaled::on(workload.meta())));
        if tick.try_send(Write::Scale(Scaling { target, from, to, purpose }), &version, query) {
            self.enter(Preparation::Undoing(Reason::new("restored", message)), workload);
            self.resets.take_if(|_| from == mark.to);
            self.mark = mark;
        }
    }
}

/// By the workload's UID.
#[derive(Default)]
pub struct Surges(BTreeMap<String, Surge>);

impl Surges {
    /// The mark that the workload has or, since someone may have taken it off, should have.
    fn mark_of(&self, workload: &Item) -> Option<Scaled> {
        let is_in_force = |surge: &&Surge| match surge.state {
            Preparation::None | Preparation::Asked | Preparation::Waiting { .. } => false,
            Preparation::Ready => workload.meta().generation >= surge.generation,
            Preparation::Undoing(_) | Preparation::Undone => workload.meta().generation <= surge.generation,
        };
        let own = self.0.get(&workload.meta().uid).filter(is_in_force).map(|surge| surge.mark.clone());
        own.filter(|mark| mark.stands_on(workload)).or_else(|| Scaled::on(workload.meta()))
    }

    fn entry(&mut self, workload: &Item, mark: &Scaled) -> &mut Surge {
        self.0.entry(workload.meta().uid.clone()).or_insert_with(|| Surge {
            workload: workload.target(),
            mark: mark.clone(),
            state: Preparation::None,
            generation: workload.meta().generation,
            resets: None,
        })
    }

    fn notice(&mut self, tick: &mut Tick<'_>, workload: &Item) {
        if let Some(surge) = self.0.get_mut(&workload.meta().uid) {
            surge.notice(tick, workload);
        }
    }

    /// Has the pod wait for an owner whose extra replica is not for it. Scaling back deletes a pod without asking
    /// its budget, so until that is over the budget shows room that is not there.
    pub fn wait_for_others(&self, ruled: &RuledPod, scope: &str) -> Result<(), Progress> {
        let is_resizing = |owner: &&Item| {
            let surge = self.0.get(&owner.meta().uid);
            match self.mark_of(owner).filter(|mark| mark.stands_on(owner)) {
                Some(mark) if surge.is_some_and(|surge| surge.is_revoked(&mark)) => true,
                Some(mark) => mark.pod != ruled.pod.meta.uid && (surge.is_some() || mark.scope == scope),
                None => surge.is_some() && owner.may_shrink(),
            }
        };
        let Some(owner) = ruled.owners.iter().find(is_resizing) else { return Ok(()) };
        let message = format!("{} has an extra replica that must go first", describe(owner));
        Err(Progress::Waiting(Reason::new("resizing", message)))
    }

    /// Gives the owner its new size.
    pub fn prepare(
        &mut self,
        tick: &mut Tick<'_>,
        ruled: &RuledPod,
        scope: &str,
        owner: &wit::Workload,
        to: u32,
    ) -> Result<(), Progress> {
        let uid = &owner.object.meta.uid;
        let workload = ruled.owners.iter().find(|each| each.meta().uid == *uid);
        let Some((workload, from)) = workload.zip(owner.replicas) else { return Ok(()) };
        self.notice(tick, workload);
        let is_scaled = self.mark_of(workload).is_some_and(|mark| mark.stands_on(workload));
        if is_scaled || Scaled::is_unreadable_on(workload.meta()) {
            return Ok(());
        }
        let (pod, scope) = (ruled.pod.meta.uid.clone(), scope.to_owned());
        let mark = Scaled { version: marks::VERSION, from, to, pod, scope };
        let (name, query, ticket) = (describe(workload), marked(workload.kind()), Purpose::Scale.of(uid));
        if let Some((count, at)) = self.0.get(uid).and_then(|surge| surge.resets)
            && !tick.reached(at + RETRY_PAUSES[count.min(RETRY_PAUSES.len()) - 1])
        {
            return Err(Progress::Waiting(undone(workload)));
        }
        // What a later run could not find, it could not undo.
        if let Err(why) = tick.view.read(&query).ok_or(Progress::Queued)? {
            let message = format!("{name} is not scaled up, as that could not be undone: {}", why.message);
            return Err(Progress::Failed(Reason::new("forbidden", message)));
        }
        if let Some(why) = tick.attempts(&ticket).rejection() {
            let message = format!("cannot scale {name}: {}", why.message);
            return Err(Progress::Failed(Reason { message, ..why.clone() }));
        }

        let (surge, generation) = (self.entry(workload, &mark), workload.meta().generation);
        let is_unseen = surge.state == Preparation::Asked && tick.attempts(&ticket).is_accepted();
        let scaling =
            Scaling { target: workload.target(), from, to, purpose: ScalingPurpose::Surge(mark.clone()) };
        if is_unseen || generation < surge.generation {
            tick.has_reread(&ticket, &named(&surge.workload));
        } else if !tick.attempts(&Purpose::Restore.of(uid)).in_flight
            && tick.try_send(Write::Scale(scaling), &generation.to_string(), &query)
        {
            surge.enter(Preparation::Asked, workload);
            surge.mark = mark;
        }
        Err(Progress::Waiting(Reason::new("preparing", format!("{name} gets more replicas first"))))
    }

    pub fn undo(&mut self, tick: &mut Tick<'_>, ended: Option<Timestamp>, need: NeedOf<'_>) -> bool {
        self.0.values_mut().for_each(|surge| surge.report_if_undone(tick));
        // At the end, a scale-up that was answered late must not be missed.
        let answers = self.0.keys().filter_map(|uid| tick.attempts(&Purpose::Scale.of(uid)).answered());
        let since = ended.map_or(Timestamp::MIN, |ended| answers.fold(ended, Timestamp::max));
        // A workload whose mark has been taken off is only found by its name.
        let own =
            self.0.values().filter(|surge| !matches!(surge.state, Preparation::None | Preparation::Undone));
        let queries: Vec<_> =
            SCALABLE.map(marked).into_iter().chain(own.map(|it| named(&it.workload))).collect();

        let mut is_clear = true;
        for query in &queries {
            let Some(Ok(workloads)) = tick.view.read_since(query, since) else {
                let is_of_ours = self.0.values().any(|surge| surge.workload.kind == query.kind);
                is_clear &= !is_of_ours && tick.view.was_read_since(query, since);
                continue;
            };
            // Those that have the label are in the lists.
            for workload in
                workloads.iter().filter(|it| query.name.is_none() || it.meta().label(Scaled::KEY).is_none())
            {
                is_clear &= self.follow(tick, query, workload, need);
            }
        }
        let tickets = self.0.keys().flat_map(|uid| [Purpose::Scale.of(uid), Purpose::Restore.of(uid)]);
        is_clear && !tickets.into_iter().any(|ticket| tick.attempts(&ticket).in_flight)
    }

    /// Scales one workload back if that is due. Returns whether it has nothing of this job's on it.
    fn follow(&mut self, tick: &mut Tick<'_>, query: &Query, workload: &Item, need: NeedOf<'_>) -> bool {
        self.notice(tick, workload);
        let Some(mark) = self.mark_of(workload) else { return true };
        let need = need(&mark.scope, &mark.pod);
        if need == Need::Foreign {
            match is_abandoned(tick, &mark.scope, &mark.pod) {
                Some(true) => {}
                known => return known.is_some(),
            }
        }
        let surge = self.entry(workload, &mark);
        if need == Need::Needed && mark.stands_on(workload) && !surge.is_revoked(&mark) {
            let message = format!("from {} to {} replicas, for the time being", mark.from, mark.to);
            tick.report(Subject::of_item(workload), State::Scaled, Some(Reason::new("scaled", message)));
        } else {
            surge.scale_back(tick, query, workload, mark);
        }
        false
    }
}

/// Returns whether the workload knows which pods to lose, or cannot be told. A StatefulSet loses its last.
fn name_extra_replicas(tick: &mut Tick<'_>, workload: &Item, size: u32) -> bool {
    if workload.kind() != Kind::DEPLOYMENT {
        return true;
    }
    let home = pods_of(workload);
    let Some(reading) = tick.view.read(&home) else { return false };
    let pods = reading.into_iter().flat_map(Items::pods).filter(|pod| is_replica_of(pod, workload));
    name_surplus(tick, &home, pods.map(AsRef::as_ref).collect(), size as usize, |_| 0)
}

fn undone(workload: &Item) -> Reason {
    let name = describe(workload);
    let message = format!("something has undone the scale-up of {name}, which is tried again after a pause");
    Reason::new("surge-undone", message)
        .remedy("if a GitOps tool sets its replicas, have that ignore them, or add one there")
}
