//! Finds out which kinds the server has, and what users call them.
//!
//! It uses kube's types for discovery, but none of kube's ways to run it:
//!
//! - `Discovery::run` takes two requests and one more for each API version, and fails if any of them does.
//! - `Discovery::run_aggregated` takes two, as a [`Catalogue`] does. But it drops short and singular names,
//!   categories and which versions are stale, and fails as a whole on one resource whose verbs are `null`.
//! - `oneshot::pinned_kind` takes one on every call. Here a built-in kind takes none, and any other that is served
//!   takes one in a job. It also has no `request_timeout`, drops `Retry-After`, and does not escape the API version,
//!   which may come from a policy or an owner reference.

use std::collections::HashSet;

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::core::discovery::v2::{APIGroupDiscovery, APIResourceDiscovery, APIVersionDiscovery};
use kube::core::discovery::verbs;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, Failure, Resource, group_path, lock};
use crate::view::{Kind, part};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// The kinds that a drain reads, so that it needs no discovery: API version, kind, plural, namespaced.
const BUILT_IN: [(&str, &str, &str, bool); 19] = [
    ("v1", "Pod", "pods", true),
    ("v1", "Node", "nodes", false),
    ("v1", "Namespace", "namespaces", false),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("v1", "ReplicationController", "replicationcontrollers", true),
    ("v1", "Service", "services", true),
    ("v1", "ResourceQuota", "resourcequotas", true),
    ("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true),
    ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", true),
    ("apps/v1", "DaemonSet", "daemonsets", true),
    ("apps/v1", "Deployment", "deployments", true),
    ("apps/v1", "ReplicaSet", "replicasets", true),
    ("apps/v1", "StatefulSet", "statefulsets", true),
    ("batch/v1", "Job", "jobs", true),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true),
    ("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", false),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
        false,
    ),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
        false,
    ),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false),
];

impl Api {
    /// None if the server has no such kind.
    pub async fn resource(&self, kind: &Kind) -> Result<Option<Resource>, Failure> {
        // Before Kubernetes 1.36, MutatingAdmissionPolicy is served at an earlier version or not at all.
        let suffixes = if Kind::ADMISSION.contains(kind) { &["", "beta1", "alpha1"][..] } else { &[""] };
        for suffix in suffixes {
            let found = self.served(&Kind::new(&format!("{}{suffix}", kind.api_version), &kind.name)).await?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    async fn served(&self, kind: &Kind) -> Result<Option<Resource>, Failure> {
        let resource = |plural: &str, has_namespaces| Resource {
            kind: kind.clone(),
            plural: plural.to_owned(),
            has_namespaces,
        };
        let built_in =
            BUILT_IN.iter().find(|(version, name, ..)| kind.api_version == *version && kind.name == *name);
        let known = built_in.map(|(_, _, plural, namespaced)| resource(plural, *namespaced));
        if let Some(known) = known.or_else(|| lock(&self.resources).get(kind).cloned()) {
            return Ok(Some(known));
        }
        let served = match self.get(&group_path(&kind.api_version)).await {
            Err(failure) if failure.code() == Some(StatusCode::NOT_FOUND) => return Ok(None),
            reply => reply?.body,
        };
        let served: Vec<APIResource> = part(&served["resources"]).map_err(|error| {
            Failure::Lost(format!("the discovery of {} cannot be read: {error}", kind.api_version))
        })?;
        let found = served.iter().find(|each| each.kind == kind.name && !each.name.contains('/'));
        let found = found.map(|found| resource(&found.name, found.namespaced));
        lock(&self.resources).extend(found.clone().map(|found| (kind.clone(), found)));
        Ok(found)
    }

    pub async fn catalogue(&self) -> Result<Catalogue, Failure> {
        let (core, named) =
            tokio::try_join!(self.get_as("/api", AGGREGATED), self.get_as("/apis", AGGREGATED))?;
        let mut catalogue = Catalogue::default();
        for reply in [core, named] {
            catalogue.add(reply.body).map_err(|error| {
                Failure::Lost(format!(
                    "its discovery cannot be read, and needs Kubernetes 1.30 or later: {error}"
                ))
            })?;
        }
        lock(&self.resources)
            .extend(catalogue.types.iter().map(|each| (each.resource.kind.clone(), each.resource.clone())));
        Ok(catalogue)
    }
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Go writes an empty list of verbs as `null`, which kube's types do not take.
fn drop_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

struct Type {
    resource: Resource,
    group: String,
    version: String,
    names: [String; 3],
    short_names: Vec<String>,
    categories: Vec<String>,
    /// Whether the namespace controller would delete its objects.
    can_be_swept: bool,
}

impl Type {
    /// None if it has no objects of its own.
    fn new(group: &str, version: &str, served: APIResourceDiscovery) -> Option<Self> {
        let (kind, plural) = (served.response_kind?.kind?, served.resource?);
        Some(Self {
            names: [plural.clone(), served.singular_resource.unwrap_or_default(), kind.to_lowercase()],
            resource: Resource {
                kind: Kind::new(&api_version(group, version), &kind),
                plural,
                has_namespaces: served.scope.as_deref() == Some("Namespaced"),
            },
            group: group.to_owned(),
            version: version.to_owned(),
            short_names: served.short_names,
            categories: served.categories,
            can_be_swept: [verbs::LIST, verbs::DELETE]
                .iter()
                .all(|verb| served.verbs.iter().any(|known| known == verb)),
        })
    }
}

/// Every type that the server has.
#[derive(Default)]
pub struct Catalogue {
    /// In its order of preference.
    types: Vec<Type>,
    /// The API versions whose types it cannot find out.
    failing: Vec<String>,
}

/// What has become of a manifest's kind.
pub enum Availability<'a> {
    /// Perhaps at another version of its group, since all versions serve the same objects.
    Served(&'a Resource),
    /// It may be in this API version, which does not answer.
    Failing(&'a str),
    /// With a kind of the same name in another group, if there is one.
    Unserved(Option<&'a Kind>),
}

impl Catalogue {
    /// Takes in an APIGroupDiscoveryList.
    fn add(&mut self, mut list: Value) -> serde_json::Result<()> {
        drop_nulls(&mut list);
        for group in Vec::<APIGroupDiscovery>::deserialize(&list["items"])? {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            for APIVersionDiscovery { version, resources, freshness } in group.versions {
                let version = version.unwrap_or_default();
                // The aggregated server behind it does not answer.
                if freshness.as_deref() == Some("Stale") {
                    self.failing.push(api_version(&name, &version));
                }
                self.types
                    .extend(resources.into_iter().filter_map(|served| Type::new(&name, &version, served)));
            }
        }
        Ok(())
    }

    pub fn look_up(&self, kind: &Kind) -> Availability<'_> {
        let (group, name) = (kind.group(), kind.name.to_lowercase());
        let mut namesakes: Vec<_> = self.types.iter().filter(|each| each.names.contains(&name)).collect();
        namesakes
            .retain(|each| !self.failing.iter().any(|failing| each.resource.kind.api_version == *failing));
        let exact = namesakes.iter().copied().find(|each| each.resource.kind.api_version == kind.api_version);
        // The core group has one version, so anything else without a slash is a mistake.
        let sibling = namesakes.iter().copied().find(|each| each.group == group && !group.is_empty());
        match (exact.or(sibling), self.failing.iter().find(|failing| group_of(failing) == group)) {
            (Some(found), _) => Availability::Served(&found.resource),
            (None, Some(failing)) => Availability::Failing(failing),
            (None, None) => {
                Availability::Unserved(namesakes.first().copied().map(|each| &each.resource.kind))
            }
        }
    }

    /// The type that a spelling names or, for a category such as `all`, its types. Empty if it is neither.
    pub fn resolve(&self, spelling: &str) -> Vec<&Resource> {
        match self.find(spelling) {
            Some(resource) => vec![resource],
            None => self
                .preferred()
                .filter(|each| each.categories.iter().any(|name| name == spelling))
                .map(|each| &each.resource)
                .collect(),
        }
    }

    /// One version of each type.
    fn preferred(&self) -> impl Iterator<Item = &Type> {
        let mut seen = HashSet::new();
        self.types.iter().filter(move |each| seen.insert((&each.group, &each.resource.plural)))
    }

    /// Reads `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`, where a full name beats a short one.
    fn find(&self, spelling: &str) -> Option<&Resource> {
        let spelling = spelling.to_lowercase();
        let (name, place) =
            spelling.split_once('.').map_or((&*spelling, None), |(name, place)| (name, Some(place)));
        let is_there = |each: &&Type| {
            place.is_none_or(|place| {
                place == each.group || place.split_once('.') == Some((&each.version, &each.group))
            })
        };
        let candidates = || self.types.iter().filter(is_there);
        let by_name =
            candidates().find(|each| each.names.iter().any(|known| known == name && !name.is_empty()));
        by_name
            .or_else(|| candidates().find(|each| each.short_names.iter().any(|known| known == name)))
            .map(|each| &each.resource)
    }

    /// One version of each kind that a namespace can hold. Events hold nothing up, and there are many.
    pub fn namespaced_kinds(&self) -> Vec<Kind> {
        let held = self.preferred().filter(|each| {
            each.resource.has_namespaces && each.can_be_swept && each.resource.plural != "events"
        });
        held.map(|each| each.resource.kind.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn short_names_and_stale_versions_are_kept_and_null_verbs_are_none() {
        let widgets = json!({
            "resource": "widgets",
            "responseKind": {"kind": "Widget"},
            "scope": "Namespaced",
            "shortNames": ["wd"],
            "verbs": null,
            "subresources": [{"subresource": "console", "verbs": null}],
        });
        let groups = json!([
            {"metadata": {"name": "shop.example"}, "versions": [{"version": "v1", "resources": [widgets]}]},
            {"metadata": {"name": "down.example"}, "versions": [{"version": "v2", "freshness": "Stale"}]},
        ]);
        let mut catalogue = Catalogue::default();
        catalogue.add(json!({"items": groups})).unwrap();

        assert_eq!(catalogue.resolve("wd")[0].kind, Kind::new("shop.example/v1", "Widget"));
        assert!(catalogue.namespaced_kinds().is_empty());
        let gadget = catalogue.look_up(&Kind::new("down.example/v1", "Gadget"));
        assert!(matches!(gadget, Availability::Failing("down.example/v2")));
    }
}
