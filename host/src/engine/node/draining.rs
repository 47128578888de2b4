//! A node that is being emptied, up to the reads that confirm it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::followed::Followed;
use super::roots::Roots;
use super::survey::{Survey, Surveyed, Surveyor};
use super::tally::{Tally, blocked_by, pods, report_pods};
use super::{DrainSpec, Stop};
use crate::engine::Tick;
use crate::engine::eviction::Entry;
use crate::engine::progress::{Mode, Progress};
use crate::engine::write::Purpose;
use crate::event::{Conclusion, NodeState, Reason};
use crate::view::{Kind, Query};
use crate::wit::drain::NodeDecision;
use crate::{Drain, DryRun, Error};

/// How long a pod may take to land: one that the scheduler placed before it saw the cordon, or a replacement
/// that ignores the cordon.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

/// How long the other nodes wait for one that has just started, which may have a better claim on a budget.
const JOINING_TIME: Duration = Duration::from_secs(1);

pub struct Draining {
    pub(super) surveyor: Surveyor,
    /// When the cordon was known to be stored.
    cordoned: Timestamp,
    began: Timestamp,
    survey: Option<Arc<Survey>>,
    /// Whether the survey is of this tick.
    is_current: bool,
    /// Since when it has looked done.
    looks_done: Option<Timestamp>,
    roots: Roots,
}

impl Draining {
    pub(super) fn new(job: &Drain, cordoned: Timestamp, began: Timestamp) -> Self {
        let mut surveyor = Surveyor::new(job);
        surveyor.began = Some(began);
        Self {
            surveyor,
            cordoned,
            began,
            survey: None,
            is_current: false,
            looks_done: None,
            roots: Roots::default(),
        }
    }

    /// Whether it has just started, and its pods are not known yet.
    pub fn is_joining(&self, tick: &Tick<'_>) -> bool {
        self.survey.is_none() && !tick.reached(self.began + JOINING_TIME)
    }

    pub fn has_pod(&self, uid: &str) -> bool {
        self.surveyor.roster.contains(uid)
    }

    pub(super) fn awaits(&self, pod: &str) -> bool {
        self.survey.as_ref().is_none_or(|survey| self.has_pod(pod) && survey.is_next(pod))
    }

    /// Puts its pods to the policies, and ends it if its cordon is gone.
    pub(super) fn look(
        &mut self,
        tick: &mut Tick<'_>,
        spec: &DrainSpec,
        mode: &Mode,
        followed: &mut Followed,
    ) -> Result<(), Stop> {
        self.is_current = false;
        let pods = tick.require(&followed.pods_query)?;
        let (Some(node), Some(pods)) = (followed.current(tick)?, pods) else { return Ok(()) };
        self.surveyor.roster.update(tick, mode, pods);
        if mode.dry_run == DryRun::None && !node.unschedulable && !followed.is_deleted {
            // The view may only be behind our own write.
            let ticket = Purpose::Cordon.of(&node.meta.uid);
            let is_sure = self.surveyor.cordoned.is_some()
                || !tick.attempts(&ticket).may_have_landed()
                || tick.has_reread(&ticket, &followed.node_query);
            return if is_sure { Err(Stop::uncordoned()) } else { Ok(()) };
        }
        self.surveyor.cordoned = Some(self.cordoned).filter(|_| mode.dry_run == DryRun::None);
        if let Some(survey) = self.surveyor.survey(tick, &spec.policies, &node, &followed.pods_query, pods)? {
            (self.survey, self.is_current) = (Some(survey), true);
        }
        Ok(())
    }

    /// In the order of the survey.
    pub(super) fn entries<'a>(&'a self, scope: &'a str, dry_run: DryRun) -> Vec<Entry<'a>> {
        let Some(survey) = &self.survey else { return Vec::new() };
        let wave = survey.wave();
        let entry = |each: Surveyed<'a>| {
            let is_due = self.is_current && (dry_run != DryRun::None || Some(each.ruling.wave) == wave);
            Some(Entry { ruled: each.ruled?, is_due, scope })
        };
        survey.pods().filter_map(entry).collect()
    }

    /// Returns whether the node is drained.
    pub(super) fn conclude(
        &mut self,
        tick: &mut Tick<'_>,
        mode: &Mode,
        followed: &Followed,
        progress: Vec<Progress>,
    ) -> Result<bool, Stop> {
        let Some(survey) = self.survey.as_ref().filter(|_| self.is_current) else { return Ok(false) };
        let Tally { moving, waiting, blocked, failed } =
            report_pods(tick, mode, survey, &mut self.roots, progress);
        let ruling = &survey.plan.node.ruling;
        let (decision, reason) = (*ruling.decision, Some(ruling.reason.clone()));
        if moving + failed + blocked > 0 || decision != NodeDecision::Done {
            self.looks_done = None;
        }
        match decision {
            _ if moving > 0 || !self.surveyor.roster.departures.is_empty() => {
                tick.report_node(&followed.name, NodeState::Draining, None);
            }
            _ if failed > 0 => {
                return Err(Stop::because(
                    Conclusion::Failed,
                    "failed",
                    format!("requests for {} failed", pods(failed)),
                ));
            }
            _ if blocked > 0 => {
                return Err(Stop::because(Conclusion::Blocked, "blocked", blocked_by(blocked)));
            }
            _ if mode.dry_run != DryRun::None => {
                // Any consistent read will do.
                if tick.require_since(&followed.pods_query, Timestamp::UNIX_EPOCH)?.is_some() {
                    let reason = Reason::new("would-wait", format!("{} cannot go yet", pods(waiting)));
                    let reason = reason.remedy("bailiff plan says whether the wait ends");
                    return Err(Stop::Ended(Conclusion::Done, (waiting > 0).then_some(reason)));
                }
            }
            NodeDecision::Block => return Err(Stop::Ended(Conclusion::Blocked, reason)),
            NodeDecision::Wait => tick.report_node(&followed.name, NodeState::Waiting, reason),
            NodeDecision::Done => return Ok(self.is_confirmed(tick, followed)?),
        }
        Ok(false)
    }

    /// Whether consistent reads show what the watches did, at a time when no late pod can still land.
    fn is_confirmed(&mut self, tick: &Tick<'_>, followed: &Followed) -> Result<bool, Error> {
        if self.looks_done.is_none() && !self.is_quiet(tick) {
            return Ok(false);
        }
        let since = *self.looks_done.get_or_insert(tick.now);
        let pods = tick.require_since(&followed.pods_query, since)?;
        Ok(tick.require_since(&followed.node_query, since)?.is_some() && pods.is_some())
    }

    fn is_quiet(&self, tick: &Tick<'_>) -> bool {
        // A bind can only be in flight while some pod has no node.
        let unscheduled = Query::all(Kind::POD).on_node("").following(false);
        let is_past_binds = tick.reached(self.cordoned + QUIET_PERIOD)
            || matches!(tick.view.read_since(&unscheduled, self.cordoned), Some(Ok(pods)) if pods.first().is_none());
        let doubt = self.surveyor.roster.last_doubtful_departure;
        is_past_binds && doubt.is_none_or(|since| tick.reached(since + QUIET_PERIOD))
    }
}
