//! Forecasts: how a drain or a roll will end, before it starts. See [`Policies::plan`] and [`Policies::plan_roll`].

// The job is rehearsed by the real engine against a model, with each unknown taken the likely way. It is
// then rehearsed with the unknowns taken the other way, and the verdict stands only if that ends alike.

mod actor;
mod answer;
pub(crate) mod doubts;
pub(crate) mod feeds;
mod hints;
pub(crate) mod model;
mod options;
mod refusals;
mod rehearsal;
mod tracker;
pub(crate) mod waits;

use std::collections::BTreeSet;
use std::time::SystemTime;

pub(crate) use answer::seconds;
pub use answer::{
    Action, Blocker, IfAssumed, Loss, Moment, Moves, NodeForecast, Outlook, Pace, Plan, Unknown,
};
use doubts::{Doubt, Lean};
pub use options::{Assumption, Options};
use rehearsal::{Rehearsal, Setup};

use crate::view::Kind;
use crate::{Drain, DryRun, Error, Pick, Policies, Reason, Roll, Snapshot, Subject};

/// Where the scheduler's choices matter, a drain is rehearsed with other choices up to this many times, and
/// less often the more pods it moves.
const MAX_RETAKES: usize = 12;
const PLACEMENTS_FOR_RETAKES: usize = 2000;

impl Policies {
    /// Runs a drain against a model of the cluster, on a virtual clock that begins at `start`. It blocks
    /// while the policies run.
    pub fn plan(&self, job: &Drain, snapshot: &Snapshot, start: SystemTime) -> Result<Plan, Error> {
        self.plan_with(job, snapshot, start, &Options::default())
    }

    /// As [`Self::plan`], with options.
    pub fn plan_with(
        &self,
        job: &Drain,
        snapshot: &Snapshot,
        start: SystemTime,
        options: &Options,
    ) -> Result<Plan, Error> {
        let job = &Drain { dry_run: DryRun::None, uncordon_on_failure: false, ..job.clone() };
        let mut plan = forecast(&Setup::new(job, None, self, snapshot, start, options)?)?;
        hints::suggest_roll(&mut plan);
        Ok(plan)
    }

    /// As [`Self::plan`], for a roll. No action is run: each is taken to succeed in a time that
    /// [`Plan::assumptions`] gives. A roll that the snapshot shows under way is taken over, and goes on.
    pub fn plan_roll(&self, job: &Roll, snapshot: &Snapshot, start: SystemTime) -> Result<Plan, Error> {
        self.plan_roll_with(job, snapshot, start, &Options::default())
    }

    /// As [`Self::plan_roll`], with options.
    pub fn plan_roll_with(
        &self,
        job: &Roll,
        snapshot: &Snapshot,
        start: SystemTime,
        options: &Options,
    ) -> Result<Plan, Error> {
        let drain = Drain { dry_run: DryRun::None, uncordon_on_failure: false, ..job.drain.clone() };
        let job = &Roll { drain, ..job.clone() };
        let mut plan = forecast(&Setup::new(&job.drain, Some(job), self, snapshot, start, options)?)?;
        plan.assumptions.insert(0, actor::assumption(&job.maintenance));
        Ok(plan)
    }
}

struct Judgement {
    plan: Plan,
    /// The doubts that keep it from telling.
    decisive: Vec<Doubt>,
    /// The pods for which a node was left untouched.
    refused: Vec<Subject>,
}

fn forecast(setup: &Setup<'_>) -> Result<Plan, Error> {
    let Judgement { mut plan, decisive, refused } = judge(setup)?;
    refusals::look_behind(setup, &mut plan, refused);
    if !setup.options.skips_if_assumed {
        plan.if_assumed = if_assumed(setup, decisive)?;
    }
    Ok(plan)
}

/// One assumption can bring out another unknown, which is then assumed too. None is ever decisive twice.
fn if_assumed(setup: &Setup<'_>, mut decisive: Vec<Doubt>) -> Result<Option<IfAssumed>, Error> {
    let (mut options, mut answer) = (setup.options.clone(), None);
    while !decisive.is_empty() {
        options.assume.extend(decisive.into_iter().collect::<BTreeSet<_>>().into_iter().map(Assumption));
        let plan;
        Judgement { plan, decisive, .. } = judge(&Setup { options: &options, ..*setup })?;
        let assume = options.assume[setup.options.assume.len()..].to_vec();
        answer = Some(IfAssumed { assume, outlook: plan.outlook, duration: plan.duration });
    }
    Ok(answer)
}

fn judge(setup: &Setup<'_>) -> Result<Judgement, Error> {
    let Setup { job, policies, snapshot, .. } = *setup;
    let mut likely = setup.rehearse()?;
    if likely.tracker.is_empty() {
        return Err(match &job.nodes {
            Pick::Selector(selector) => Error::NotFound(format!("a node that matches {selector}")),
            Pick::Names(_) => Error::Invalid("no node is named".to_owned()),
        });
    }
    let mut decisive = decisive_doubts(setup, &mut likely)?;
    for (doubt, message) in likely.model.blind_spots() {
        likely.model.doubts.likely(doubt, message, None);
        decisive.extend(likely.finishes.then_some(doubt));
    }
    decisive.retain(|doubt| !likely.model.doubts.is_assumed(*doubt));
    let outlook = match (decisive.is_empty(), likely.finishes) {
        (false, _) => Outlook::CannotTell,
        (true, true) => Outlook::Finishes,
        (true, false) => Outlook::Sticks,
    };
    let Rehearsal { mut model, mut tracker, .. } = likely;
    let refused = std::mem::take(&mut tracker.refused);
    let mut assumptions = [model.doubts.assumptions(), assumptions(snapshot)].concat();
    assumptions.extend(model.webhook_assumption());
    let unknowns = std::mem::take(&mut model.doubts).into_unknowns(&decisive);
    let mut plan = tracker.into_plan(model, outlook);
    hints::suggest_handover(&mut plan.losses, job, policies, snapshot);
    Ok(Judgement { plan: Plan { unknowns, assumptions, ..plan }, decisive, refused })
}

/// The doubts that could make the drain end otherwise than it likely will.
fn decisive_doubts(setup: &Setup<'_>, likely: &mut Rehearsal<'_>) -> Result<Vec<Doubt>, Error> {
    let goes_well = !likely.finishes;
    let ends_otherwise = |lean| Ok::<_, Error>(setup.retake(lean, 0)?.finishes == goes_well);

    let doubts = likely.model.doubts.could_go(goes_well);
    if !doubts.is_empty() && ends_otherwise(Lean::All { goes_well })? {
        let mut alone = Vec::new();
        for &doubt in doubts.iter().filter(|_| doubts.len() > 1) {
            alone.extend(ends_otherwise(Lean::One { doubt, goes_well })?.then_some(doubt));
        }
        return Ok(if alone.is_empty() { doubts } else { alone });
    }

    let Some(placements) = likely.model.placements_if_tight() else { return Ok(Vec::new()) };
    let mut may_place_all = false;
    for seed in 1..=(PLACEMENTS_FOR_RETAKES / placements).clamp(1, MAX_RETAKES) {
        let retake = setup.retake(Lean::Likely, seed as u64)?;
        may_place_all |= retake.model.places_all();
        if retake.finishes == goes_well {
            let message = "room is tight, and the outcome depends on where the scheduler puts which pod";
            likely.model.doubts.likely(Doubt::Placement, message, None);
            return Ok(vec![Doubt::Placement]);
        }
    }
    // The verdict stands, but a check must not call these pods a blocker of their own.
    if may_place_all && setup.options.must_place_all {
        likely.model.doubt_stranding();
    }
    Ok(Vec::new())
}

fn assumptions(snapshot: &Snapshot) -> Vec<Reason> {
    let estimates =
        "times are estimates: pods start as fast as their workload's did, and use all their grace";
    let unseen =
        "admission that the API server's own files configure cannot be seen, and is taken to let each pod go";
    let mut assumptions = vec![Reason::new("estimates", estimates), Reason::new("admission-files", unseen)];
    if snapshot.marker.is_none() {
        if Kind::ADMISSION.iter().all(|kind| snapshot.store.all(kind).next().is_none()) {
            let message = "the files hold no webhooks, so the cluster is assumed to have none";
            assumptions.push(Reason::new("no-webhooks", message));
        }
        assumptions.push(Reason::new("all-pods", "the files are assumed to hold every node, pod and budget"));
    }
    assumptions
}
