//! The pod that is run on a node as its action.

use std::sync::Arc;
use std::task::Poll;

use serde_json::{Value, json};

use crate::Error;
use crate::engine::Tick;
use crate::engine::tasks::TaskResult;
use crate::engine::write::{Purpose, Removal, Write};
use crate::guard::grace::Terms;
use crate::view::marks::{ACTION_LABEL, ActionPod, Rolling};
use crate::view::{Item, Kind, Node, Pod, Query};

impl ActionPod {
    /// A name that no other attempt has, so that a pod is never made twice nor taken for another's.
    pub(super) fn for_attempt(template: &Value, node: &Node, mark: &Rolling) -> Self {
        let namespace = template["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        // Short enough to be the pod's host name.
        let host: String = node.meta.name.chars().take_while(|each| *each != '.').take(36).collect();
        let uid: String = node.meta.uid.chars().rev().filter(char::is_ascii_alphanumeric).take(6).collect();
        let name = format!("bailiff-{host}-{}-{:x}", uid.to_lowercase(), mark.at.as_second());
        Self { namespace: namespace.unwrap_or("default").to_owned(), name }
    }

    pub(super) fn query(&self) -> Query {
        Query::all(Kind::POD).in_namespace(&self.namespace).named(&self.name)
    }

    pub(super) fn find<'a>(&self, tick: &Tick<'a>) -> Result<Poll<Option<&'a Arc<Pod>>>, Error> {
        let Some(found) = tick.require(&self.query())? else { return Ok(Poll::Pending) };
        Ok(Poll::Ready(found.first().and_then(Item::pod)))
    }

    /// The template has been through the job's check.
    pub(super) fn manifest(&self, template: &Value, node: &Node, roll: &str) -> Value {
        let Self { namespace, name } = self;
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": node.meta.name, "uid": node.meta.uid});
        let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": namespace, "name": name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]},
            "spec": template["spec"],
        });
        pod["metadata"]["labels"][ACTION_LABEL] = "true".into();
        pod["spec"]["nodeName"] = node.meta.name.as_str().into();
        pod["spec"]["restartPolicy"] = "Never".into();
        pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        // The kubelet would expand `$(NAME)` in a value.
        let variables: Vec<_> = (node.variables(roll).into_iter())
            .map(|(name, value)| json!({"name": name, "value": value.replace('$', "$$")}))
            .collect();
        for list in ["containers", "initContainers"] {
            for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                let own = container["env"].as_array().into_iter().flatten();
                container["env"] = variables.iter().chain(own).cloned().collect();
            }
        }
        pod
    }
}

/// How the pod has ended, if it has.
pub fn result(pod: &Pod) -> Option<TaskResult> {
    let (namespace, name) = (&pod.meta.namespace, &pod.meta.name);
    let why = pod.status_reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    let failure = || format!("its pod failed{why}; see kubectl logs -n {namespace} {name}");
    pod.is_finished().then(|| if pod.phase == "Succeeded" { Ok(()) } else { Err(failure()) })
}

/// Where the removal of an action's pod stands, in words for as long as it is there.
pub enum PodFate {
    Staying(String),
    Refused(String),
    Going(String),
    Gone,
}

impl PodFate {
    pub(super) fn lingering(self) -> Option<String> {
        match self {
            Self::Staying(words) | Self::Refused(words) | Self::Going(words) => Some(words),
            Self::Gone => None,
        }
    }
}

/// Deletes the pod of the mark's action, if there is one.
pub fn remove_pod(tick: &mut Tick<'_>, mark: &Rolling) -> Result<PodFate, Error> {
    let Some(named) = &mark.pod else { return Ok(PodFate::Gone) };
    let words = format!("pod {}/{} of its action is still there", named.namespace, named.name);
    let Poll::Ready(found) = named.find(tick)? else { return Ok(PodFate::Staying(words)) };
    let Some(pod) = found else { return Ok(PodFate::Gone) };
    if pod.is_terminating() {
        return Ok(PodFate::Going(words));
    }
    let refusal = tick.attempts(&Purpose::Remove.of(&pod.meta.uid)).rejection();
    let refusal = refusal.map(|why| format!("{words}: {}", why.message));
    tick.try_send(
        Write::Delete(Removal::new(pod.target(), None, Terms::Plain)),
        &pod.version,
        &named.query(),
    );
    Ok(refusal.map_or(PodFate::Staying(words), PodFate::Refused))
}
