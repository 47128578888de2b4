use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{deployment, part};
use crate::kubernetes::quantity::Resources;
use crate::view::demands::entries;
use crate::view::{Detail, Hook, Kind, Selector};
use crate::wit;

pub fn detail(kind: &Kind, meta: &wit::Meta, json: &Value) -> serde_json::Result<Detail> {
    let spec = &json["spec"];
    Ok(if *kind == Kind::VOLUME_CLAIM {
        Detail::VolumeClaim { access_modes: part(&spec["accessModes"])?, volume: part(&spec["volumeName"])? }
    } else if *kind == Kind::ATTACHMENT {
        Detail::Attachment(wit::Attachment {
            name: meta.name.clone(),
            node_name: part(&spec["nodeName"])?,
            volume: part(&spec["source"]["persistentVolumeName"])?,
        })
    } else if kind.name == Kind::AUTOSCALER.name {
        let target = &spec["scaleTargetRef"];
        Detail::Autoscaler {
            target_kind: part(&target["kind"])?,
            target_name: part(&target["name"])?,
            min_replicas: part::<Option<u32>>(&spec["minReplicas"])?.unwrap_or(1),
        }
    } else if Kind::ADMISSION.contains(kind) {
        Detail::Admission(hooks(meta, json)?)
    } else if *kind == Kind::NETWORK_POLICY {
        Detail::NetworkPolicy(network_selectors(spec))
    } else if *kind == Kind::QUOTA {
        Detail::Quota { left: left_of_quota(json).unwrap_or_default() }
    } else {
        let deployment = (*kind == Kind::DEPLOYMENT).then(|| Box::new(deployment::slim(spec)));
        // A custom resource may use these names for anything, so another shape is no error.
        let replicas = spec["replicas"].as_u64().and_then(|replicas| replicas.try_into().ok());
        let status = &json["status"];
        let may_shrink = status["observedGeneration"].as_i64() < Some(meta.generation)
            || status["replicas"].as_u64() > spec["replicas"].as_u64();
        let min_ready_seconds = part(&spec["minReadySeconds"]).unwrap_or(0);
        Detail::Workload {
            replicas,
            deployment,
            selector: pod_selector(&spec["selector"]),
            may_shrink,
            min_ready_seconds,
        }
    })
}

fn network_selectors(spec: &Value) -> Vec<Selector> {
    let sources = entries(&spec["ingress"]).flat_map(|rule| entries(&rule["from"]));
    let destinations = entries(&spec["egress"]).flat_map(|rule| entries(&rule["to"]));
    let holders = std::iter::once(spec).chain(sources).chain(destinations);
    holders.filter_map(|holder| pod_selector(&holder["podSelector"])).collect()
}

/// Admission goes by the status, and not by the spec.
fn left_of_quota(json: &Value) -> Option<Resources> {
    let (spec, status) = (&json["spec"], &json["status"]);
    if entries(&spec["scopes"]).next().is_some() || spec["scopeSelector"].is_object() {
        return None;
    }
    let (mut left, used) = (Resources::read(&status["hard"]).ok()?, Resources::read(&status["used"]).ok()?);
    for (resource, amount) in &mut left.0 {
        *amount = (*amount - used.of(resource)).max(0);
    }
    Some(left)
}

fn pod_selector(json: &Value) -> Option<Selector> {
    // A ReplicationController's selector is a plain map of labels.
    let plain = BTreeMap::deserialize(json).map(Selector::from);
    plain.or_else(|_| Selector::deserialize(json)).ok().filter(|selector| !selector.is_empty())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    name: Option<String>,
    #[serde(alias = "resourceRules")]
    rules: Vec<Rule>,
    namespace_selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    operations: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
}

/// Object selectors, match conditions and bindings could narrow a hook further. They are ignored, since
/// the question is only whether it may apply.
fn hooks(meta: &wit::Meta, json: &Value) -> serde_json::Result<Vec<Hook>> {
    let mut hooks: Vec<Written> = part(&json["webhooks"])?;
    hooks.push(part(&json["spec"]["matchConstraints"])?);
    let has =
        |listed: &[String], any_of: &[&str]| listed.iter().any(|entry| any_of.contains(&entry.as_str()));
    let hooks = hooks.into_iter().map(|hook| {
        let takes = |operation, resources: &[&str]| {
            hook.rules.iter().any(|rule| {
                has(&rule.operations, &[operation, "*"])
                    && has(&rule.api_groups, &["", "*"])
                    && has(&rule.resources, resources)
            })
        };
        Hook {
            // A bare `*` takes in resources but not their subresources.
            takes_evictions: takes("CREATE", &["pods/eviction", "pods/*", "*/eviction", "*/*"]),
            takes_deletes: takes("DELETE", &["pods", "pods/*", "*", "*/*"]),
            name: hook.name.unwrap_or_else(|| meta.name.clone()),
            namespaces: hook.namespace_selector.unwrap_or_default(),
        }
    });
    Ok(hooks.filter(|hook| hook.takes_evictions || hook.takes_deletes).collect())
}
