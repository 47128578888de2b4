//! A case built in a lab, in a namespace and a pool of nodes that have the same name.

use std::collections::BTreeMap;
use std::time::Duration;

use bailiff_lab::*;

use super::app::{App, Limit, Quirk, Share, Sort};
use super::case::{Case, Fate};

const CRITICAL: &str = "system-cluster-critical";
const REMOVED_FINALIZER: &str = "example.com/clean-up";
const FORGOTTEN_FINALIZER: &str = "example.com/hold";
/// How long the stand-ins take over a migration, a relabelled pod or a finalizer.
const OPERATOR_DELAY: Duration = secs(2);

pub struct Twin<'a> {
    pub lab: &'a Lab,
    pub case: &'a Case,
    pub name: String,
    /// The pods before the drain.
    pub originals: Vec<Object>,
    /// How many Ready pods the budgets of an app demand, by its name.
    pub floors: BTreeMap<String, usize>,
    stand_ins: Vec<StandIn>,
}

impl<'a> Twin<'a> {
    pub async fn build(lab: &'a Lab, case: &'a Case, tool: &str) -> Self {
        let name = format!("{tool}-{}", case.seed);
        let mut twin =
            Self { lab, case, name, originals: Vec::new(), floors: BTreeMap::new(), stand_ins: Vec::new() };
        lab.create(namespace(&twin.name)).await;
        twin.add_nodes().await;
        for app in &case.apps {
            twin.add_app(app).await;
        }
        if case.apps.iter().any(|app| app.has(Quirk::Finalized)) {
            twin.stand_ins.push(lab.finalizer_owner(&twin.name, REMOVED_FINALIZER, OPERATOR_DELAY));
        }
        if case.autoscales {
            twin.stand_ins.push(lab.autoscaler(&twin.name, &twin.name));
        }
        twin.originals = lab.pods_in(&twin.name).await;
        twin
    }

    /// The arguments that either tool gets.
    pub fn command(&self) -> String {
        let nodes = if self.case.by_label {
            format!("-l pool={},!spare", self.name)
        } else {
            self.drained_nodes().join(" ")
        };
        format!("drain {nodes}{}", self.case.flags)
    }

    pub fn node(&self, index: usize) -> String {
        format!("{}-{index}", self.name)
    }

    pub fn drained_nodes(&self) -> Vec<String> {
        (0..self.case.drained).map(|index| self.node(index)).collect()
    }

    pub fn fate(&self, pod: &Object) -> Fate {
        match self.case.fate(self.case.app_of(pod.name())) {
            Fate::Open => Fate::Open,
            fate if self.drained_nodes().iter().any(|node| node == pod.node()) => fate,
            _ => Fate::Stays,
        }
    }

    /// The app and the node of each pod that is to go, in words that are the same for both twins.
    pub fn layout(&self) -> Vec<String> {
        let going = self.originals.iter().filter(|pod| self.fate(pod) == Fate::Goes);
        going.map(|pod| self.case.app_of(pod.name()).name.clone() + &pod.node()[self.name.len()..]).collect()
    }

    async fn add_nodes(&self) {
        for index in 0..self.case.nodes {
            let node = node(&self.node(index)).label("pool", &self.name);
            self.lab.create(if index < self.case.drained { node } else { node.label("spare", "true") }).await;
        }
        // A pod would miss the node that it prefers if the scheduler had not heard of that yet.
        let last = self.node(self.case.nodes - 1);
        let probe = pod("probe").namespace(&self.name).selecting_nodes("kubernetes.io/hostname", &last);
        let probe = self.lab.deploy(probe).await.remove(0);
        self.lab.force_delete(Kind::POD, &probe.key()).await;
    }

    async fn add_app(&mut self, app: &App) {
        for &share in &app.shares {
            self.add_share(app, share).await;
        }
        for (number, limit) in app.limits.iter().enumerate() {
            let budget = self.budget(app, &number.to_string());
            let budget = match limit.clone() {
                Limit::MinAvailable(limit) => budget.min_available(limit),
                Limit::MaxUnavailable(limit) => budget.max_unavailable(limit),
            };
            let budget = self.lab.protect(budget).await;
            let desired = budget["status"]["desiredHealthy"].as_u64().expect("a budget has a status");
            self.demand(app, desired as usize);
        }
        self.add_operator(app).await;
    }

    async fn add_share(&mut self, app: &App, share: Share) {
        let (lab, home) = (self.lab, self.node(share.node));
        let name = format!("{}-on-{}", app.name, share.node);
        let workload = match app.sort {
            Sort::Deployment | Sort::Relabelled | Sort::Storage | Sort::Swapped => {
                deployment(&name, share.replicas).on(&home)
            }
            Sort::StatefulSet => {
                // An ordered one would never get past a pod that is not Ready.
                let policy = if app.has(Quirk::Unready) { "Parallel" } else { "OrderedReady" };
                stateful_set(&name, share.replicas)
                    .on(&home)
                    .merge(json!({"spec": {"podManagementPolicy": policy}}))
            }
            Sort::Job => job(&name, share.replicas).on(&home),
            Sort::DaemonSet | Sort::FailingDaemonSet => daemon_set(&name),
            Sort::Mirror => pod(&name).on(&home).mirror(),
            Sort::Bare | Sort::Finished | Sort::ForeignDaemonSet(_) => pod(&name).on(&home),
            // The migrator's budget selects by the pod's name.
            Sort::Machine { .. } => pod(&app.name).on(&home),
            Sort::Recreated(_) | Sort::Custom(_) => pod(&name).preferring(&home),
        };
        let mut workload = self.shape(app, workload);
        if app.has(Quirk::Unready) && share.node == app.shares[0].node {
            workload = workload.never_ready();
        }
        let stand_in = match app.sort {
            Sort::Machine { adds_budget } => {
                self.demand(app, 1);
                lab.migrator(workload, Migration { takes: OPERATOR_DELAY, adds_budget }).await
            }
            Sort::Recreated(comeback) => lab.recreator(workload, comeback).await,
            Sort::Custom(comeback) => lab.custom_controller("CloneSet", workload, comeback).await,
            Sort::ForeignDaemonSet(comeback) => lab.custom_controller("DaemonSet", workload, comeback).await,
            _ => {
                let pods = lab.deploy(workload).await;
                if app.sort == Sort::Finished {
                    lab.patch_status(Kind::POD, &pods[0].key(), json!({"phase": "Succeeded"})).await;
                }
                return;
            }
        };
        self.stand_ins.push(stand_in);
    }

    /// Starts the stand-in that looks after an app's pods without having made them, if there is one.
    async fn add_operator(&mut self, app: &App) {
        let lab = self.lab;
        let stand_in = match app.sort {
            Sort::FailingDaemonSet => lab.disk_pressure(&self.name, &app.name),
            Sort::Relabelled => lab.relabeller(&self.name, &app.name, OPERATOR_DELAY).await,
            Sort::Storage => {
                let name = format!("{}-user", app.name);
                let user = self.shape(app, deployment(&name, 1).on(&self.node(app.shares[0].node)));
                let users = lab.deploy(user.label("app", &name).priority_class(CRITICAL)).await;
                lab.budget_lifter(self.budget(app, "in-use").min_available(1), users).await
            }
            Sort::Swapped => {
                self.demand(app, app.replicas() - 1);
                let usual = self.budget(app, "usual").max_unavailable(1);
                let degraded = self.budget(app, "degraded").max_unavailable(0);
                lab.budget_swapper(&app.name, app.replicas(), usual, degraded).await
            }
            _ => return,
        };
        self.stand_ins.push(stand_in);
    }

    fn shape(&self, app: &App, workload: Workload) -> Workload {
        let workload = workload
            .namespace(&self.name)
            .in_pool(&self.name)
            .label("app", &app.name)
            .label("tier", "front")
            .grace(app.grace)
            .stop_delay(app.stop_delay);
        app.quirks.iter().fold(workload, |workload, quirk| match quirk {
            Quirk::BackTier => workload.label("tier", "back"),
            Quirk::Critical => workload.priority_class(CRITICAL),
            Quirk::EmptyDir => workload.empty_dir(),
            Quirk::ToleratesCordon => workload.tolerating(""),
            Quirk::Finalized => workload.finalizer(REMOVED_FINALIZER),
            Quirk::Held => workload.finalizer(FORGOTTEN_FINALIZER),
            Quirk::Unready | Quirk::AlwaysAllowsUnhealthy => workload,
        })
    }

    fn budget(&self, app: &App, suffix: &str) -> Budget {
        let budget =
            budget(&format!("{}-{suffix}", app.name)).namespace(&self.name).selecting("app", &app.name);
        if app.has(Quirk::AlwaysAllowsUnhealthy) { budget.always_allow_unhealthy() } else { budget }
    }

    fn demand(&mut self, app: &App, ready: usize) {
        let floor = self.floors.entry(app.name.clone()).or_default();
        *floor = ready.max(*floor);
    }
}
