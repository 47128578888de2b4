//! Scale-ups that a policy asks for, and their undoing, which needs only the marks.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::Progress;
use super::case::Case;
use crate::engine::Turn;
use crate::engine::action::{Action, Outcome, Purpose, Scaling, ScalingPurpose};
use crate::event::{Reason, State, Subject};
use crate::guard::steps::SCALABLE;
use crate::view::marks::{self, Mark, Scaled};
use crate::view::{Item, Kind, Query, Target};
use crate::wit;

fn marked(kind: Kind) -> Query {
    Query::all(kind).labelled(Some(Scaled::KEY.to_owned()))
}

#[derive(Default)]
pub struct Surges {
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

    /// Why the pod must wait for an owner whose extra replica is not for it. Scaling back deletes a pod
    /// without asking its budget, so until that is over the budget shows room that is not there.
    pub fn in_the_way(&self, case: &Case, scope: &str) -> Option<Reason> {
        let is_resizing = |owner: &&Item| {
            let is_known = self.started.contains(&owner.meta().uid);
            match Scaled::on(owner.meta()) {
                Some(mark) if self.is_revoked(owner, &mark) => true,
                Some(mark) => mark.pod != case.pod.meta.uid && (is_known || mark.scope == scope),
                None => is_known && owner.may_shrink(),
            }
        };
        let owner = case.owners.iter().find(is_resizing)?;
        Some(Reason::new(
            "resizing",
            format!("{} {} has an extra replica that must go first", owner.target().kind.name, owner.meta()),
        ))
    }

    /// Gives the owner its new size. Returns where the pod stands until then, and None afterwards.
    pub fn prepare(
        &mut self,
        turn: &mut Turn<'_>,
        pod: &wit::Meta,
        scope: String,
        (owner, to): &(wit::Workload, u32),
    ) -> Option<Progress> {
        let wit::Object { api_version, kind, meta } = &owner.object;
        let (Some(from), None) = (owner.replicas, meta.annotation(Scaled::KEY)) else { return None };
        let query = marked(Kind::new(api_version, kind));
        let ticket = Purpose::Scale.of(&meta.uid);
        // What a later run could not find, it could not undo.
        match turn.view.read(&query) {
            None => return Some(Progress::Queued),
            Some(Ok(_)) => {}
            Some(Err(why)) => {
                let message =
                    format!("{kind} {meta} is not scaled up, as that could not be undone: {}", why.message);
                return Some(Progress::Failed(Reason::new("forbidden", message)));
            }
        }
        if let Some(Outcome::Failed(why) | Outcome::Refused(_, why)) = turn.write(&ticket).outcome() {
            return Some(Progress::Failed(Reason {
                message: format!("cannot scale {kind} {meta}: {}", why.message),
                ..why.clone()
            }));
        }
        let target = Target {
            kind: query.kind.clone(),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            version: String::new(),
        };
        let mark = Scaled { version: marks::VERSION, from, to: *to, pod: pod.uid.clone(), scope };
        self.started.insert(meta.uid.clone());
        self.revoked.remove(&meta.uid);
        self.kinds.insert(query.kind.clone());
        let action = Action::Scale(Scaling { target, from, to: *to, purpose: ScalingPurpose::Surge(mark) });
        turn.try_send(action, &meta.generation.to_string(), &query);
        Some(Progress::Waiting(Reason::new("preparing", format!("{kind} {meta} gets more replicas first"))))
    }

    /// Undoes each scale-up for which `is_due` gives true; None means that it is not this job's. Returns
    /// whether none of this job's is left, by consistent reads that began at or after `since`.
    pub fn restore(
        &mut self,
        turn: &mut Turn<'_>,
        since: Timestamp,
        is_due: impl Fn(&Scaled) -> Option<bool>,
    ) -> bool {
        self.restoring.retain(|(target, reason)| {
            let is_stored = turn.write(&Purpose::Restore.of(&target.uid)).is_accepted();
            if is_stored {
                turn.report(Subject::of(target.clone()), State::Restored, Some(reason.clone()));
            }
            !is_stored
        });
        let answers: Option<Vec<_>> = (self.started.iter().map(|uid| turn.write(&Purpose::Scale.of(uid))))
            .map(|write| (!write.in_flight).then(|| write.answer.as_ref().map(|answer| answer.at)))
            .collect();
        let mut is_clear = answers.is_some();
        // At the end, a scale-up that was answered late must not be missed.
        let since = if since == Timestamp::MIN {
            since
        } else {
            answers.into_iter().flatten().flatten().fold(since, Timestamp::max)
        };
        for query in SCALABLE.map(marked) {
            let Some(reading) = turn.view.read_since(&query, since) else {
                is_clear = false;
                continue;
            };
            is_clear &= reading.is_ok() || !self.kinds.contains(&query.kind);
            for workload in reading.into_iter().flat_map(|workloads| workloads.iter()) {
                let Some(mark) = Scaled::on(workload.meta()) else { continue };
                let Some(is_due) = is_due(&mark) else { continue };
                let is_due = is_due || self.is_revoked(workload, &mark);
                is_clear = false;
                self.follow(turn, &query, workload, mark, is_due);
            }
        }
        is_clear
            && self
                .restoring
                .iter()
                .all(|(target, _)| !turn.write(&Purpose::Restore.of(&target.uid)).in_flight)
    }

    fn follow(&mut self, turn: &mut Turn<'_>, query: &Query, workload: &Item, mark: Scaled, is_due: bool) {
        let target = workload.target();
        self.started.insert(target.uid.clone());
        self.kinds.insert(target.kind.clone());
        let ticket = Purpose::Restore.of(&target.uid);
        if !is_due {
            let reason = Reason::new(
                "scaled",
                format!("from {} to {} replicas, for the time being", mark.from, mark.to),
            );
            return turn.report(Subject::of(target), State::Scaled, Some(reason));
        }
        if let Some(Outcome::Failed(why) | Outcome::Refused(_, why)) = turn.write(&ticket).outcome() {
            let message = format!("cannot scale it back to {}: {}", mark.from, why.message);
            return turn.report(Subject::of(target), State::Failed, Some(Reason::new(&why.code, message)));
        }
        if !turn.may_send(&ticket, &target.version, &[query]) {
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
        self.revoked.insert(target.uid.clone(), mark.pod.clone());
        let version = target.version.clone();
        turn.send(
            Action::Scale(Scaling { target, from, to, purpose: ScalingPurpose::Restore(mark) }),
            |_| version.clone(),
        );
    }
}
