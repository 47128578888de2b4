//! Follows a drain's requests, and lets each of a plan's strikes loose at its moment.

use std::time::Instant;

use bailiff_lab::{Fault, ProxiedRequest};
use fastrand::Rng;

use super::plan::{Plan, Strike, Trouble};

pub struct Saboteur {
    rng: Rng,
    writes_per_step: usize,
    /// Of all runs together.
    writes: usize,
    strikes: Vec<Fuse>,
}

struct Fuse {
    strike: Strike,
    /// Set once the drain has reached the strike's step.
    due: Option<Instant>,
    has_fired: bool,
    spoilt_requests: u32,
}

impl Saboteur {
    pub fn new(plan: &Plan) -> Self {
        let fuse = |&strike: &Strike| Fuse { strike, due: None, has_fired: false, spoilt_requests: 0 };
        Self {
            rng: Rng::with_seed(plan.seed),
            writes_per_step: plan.writes_per_step(),
            writes: 0,
            strikes: plan.strikes.iter().map(fuse).collect(),
        }
    }

    /// The proxy's rule.
    pub fn on_request(&mut self, request: &ProxiedRequest) -> Fault {
        self.writes += usize::from(is_progress(request));
        for fuse in &mut self.strikes {
            if fuse.due.is_none() && self.writes >= fuse.strike.step * self.writes_per_step {
                fuse.due = Some(Instant::now() + fuse.strike.lag);
            }
        }
        for fuse in &mut self.strikes {
            // The first request for certain, and then only some, so that retries and later steps get a turn.
            if let Some(fault) = fuse.fault_for(request)
                && (fuse.spoilt_requests == 0 || self.rng.bool())
            {
                fuse.spoilt_requests += 1;
                return fault;
            }
        }
        Fault::Pass
    }

    /// A strike whose time has come, for the caller to carry out on connections or processes.
    pub fn fire(&mut self) -> Option<Trouble> {
        let now = Instant::now();
        let fuse =
            self.strikes.iter_mut().find(|fuse| !fuse.has_fired && fuse.due.is_some_and(|due| due <= now))?;
        fuse.has_fired = true;
        Some(fuse.strike.trouble)
    }

    /// What has met the drain on the network. Only the caller knows whether a kill found its target.
    pub fn struck(&self) -> Vec<Trouble> {
        let has_struck = |fuse: &&Fuse| match fuse.strike.trouble {
            Trouble::Cut | Trouble::Stall => fuse.has_fired,
            _ => fuse.spoilt_requests > 0,
        };
        self.strikes.iter().filter(has_struck).map(|fuse| fuse.strike.trouble).collect()
    }
}

impl Fuse {
    fn fault_for(&self, request: &ProxiedRequest) -> Option<Fault> {
        if self.due.is_none() || self.spoilt_requests == self.strike.requests {
            return None;
        }
        match self.strike.trouble {
            Trouble::Cut if self.has_fired => Some(Fault::Cut),
            Trouble::Stall if self.has_fired => Some(Fault::Stall),
            Trouble::ExpiredWatch if self.has_fired && request.is_watch() => Some(Fault::ExpireWatch),
            Trouble::LostReply if is_progress(request) => Some(Fault::LoseReply),
            Trouble::Throttle => Some(Fault::Throttle(1)),
            _ => None,
        }
    }
}

/// Events are only commentary.
fn is_progress(request: &ProxiedRequest) -> bool {
    request.is_write() && !request.path.ends_with("/events")
}
