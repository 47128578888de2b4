//! A node's cordon, conditions, marks and taints, and the pod of its action.

use http::Method;
use serde_json::{Value, json};

use super::outcome::of_new_pod;
use super::{Executor, JSON, MERGE, STRATEGIC_MERGE, Written, now, pinned};
use crate::engine::write::{Conditions, Cordoning, Marking, NewPod, Taint};
use crate::view::Kind;
use crate::view::marks::{Condition, Cordoned, DrainStatus, EXCLUDE_FROM_LOAD_BALANCERS, MANAGER, Mark};

impl Executor {
    pub(super) async fn cordon(&self, node: &Cordoning) -> Written {
        let mut metadata = pinned(&node.target);
        metadata["annotations"] = json!({Cordoned::KEY: node.mark.as_ref().map(Mark::encode)});
        if let Some(exclude) = node.exclude_from_load_balancers {
            metadata["labels"] = json!({EXCLUDE_FROM_LOAD_BALANCERS: exclude.then_some(MANAGER)});
        }
        let patch =
            json!({"metadata": metadata, "spec": {"unschedulable": node.unschedulable.then_some(true)}});
        self.patch(&node.target, "", MERGE, &patch).await.map(|_| 0)
    }

    pub(super) async fn set_conditions(
        &self,
        Conditions { target: node, types, drain_status, was }: &Conditions,
    ) -> Written {
        let DrainStatus { phase, message } = drain_status;
        let conditions = types.iter().map(|&Condition { r#type, true_in }| {
            let status = if *phase == true_in { "True" } else { "False" };
            let mut condition =
                json!({"type": r#type, "status": status, "reason": phase, "message": message, "lastHeartbeatTime": now()});
            if was.is_none_or(|was| (was == true_in) != (*phase == true_in)) {
                condition["lastTransitionTime"] = now().into();
            }
            condition
        });
        let patch =
            json!({"metadata": {"uid": node.uid}, "status": {"conditions": conditions.collect::<Vec<_>>()}});
        self.patch(node, "/status", STRATEGIC_MERGE, &patch).await.map(|_| 0)
    }

    pub(super) async fn mark_node(&self, marking: &Marking) -> Written {
        self.patch(&marking.target, "", MERGE, &patch_of(marking)).await.map(|_| 0)
    }

    /// The pod's name is fixed, so a second attempt meets a conflict and makes no second pod.
    pub(super) async fn run_pod(&self, NewPod { manifest, .. }: &NewPod) -> Written {
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or_default();
        let pods = self.resource(&Kind::POD).await?.collection(namespace);
        self.send(Method::POST, &pods, JSON, manifest).await.map(|_| 0).map_err(of_new_pod)
    }
}

/// Taints can only be written as a whole list, so it is the version that keeps another's from being lost.
fn patch_of(Marking { target, annotations, labels, taints }: &Marking) -> Value {
    let mut patch = json!({"metadata": pinned(target)});
    for (field, changes) in [("annotations", annotations), ("labels", labels)] {
        for (key, value) in changes {
            patch["metadata"][field][*key] = json!(value);
        }
    }
    if let Some(taints) = taints {
        patch["spec"]["taints"] = taints.iter().map(as_stored).collect();
    }
    patch
}

fn as_stored(Taint { key, value, effect, time_added }: &Taint) -> Value {
    let mut taint = json!({"key": key, "effect": effect});
    if !value.is_empty() {
        taint["value"] = json!(value);
    }
    if let Some(time) = time_added {
        taint["timeAdded"] = json!(time);
    }
    taint
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Target;

    #[test]
    fn a_patch_is_pinned_and_holds_only_what_it_changes() {
        let target =
            Target { uid: "u".into(), version: "7".into(), ..Target::unknown(&Kind::NODE, None, "a") };
        let annotations = vec![("on", Some("true".to_owned())), ("off", None)];
        let mut marking = Marking { target, annotations, labels: Vec::new(), taints: None };
        let metadata =
            json!({"uid": "u", "resourceVersion": "7", "annotations": {"on": "true", "off": null}});
        assert_eq!(patch_of(&marking), json!({"metadata": metadata}));

        let taint = |value: &str, added: Option<&str>| Taint {
            key: "k".into(),
            value: value.into(),
            effect: "NoExecute".into(),
            time_added: added.map(str::to_owned),
        };
        marking.taints = Some(vec![taint("", None), taint("v", Some("2027-01-09T02:00:00Z"))]);
        let taints = json!([
            {"key": "k", "effect": "NoExecute"},
            {"key": "k", "effect": "NoExecute", "value": "v", "timeAdded": "2027-01-09T02:00:00Z"},
        ]);
        assert_eq!(patch_of(&marking), json!({"metadata": metadata, "spec": {"taints": taints}}));
    }
}
