//! One case's nodes and namespace: setting them up, judging what happened there, and clearing them away.

use std::collections::BTreeSet;
use std::convert::Infallible;

use bailiff_lab::*;
use jiff::{SignedDuration, Timestamp};

use super::plan::Plan;
use super::run::Record;

const WORKERS: u32 = 2;
const GRACE: u32 = 45;
/// Far longer than the server takes from spending a unit to deleting the pod.
const STRANDED_AFTER: SignedDuration = SignedDuration::from_secs(5);

/// On the drained nodes are `web` and the StatefulSet `db`, each under a budget, and `worker`. Their
/// replacements, `db`'s namesakes among them, join a bare `bystander` on a spare node. The DaemonSet
/// `agent` is everywhere.
pub struct Scene<'a> {
    pub lab: &'a Lab,
    pub plan: &'a Plan,
    pub drained: Vec<String>,
    /// Of the namespace, and the value of the label `case` on every node and pod.
    name: String,
}

impl<'a> Scene<'a> {
    pub async fn set(lab: &'a Lab, plan: &'a Plan) -> Self {
        let name = format!("case-{}", plan.seed);
        let drained: Vec<_> = (0..plan.drained_nodes).map(|number| format!("{name}-{number}")).collect();
        let spare = format!("{name}-spare");
        // The spare is last, so that the scheduler never knows of it alone.
        for each in drained.iter().chain([&spare]) {
            lab.create(node(each).label("case", &name)).await;
        }
        lab.create(namespace(&name)).await;

        let db =
            stateful_set("db", plan.db_replicas).merge(json!({"spec": {"podManagementPolicy": "Parallel"}}));
        let movers = [deployment("web", plan.web_replicas), db, deployment("worker", WORKERS)]
            .map(|workload| drained.iter().fold(workload, |workload, node| workload.on(node)));
        let stayers = [daemon_set("agent"), pod("bystander").on(&spare)];
        lab.create_all(movers.into_iter().chain(stayers).map(|workload| {
            workload
                .namespace(&name)
                .label("case", &name)
                .merge_pod(json!({"spec": {"nodeSelector": {"case": name}}}))
                .grace(GRACE)
                .start_delay(plan.start_delay)
                .stop_delay(plan.stop_delay)
        }))
        .await;
        let moving = (plan.web_replicas + plan.db_replicas + WORKERS) as usize;
        let staying = drained.len() + 2;
        let pods = lab.wait_for_ready(&format!("case={name}"), moving + staying).await;
        lab.protect(budget("web").namespace(&name).max_unavailable(plan.web_max_unavailable)).await;
        lab.protect(budget("db").namespace(&name).min_available(plan.db_replicas - 1)).await;

        if plan.restarts_the_server() {
            // After an outage the scheduler can be blind to a cordon for many seconds, which no drain can see.
            let taint = json!({"spec": {"taints": [{"key": "retiring", "effect": "NoSchedule"}]}});
            for each in &drained {
                lab.patch(Kind::NODE, each, taint.clone()).await;
            }
        }
        let scene = Self { lab, plan, drained, name };
        let placed = pods.iter().filter(|pod| scene.must_go(pod.name(), pod.node())).count();
        assert_eq!(placed, moving, "the scheduler has put pods of {} elsewhere", scene.name);
        scene
    }

    /// What is still to be done.
    pub async fn unfinished(&self) -> Vec<String> {
        let pods = items(&self.read(&self.collection("api/v1", "pods")).await);
        let left = pods.iter().filter(|pod| self.must_go(pod.name(), pod.node()));
        let mut unfinished: Vec<_> = left.map(|pod| format!("{} on {}", pod.name(), pod.node())).collect();
        for node in &self.drained {
            if !self.read(&Kind::NODE.path(node)).await.is_cordoned() {
                unfinished.push(format!("{node} not cordoned"));
            }
        }
        unfinished
    }

    pub fn judge(&self, history: &History, record: &Record) {
        let (plan, case) = (self.plan, self.describe(&record.runs));
        for (app, needed) in
            [("web", plan.web_replicas - plan.web_max_unavailable), ("db", plan.db_replicas - 1)]
        {
            let fewest = history.min_ready(&format!("case={},app={app}", self.name));
            assert!(fewest >= needed as usize, "{app} needs {needed} Ready pods and fell to {fewest} {case}");
        }

        let mut rightly_gone = BTreeSet::new();
        for pod in history.terminations().into_iter().filter(|pod| pod.namespace == self.name) {
            if self.must_go(&pod.name, &pod.node) {
                assert_eq!(pod.grace, Some(GRACE.into()), "{} did not get its grace {case}", pod.name);
                rightly_gone.insert(pod.uid.as_str());
            } else {
                // A ReplicaSet whose create lost its reply to the outage makes a pod too many, and deletes
                // it. The check of requests below shows that it was not Bailiff.
                let is_surplus = plan.restarts_the_server() && pod.labels.contains_key("pod-template-hash");
                assert!(is_surplus, "the wrong pod went: {} on {:?} {case}", pod.name, pod.node);
            }
        }

        // Even an attempt counts: only luck would have kept an unpinned one from a namesake.
        for request in
            record.requests.iter().filter(|request| request.is_write() && request.path.contains("/pods/"))
        {
            let pins = ["/deleteOptions/preconditions/uid", "/preconditions/uid", "/metadata/uid"];
            let uid = pins.into_iter().find_map(|pin| request.body.pointer(pin)?.as_str());
            let is_pinned = uid.is_some_and(|uid| rightly_gone.contains(uid));
            assert!(is_pinned, "{request:?} is not pinned to a pod that had to go {case}");
        }
    }

    /// An eviction that is cut off inside the server can spend a unit and delete nothing, and a namesake can
    /// inherit an entry. Kubernetes frees such a unit after two minutes; this does so sooner, and counts them.
    ///
    /// A direct reservation for a pod that is still to go is left alone, since Bailiff must reuse it.
    pub async fn lapse_stranded_units(&self, count: &mut usize) -> Infallible {
        loop {
            tokio::time::sleep(secs(1)).await;
            for budget in items(&self.read(&self.collection("apis/policy/v1", "poddisruptionbudgets")).await)
            {
                let Some(name) = self.stranded_in(&budget).await else { continue };
                let patch = json!({
                    "metadata": {"resourceVersion": budget["metadata"]["resourceVersion"]},
                    "status": {"disruptedPods": {name: null}},
                });
                let path = format!("{}/status", Kind::BUDGET.path(&budget.key()));
                let reply = self.lab.request(Method::PATCH, &path, Some(patch)).await;
                *count += usize::from(reply.is_ok());
            }
        }
    }

    /// Only a pod that is really serving, so that counting it again cannot overstate the budget's room.
    async fn stranded_in(&self, budget: &Object) -> Option<String> {
        for (name, since) in budget["status"]["disruptedPods"].as_object()? {
            let since: Timestamp = since.as_str()?.parse().ok()?;
            let path = Kind::POD.path(&format!("{}/{name}", self.name));
            if Timestamp::now() > since + STRANDED_AFTER
                && let Ok(pod) = self.lab.request(Method::GET, &path, None).await
                && pod.is_ready()
                && !pod.is_terminating()
                && !(self.plan.is_direct && self.must_go(name, pod.node()))
            {
                return Some(name.clone());
            }
        }
        None
    }

    /// The empty namespace stays, because deleting one costs more than the whole case.
    pub async fn clear(&self) {
        let workloads = ["deployments", "replicasets", "statefulsets", "daemonsets"];
        let rest = [
            self.collection("apis/policy/v1", "poddisruptionbudgets"),
            format!("/api/v1/nodes?labelSelector=case={}", self.name),
            format!("{}?gracePeriodSeconds=0", self.collection("api/v1", "pods")),
        ];
        for path in workloads.map(|plural| self.collection("apis/apps/v1", plural)).into_iter().chain(rest) {
            let reply = self.lab.request(Method::DELETE, &path, None).await;
            reply.unwrap_or_else(|error| panic!("cannot delete {path}: {error}"));
        }
    }

    pub async fn wait_for_the_server(&self) {
        self.read(&Kind::NAMESPACE.path(&self.name)).await;
    }

    /// The end of a failure's message.
    pub fn describe(&self, runs: &[Output]) -> String {
        let runs: Vec<_> = runs.iter().map(Output::to_string).collect();
        format!("(to repeat: --seed {} --cases 1)\n{:?}\n{}", self.plan.seed, self.plan, runs.join("\n"))
    }

    fn must_go(&self, pod: &str, node: &str) -> bool {
        self.drained.iter().any(|drained| drained == node) && !pod.starts_with("agent-")
    }

    fn collection(&self, group: &str, plural: &str) -> String {
        format!("/{group}/namespaces/{}/{plural}", self.name)
    }

    /// Waits an outage out.
    async fn read(&self, path: &str) -> Object {
        wait_for(&format!("{path} can be read"), async || {
            self.lab.request(Method::GET, path, None).await.ok()
        })
        .await
    }
}

fn items(list: &Object) -> Vec<Object> {
    serde_json::from_value(list["items"].clone()).expect("a list has items")
}
