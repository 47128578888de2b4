//! One node of a case, and what its operator does about it: check, drain, and make a suggested change.

use bailiff_lab::*;
use jiff::Timestamp;
use tokio::time::sleep;

use crate::check::check_in;
use crate::check::checked::Checked;
use crate::plan::HOST;
use crate::plan::random::case::{Case, is_movable};
use crate::plan::random::drain::{Ending, drain};
use crate::plan::random::stillness::{LOOK_INTERVAL, Stillness};

/// What a check takes every drain to have.
const CONSENTS: &str = "--ignore-daemonsets --force --delete-emptydir-data";

/// What a real drain has left behind.
pub struct Drained {
    pub ending: Ending,
    pub output: Output,
    /// The pods that are still on the node.
    pub held: Vec<Object>,
    /// The replacements that have no node, as far as their workloads are the worse for it.
    pub stranded: Vec<Object>,
}

pub struct Cluster<'a> {
    lab: &'a Lab,
    case: &'a Case,
    node: String,
    /// For both `check` and `drain`.
    args: String,
    added_nodes: usize,
}

impl<'a> Cluster<'a> {
    pub fn new(lab: &'a Lab, case: &'a Case, node: &str) -> Self {
        Self { lab, case, node: node.to_owned(), args: format!("{node} --via {}", case.via), added_nodes: 0 }
    }

    pub async fn check(&self) -> Checked {
        check_in(self.lab, &format!("{} -n {}", self.args, self.case.namespace)).await
    }

    pub async fn drain(&mut self) -> Drained {
        let before = self.pods().await;
        let (ending, output) = drain(self.lab, self.case, &format!("{} {CONSENTS}", self.args)).await;
        // A drain that finishes does not wait for its replacements.
        let pods = if ending == Ending::Finished {
            self.wake_pending_pods().await;
            self.rest().await
        } else {
            self.pods().await
        };
        let held = pods.iter().filter(|pod| is_movable(pod) && pod.node() == self.node).cloned().collect();
        Drained { ending, output, held, stranded: stranded(&before, &pods) }
    }

    /// The end of a group that keeps together lets its replacements go anywhere, but the scheduler tries them again
    /// only after five minutes. A new node has it do so now, even one that no pod may use.
    async fn wake_pending_pods(&mut self) {
        self.added_nodes += 1;
        let name = format!("{}-outside{}", self.case.namespace, self.added_nodes);
        self.lab.create(node(&name).zone("outside")).await;
    }

    /// Puts the node back after a drain.
    pub async fn reopen(&self) {
        self.lab.set_cordoned(&self.node, false).await;
        self.settle().await;
    }

    /// Makes one of a finding's `fixes`, from its fields alone.
    pub async fn apply(&mut self, fix: &Value) {
        let (object, value) = (&fix["object"], &fix["value"]);
        let key = format!("{}/{}", self.case.namespace, text(&object["name"]));
        match text(&fix["action"]) {
            "set" => {
                let field = text(&fix["field"]).trim_start_matches("spec.");
                let mut spec = match field {
                    "minAvailable" | "maxUnavailable" => {
                        json!({"minAvailable": null, "maxUnavailable": null})
                    }
                    _ => json!({}),
                };
                spec[field] = value.clone();
                self.lab.patch(kind_of(object), &key, json!({"spec": spec})).await;
            }
            "append" => {
                let pointer = format!("/{}", text(&fix["field"]).replace('.', "/"));
                let current = self.lab.get(kind_of(object), &key).await;
                let mut list =
                    current.pointer(&pointer).and_then(Value::as_array).cloned().unwrap_or_default();
                list.push(value.clone());
                let patch =
                    text(&fix["field"]).rsplit('.').fold(json!(list), |inner, name| json!({name: inner}));
                self.lab.patch(kind_of(object), &key, patch).await;
            }
            "delete" => self.lab.delete(kind_of(object), &key).await,
            "add-node" => self.add_node_like(text(&object["name"])).await,
            "flag" => self.args = format!("{} {}", self.args, text(value)),
            _ => panic!("cannot apply {fix:#}"),
        }
        self.settle().await;
    }

    async fn add_node_like(&mut self, model: &str) {
        self.added_nodes += 1;
        let name = format!("{model}-more{}", self.added_nodes);
        let model = self.lab.get(Kind::NODE, model).await;
        let fields = json!({
            "metadata": {"labels": model["metadata"]["labels"]},
            "spec": {"taints": model["spec"]["taints"]},
            "status": {"allocatable": model["status"]["allocatable"]},
        });
        self.lab.create(node(&name).merge(fields).label(HOST, &name)).await;
    }

    /// Waits until the pods are at rest, and has the budgets counted again: the disruption controller does not keep
    /// those that overlap up to date.
    async fn settle(&self) {
        self.rest().await;
        let nudge = json!({"metadata": {"annotations": {"nudged": Timestamp::now().to_string()}}});
        for budget in self.lab.list(Kind::BUDGET, "").await {
            if budget.namespace() == self.case.namespace {
                self.lab.patch(Kind::BUDGET, &budget.key(), nudge.clone()).await;
            }
        }
        sleep(LOOK_INTERVAL).await;
    }

    /// The pods, once nothing more happens to them by itself.
    async fn rest(&self) -> Vec<Object> {
        let mut stillness = Stillness::new();
        wait_for(&format!("the pods of {} are at rest", self.case.namespace), async || {
            sleep(LOOK_INTERVAL).await;
            let pods = self.pods().await;
            stillness.is_for_good(&pods).then_some(pods)
        })
        .await
    }

    async fn pods(&self) -> Vec<Object> {
        self.lab.pods_in(&self.case.namespace).await
    }
}

/// The scheduler may give a Deployment's place to a pod that was Pending already, in which case it has lost none.
fn stranded(before: &[Object], after: &[Object]) -> Vec<Object> {
    let earlier = |pod: &Object| before.iter().find(|old| old.uid() == pod.uid());
    let is_member = |pod: &Object| pod["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet";
    let is_replacement = |pod: &Object| {
        earlier(pod).is_none() && (!is_member(pod) || before.iter().any(|old| old.name() == pod.name()))
    };
    let mut stranded: Vec<_> =
        after.iter().filter(|pod| pod.node().is_empty() && is_replacement(pod)).cloned().collect();
    for pod in after.iter().filter(|pod| !pod.node().is_empty() && !is_member(pod)) {
        if earlier(pod).is_some_and(|old| old.node().is_empty())
            && let Some(place) = stranded.iter().position(|other| other.label("app") == pod.label("app"))
        {
            stranded.remove(place);
        }
    }
    stranded
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn kind_of(object: &Value) -> Kind {
    match text(&object["kind"]) {
        "Deployment" => Kind::DEPLOYMENT,
        "StatefulSet" => Kind::STATEFUL_SET,
        "PodDisruptionBudget" => Kind::BUDGET,
        _ => panic!("a case has nothing to change like {object}"),
    }
}
