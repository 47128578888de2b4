//! A pod and its budgets, drawn from a seed, and which of the Eviction API's checks they meet first.

use bailiff_lab::*;
use fastrand::Rng;

use super::{FINALIZER, LONG_AGO, NODE};

pub const POD: &str = "twin";
/// The server refuses a budget that lists more disrupted pods than this.
const LONGEST_BACKLOG: usize = 2000;
/// The grace of a pod that is already terminating. Every grace but 0 outlasts a case.
const FIRST_GRACE: u32 = 600;

/// The checks of the Eviction API, in its order.
///
/// Four more cannot be reached. Three are about a malformed Eviction, which Bailiff never sends, and one is
/// about a negative `disruptionsAllowed`, which the server does not store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    NamespaceMissing,
    NamespaceTerminating,
    Admission,
    PodMissing,
    FinishedOrTerminating,
    Pending,
    NoBudget,
    SeveralBudgets,
    UnreadyAlwaysAllowed,
    UnreadyInMetBudget,
    BudgetStale,
    Backlog,
    NoRoom,
    /// The same as the next, at the very limit of the backlog.
    SpendsLastEntry,
    Spends,
}

/// Seeds take turns at these, since chance alone would rarely get past the first few checks.
pub const AIMS: [Check; 23] = {
    use Check::*;
    [
        NamespaceMissing,
        NamespaceTerminating,
        Admission,
        PodMissing,
        FinishedOrTerminating,
        FinishedOrTerminating,
        FinishedOrTerminating,
        Pending,
        NoBudget,
        SeveralBudgets,
        SeveralBudgets,
        SeveralBudgets,
        UnreadyAlwaysAllowed,
        UnreadyInMetBudget,
        BudgetStale,
        Backlog,
        NoRoom,
        NoRoom,
        SpendsLastEntry,
        Spends,
        Spends,
        Spends,
        Spends,
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Ordinary,
    Missing,
    Terminating,
    /// A webhook refuses every eviction there.
    Guarded,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub home: Home,
    pub pod: Option<PodCase>,
    pub budgets: Vec<BudgetCase>,
    pub grace: Option<u32>,
    pub is_dry_run: bool,
    /// Whether Bailiff must look for webhooks, which is most of the cost of a case.
    pub checks_admission: bool,
}

#[derive(Clone, Debug)]
pub struct PodCase {
    phase: &'static str,
    /// The status of the condition `Ready`.
    ready: Option<&'static str>,
    /// The status of a `DisruptionTarget` that someone else has set.
    marked: Option<&'static str>,
    own_grace: u32,
    is_scheduled: bool,
    is_terminating: bool,
    is_mirror: bool,
    has_finalizer: bool,
}

#[derive(Clone, Debug)]
pub struct BudgetCase {
    selector: Selector,
    unhealthy_policy: Option<&'static str>,
    healthy: u32,
    desired: u32,
    allowed: u32,
    is_stale: bool,
    sync_failed: bool,
    has_condition: bool,
    listed: Listed,
    /// How many other pods it lists as disrupted.
    others: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Selector {
    Label,
    In,
    NotIn,
    Empty,
    Null,
    OtherLabel,
    DoesNotExist,
}

/// Who has an entry in `disruptedPods` under the pod's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Listed {
    Nobody,
    ThePod,
    AnEarlierNamesake,
}

impl Case {
    pub fn from_seed(seed: u64) -> Self {
        let aim = AIMS[(seed % AIMS.len() as u64) as usize];
        let mut rng = Rng::with_seed(seed);
        loop {
            let case = Self::random(&mut rng);
            if case.check() == aim {
                return case;
            }
        }
    }

    fn random(rng: &mut Rng) -> Self {
        let home = if rng.one_in(4) {
            rng.pick(&[Home::Missing, Home::Terminating, Home::Guarded])
        } else {
            Home::Ordinary
        };
        // Where a request has two faults, Bailiff need not name the same one as the server.
        let (has_pod, budgets) = match home {
            Home::Missing => (false, 0),
            Home::Guarded => (true, 0),
            Home::Ordinary | Home::Terminating => (!rng.one_in(10), rng.pick(&[0, 1, 1, 1, 2, 2, 3])),
        };
        let mut case = Self {
            home,
            pod: has_pod.then(|| PodCase::random(rng)),
            budgets: (0..budgets).map(|_| BudgetCase::random(rng)).collect(),
            grace: rng.pick(&[None, None, None, Some(0), Some(100), Some(FIRST_GRACE), Some(1000)]),
            is_dry_run: rng.one_in(8),
            checks_admission: home == Home::Guarded || rng.one_in(8),
        };
        // Bailiff checks the counts of overlapping budgets against their pods, so those must be true.
        if case.covering().count() > 1 {
            let is_ready = case.pod.as_ref().is_some_and(PodCase::is_ready);
            for each in &mut case.budgets {
                each.healthy = u32::from(is_ready && each.listed == Listed::Nobody);
                each.desired = each.desired.min(1);
            }
        }
        case
    }

    /// The check that ends the request. The server's answer is held against it in every case.
    pub fn check(&self) -> Check {
        let subject = match (self.home, &self.pod) {
            (Home::Missing, _) => return Check::NamespaceMissing,
            (Home::Terminating, _) => return Check::NamespaceTerminating,
            (Home::Guarded, _) => return Check::Admission,
            (Home::Ordinary, None) => return Check::PodMissing,
            (Home::Ordinary, Some(subject)) => subject,
        };
        let covering: Vec<_> = self.covering().collect();
        match covering.as_slice() {
            _ if subject.is_terminating || matches!(subject.phase, "Succeeded" | "Failed") => {
                Check::FinishedOrTerminating
            }
            _ if subject.phase == "Pending" => Check::Pending,
            [] => Check::NoBudget,
            [only] => self.budgets[*only].check(subject.is_ready()),
            _ => Check::SeveralBudgets,
        }
    }

    /// The places of the budgets that select the pod.
    pub fn covering(&self) -> impl Iterator<Item = usize> {
        use Selector::{Empty, In, Label, NotIn};
        (0..self.budgets.len())
            .filter(|&place| matches!(self.budgets[place].selector, Label | In | NotIn | Empty))
    }

    /// The same case, with the pod under at most this one of its budgets.
    pub fn only_under(&self, kept: Option<usize>) -> Self {
        let mut case = self.clone();
        for place in self.covering().filter(|&place| Some(place) != kept) {
            case.budgets[place].selector = Selector::OtherLabel;
        }
        case
    }

    /// Whether the server would ask the pod's one budget for a unit that it has already given for this pod.
    pub fn is_paid_for(&self) -> bool {
        matches!(self.check(), Check::Backlog | Check::NoRoom | Check::SpendsLastEntry | Check::Spends)
            && self.covering().map(|place| &self.budgets[place]).all(|only| {
                only.listed == Listed::ThePod && only.healthy >= only.desired && !only.sync_failed
            })
    }

    /// Whether the pod is terminating, and the request would not hurry it.
    pub fn changes_no_deadline(&self) -> bool {
        self.pod.as_ref().is_some_and(|subject| {
            let stored = if subject.is_scheduled { FIRST_GRACE } else { 0 };
            subject.is_terminating && self.grace.is_none_or(|grace| grace >= stored)
        })
    }

    /// Makes the pod and the budgets.
    pub async fn create(&self, lab: &Lab, home: &str) {
        let created = match &self.pod {
            Some(subject) => subject.create(lab, home).await["metadata"]["creationTimestamp"].clone(),
            None => json!(LONG_AGO),
        };
        for (place, each) in self.budgets.iter().enumerate() {
            let key = lab.create(each.manifest(&budget_name(place)).namespace(home)).await.key();
            lab.patch_status(Kind::BUDGET, &key, each.status(&created)).await;
        }
    }
}

pub fn budget_name(place: usize) -> String {
    format!("budget-{place}")
}

impl PodCase {
    fn random(rng: &mut Rng) -> Self {
        let phase = rng.pick(&["Running", "Running", "Running", "Unknown", "Pending", "Succeeded", "Failed"]);
        let is_scheduled = !matches!(phase, "Pending" | "Failed") || rng.bool();
        let is_terminating = rng.one_in(4);
        Self {
            phase,
            ready: rng.pick(&[
                Some("True"),
                Some("True"),
                Some("True"),
                Some("False"),
                Some("Unknown"),
                None,
            ]),
            marked: rng.one_in(6).then(|| rng.pick(&["True", "False"])),
            own_grace: rng.pick(&[0, 300, 300, 300]),
            is_scheduled,
            is_terminating,
            is_mirror: is_scheduled && rng.one_in(10),
            // Only a finalizer keeps a pod that gets no grace, and so shows how it was marked.
            has_finalizer: rng.bool() || (is_terminating && !is_scheduled),
        }
    }

    fn is_ready(&self) -> bool {
        self.ready == Some("True")
    }

    async fn create(&self, lab: &Lab, home: &str) -> Object {
        let mut manifest = pod(POD).namespace(home).grace(self.own_grace).ignored_by_kubelet();
        if self.is_scheduled {
            manifest = manifest.on(NODE);
        }
        if self.is_mirror {
            manifest = manifest.mirror();
        }
        if self.has_finalizer {
            manifest = manifest.finalizer(FINALIZER);
        }
        let key = lab.create(manifest).await.key();
        // Before the phase is set, since a pod that has finished would go at once.
        if self.is_terminating {
            let path = format!("{}?gracePeriodSeconds={FIRST_GRACE}", Kind::POD.path(&key));
            lab.request(Method::DELETE, &path, None).await.unwrap();
        }
        let conditions = [("Ready", self.ready), ("DisruptionTarget", self.marked)].into_iter();
        let conditions = conditions.filter_map(|(name, status)| {
            let status = status?;
            Some(json!({"type": name, "status": status, "reason": "Earlier", "lastTransitionTime": LONG_AGO}))
        });
        let conditions: Vec<_> = conditions.collect();
        lab.patch_status(Kind::POD, &key, json!({"phase": self.phase, "conditions": conditions})).await
    }
}

impl BudgetCase {
    fn random(rng: &mut Rng) -> Self {
        use Selector::*;
        let sync_failed = rng.one_in(16);
        let listed = if rng.one_in(3) {
            rng.pick(&[Listed::ThePod, Listed::ThePod, Listed::AnEarlierNamesake])
        } else {
            Listed::Nobody
        };
        let others = if rng.one_in(50) {
            LONGEST_BACKLOG + rng.usize(..2) - usize::from(listed != Listed::Nobody)
        } else {
            rng.pick(&[0, 0, 2])
        };
        // The numbers need not add up: the server takes each at its word, and so must Bailiff.
        Self {
            selector: rng.pick(&[Label, Label, Label, In, NotIn, Empty, Null, OtherLabel, DoesNotExist]),
            unhealthy_policy: rng.pick(&[None, Some("IfHealthyBudget"), Some("AlwaysAllow")]),
            healthy: rng.u32(..4),
            desired: rng.u32(..3),
            allowed: if sync_failed { 0 } else { rng.pick(&[0, 1, 1, 3]) },
            is_stale: rng.one_in(8),
            sync_failed,
            has_condition: sync_failed || !rng.one_in(4),
            listed,
            others,
        }
    }

    fn check(&self, is_ready: bool) -> Check {
        let backlog = self.others + usize::from(self.listed != Listed::Nobody);
        if !is_ready && self.unhealthy_policy == Some("AlwaysAllow") {
            Check::UnreadyAlwaysAllowed
        } else if !is_ready && self.healthy >= self.desired && self.desired > 0 {
            Check::UnreadyInMetBudget
        } else if self.is_stale {
            Check::BudgetStale
        } else if backlog > LONGEST_BACKLOG {
            Check::Backlog
        } else if self.allowed == 0 {
            Check::NoRoom
        } else if backlog == LONGEST_BACKLOG {
            Check::SpendsLastEntry
        } else {
            Check::Spends
        }
    }

    fn manifest(&self, name: &str) -> Budget {
        let expression = |key: &str, operator: &str, values: &[&str]| {
            let only = json!({"key": key, "operator": operator, "values": values});
            json!({"matchExpressions": [only]})
        };
        let selector = match self.selector {
            Selector::Label => json!({"matchLabels": {"app": POD}}),
            Selector::In => expression("app", "In", &["other", POD]),
            Selector::NotIn => expression("tier", "NotIn", &["front"]),
            Selector::Empty => json!({}),
            Selector::Null => Value::Null,
            Selector::OtherLabel => json!({"matchLabels": {"app": "other"}}),
            Selector::DoesNotExist => expression("app", "DoesNotExist", &[]),
        };
        let policy = json!({"spec": {"unhealthyPodEvictionPolicy": self.unhealthy_policy}});
        budget(name).min_available(self.desired).selector(selector).merge(policy)
    }

    fn status(&self, pod_created: &Value) -> Value {
        let mut disrupted: serde_json::Map<String, Value> =
            (0..self.others).map(|other| (format!("other-{other}"), json!(LONG_AGO))).collect();
        disrupted.extend(match self.listed {
            Listed::Nobody => None,
            Listed::ThePod => Some((POD.to_owned(), pod_created.clone())),
            Listed::AnEarlierNamesake => Some((POD.to_owned(), json!(LONG_AGO))),
        });
        let (status, reason, message) = match self.allowed {
            _ if self.sync_failed => ("False", "SyncFailed", "found no controllers for pod"),
            0 => ("False", "InsufficientPods", ""),
            _ => ("True", "SufficientPods", ""),
        };
        let observed = u32::from(!self.is_stale);
        let condition = json!({
            "type": "DisruptionAllowed",
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": observed,
            "lastTransitionTime": LONG_AGO,
        });
        json!({
            "observedGeneration": observed,
            "expectedPods": self.healthy.max(self.desired),
            "currentHealthy": self.healthy,
            "desiredHealthy": self.desired,
            "disruptionsAllowed": self.allowed,
            "disruptedPods": disrupted,
            "conditions": self.has_condition.then_some([condition]),
        })
    }
}
