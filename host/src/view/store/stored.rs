//! An object as a store holds it.
//!
//! The pods of a workload are nearly alike, and a plan looks closely at few of a large cluster's. So a pod can be
//! split into what it has in common with its siblings and what is its own, and is put together when it is asked for.

use std::mem::take;
use std::sync::{Arc, OnceLock};

use crate::view::marks::{Mark, Released};
use crate::view::{Item, Pod};
use crate::wit::{Meta, Volume, VolumeSource};

#[derive(Debug)]
pub enum Stored {
    Whole(Item),
    Split(Box<Parts>),
}

#[derive(Debug)]
pub struct Parts {
    /// The pod with the fields below left empty.
    common: Arc<Pod>,
    /// Shared apart from the rest, since some network plugins write each pod's address here.
    annotations: Arc<[(String, String)]>,
    name: Box<str>,
    uid: Box<str>,
    version: Box<str>,
    created: i64,
    json: Option<Box<str>>,
    node_name: Option<Box<str>>,
    ready_since: Option<i64>,
    started: Option<i64>,
    volumes: Box<[Volume]>,
    whole: OnceLock<Item>,
}

impl Parts {
    fn new(mut pod: Pod, sibling: Option<&Self>) -> Self {
        let annotations = take(&mut pod.record.meta.annotations);
        let shared = sibling.map(|it| &it.annotations).filter(|theirs| theirs[..] == annotations[..]);
        Self {
            annotations: shared.cloned().unwrap_or_else(|| annotations.into()),
            name: take(&mut pod.record.meta.name).into(),
            uid: take(&mut pod.record.meta.uid).into(),
            version: take(&mut pod.version).into(),
            created: take(&mut pod.record.meta.created),
            json: pod.record.meta.json.take().map(String::into_boxed_str),
            node_name: pod.record.node_name.take().map(String::into_boxed_str),
            ready_since: pod.record.ready_since.take(),
            started: pod.record.started.take(),
            volumes: take(&mut pod.record.volumes).into(),
            whole: OnceLock::new(),
            // Last, when all the rest has been taken out.
            common: match sibling {
                Some(sibling) if *sibling.common == pod => sibling.common.clone(),
                _ => Arc::new(pod),
            },
        }
    }

    fn join(&self) -> Item {
        let mut pod = Pod::clone(&self.common);
        pod.record.meta.annotations = self.annotations.to_vec();
        pod.record.meta.name = self.name.to_string();
        pod.record.meta.uid = self.uid.to_string();
        pod.version = self.version.to_string();
        pod.record.meta.created = self.created;
        pod.record.meta.json = self.json.as_deref().map(str::to_owned);
        pod.record.node_name = self.node_name.as_deref().map(str::to_owned);
        pod.record.ready_since = self.ready_since;
        pod.record.started = self.started;
        pod.record.volumes = self.volumes.to_vec();
        Item::Pod(Arc::new(pod))
    }
}

/// Only [`Self::item`] and [`Self::pod`] put a pod together, and it then stays so.
impl Stored {
    /// Shares with `sibling` what is the same in both.
    pub(super) fn split(pod: Pod, sibling: Option<&Self>) -> Self {
        let sibling = if let Some(Self::Split(parts)) = sibling { Some(&**parts) } else { None };
        Self::Split(Box::new(Parts::new(pod, sibling)))
    }

    pub fn item(&self) -> &Item {
        match self {
            Self::Whole(item) => item,
            Self::Split(parts) => parts.whole.get_or_init(|| parts.join()),
        }
    }

    pub fn pod(&self) -> Option<&Arc<Pod>> {
        self.item().pod()
    }

    /// Good for the namespace, labels, controller, finalizers and termination.
    pub fn common_meta(&self) -> &Meta {
        match self {
            Self::Whole(item) => item.meta(),
            Self::Split(parts) => &parts.common.meta,
        }
    }

    /// For a pod. Good for the same, and for the phase and the priority.
    pub fn common(&self) -> Option<&Pod> {
        match self {
            Self::Whole(item) => item.pod().map(|pod| &**pod),
            Self::Split(parts) => Some(&*parts.common),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Whole(item) => &item.meta().name,
            Self::Split(parts) => &parts.name,
        }
    }

    /// The namespace and the name.
    pub fn names(&self) -> (&str, &str) {
        (&self.common_meta().namespace, self.name())
    }

    pub fn uid(&self) -> &str {
        match self {
            Self::Whole(item) => &item.meta().uid,
            Self::Split(parts) => &parts.uid,
        }
    }

    fn has_annotation(&self, key: &str) -> bool {
        match self {
            Self::Whole(item) => item.meta().annotation(key).is_some(),
            Self::Split(parts) => parts.annotations.iter().any(|(name, _)| name == key),
        }
    }

    pub fn node_name(&self) -> Option<&str> {
        match self {
            Self::Whole(item) => item.pod()?.node_name.as_deref(),
            Self::Split(parts) => parts.node_name.as_deref(),
        }
    }

    /// The names of the PersistentVolumeClaims that it mounts.
    pub fn claims(&self) -> impl Iterator<Item = &str> {
        let volumes: &[Volume] = match self {
            Self::Whole(Item::Pod(pod)) => &pod.volumes,
            Self::Whole(_) => &[],
            Self::Split(parts) => &parts.volumes,
        };
        volumes.iter().filter_map(|volume| match &volume.source {
            VolumeSource::Claim(claim) => Some(claim.as_str()),
            _ => None,
        })
    }

    pub fn is_ready(&self) -> bool {
        match self {
            Self::Whole(item) => item.pod().is_some_and(|pod| pod.is_ready()),
            Self::Split(parts) => parts.ready_since.is_some(),
        }
    }

    pub fn is_terminating(&self) -> bool {
        self.common_meta().termination.is_some()
    }

    pub fn is_healthy(&self) -> bool {
        self.is_ready() && !self.is_terminating()
    }

    /// Whether it is a pod in the middle of nothing.
    pub fn is_at_rest(&self) -> bool {
        self.is_healthy() && self.node_name().is_some() && !self.has_annotation(Released::KEY)
    }

    pub fn is_active(&self) -> bool {
        self.common().is_some_and(|pod| pod.is_active())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::Kind;

    fn pod(name: &str, app: &str) -> Pod {
        let json = json!({
            "metadata": {
                "name": name,
                "uid": name,
                "resourceVersion": name,
                "creationTimestamp": "2026-01-01T00:00:00Z",
                "labels": {"app": app},
                "annotations": {"address": name},
            },
            "spec": {"nodeName": name, "volumes": [{"name": name}]},
            "status": {"startTime": "2026-01-01T00:00:01Z", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        Pod::clone(Item::from_json(&Kind::POD, &json).unwrap().with_json(&json).pod().unwrap())
    }

    #[test]
    fn siblings_share_what_is_alike_and_each_comes_back_as_it_was() {
        let first = Stored::split(pod("a", "web"), None);
        for (pod, is_alike) in [(pod("b", "web"), true), (pod("c", "db"), false)] {
            let stored = Stored::split(pod.clone(), Some(&first));
            assert_eq!(std::ptr::eq(stored.common_meta(), first.common_meta()), is_alike);
            assert_eq!(**stored.pod().unwrap(), pod);
        }
    }
}
