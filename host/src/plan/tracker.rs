//! Follows a rehearsal's events, as a user would, and makes the plan of them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use super::model::Model;
use super::waits::Waits;
use super::{Action, Blocker, Moves, NodeForecast, Outlook, Pace, Plan};
use crate::view::Kind;
use crate::{Change, Conclusion, NodeState, NodeStatus, Proof, Reason, Report, State, Status, Subject};

/// The codes of the warnings with which a roll refuses as a whole.
const REFUSALS: [&str; 4] = ["other-roll", "roll-running", "taken-over", "aborted"];

/// What a pod waits for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Budget { namespace: String, name: String },
    Policy(String),
}

/// For how long some pod has waited for one holder.
#[derive(Default)]
struct Hold {
    pods: usize,
    since: Timestamp,
    total: Duration,
    /// The first that a pod was given.
    remedy: Option<String>,
}

struct Unfinished {
    status: Status,
    holder: Option<Holder>,
    /// The last word of a budget on it, and when. A window that closes later only hides that.
    budget_reason: Option<(Reason, Timestamp)>,
}

/// A node that is being worked on.
struct Turn {
    began: Timestamp,
    state: NodeState,
}

#[derive(Default)]
pub struct Tracker {
    start: Timestamp,
    /// None for a drain.
    until: Option<Proof>,
    /// By node.
    turns: HashMap<String, Turn>,
    nodes: Vec<NodeForecast>,
    /// By namespace, name and UID.
    unfinished: BTreeMap<(Option<String>, String, String), Unfinished>,
    holds: BTreeMap<Holder, Hold>,
    blockers: Vec<Blocker>,
    warnings: Vec<Reason>,
    /// The pods for which a node was left untouched.
    pub refused: Vec<Subject>,
    /// When the job first stuck.
    stuck: Option<Duration>,
    /// None unless they are to be kept.
    pub waits: Option<Waits>,
}

impl Tracker {
    pub fn new(start: Timestamp, until: Option<Proof>) -> Self {
        Self { start, until, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.blockers.is_empty()
    }

    pub fn is_draining(&self) -> bool {
        self.turns.values().any(|turn| matches!(turn.state, NodeState::Draining | NodeState::Waiting))
    }

    /// The pods that the drain has not finished with, on nodes that it is still at.
    pub fn unfinished_pods(&self) -> Vec<&Status> {
        self.unfinished.values().map(|each| &each.status).collect()
    }

    pub fn pods_in_play(&self) -> usize {
        self.unfinished.len()
    }

    pub fn note(&mut self, change: Change, model: &mut Model<'_>) {
        match change {
            Change::Node(status) => self.note_node(status, model),
            Change::Object(status) if status.object.kind == Kind::POD.name => self.note_pod(status, model),
            Change::Warning { reason } => self.warnings.push(reason),
            Change::Finished(report) if self.until.is_some() => self.note_end_of_roll(report, model),
            _ => {}
        }
    }

    fn note_pod(&mut self, status: Status, model: &Model<'_>) {
        if let Some(waits) = &mut self.waits {
            waits.note(&status, model);
        }
        let Subject { namespace, name, uid, .. } = status.object.clone();
        let before = self.unfinished.remove(&(namespace.clone(), name.clone(), uid.clone()));
        self.release(before.as_ref().and_then(|before| before.holder.as_ref()), model.now);
        if status.state.is_settled() {
            return;
        }
        let reason = status.reason.as_ref().filter(|_| status.state == State::Waiting);
        let budget_reason = reason.filter(|reason| reason.code.starts_with("budget-"));
        let budget = budget_reason.and_then(|_| model.tightest_budget(&status.object));
        let holder = match budget {
            Some(budget) => Some(Holder::Budget { namespace: budget.namespace, name: budget.name }),
            None => reason.and_then(|reason| reason.policy.clone()).map(Holder::Policy),
        };
        if let Some(hold) = holder.clone().map(|holder| self.holds.entry(holder).or_default()) {
            hold.since = if hold.pods == 0 { model.now } else { hold.since };
            hold.pods += 1;
            hold.remedy = hold.remedy.take().or_else(|| reason?.remedy.clone());
        }
        let budget_reason = budget_reason.map(|reason| (reason.clone(), model.now));
        let budget_reason = budget_reason.or(before.and_then(|before| before.budget_reason));
        self.unfinished.insert((namespace, name, uid), Unfinished { status, holder, budget_reason });
    }

    fn release(&mut self, holder: Option<&Holder>, now: Timestamp) {
        if let Some(hold) = holder.and_then(|holder| self.holds.get_mut(holder)) {
            hold.pods -= 1;
            if hold.pods == 0 && self.stuck.is_none() {
                hold.total += now.duration_since(hold.since).try_into().unwrap_or_default();
            }
        }
    }

    fn note_node(&mut self, NodeStatus { node, state, reason }: NodeStatus, model: &mut Model<'_>) {
        // A node that the model has made goes on with the turn of the one that it replaces.
        let name = model.predecessor(&node).unwrap_or(&node).to_owned();
        let is_new = self.turns.get(&name).is_none_or(|turn| turn.state != state);
        let step = match state {
            NodeState::Drained => Some(Action::Drained),
            NodeState::Acting => Some(Action::Act),
            NodeState::Rolled => Some(Action::Rolled),
            _ => None,
        };
        if let Some(action) = step.filter(|_| is_new) {
            model.journal_node(action, &node);
        }
        let (ends, fails) = match state {
            NodeState::Draining | NodeState::Waiting => (false, false),
            NodeState::Acting | NodeState::Recovering | NodeState::Settling => (false, false),
            NodeState::Drained => (self.until.is_none(), false),
            NodeState::Rolled | NodeState::AlreadyRolled | NodeState::Gone => (true, false),
            NodeState::Blocked | NodeState::TimedOut | NodeState::Failed | NodeState::Interrupted => {
                (true, true)
            }
            _ => return,
        };
        if state == NodeState::Blocked && !self.turns.contains_key(&name) {
            let blocked = self.unfinished.values().filter(|each| each.status.state == State::Blocked);
            let here = blocked.map(|each| &each.status.object).filter(|pod| pod.node.as_ref() == Some(&node));
            self.refused.extend(here.map(|pod| model.original(pod.clone())));
        }
        let began = self.turns.remove(&name).map_or(model.now, |turn| turn.began);
        if !ends {
            self.turns.insert(name, Turn { began, state });
            return;
        }
        // The clock has run on while the engine made sure that nothing would move.
        let waits_for_ever = reason.as_ref().is_some_and(|reason| reason.code == "stuck");
        let end = if waits_for_ever { model.last_change.max(began) } else { model.now };
        let since_start = |time: Timestamp| time.duration_since(self.start).unsigned_abs();
        let (from, to) = (since_start(began), since_start(end));
        if let Some(reason) = reason.as_ref().filter(|_| fails) {
            // A wait that never ends sets no pace.
            self.stuck = self.stuck.or(waits_for_ever.then_some(to));
            self.name_blockers(&node, reason, model, end);
            self.stuck.get_or_insert(to);
        }
        let state = if state == NodeState::Rolled && name != node { NodeState::Replaced } else { state };
        self.nodes.push(NodeForecast { node: name, state, reason, from, to });
    }

    /// Adds the nodes that were never reached. If no node has stuck, it finds what else has stopped the roll.
    fn note_end_of_roll(&mut self, report: Report, model: &Model<'_>) {
        let end = self.nodes.iter().map(|node| node.to).max().unwrap_or_default();
        let queued: Vec<_> =
            report.nodes.into_iter().filter(|node| node.state == NodeState::Queued).collect();
        if report.conclusion != Conclusion::Done && self.blockers.is_empty() {
            self.stuck = Some(end);
            let refusal = self.warnings.iter().position(|warning| REFUSALS.contains(&warning.code.as_str()));
            let unexplained = match report.conclusion {
                Conclusion::TimedOut => Reason::new("deadline", "the deadline came first"),
                _ => Reason::new("stuck", "it would wait for ever"),
            };
            if refusal.is_some() || queued.is_empty() {
                let reason = refusal.map_or(unexplained, |place| self.warnings.remove(place));
                self.blockers.push(Blocker::new(reason, Vec::new(), Vec::new()));
            } else {
                for NodeStatus { node, reason, .. } in &queued {
                    self.block(reason.as_ref().unwrap_or(&unexplained).clone(), Vec::new(), model.node(node));
                }
            }
        }
        let unreached =
            |NodeStatus { node, state, reason }| NodeForecast { node, state, reason, from: end, to: end };
        self.nodes.extend(queued.into_iter().map(unreached));
    }

    fn block(&mut self, reason: Reason, causes: Vec<Reason>, object: Option<Subject>) {
        match self.blockers.iter_mut().find(|blocker| blocker.reason == reason) {
            Some(blocker) => blocker.objects.extend(object),
            None => self.blockers.push(Blocker::new(reason, Vec::from_iter(object), causes)),
        }
    }

    fn name_blockers(&mut self, node: &str, ending: &Reason, model: &mut Model<'_>, end: Timestamp) {
        let is_here = |_: &_, each: &mut Unfinished| each.status.object.node.as_deref() == Some(node);
        let pods: Vec<_> = self.unfinished.extract_if(.., is_here).map(|(_, each)| each).collect();
        model.note_chances(&pods.iter().map(|each| &each.status).collect::<Vec<_>>());
        let mut found = Vec::new();
        for Unfinished { status, holder, budget_reason } in pods {
            self.release(holder.as_ref(), end);
            let lasting = budget_reason.filter(|(_, at)| *at >= model.last_change).map(|(reason, _)| reason);
            // A pod of a later wave only waits for those that are named.
            let reason = lasting.or(status.reason).filter(|reason| reason.code != "later-wave");
            found.extend(
                reason.map(|reason| (reason, model.causes(&status.object), model.original(status.object))),
            );
        }
        if found.is_empty() || !matches!(ending.code.as_str(), "stuck" | "blocked" | "failed") {
            let causes = match ending.code.as_str() {
                "unhealthy" => model.why_unhealthy(node),
                "not-settled" => model.why_unsettled(node),
                _ => Vec::new(),
            };
            let node = model.node(model.predecessor(node).unwrap_or(node));
            found.extend(node.map(|node| (ending.clone(), causes, node)));
        }
        for (reason, causes, object) in found {
            self.block(reason, causes, Some(object));
        }
    }

    pub fn into_plan(mut self, model: Model<'_>, outlook: Outlook) -> Plan {
        let longest = self.holds.into_iter().max_by_key(|(_, hold)| hold.total);
        let pace = longest.filter(|(_, hold)| !hold.total.is_zero()).map(|(holder, hold)| {
            let (budget, policy) = match holder {
                Holder::Budget { namespace, name } => (model.subject(&Kind::BUDGET, &namespace, &name), None),
                Holder::Policy(policy) => (None, Some(policy)),
            };
            Pace { budget, policy, remedy: hold.remedy, duration: hold.total }
        });
        let waits = self.waits.map(|waits| waits.finish(&self.blockers, &model)).unwrap_or_default();
        let (mut timeline, losses) = model.into_records();
        timeline.retain(|moment| self.stuck.is_none_or(|stuck| moment.at <= stuck));
        let last = timeline.iter().rfind(|moment| matches!(moment.action, Action::Drained | Action::Rolled));
        // The model follows these itself, and more closely.
        self.warnings.retain(|warning| {
            !matches!(
                warning.code.as_str(),
                "local-data" | "no-controller" | "loses-every-replica" | "budget-never-opens"
            )
        });
        Plan {
            outlook,
            if_assumed: None,
            until: self.until,
            start: self.start.into(),
            duration: self.stuck.or(last.map(|moment| moment.at)).unwrap_or_default(),
            nodes: self.nodes,
            blockers: self.blockers,
            losses,
            moves: Moves::of(&timeline),
            timeline,
            pace,
            unknowns: Vec::new(),
            assumptions: Vec::new(),
            warnings: self.warnings,
            waits,
        }
    }
}
