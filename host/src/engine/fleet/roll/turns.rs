//! When another of a roll's nodes may start, and which.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Routine;
use super::course::Course;
use super::tenure::Tenure;
use crate::engine::fleet::queue::{Lineup, Next, Queue, Waiter};
use crate::engine::node::DrainSpec;
use crate::engine::{Tick, after};
use crate::policy::Shown;
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::view::{Items, Node};
use crate::wit::selection::Stage;
use crate::{Error, NodeState, Reason, Roll};

/// To learn that nobody may start takes a look at every waiting node. So that answer stands for this long, unless a
/// node that is out goes on to another stage.
const LULL: Duration = Duration::from_secs(1);

/// How many nodes go at once.
pub fn width(job: &Roll, size: usize) -> usize {
    job.max_nodes.map_or(1, |limit| limit.of(size))
}

/// What turns are given by.
pub struct Setting<'a> {
    pub job: &'a Roll,
    pub spec: &'a DrainSpec,
    pub routine: &'a Routine,
    pub tenure: &'a Tenure,
    pub nodes: &'a Items,
    /// The names of those that are cordoned or not Ready.
    pub aside: &'a BTreeSet<String>,
}

/// Those from which the next node is picked, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// They have failed in an earlier run, and are still cordoned.
    FailedAndOut,
    /// They have been put back into service since.
    FailedAndBack,
    Waiting,
}

/// Why no node may start, whatever the policies say.
enum Hindrance {
    /// Only the end of an active node can lift it.
    Firm(Reason),
    /// A node that has finished is down.
    Relapse(Reason),
}

#[derive(Default)]
pub struct Turns {
    queue: Queue,
    /// When nobody could start, and the nodes that were out then.
    lull: Option<(Timestamp, Vec<(String, Stage)>)>,
    /// Since when only a relapse has held the roll up.
    stalled: Option<Timestamp>,
}

impl Turns {
    /// Gives turns to as many nodes as may start. Returns why none ever will unless a busy one ends, if that is so.
    pub fn give(
        &mut self,
        tick: &mut Tick<'_>,
        course: &mut Course,
        setting: &Setting<'_>,
    ) -> Result<Option<Reason>, Error> {
        let Setting { job, spec, routine, tenure, nodes, aside } = *setting;
        let stalled = self.stalled.take();
        loop {
            let (group, retries) = retries(course);
            let waiting = if group == Group::Waiting { &course.waiting } else { &retries };
            if waiting.is_empty() {
                return Ok(None);
            }
            match setting.hindrance(course, group) {
                None => {}
                Some(Hindrance::Relapse(reason)) if !course.is_busy() => {
                    let since = *self.stalled.insert(stalled.unwrap_or(tick.now));
                    tick.board.warn(&reason);
                    return Ok(tick.reached(after(since, job.maintenance.return_timeout)).then_some(reason));
                }
                Some(Hindrance::Firm(reason) | Hindrance::Relapse(reason)) => return Ok(Some(reason)),
            }
            let out = setting.out(course);
            let stages: Vec<_> =
                out.iter().map(|each| (each.node.meta.name.clone(), each.stage.clone())).collect();
            if self.lull.as_ref().is_some_and(|(since, then)| *then == stages && !tick.reached(*since + LULL))
            {
                return Ok(None);
            }
            self.lull = None;
            let lineup = Lineup {
                policies: &spec.policies,
                nodes,
                waiting,
                out,
                aside,
                acts: true,
                size: setting.size(),
            };
            let name = match self.queue.next(tick, &lineup)? {
                Next::Node(name) => name,
                Next::Reading => return Ok(None),
                Next::Nobody { reasons, is_timed } => {
                    self.lull = Some((tick.now, stages));
                    if course.is_busy() {
                        return Ok(None);
                    }
                    // What holds the others up may be a node that has failed, and that will not change by itself.
                    let standstill = reasons.first().filter(|_| !is_timed && !course.failed.is_empty());
                    let standstill = standstill.map(|(_, reason)| reason.clone());
                    for (name, why) in reasons {
                        tick.report_node(&name, NodeState::Queued, Some(why));
                    }
                    return Ok(standstill);
                }
            };
            if !nodes.node(&name).is_some_and(|node| course.start(node, tenure, routine, spec, tick.now)) {
                return Ok(None);
            }
        }
    }
}

/// The first group that has any nodes and, unless it is the waiting, those.
fn retries(course: &Course) -> (Group, BTreeMap<String, Waiter>) {
    let group_of = |node: &Node| if node.unschedulable { Group::FailedAndOut } else { Group::FailedAndBack };
    let asking =
        || course.active.iter().filter(|each| each.drain.wants_turn()).filter_map(|each| each.drain.node());
    let first = asking().map(|node| group_of(node)).min().unwrap_or(Group::Waiting);
    let members = asking().filter(|node| group_of(node) == first);
    (first, members.map(|node| (node.meta.name.clone(), Waiter::default())).collect())
}

impl Setting<'_> {
    fn size(&self) -> usize {
        self.tenure.blank.size as usize
    }

    fn aside(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.aside.iter().filter_map(|name| self.nodes.node(name))
    }

    fn hindrance(&self, course: &Course, group: Group) -> Option<Hindrance> {
        // Those that are tried again hold up the waiting, but not each other.
        let retried = course.active.iter().filter(|each| each.is_retried && group == Group::Waiting).count();
        let most = self.job.maintenance.max_failures;
        if course.failed.len() + retried > most {
            let message = format!("more nodes have failed than the {most} that may");
            return Some(Hindrance::Firm(Reason::new("too-many-failures", message)));
        }
        // The first node goes alone. So does one of which all that is known is that it was deleted.
        let is_alone = course.done == 0 || course.busy().any(|drain| drain.node().is_none());
        let (places, mut taken) = (width(self.job, self.size()), course.busy().count());
        // To try a node that is out already takes no more out of service.
        let needs_place = group != Group::FailedAndOut;
        if needs_place && self.job.max_nodes.is_some() {
            taken += course.failed.values().filter(|failed| failed.is_out(self.nodes)).count();
        }
        if taken >= places || (is_alone && course.is_busy()) {
            let reason = Reason::new("no-place", "nodes that have failed hold every place");
            return Some(Hindrance::Firm(reason.remedy("raise --max-nodes")));
        }
        let has_finished =
            |node: &Node| course.known.contains(&node.meta.uid) && self.tenure.blank.is_finished_on(node);
        let down: Vec<_> = self.aside().filter(|node| !node.ready && has_finished(node)).collect();
        let first = down.first().filter(|_| needs_place && taken + down.len() >= places)?;
        let message =
            format!("node {} has finished the roll but is not Ready, and so holds a place", first.meta);
        Some(Hindrance::Relapse(
            Reason::new("unhealthy", message).remedy("get it Ready, or raise --max-nodes"),
        ))
    }

    /// The nodes that are out of service, as policies are shown them. Among them are those that another roll or a
    /// server has taken out, so that the guard keeps a control plane from losing two.
    fn out(&self, course: &Course) -> Vec<Shown> {
        let busy = course.busy().filter_map(|drain| Some((drain.node()?, drain.stage())));
        let failed = course.failed.values().filter(|failed| failed.is_out(self.nodes));
        let failed = failed.filter_map(|failed| Some((failed.node.as_ref()?, Stage::Failed)));
        let is_others =
            |mark: Rolling| mark.step > RollStep::Waiting && mark.runner != self.tenure.blank.runner;
        let others = self.aside().filter(|node| Rolling::on(&node.meta).is_some_and(is_others));
        let show = |(node, stage): (&Arc<Node>, Stage)| Shown {
            node: self.nodes.current(&node.meta).and_then(|it| it.node()).unwrap_or(node).clone(),
            reads_budgets: stage == Stage::Draining,
            request: None,
            stage,
        };
        busy.chain(failed).chain(others.map(|node| (node, Stage::Aside))).map(show).collect()
    }
}
