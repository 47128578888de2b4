//! One twin goes through the Eviction API and the other by the direct route. The verdict, the pod and the
//! budgets must be the same afterwards, but for each [`Difference`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use bailiff_host::{Conclusion, DryRun, Evict, Grant, Pick, Via};
use bailiff_lab::*;

use super::eviction_case::{AIMS, Case, Check, Home, POD, budget_name};
use super::{Rig, compare};

const DEFAULT_CASES: u64 = 300;
const GUARDED: &str = "example.com/guarded";

/// Every way in which the direct route differs on purpose. Where the server's answer is of no use, it is
/// asked about a further twin, so that what is expected still comes from the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    /// The reason and the message of `DisruptionTarget` are Bailiff's own.
    OwnMark,
    /// A terminating namespace does not refuse. The pod fares as it would in any other.
    TerminatingNamespace,
    /// A pod under several budgets goes if each alone would let it, and costs each what it would alone.
    /// Otherwise none is spent.
    SeveralBudgets,
    /// A pod that a met budget already lists, by an entry no older than the pod, does not spend again. It
    /// fares as it would under no budget.
    AlreadyPaidFor,
    /// A terminating pod counts as evicted and is not marked again, unless its grace is shortened.
    AlreadyGoing,
}

const DIFFERENCES: [Difference; 5] = [
    Difference::OwnMark,
    Difference::TerminatingNamespace,
    Difference::SeveralBudgets,
    Difference::AlreadyPaidFor,
    Difference::AlreadyGoing,
];

#[tokio::test(flavor = "multi_thread")]
async fn the_direct_route_does_what_the_eviction_api_does() {
    let twins = Twins { rig: Rig::start().await, namespaces: Cell::new(0), differences: RefCell::default() };
    let _webhook = guard_labelled_namespaces(&twins.rig.lab).await;

    let checks = twins
        .rig
        .run_cases(DEFAULT_CASES, async |bench: &str, seed: u64| {
            let case = Case::from_seed(seed);
            match twins.judge(bench, &case).await {
                Ok(()) => Ok(case.check()),
                Err(why) => Err(format!("{:?}: {case:?}\n{why}", case.check())),
            }
        })
        .await;

    let mut reached = BTreeMap::<Check, usize>::new();
    for check in &checks {
        *reached.entry(*check).or_default() += 1;
    }
    let differences = twins.differences.take();
    eprintln!("{} cases agree: {reached:?}, with {differences:?}", checks.len());
    if checks.len() as u64 >= DEFAULT_CASES {
        assert!(AIMS.iter().all(|check| reached.contains_key(check)), "a check was missed: {reached:?}");
        assert!(DIFFERENCES.iter().eq(differences.keys()), "a difference never showed: {differences:?}");
    }
}

/// Has a webhook refuse evictions in the namespaces labelled [`GUARDED`], and only there.
async fn guard_labelled_namespaces(lab: &Lab) -> Webhook {
    const NAME: &str = "guard.example.com";
    let kind = Kind::cluster_scoped("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations");
    let webhook = lab.eviction_webhook(NAME, |_| Admission::deny(403, "not today")).await;
    let mut hooks = lab.get(kind, NAME).await["webhooks"].clone();
    hooks[0]["namespaceSelector"] = json!({"matchLabels": {GUARDED: "true"}});
    lab.patch(kind, NAME, json!({"webhooks": hooks})).await;
    wait_until("the webhook leaves other namespaces alone", async || {
        post_eviction(lab, "default", None, false).await == Verdict::NoPod
    })
    .await;
    webhook
}

/// The answers of the Eviction API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Evicted,
    NoNamespace,
    NamespaceTerminating,
    Admission,
    NoPod,
    SeveralBudgets,
    Stale,
    Backlog,
    NoRoom,
}

impl Verdict {
    fn at(check: Check) -> Self {
        match check {
            Check::NamespaceMissing => Self::NoNamespace,
            Check::NamespaceTerminating => Self::NamespaceTerminating,
            Check::Admission => Self::Admission,
            Check::PodMissing => Self::NoPod,
            Check::SeveralBudgets => Self::SeveralBudgets,
            Check::BudgetStale => Self::Stale,
            Check::Backlog => Self::Backlog,
            Check::NoRoom => Self::NoRoom,
            Check::FinishedOrTerminating
            | Check::Pending
            | Check::NoBudget
            | Check::UnreadyAlwaysAllowed
            | Check::UnreadyInMetBudget
            | Check::SpendsLastEntry
            | Check::Spends => Self::Evicted,
        }
    }

    /// Whether Bailiff says the same by this conclusion and reason code. Its reasons are the finer.
    fn is_told_by(self, conclusion: Conclusion, code: &str) -> bool {
        match (conclusion, code) {
            (Conclusion::Done, _) => self == Self::Evicted,
            (Conclusion::Failed, "not-found") => matches!(self, Self::NoNamespace | Self::NoPod),
            (Conclusion::Blocked, "admission") => self == Self::Admission,
            (Conclusion::Blocked, "budget-stale") => self == Self::Stale,
            (Conclusion::Blocked, "budget-backlog") => self == Self::Backlog,
            (Conclusion::Blocked, "budget-sync-failed") => {
                matches!(self, Self::Stale | Self::Backlog | Self::NoRoom)
            }
            (Conclusion::Blocked, "budget-exhausted" | "budget-never-opens" | "budget-holds-unready-pod") => {
                self == Self::NoRoom
            }
            _ => false,
        }
    }
}

async fn post_eviction(lab: &Lab, home: &str, grace: Option<u32>, is_dry_run: bool) -> Verdict {
    let query = if is_dry_run { "?dryRun=All" } else { "" };
    let path = format!("{}/eviction{query}", Kind::POD.path(&format!("{home}/{POD}")));
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": POD},
        "deleteOptions": {"gracePeriodSeconds": grace},
    });
    let status = match lab.request(Method::POST, &path, Some(eviction)).await {
        Ok(_) => return Verdict::Evicted,
        Err(kube::Error::Api(status)) => status,
        Err(error) => panic!("cannot evict in {home}: {error}"),
    };
    let details = status.details.as_ref();
    match status.code {
        404 if details.is_some_and(|details| details.kind == "namespaces") => Verdict::NoNamespace,
        404 => Verdict::NoPod,
        403 if status.message.contains("being terminated") => Verdict::NamespaceTerminating,
        403 if status.message.contains("admission webhook") => Verdict::Admission,
        403 if status.message.contains("DisruptedPods") => Verdict::Backlog,
        429 if details.is_some_and(|details| details.retry_after_seconds > 0) => Verdict::Stale,
        429 => Verdict::NoRoom,
        500 if status.message.contains("more than one") => Verdict::SeveralBudgets,
        _ => panic!("the Eviction API has an answer that is not known: {status:?}"),
    }
}

/// What became of one twin. A state has the pod as `pod`, and each budget's status under its name.
struct Fate<V> {
    verdict: V,
    before: Value,
    after: Value,
}

/// What should become of Bailiff's twin.
struct Expected {
    /// Any one of these.
    verdicts: Vec<Verdict>,
    after: Value,
}

struct Twins {
    rig: Rig,
    /// How many namespaces have been made for one twin alone.
    namespaces: Cell<u32>,
    /// How often each has made a difference.
    differences: RefCell<BTreeMap<Difference, usize>>,
}

impl Twins {
    async fn judge(&self, bench: &str, case: &Case) -> Result<(), String> {
        let mut expected = self.expected(bench, case).await?;
        let direct = self.fate(bench, case, async |home: &str| self.evict_directly(home, case).await).await;

        let mark = expected.after.pointer_mut("/pod/status/conditions/DisruptionTarget");
        if let Some(mark) = mark.filter(|mark| mark["reason"] == "EvictionByEvictionAPI") {
            self.note(Difference::OwnMark);
            mark["reason"] = json!("EvictionByBailiff");
            mark["message"] = json!("Bailiff: evicting");
        }
        let (conclusion, code) = direct.verdict?;
        if !expected.verdicts.iter().any(|verdict| verdict.is_told_by(conclusion, &code)) {
            return Err(format!(
                "the verdict should be {:?}, but is {conclusion:?} {code}",
                expected.verdicts
            ));
        }
        compare(&expected.after, &direct.after)
    }

    async fn expected(&self, bench: &str, case: &Case) -> Result<Expected, String> {
        let mut case = case.clone();
        let mut server = self.by_server(bench, &case).await?;
        if server.verdict == Verdict::NamespaceTerminating {
            self.note(Difference::TerminatingNamespace);
            case.home = Home::Ordinary;
            server = self.by_server(bench, &case).await?;
        }
        if case.changes_no_deadline() {
            self.note(Difference::AlreadyGoing);
            return Ok(Expected { verdicts: vec![Verdict::Evicted], after: server.before });
        }
        if server.verdict != Verdict::SeveralBudgets {
            let server = self.unless_paid_for(bench, &case, server).await?;
            return Ok(Expected { verdicts: vec![server.verdict], after: server.after });
        }

        let (mut refusals, mut after) = (Vec::new(), server.before.clone());
        for place in case.covering() {
            let alone = case.only_under(Some(place));
            let fate = self.by_server(bench, &alone).await?;
            let fate = self.unless_paid_for(bench, &alone, fate).await?;
            if fate.verdict != Verdict::Evicted {
                refusals.push(fate.verdict);
            }
            for part in ["pod", &budget_name(place)] {
                after[part] = fate.after[part].clone();
            }
        }
        if !refusals.is_empty() {
            return Ok(Expected { verdicts: refusals, after: server.before });
        }
        self.note(Difference::SeveralBudgets);
        Ok(Expected { verdicts: vec![Verdict::Evicted], after })
    }

    async fn unless_paid_for(
        &self,
        bench: &str,
        case: &Case,
        server: Fate<Verdict>,
    ) -> Result<Fate<Verdict>, String> {
        if !case.is_paid_for() {
            return Ok(server);
        }
        self.note(Difference::AlreadyPaidFor);
        self.by_server(bench, &case.only_under(None)).await
    }

    fn note(&self, difference: Difference) {
        *self.differences.borrow_mut().entry(difference).or_default() += 1;
    }

    /// Fails unless the server stops at the check that the case was made for.
    async fn by_server(&self, bench: &str, case: &Case) -> Result<Fate<Verdict>, String> {
        let evict = async |home: &str| post_eviction(&self.rig.lab, home, case.grace, case.is_dry_run).await;
        let fate = self.fate(bench, case, evict).await;
        let check = case.check();
        let spends = matches!(check, Check::Spends | Check::SpendsLastEntry) && !case.is_dry_run;
        let has_spent =
            (0..case.budgets.len()).map(budget_name).any(|name| fate.before[&name] != fate.after[&name]);
        if fate.verdict != Verdict::at(check) || has_spent != spends {
            return Err(format!("at {check:?} the server says {:?} (spent: {has_spent})", fate.verdict));
        }
        Ok(fate)
    }

    /// The conclusion, and the code of the reason if the pod remains.
    async fn evict_directly(&self, home: &str, case: &Case) -> Result<(Conclusion, String), String> {
        let mut evict = Evict::new(home, Pick::names([POD]));
        evict.via = Via::Direct;
        evict.wait = false;
        evict.grace_seconds = case.grace;
        evict.dry_run = if case.is_dry_run { DryRun::Server } else { DryRun::None };
        let mut policies = self.rig.policies.clone();
        if !case.checks_admission {
            policies = policies.allow(Grant::BypassAdmission);
        }
        let report = self.rig.cluster.evict(evict, &policies).report().await;
        let report = report.map_err(|error| error.to_string())?;
        let reason = report.remaining.first().and_then(|status| status.reason.as_ref());
        Ok((report.conclusion, reason.map(|reason| reason.code.clone()).unwrap_or_default()))
    }

    /// Makes a twin, evicts it and clears it away.
    async fn fate<V>(&self, bench: &str, case: &Case, evict: impl AsyncFnOnce(&str) -> V) -> Fate<V> {
        let lab = &self.rig.lab;
        let home = match case.home {
            Home::Ordinary => bench.to_owned(),
            Home::Missing => "missing".to_owned(),
            Home::Terminating | Home::Guarded => {
                let name = format!("single-{}", self.namespaces.replace(self.namespaces.get() + 1));
                let mut manifest = namespace(&name);
                manifest["metadata"]["labels"] = json!({GUARDED: (case.home == Home::Guarded).to_string()});
                lab.create(manifest).await;
                name
            }
        };
        case.create(lab, &home).await;
        if case.home == Home::Terminating {
            lab.delete(Kind::NAMESPACE, &home).await;
        }

        let before = self.state(&home, case).await;
        let verdict = evict(&home).await;
        let after = self.state(&home, case).await;

        if !after["pod"].is_null() {
            self.rig.discard(Kind::POD, &format!("{home}/{POD}")).await;
        }
        for place in 0..case.budgets.len() {
            lab.delete(Kind::BUDGET, &format!("{home}/{}", budget_name(place))).await;
        }
        Fate { verdict, before, after }
    }

    async fn state(&self, home: &str, case: &Case) -> Value {
        let subject = self.rig.likeness(Kind::POD, &format!("{home}/{POD}")).await;
        let mut state = json!({"pod": subject});
        for name in (0..case.budgets.len()).map(budget_name) {
            let mut stored = self.rig.likeness(Kind::BUDGET, &format!("{home}/{name}")).await;
            state[name] = stored["status"].take();
        }
        state
    }
}
