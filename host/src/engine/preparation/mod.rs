//! Preparations: what a policy has done to a workload or a pod before the pod goes. Each is marked on the object in the
//! same write, and is undone from that mark alone.

mod handover;
mod releases;
mod replicas;
mod surge;
mod surplus;

pub use handover::Handovers;
use jiff::Timestamp;
use surge::Surges;
pub use surplus::is_replica_of;

use super::Tick;
use super::command::Command;
use super::progress::{Mode, Progress};
use super::ruled::RuledPod;
use crate::guard::Permit;
use crate::view::{Item, Kind, Query};
use crate::wit::Request;
use crate::{Grant, Reason};

/// Where this run's preparation stands.
#[derive(Clone, PartialEq)]
enum Preparation {
    /// This run has not made it, or someone else has undone it.
    None,
    /// It has been sent.
    Asked,
    /// It is stored, and has not had its effect yet.
    Waiting {
        since: Timestamp,
    },
    /// Only the pod's claims may still hold it up.
    Ready,
    /// Its undoing has been sent, and is seen through even if its pod's turn comes again. The reason is reported
    /// once that is stored.
    Undoing(Reason),
    Undone,
}

/// What a job has to do with a preparation that it comes across.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// It is another job's.
    Foreign,
    Needed,
    Spare,
}

impl Need {
    pub fn of(is_ours: bool, is_needed: bool) -> Self {
        match (is_ours, is_needed) {
            (false, _) => Self::Foreign,
            (true, true) => Self::Needed,
            (true, false) => Self::Spare,
        }
    }
}

/// Is given a preparation's scope, and the UID of its pod.
type NeedOf<'a> = &'a dyn Fn(&str, &str) -> Need;

#[derive(Default)]
pub struct Preparations {
    /// None without the grant, when there can be nothing to undo either.
    surges: Option<Surges>,
    /// These need no grant to be finished or undone.
    pub handovers: Handovers,
}

impl Preparations {
    /// What was done under an earlier grant is still undone.
    pub fn take_grants(&mut self, request: &Request) {
        if request.allows(&Grant::Scale) && !request.dry_run {
            self.surges.get_or_insert_default();
        }
    }

    /// Makes the pod's preparation. The error is where the pod stands until it may go on.
    pub fn prepare(
        &mut self,
        tick: &mut Tick<'_>,
        mode: &Mode,
        ruled: &RuledPod,
        scope: &str,
        permit: &Permit,
    ) -> Result<(), Progress> {
        self.handovers.prepare(tick, mode, ruled, scope, permit.release)?;
        let Some(surges) = &mut self.surges else { return Ok(()) };
        surges.wait_for_others(ruled, scope)?;
        permit
            .scale_up
            .as_deref()
            .map_or(Ok(()), |(owner, to)| surges.prepare(tick, ruled, scope, owner, *to))
    }

    /// Undoes what is spare. Once the job has `ended`, it returns whether none of its own is left.
    pub fn undo(&mut self, tick: &mut Tick<'_>, ended: Option<Timestamp>, need: NeedOf<'_>) -> bool {
        self.handovers.undo(tick, need)
            & self.surges.as_mut().is_none_or(|surges| surges.undo(tick, ended, need))
    }
}

/// Whether the scope is a node that no longer exists and has lost the pod, so that no drain has a use for the
/// preparation or would come across it. None while that is being read.
fn is_abandoned(tick: &Tick<'_>, scope: &str, pod: &str) -> Option<bool> {
    let Some(node) = drained_node(scope) else {
        return Some(false);
    };
    let lacks = |query: Query, is_it: &dyn Fn(&Item) -> bool| {
        Some(tick.view.read(&query.following(false))?.is_ok_and(|found| !found.iter().any(is_it)))
    };
    Some(
        lacks(Query::all(Kind::NODE).named(node), &|_| true)?
            && lacks(Query::all(Kind::POD).on_node(node), &|it| it.meta().uid == pod)?,
    )
}

/// The node that a scope names, if it is a drain's.
pub fn drained_node(scope: &str) -> Option<&str> {
    [Command::Drain, Command::Serve].into_iter().find_map(|command| command.node_of(scope))
}
