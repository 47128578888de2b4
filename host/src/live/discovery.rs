//! Finds out which kinds the server has, and what users call them.

use std::collections::HashSet;

use http::StatusCode;
use serde::Deserialize;

use super::api::{Api, Failure, Resource, group_path, lock};
use crate::view::Kind;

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
        let stages = if Kind::ADMISSION.contains(kind) { &["", "beta1", "alpha1"][..] } else { &[""] };
        for stage in stages {
            let found = self.served(&Kind::new(&format!("{}{stage}", kind.api_version), &kind.name)).await?;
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
        let found = served["resources"].as_array().into_iter().flatten().find_map(|entry| {
            let plural =
                entry["name"].as_str().filter(|name| entry["kind"] == *kind.name && !name.contains('/'))?;
            Some(resource(plural, entry["namespaced"] == true))
        });
        lock(&self.resources).extend(found.clone().map(|found| (kind.clone(), found)));
        Ok(found)
    }

    pub async fn catalogue(&self) -> Result<Catalogue, Failure> {
        let (core, named) =
            tokio::try_join!(self.get_as("/api", AGGREGATED), self.get_as("/apis", AGGREGATED))?;
        let (mut types, mut failing) = (Vec::new(), Vec::new());
        for reply in [core, named] {
            let groups = Vec::<Group>::deserialize(&reply.body["items"]).map_err(|error| {
                Failure::Lost(format!(
                    "its discovery cannot be read, and needs Kubernetes 1.30 or later: {error}"
                ))
            })?;
            failing.extend(groups.iter().flat_map(Group::failing));
            types.extend(groups.into_iter().flat_map(Group::types));
        }
        lock(&self.resources)
            .extend(types.iter().map(|each| (each.resource.kind.clone(), each.resource.clone())));
        Ok(Catalogue { types, failing })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: GroupName,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupName {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    resources: Vec<Served>,
    /// `Stale` while the aggregated server behind it does not answer.
    freshness: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Served {
    resource: String,
    singular_resource: String,
    short_names: Vec<String>,
    categories: Vec<String>,
    response_kind: Option<ResponseKind>,
    scope: String,
    verbs: Vec<String>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Group {
    fn failing(&self) -> impl Iterator<Item = String> {
        let stale = self.versions.iter().filter(|version| version.freshness == "Stale");
        stale.map(|version| api_version(&self.metadata.name, &version.version))
    }

    fn types(self) -> Vec<Type> {
        let group = self.metadata.name;
        let served = self.versions.into_iter().flat_map(|Version { version, resources, .. }| {
            resources.into_iter().map(move |served| (version.clone(), served))
        });
        let to_type = |(version, served): (String, Served)| {
            let kind = served.response_kind?.kind;
            Some(Type {
                names: [served.resource.clone(), served.singular_resource, kind.to_lowercase()],
                resource: Resource {
                    kind: Kind::new(&api_version(&group, &version), &kind),
                    plural: served.resource,
                    has_namespaces: served.scope == "Namespaced",
                },
                short_names: served.short_names,
                categories: served.categories,
                can_be_swept: ["list", "delete"]
                    .iter()
                    .all(|verb| served.verbs.iter().any(|known| known == verb)),
                group: group.clone(),
                version,
            })
        };
        served.filter_map(to_type).collect()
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

/// What the server has.
pub struct Catalogue {
    /// In its order of preference.
    types: Vec<Type>,
    /// The API versions whose types it cannot find out.
    failing: Vec<String>,
}

/// What has become of a manifest's kind.
pub enum Lookup<'a> {
    /// Perhaps at another version of its group, since all versions serve the same objects.
    Served(&'a Resource),
    /// It may be in this API version, which does not answer.
    Failing(&'a str),
    /// With a kind of the same name in another group, if there is one.
    Unserved(Option<&'a Kind>),
}

impl Catalogue {
    pub fn look_up(&self, kind: &Kind) -> Lookup<'_> {
        let (group, name) = (group_of(&kind.api_version), kind.name.to_lowercase());
        let mut namesakes: Vec<_> = self.types.iter().filter(|each| each.names.contains(&name)).collect();
        namesakes
            .retain(|each| !self.failing.iter().any(|failing| each.resource.kind.api_version == *failing));
        let exact = namesakes.iter().copied().find(|each| each.resource.kind.api_version == kind.api_version);
        // The core group has one version, so anything else without a slash is a mistake.
        let sibling = namesakes.iter().copied().find(|each| each.group == group && !group.is_empty());
        match (exact.or(sibling), self.failing.iter().find(|failing| group_of(failing) == group)) {
            (Some(found), _) => Lookup::Served(&found.resource),
            (None, Some(failing)) => Lookup::Failing(failing),
            (None, None) => Lookup::Unserved(namesakes.first().copied().map(|each| &each.resource.kind)),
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
