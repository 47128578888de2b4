//! The pod that is run on a node as its action.

use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;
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

/// Deletes the pod of the mark's action, if there is one. A watch that has stalled may never have shown it, so this
/// goes by a read since `since`, and since this process can last have created it.
pub fn remove_pod(
    tick: &mut Tick<'_>,
    node: &Node,
    mark: &Rolling,
    since: Timestamp,
) -> Result<PodFate, Error> {
    let Some(named) = &mark.pod else { return Ok(PodFate::Gone) };
    let words = format!("pod {}/{} of its action is still there", named.namespace, named.name);
    let creation = tick.attempts(&Purpose::RunPod.of(&node.meta.uid));
    let latest = creation.may_land_until.filter(|until| tick.reached(*until));
    let since = creation.answered().into_iter().chain(latest).fold(since, Timestamp::max);
    let Some(found) = tick.require_since(&named.query(), since)? else { return Ok(PodFate::Staying(words)) };
    let Some(pod) = found.first().and_then(Item::pod) else { return Ok(PodFate::Gone) };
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Proof;
    use crate::engine::testing::{Bench, node, second};

    #[test]
    fn a_list_from_before_the_action_does_not_show_that_its_pod_is_gone() {
        let named = ActionPod { namespace: "shop".to_owned(), name: "reboot".to_owned() };
        let (query, waiting) =
            (named.query(), Rolling::waiting("kernel", "me", "runner", Proof::Rebooted, second(0)));
        let mark = Rolling { pod: Some(named), ..waiting };
        for (listed, is_gone) in [(0, false), (5, true)] {
            let mut bench = Bench::default();
            bench.list(&query, listed, Vec::new());

            let fate = remove_pod(&mut bench.at(6), &node("a"), &mark, second(5)).unwrap();

            assert_eq!(matches!(fate, PodFate::Gone), is_gone);
        }
    }
}
