//! Which waiting node starts next, as the policies say.
//!
//! All waiting nodes are ranked only when none of the best few can start. So the cost of a start does not grow with
//! the fleet.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use jiff::Timestamp;

use crate::engine::Tick;
use crate::engine::claims::Room;
use crate::engine::memo::{Memo, wake_time};
use crate::policy::{Frame, JobPolicies, SelectionRuling, Shown};
use crate::view::{Items, urgency};
use crate::wit::eviction::{Exclusive, Share, Usage};
use crate::wit::selection::{self, Decision, DrainRequest, Extent, Stage};
use crate::{Error, Reason, guard};

/// How many nodes are shown with their budgets before each start.
const NEXT_FEW: usize = 12;

/// A node that waits for its turn.
#[derive(Default)]
pub struct Waiter {
    pub request: Option<DrainRequest>,
    /// Among equals, the earliest goes first.
    pub since: Timestamp,
}

/// Where a job's nodes stand.
pub struct Lineup<'a> {
    pub policies: &'a JobPolicies,
    pub nodes: &'a Items,
    /// By name.
    pub waiting: &'a BTreeMap<String, Waiter>,
    /// One that is to be tried again is also waiting.
    pub out: Vec<Shown>,
    pub aside: &'a BTreeSet<String>,
    pub acts: bool,
    pub size: usize,
}

pub enum Next {
    Reading,
    Node(String),
    /// With why each node waits, by name, and whether some node waits only for a time that a policy has named.
    Nobody {
        reasons: Vec<(String, Reason)>,
        is_timed: bool,
    },
}

#[derive(Default)]
pub struct Queue {
    /// The nodes that could start when all were last shown, the best first.
    shortlist: VecDeque<String>,
    of_all: Rulings,
    of_few: Rulings,
}

type Rulings = Memo<selection::Fleet, (), Vec<SelectionRuling>>;

/// What came of one call.
struct Ranking {
    /// The best first.
    may_start: VecDeque<String>,
    reasons: Vec<(String, Reason)>,
    is_timed: bool,
}

impl Queue {
    /// The caller starts the node that it is given.
    pub fn next(&mut self, tick: &Tick<'_>, lineup: &Lineup<'_>) -> Result<Next, Error> {
        if lineup.waiting.len() > NEXT_FEW
            && let Some(next) = self.next_of_shortlist(tick, lineup)?
        {
            return Ok(next);
        }
        let all: Vec<_> = lineup.waiting.keys().collect();
        let Some(ranking) = lineup.rank(tick, &mut self.of_all, &all, Extent::Waiting)? else {
            return Ok(Next::Reading);
        };
        let Ranking { may_start, reasons, is_timed } = ranking;
        self.shortlist = may_start;
        let next = if all.len() > NEXT_FEW {
            self.next_of_shortlist(tick, lineup)?
        } else {
            self.shortlist.pop_front().map(Next::Node)
        };
        Ok(next.unwrap_or(Next::Nobody { reasons, is_timed }))
    }

    /// For when other nodes have come to wait.
    pub fn reorder(&mut self) {
        self.shortlist.clear();
    }

    /// None if no node of it can start.
    fn next_of_shortlist(&mut self, tick: &Tick<'_>, lineup: &Lineup<'_>) -> Result<Option<Next>, Error> {
        let few: Vec<_> =
            self.shortlist.iter().filter(|name| lineup.waiting.contains_key(*name)).take(NEXT_FEW).collect();
        if few.is_empty() {
            return Ok(None);
        }
        let Some(mut ranking) = lineup.rank(tick, &mut self.of_few, &few, Extent::Next)? else {
            return Ok(Some(Next::Reading));
        };
        let best = ranking.may_start.pop_front();
        match self.shortlist.iter().position(|name| Some(name) == best.as_ref()) {
            Some(place) => drop(self.shortlist.remove(place)),
            None => self.shortlist.clear(),
        }
        Ok(best.map(Next::Node))
    }
}

impl Lineup<'_> {
    /// These waiting nodes, beside all that are out of service.
    fn shown(&self, waiting: &[&String]) -> Vec<Shown> {
        let reads_budgets = waiting.len() <= NEXT_FEW;
        let show = |name: &String, stage, request, reads_budgets| {
            Some(Shown { node: self.nodes.node(name)?.clone(), stage, request, reads_budgets })
        };
        let mut shown = self.out.clone();
        shown.retain(|each| {
            let name = &each.node.meta.name;
            !(self.waiting.contains_key(name) && waiting.contains(&name))
        });
        shown.iter_mut().for_each(|each| each.reads_budgets &= reads_budgets);
        for name in waiting {
            shown.extend(show(name, Stage::Waiting, self.waiting[*name].request.clone(), reads_budgets));
        }
        let named: HashSet<_> = shown.iter().map(|each| each.node.meta.name.clone()).collect();
        let aside = self.aside.iter().filter(|name| !named.contains(*name));
        shown.extend(aside.filter_map(|name| show(name, Stage::Aside, None, false)));
        shown
    }

    /// None while something is being read.
    fn rank(
        &self,
        tick: &Tick<'_>,
        memo: &mut Rulings,
        waiting: &[&String],
        extent: Extent,
    ) -> Result<Option<Ranking>, Error> {
        let frame = Frame { acts: self.acts, size: self.size, extent };
        let Some(fleet) = self.policies.fleet(&tick.view, self.shown(waiting), frame) else {
            return Ok(None);
        };
        let (fleet, rulings) = memo.get(tick, fleet, (), |fleet, ()| {
            let rulings = self.policies.set.pick(fleet)?;
            let until = wake_time(tick.now, rulings.iter().map(|each| each.ruling.until));
            Ok((rulings, until))
        })?;
        let usages: Vec<Vec<_>> =
            rulings.iter().map(|each| each.claims.iter().map(|it| usage(it)).collect()).collect();
        let each = || fleet.nodes.iter().zip(rulings).zip(&usages);
        let mut room = Room::default();
        for ((holder, _), usages) in each().filter(|((it, _), _)| it.stage != Stage::Waiting) {
            room.take(&holder.node.meta, usages);
        }

        let (mut may_start, mut reasons, mut is_timed) = (Vec::new(), Vec::new(), false);
        for ((candidate, ruling), usages) in each().filter(|((it, _), _)| it.stage == Stage::Waiting) {
            let node = &candidate.node;
            let held = (*ruling.ruling.decision == Decision::Wait).then(|| ruling.ruling.reason.clone());
            let full = ruling.claims.iter().zip(usages).find(|(_, usage)| !room.fits(&node.meta, usage));
            is_timed |= held.is_some() && ruling.ruling.until.is_some() && full.is_none();
            let out = self.out.iter().map(|each| &each.node.record);
            let out = out.filter(|other| self.acts && other.meta.uid != node.meta.uid);
            let hindrance = held
                .or_else(|| full.map(|(claim, _)| claim.explain(&claim.when_full)))
                .or_else(|| guard::second_control_plane(node, out));
            let (name, request) = (node.meta.name.clone(), candidate.drain_request.as_ref());
            match hindrance {
                Some(reason) => reasons.push((name, reason)),
                None => may_start.push((urgency(request), ruling.rank, self.waiting[&name].since, name)),
            }
        }
        may_start.sort();
        Ok(Some(Ranking {
            may_start: may_start.into_iter().map(|(.., name)| name).collect(),
            reasons,
            is_timed,
        }))
    }
}

/// Nodes' claims are counted as those of pods are.
fn usage(claim: &selection::Claim) -> Usage {
    match claim.usage.clone() {
        selection::Usage::Units(selection::Share { key, capacity }) => Usage::Units(Share { key, capacity }),
        selection::Usage::Exclusive(selection::Exclusive { key, value }) => {
            Usage::Exclusive(Exclusive { key, value })
        }
    }
}
