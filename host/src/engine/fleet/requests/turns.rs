//! Which requests get a place.

use std::collections::{BTreeMap, HashSet};

use super::Requests;
use super::requested::Requested;
use crate::Reason;
use crate::engine::Tick;
use crate::engine::fleet::queue::{Lineup, Next, Waiter};
use crate::view::Items;
use crate::view::urgency;

/// What the requests take up, counted once for all that wait.
struct Census {
    placed: usize,
    /// The names of those that have failed their maintenance.
    failed: Vec<String>,
    /// Those that are on their way back too, and those that may be out unseen.
    out: usize,
}

impl Requests {
    /// Starts as many as may start, and has the others know why they wait.
    pub(super) fn give_places(&mut self, tick: &mut Tick<'_>, nodes: &Items, size: usize) {
        let acts = self.maintenance.is_some();
        let mut due: Vec<_> = self.requests.values().filter(|it| it.is_due(tick, acts)).collect();
        due.sort_by_key(|it| (urgency(Some(&it.request)), it.since, &it.node.meta.name));
        let mut due: Vec<_> = due.into_iter().map(|it| it.node.meta.uid.clone()).collect();
        // What is under way is seen through first, whatever the policies would say of it now.
        let mut census = self.census();
        for uid in due.extract_if(.., |uid| self.requests[uid].is_under_way(acts)).collect::<Vec<_>>() {
            match self.hindrance(tick, &self.requests[&uid], &census, size) {
                None => {
                    self.start(tick, &uid);
                    census.placed += usize::from(self.requests[&uid].has_place());
                }
                Some(reason) => self.hold(&uid, reason),
            }
        }
        self.queue.reorder();
        loop {
            let census = self.census();
            let mut waiting = BTreeMap::new();
            for uid in &due {
                let each = &self.requests[uid];
                match self.hindrance(tick, each, &census, size) {
                    Some(reason) => self.hold(uid, reason),
                    // Its cause may have cleared while no server was looking.
                    None if each.request.policy.is_some() && !self.triggers.asks_for(&each.node) => {}
                    None => {
                        let waiter = Waiter { request: Some(each.request.clone()), since: each.since };
                        waiting.insert(each.node.meta.name.clone(), waiter);
                    }
                }
            }
            let Some(uid) = self.pick(tick, nodes, &waiting, size) else { return };
            due.retain(|other| *other != uid);
            self.start(tick, &uid);
        }
    }

    /// The UID of the node that the policies have start now.
    fn pick(
        &mut self,
        tick: &mut Tick<'_>,
        nodes: &Items,
        waiting: &BTreeMap<String, Waiter>,
        size: usize,
    ) -> Option<String> {
        if waiting.is_empty() {
            return None;
        }
        let uid_of = |name: &str| Some(nodes.node(name)?.meta.uid.clone());
        let out = self.requests.values().filter(|it| it.is_out()).map(Requested::shown_in_lineup);
        let (out, aside) = (out.collect(), &self.changes.aside);
        let (policies, acts) = (&self.fleet.spec.policies, self.maintenance.is_some());
        let reasons =
            match self.queue.next(tick, &Lineup { policies, nodes, waiting, out, aside, acts, size }) {
                Ok(Next::Node(name)) => return uid_of(&name),
                Ok(Next::Reading) => return None,
                Ok(Next::Nobody { reasons, .. }) => reasons,
                Err(error) => {
                    let reason = Reason::new("policy-failed", error.to_string());
                    tick.board.warn(&reason);
                    waiting.keys().map(|name| (name.clone(), reason.clone())).collect()
                }
            };
        for (name, reason) in reasons {
            self.hold(&uid_of(&name)?, reason);
        }
        None
    }

    fn census(&self) -> Census {
        let requests = || self.requests.values();
        let returning = self.withdrawals.iter().filter(|(_, it)| it.is_out()).map(|(uid, _)| uid);
        let out = requests().filter(|it| it.is_out()).map(|it| &it.node.meta.uid);
        Census {
            placed: requests().filter(|it| it.has_place()).count(),
            failed: requests()
                .filter(|it| it.has_failed_visit())
                .map(|it| it.node.meta.name.clone())
                .collect(),
            out: out.chain(returning).chain(self.doubts.keys()).collect::<HashSet<_>>().len(),
        }
    }

    /// Why a request that is due cannot have a place, whatever the policies say.
    fn hindrance(&self, tick: &Tick<'_>, each: &Requested, census: &Census, size: usize) -> Option<Reason> {
        if let Some(roll) = each.roll_ahead(tick) {
            return Some(Reason::new("other-roll", format!("roll {roll} has the node")));
        }
        if each.is_past_drain() || each.is_urgent(tick) {
            return None;
        }
        if census.placed >= self.fleet.spec.job.max_nodes.get() {
            return Some(Reason::new("no-place", "other nodes are being drained"));
        }
        if each.is_under_way(self.maintenance.is_some()) {
            return None;
        }
        if let Some(most) = self.maintenance.as_ref().map(|it| it.max_failures)
            && census.failed.len() - usize::from(each.has_failed_visit()) > most
        {
            let first = &census.failed[0];
            let message =
                format!("more nodes have failed their maintenance than the {most} that may, such as {first}");
            return Some(Reason::new("too-many-failures", message));
        }
        let most = self.max_out_of_service.map(|limit| limit.of(size)).filter(|_| !each.is_out())?;
        (census.out >= most).then(|| {
            Reason::new("too-many-out", format!("the most nodes that may be out of service, {most}, are so"))
        })
    }

    fn start(&mut self, tick: &mut Tick<'_>, uid: &str) {
        if let Some(each) = self.requests.get_mut(uid) {
            each.start(tick, &self.fleet.spec, self.maintenance.as_ref());
        }
    }

    fn hold(&mut self, uid: &str, reason: Reason) {
        // Behind other drains the wait is short, and blocked nodes that take turns would change phase at each.
        let is_stalled = self.requests.get(uid).is_some_and(Requested::is_blocked_in_service)
            && !self.requests.values().any(Requested::has_place);
        if let Some(each) = self.requests.get_mut(uid) {
            if is_stalled {
                each.requeue(&reason);
            }
            each.hindrance = Some(reason);
        }
    }
}
