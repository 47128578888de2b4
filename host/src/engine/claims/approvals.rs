//! What the webhook's approvals hold, until the pod is seen to go or their time is up.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Holder, Holders, room_beside};
use crate::Reason;
use crate::policy::Attributed;
use crate::view::Pod;
use crate::wit::eviction::Claim;

/// How long an approval holds its claims if the pod does not start to go, as when a budget refuses it.
const APPROVAL_TIME: Duration = Duration::from_secs(30);

/// How long an approved eviction may take to land. The server can spend 10 s on conflicts over a budget.
const LANDING_TIME: Duration = Duration::from_secs(12);

/// How long a pod whose approval has lapsed leaves the room to others. kubectl asks every 5 s.
const YIELDING_TIME: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct Approvals(Holders<Timestamp>);

impl Approvals {
    /// Why one of the claims does not fit. Budgets are left to the server.
    pub fn objection(&self, pod: &Pod, claims: &[Attributed<Claim>], now: Timestamp) -> Option<Reason> {
        let room = room_beside(self.0.values().filter(|holder| now < holder.until));
        let full = keys(claims).find(|claim| !room.fits(&pod.meta, &claim.usage))?;
        Some(full.explain(&full.when_full))
    }

    /// Has the pod hold claims that fit. Asking again does not renew them, or a pod that the server keeps refusing
    /// would never let another go.
    pub fn hold(
        &mut self,
        pod: &Arc<Pod>,
        claims: &[Attributed<Claim>],
        now: Timestamp,
    ) -> Result<(), Reason> {
        self.0.retain(|_, holder| now < holder.until + YIELDING_TIME);
        let claims: Vec<_> = keys(claims).map(|claim| claim.usage.clone()).collect();
        let until = self.0.get(&pod.meta.uid).map_or(now + APPROVAL_TIME, |earlier| earlier.until);
        if claims.is_empty() {
            return Ok(());
        }
        if until < now + LANDING_TIME {
            let message = format!("the turn of pod {} is running out, and others get theirs first", pod.meta);
            return Err(Reason::new("turn-over", message));
        }
        self.0.insert(pod.meta.uid.clone(), Holder { pod: pod.clone(), claims, until });
        Ok(())
    }

    pub fn free(&mut self, uid: &str) {
        self.0.remove(uid);
    }
}

fn keys(claims: &[Attributed<Claim>]) -> impl Iterator<Item = &Attributed<Claim>> {
    claims.iter().filter(|claim| claim.usage.budget().is_none())
}
