//! Objects that stand in for a cluster.

use serde_json::Value;

use super::{Item, Kind, Query, Selector, Unreadable};
use crate::Error;

/// Kinds that hand-written objects leave out of the namespace `default`.
const WITHOUT_NAMESPACE: [&str; 4] = ["Node", "Namespace", "PersistentVolume", "VolumeAttachment"];

/// Kubernetes objects that stand in for a cluster. What is not among them does not exist.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(Vec<(Kind, Value)>);

impl Snapshot {
    /// Takes objects as `kubectl get -o json` prints them, or as people write them: one without a UID gets
    /// one, as does an owner reference, and one without a namespace is in `default`.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Result<Self, Error> {
        let complete = |mut object: Value| {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            let (Some(version), Some(kind), Some(name)) =
                (text("/apiVersion"), text("/kind"), text("/metadata/name"))
            else {
                return Err(Error::Invalid(
                    "an object lacks its apiVersion, kind or metadata.name".to_owned(),
                ));
            };
            let default = if WITHOUT_NAMESPACE.contains(&kind.as_str()) { "" } else { "default" };
            let namespace = text("/metadata/namespace").unwrap_or_else(|| default.to_owned());
            let metadata = &mut object["metadata"];
            metadata["namespace"] = namespace.as_str().into();
            give_uid(metadata, &kind, &namespace);
            for owner in
                metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten()
            {
                let kind = owner["kind"].as_str().unwrap_or_default().to_owned();
                give_uid(owner, &kind, &namespace);
            }
            let kind = Kind::new(&version, &kind);
            match Item::from_json(&kind, object.clone(), false) {
                Ok(_) => Ok((kind, object)),
                Err(error) => {
                    Err(Error::Unreadable { what: format!("{} {name}", kind.name), why: error.to_string() })
                }
            }
        };
        objects.into_iter().map(complete).collect::<Result<_, _>>().map(Self)
    }

    /// The kind that a user's spelling names, among those that are here.
    pub(crate) fn kind(&self, spelling: &str) -> Option<Kind> {
        let name = spelling.split('.').next().unwrap_or_default().to_lowercase();
        let is_meant =
            |kind: &&Kind| ["", "s", "es"].iter().any(|plural| name == kind.name.to_lowercase() + plural);
        self.0.iter().map(|(kind, _)| kind).find(is_meant).cloned()
    }

    /// What a server with these objects would answer.
    pub(crate) fn answer(&self, query: &Query) -> Result<Vec<Item>, Unreadable> {
        let unreadable = |message| Unreadable { no_such_kind: false, is_provisional: false, message };
        let selector = query.labels.as_deref().unwrap_or_default().parse::<Selector>();
        let selector = selector.map_err(|term| unreadable(format!("{term:?} is not a label requirement")))?;
        let is_wanted = |object: &Value| {
            let has = |pointer, wanted: &Option<String>| {
                wanted.as_deref().is_none_or(|wanted| {
                    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default() == wanted
                })
            };
            has("/metadata/name", &query.name)
                && has("/spec/nodeName", &query.node)
                && (has("/metadata/namespace", &query.namespace) || object["metadata"]["namespace"] == "")
        };
        let objects = self.0.iter().filter(|(kind, object)| *kind == query.kind && is_wanted(object));
        let items = objects.map(|(kind, object)| Item::from_json(kind, object.clone(), query.json));
        let mut items =
            items.collect::<Result<Vec<_>, _>>().map_err(|error| unreadable(error.to_string()))?;
        items.retain(|item| selector.matches(item.meta()));
        Ok(items)
    }
}

fn give_uid(named: &mut Value, kind: &str, namespace: &str) {
    let uid = format!("{kind}/{namespace}/{}", named["name"].as_str().unwrap_or_default());
    if let Some(fields) = named.as_object_mut() {
        fields.entry("uid").or_insert(uid.into());
    }
}
