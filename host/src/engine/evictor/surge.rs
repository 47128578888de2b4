//! Scale-ups that a policy asks for, and their undoing, which needs only the marks.
//!
//! Others write to a workload too. A GitOps tool puts its size back, and `kubectl replace` or `rollout undo` takes
//! its mark off, so a run also remembers what it has done.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::Progress;
use super::case::Case;
use crate::engine::Tick;
use crate::engine::cordon::Command;
use crate::engine::write::{Outcome, Purpose, Scaling, ScalingPurpose, Write};
use crate::event::{Reason, State, Subject};
use crate::guard::steps::SCALABLE;
use crate::view::marks::{self, Mark, Scaled};
use crate::view::{Item, Kind, Query, Target};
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

/// A scale-up that this run has sent.
struct Surge {
    workload: Target,
    mark: Scaled,
    /// The workload's generation before it. A view that still shows that is behind.
    generation: i64,
    /// None while it stands.
    end: Option<End>,
    /// How many times in a row someone else has undone it.
    resets: usize,
}

#[derive(Clone, Copy)]
enum End {
    /// This run has asked for that, of the workload at this generation.
    Restored { generation: i64 },
    /// Someone else has changed the size.
    Reset { at: Timestamp },
}

#[derive(Default)]
pub struct Surges {
    /// By the workload's UID.
    own: BTreeMap<String, Surge>,
    /// The workloads that this run has tried to scale, up or back, by UID.
    started: HashSet<String>,
    /// Their kinds.
    kinds: BTreeSet<Kind>,
    /// Those whose undoing has been sent and not yet reported.
    restoring: Vec<(Target, Reason)>,
    /// By the workload's UID: the pod whose scale-up has begun to be undone. That is then seen through, even
    /// if the pod's turn comes again.
    revoked: HashMap<String, String>,
}

impl Surges {
    fn is_revoked(&self, workload: &Item, mark: &Scaled) -> bool {
        self.revoked.get(&workload.meta().uid) == Some(&mark.pod)
    }

    /// This run's scale-up of the workload, if that was stored and the view is not from before it.
    fn landed(&self, tick: &Tick<'_>, workload: &Item) -> Option<&Surge> {
        let meta = workload.meta();
        let is_stored = tick.attempts(&Purpose::Scale.of(&meta.uid)).is_accepted();
        self.own.get(&meta.uid).filter(|surge| is_stored && meta.generation > surge.generation)
    }

    /// The mark that the workload has or, since someone may have taken it off, should have.
    fn mark_of(&self, tick: &Tick<'_>, workload: &Item) -> Option<Scaled> {
        let stands = |surge: &&Surge| match surge.end {
            None => workload.replicas() == Some(surge.mark.to),
            Some(End::Restored { generation }) => workload.meta().generation <= generation,
            Some(End::Reset { .. }) => false,
        };
        self.landed(tick, workload)
            .filter(stands)
            .map(|surge| surge.mark.clone())
            .or_else(|| Scaled::on(workload.meta()))
    }

    /// Takes note of what someone else has done to a workload that this run has scaled up.
    fn notice_interference(&mut self, tick: &mut Tick<'_>, workload: &Item) {
        let Some(Surge { mark, end: None, .. }) = self.landed(tick, workload) else { return };
        let (name, size) = (describe(workload), workload.replicas().unwrap_or(0));
        if size < mark.to {
            tick.board.warn(&undone(workload));
        } else if size == mark.to && Scaled::on(workload.meta()).as_ref() != Some(mark) {
            let message =
                format!("something has taken Bailiff's mark off {name}, so only this run can scale it back");
            let remedy = format!("if this run is killed, set its replicas to {} yourself", mark.from);
            tick.board.warn(&Reason::new("surge-unmarked", message).remedy(remedy));
        }
        if let Some(surge) = self.own.get_mut(&workload.meta().uid).filter(|surge| size != surge.mark.to) {
            surge.end = Some(End::Reset { at: tick.now });
            surge.resets += 1;
        }
    }

    /// Why the pod must wait for an owner whose extra replica is not for it. Scaling back deletes a pod
    /// without asking its budget, so until that is over the budget shows room that is not there.
    pub fn in_the_way(&self, tick: &Tick<'_>, case: &Case, scope: &str) -> Option<Reason> {
        let is_resizing = |owner: &&Item| {
            let is_known = self.started.contains(&owner.meta().uid);
            match self.mark_of(tick, owner).filter(|mark| mark.stands_on(owner)) {
                Some(mark) if self.is_revoked(owner, &mark) => true,
                Some(mark) => mark.pod != case.pod.meta.uid && (is_known || mark.scope == scope),
                None => is_known && owner.may_shrink(),
            }
        };
        let owner = case.owners.iter().find(is_resizing)?;
        Some(Reason::new("resizing", format!("{} has an extra replica that must go first", describe(owner))))
    }

    /// Gives the owner its new size. Returns where the pod stands until then, and None afterwards.
    pub fn prepare(
        &mut self,
        tick: &mut Tick<'_>,
        case: &Case,
        scope: &str,
        (owner, to): &(wit::Workload, u32),
    ) -> Option<Progress> {
        let uid = &owner.object.meta.uid;
        let workload = case.owners.iter().find(|each| each.meta().uid == *uid)?;
        self.notice_interference(tick, workload);
        let is_scaled = self.mark_of(tick, workload).is_some_and(|mark| mark.stands_on(workload));
        if is_scaled || Scaled::is_unreadable_on(workload.meta()) {
            return None;
        }
        let resets = self.own.get(uid).map_or(0, |surge| surge.resets);
        if let Some(End::Reset { at }) = self.own.get(uid).and_then(|surge| surge.end)
            && !tick.reached(at + RETRY_PAUSES[resets.min(RETRY_PAUSES.len()) - 1])
        {
            return Some(Progress::Waiting(undone(workload)));
        }

        let (name, query, ticket) = (describe(workload), marked(workload.kind()), Purpose::Scale.of(uid));
        // What a later run could not find, it could not undo.
        match tick.view.read(&query) {
            None => return Some(Progress::Queued),
            Some(Ok(_)) => {}
            Some(Err(why)) => {
                let message =
                    format!("{name} is not scaled up, as that could not be undone: {}", why.message);
                return Some(Progress::Failed(Reason::new("forbidden", message)));
            }
        }
        if let Some(Outcome::Failed(why) | Outcome::Refused(_, why)) = tick.attempts(&ticket).outcome() {
            let message = format!("cannot scale {name}: {}", why.message);
            return Some(Progress::Failed(Reason { message, ..why.clone() }));
        }
        let (from, generation) = (workload.replicas()?, workload.meta().generation);
        self.started.insert(uid.clone());
        self.kinds.insert(workload.kind());
        let is_unseen = tick.attempts(&ticket).is_accepted() && self.landed(tick, workload).is_none();
        if is_unseen {
            tick.has_reread(&ticket, &named(&workload.target()));
        } else if tick.may_send(&ticket, &generation.to_string(), &[&query]) {
            let (pod, scope) = (case.pod.meta.uid.clone(), scope.to_owned());
            let mark = Scaled { version: marks::VERSION, from, to: *to, pod, scope };
            let purpose = ScalingPurpose::Surge(mark.clone());
            tick.send(Write::Scale(Scaling { target: workload.target(), from, to: *to, purpose }), |_| {
                generation.to_string()
            });
            self.revoked.remove(uid);
            self.own.insert(
                uid.clone(),
                Surge { workload: workload.target(), mark, generation, end: None, resets },
            );
        }
        Some(Progress::Waiting(Reason::new("preparing", format!("{name} gets more replicas first"))))
    }

    /// Undoes each scale-up for which `is_due` gives true; None means that it is not this job's. Returns
    /// whether none of this job's is left, by consistent reads that began at or after `since`.
    pub fn restore(
        &mut self,
        tick: &mut Tick<'_>,
        since: Timestamp,
        is_due: impl Fn(&Scaled) -> Option<bool>,
    ) -> bool {
        self.restoring.retain(|(target, reason)| {
            let is_stored = tick.attempts(&Purpose::Restore.of(&target.uid)).is_accepted();
            if is_stored {
                tick.report(Subject::of(target.clone()), State::Restored, Some(reason.clone()));
            }
            !is_stored
        });
        let answers: Option<Vec<_>> = (self.started.iter().map(|uid| tick.attempts(&Purpose::Scale.of(uid))))
            .map(|attempts| (!attempts.in_flight).then(|| attempts.answer.as_ref().map(|answer| answer.at)))
            .collect();
        let mut is_clear = answers.is_some();
        // At the end, a scale-up that was answered late must not be missed.
        let since = if since == Timestamp::MIN {
            since
        } else {
            answers.into_iter().flatten().flatten().fold(since, Timestamp::max)
        };
        // A workload whose mark has been taken off is only found by its name.
        let is_open = |surge: &&Surge| match surge.end {
            None => true,
            Some(End::Restored { .. }) => self.restoring.iter().any(|(it, _)| it.uid == surge.workload.uid),
            Some(End::Reset { .. }) => false,
        };
        let own: Vec<_> = self.own.values().filter(is_open).map(|surge| named(&surge.workload)).collect();
        for query in SCALABLE.map(marked).into_iter().chain(own) {
            let Some(reading) = tick.view.read_since(&query, since) else {
                is_clear = false;
                continue;
            };
            is_clear &= reading.is_ok() || !self.kinds.contains(&query.kind);
            for workload in reading.into_iter().flat_map(|workloads| workloads.iter()) {
                self.notice_interference(tick, workload);
                let is_listed = query.name.is_some() && workload.meta().label(Scaled::KEY).is_some();
                let Some(mark) = self.mark_of(tick, workload).filter(|_| !is_listed) else { continue };
                let is_due = match is_due(&mark) {
                    Some(is_due) => is_due || self.is_revoked(workload, &mark) || !mark.stands_on(workload),
                    None => match is_abandoned(tick, &mark) {
                        Some(true) => true,
                        unknown => {
                            is_clear &= unknown.is_some();
                            continue;
                        }
                    },
                };
                is_clear = false;
                self.follow(tick, &query, workload, mark, is_due);
            }
        }
        is_clear
            && self
                .restoring
                .iter()
                .all(|(target, _)| !tick.attempts(&Purpose::Restore.of(&target.uid)).in_flight)
    }

    fn follow(&mut self, tick: &mut Tick<'_>, query: &Query, workload: &Item, mark: Scaled, is_due: bool) {
        let target = workload.target();
        self.started.insert(target.uid.clone());
        self.kinds.insert(target.kind.clone());
        let ticket = Purpose::Restore.of(&target.uid);
        if !is_due {
            let reason = Reason::new(
                "scaled",
                format!("from {} to {} replicas, for the time being", mark.from, mark.to),
            );
            return tick.report(Subject::of(target), State::Scaled, Some(reason));
        }
        if let Some(Outcome::Failed(why) | Outcome::Refused(_, why)) = tick.attempts(&ticket).outcome() {
            let message = format!("cannot scale it back to {}: {}", mark.from, why.message);
            return tick.report(Subject::of(target), State::Failed, Some(Reason::new(&why.code, message)));
        }
        if !tick.may_send(&ticket, &target.version, &[query]) {
            return;
        }
        let from = workload.replicas().unwrap_or(mark.to);
        let (to, message) = if from == mark.to {
            (mark.from, format!("back to {} replicas", mark.from))
        } else {
            (from, format!("left at the {from} replicas that someone else has given it"))
        };
        self.restoring.retain(|(earlier, _)| earlier.uid != target.uid);
        self.restoring.push((target.clone(), Reason::new("restored", message)));
        self.revoked.insert(target.uid.clone(), mark.pod);
        if let Some(surge) = self.own.get_mut(&target.uid).filter(|_| from == mark.to) {
            (surge.end, surge.resets) = (Some(End::Restored { generation: workload.meta().generation }), 0);
        }
        let (version, purpose) =
            (target.version.clone(), ScalingPurpose::Restore(Scaled::on(workload.meta())));
        tick.send(Write::Scale(Scaling { target, from, to, purpose }), |_| version.clone());
    }
}

fn undone(workload: &Item) -> Reason {
    let message = format!(
        "something has undone the scale-up of {}, which is tried again after a pause",
        describe(workload)
    );
    Reason::new("surge-undone", message)
        .remedy("if a GitOps tool sets its replicas, have that ignore them, or add one there")
}

/// Whether the scale-up was for a node that no longer exists, so that no later drain would come across it. None
/// while that is being read.
fn is_abandoned(tick: &Tick<'_>, mark: &Scaled) -> Option<bool> {
    let Some(node) = [Command::Drain, Command::Serve].into_iter().find_map(|it| it.node_of(&mark.scope))
    else {
        return Some(false);
    };
    let reading = tick.view.read(&Query::all(Kind::NODE).named(node).following(false))?;
    Some(reading.is_ok_and(|found| found.first().is_none()))
}
