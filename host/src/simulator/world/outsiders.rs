//! Users, operators and webhooks. The last two answer a drain as the lab's stand-ins do.

use std::sync::Arc;

use serde_json::json;

use super::{Occurrence, World};
use crate::Reason;
use crate::engine::write::{Outcome, Refusal, Removal, Write};
use crate::guard::grace::Terms;
use crate::simulator::scenario::{App, AppKind, Disturbance, NAMESPACE, Quirk, Symptom, Urgency};
use crate::view::marks::{ACTION_LABEL, DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST};
use crate::view::{Item, Kind, Node, Pod};

/// The field manager of a cordon that is not Bailiff's.
const KUBECTL: &str = "kubectl";

impl<'a> World<'a> {
    pub(super) fn disturb(&mut self, disturbance: Disturbance) {
        // One that finds nothing to act on does nothing.
        self.try_to_disturb(disturbance);
    }

    fn try_to_disturb(&mut self, disturbance: Disturbance) -> Option<()> {
        let scenario = self.scenario;
        match disturbance {
            Disturbance::DeletePod => {
                let pod = self.some_healthy_pod()?;
                self.model.delete_pod(&pod);
            }
            Disturbance::EvictPod => {
                let pod = self.some_healthy_pod()?;
                self.model.execute(Write::Evict(Removal::new(pod.target(), None, Terms::Plain)));
            }
            Disturbance::FailProbes => {
                let pod = self.some_healthy_pod()?;
                self.model.fail_probes(&pod, self.dice.millis(50..=4000));
            }
            Disturbance::Uncordon(name) => self.set_cordon(name, false),
            Disturbance::Cordon(name) => self.set_cordon(name, true),
            Disturbance::LiftCordon(name) => {
                let node = self.node(name).filter(|node| node.cordon_managers == [KUBECTL])?;
                self.set_cordon(&node.meta.name, false);
            }
            Disturbance::DeleteNode(name) => {
                let node = self.node(name)?;
                self.model.delete_node(&node);
            }
            Disturbance::CollectPods(name) if self.node(name).is_none() => {
                let pods: Vec<_> = self.model.store().pods_on(name).into_iter().cloned().collect();
                for pod in &pods {
                    self.model.delete_pod(pod);
                }
            }
            Disturbance::JoinNode(name) if self.node(name).is_none() => {
                let mut json = scenario.cluster.node(name);
                json["metadata"]["uid"] = json!(format!("Node/{name}/{}", self.count()));
                json["metadata"]["creationTimestamp"] = json!(self.model.now);
                json["status"]["nodeInfo"]["bootID"] = json!(format!("boot-{}", self.count()));
                self.model.apply_node(Node::clone(Item::from_json(&Kind::NODE, &json).unwrap().node()?));
            }
            Disturbance::CollectPods(_) | Disturbance::JoinNode(_) => {}
            Disturbance::ResetReplicas => {
                for app in &scenario.cluster.apps {
                    if let Some(deployment) =
                        self.model.store().get(&Kind::DEPLOYMENT, NAMESPACE, app.name).cloned()
                    {
                        self.model.set_replicas(deployment, app.replicas());
                    }
                }
            }
            Disturbance::DoubleBudget(name) => {
                let json = self.app_of(name)?.new_budget(&format!("{name}-second"))?;
                self.model.create_budget(Item::from_json(&Kind::BUDGET, &json).unwrap().budget()?);
            }
            Disturbance::DeleteBudget(name) => {
                let budget = self.model.store().get(&Kind::BUDGET, NAMESPACE, name)?.clone();
                self.model.delete_budget(&budget);
            }
            Disturbance::Request(name, urgency) => self.set_request(name, Some(urgency)),
            Disturbance::CallOff(name) => self.set_request(name, None),
            Disturbance::Sicken(name, symptom) => self.show_symptom(name, symptom, true),
            Disturbance::Heal(name, symptom) => self.show_symptom(name, symptom, false),
            Disturbance::Reload => self.reload(),
        }
        Some(())
    }

    /// As kubectl would, which leaves Bailiff's marks.
    pub(super) fn set_cordon(&mut self, name: &str, is_on: bool) {
        let Some(node) = self.node(name).filter(|node| node.unschedulable != is_on) else { return };
        let mut node = Arc::unwrap_or_clone(node);
        node.record.unschedulable = is_on;
        node.cordon_managers = Vec::from_iter(is_on.then(|| KUBECTL.to_owned()));
        self.model.apply_node(node);
    }

    /// None calls the request off.
    pub(super) fn set_request(&mut self, name: &str, urgency: Option<Urgency>) {
        let Some(node) = self.node(name) else { return };
        let Urgency { priority, due_in } = urgency.unwrap_or_default();
        let annotations = [
            (DRAIN_REQUEST, urgency.map(|_| "upgrade".to_owned())),
            (DRAIN_PRIORITY, priority.map(|priority| priority.to_string())),
            (DRAIN_DEADLINE, due_in.map(|time| (self.model.now + time).to_string())),
        ];
        self.model.annotate_node(&node, annotations);
    }

    pub(super) fn show_symptom(&mut self, name: &str, symptom: Symptom, is_on: bool) {
        let Some(node) = self.node(name).filter(|node| symptom.shows_on(node) != is_on) else { return };
        let mut node = Arc::unwrap_or_clone(node);
        symptom.set(&mut node, is_on, self.model.now);
        self.model.apply_node(node);
    }

    /// The outcome of an eviction that a webhook takes over.
    pub(super) fn call_webhooks(&mut self, write: &Write) -> Option<Outcome> {
        let Write::Evict(Removal { target, .. }) = write else { return None };
        let stored = self.model.store().get(&target.kind, &target.namespace, &target.name)?;
        let pod = stored.pod().filter(|pod| pod.meta.uid == target.uid && pod.is_active())?.clone();
        let outcome = match self.app_of(&target.name)?.quirk {
            Quirk::Migrated => {
                Outcome::Refused(Refusal::Admission, Reason::new("webhook", "it is being migrated"))
            }
            Quirk::Relabelled => {
                self.model.strip_labels(&pod);
                Outcome::Accepted { grace: 0 }
            }
            _ => return None,
        };
        let delay = self.dice.millis(500..=7000);
        self.after(delay, Occurrence::Retire(pod));
        Some(outcome)
    }

    pub(super) fn notice_gone(&mut self, pod: &Arc<Pod>) {
        if self.app_of(&pod.meta.name).is_some_and(|app| app.kind == AppKind::Bare) {
            let delay = self.dice.millis(1..=500);
            self.after(delay, Occurrence::Recreate(pod.clone()));
        }
    }

    /// By its own name, or that of one of its pods.
    fn app_of(&self, name: &str) -> Option<&'a App> {
        self.scenario.cluster.apps.iter().find(|app| app.has_pod(name))
    }

    fn some_healthy_pod(&mut self) -> Option<Arc<Pod>> {
        let pods = self.model.store().all(&Kind::POD).filter_map(Item::pod);
        let pods = pods.filter(|pod| pod.is_healthy() && pod.meta.label(ACTION_LABEL).is_none());
        self.dice.choose(&pods.cloned().collect::<Vec<_>>())
    }
}
