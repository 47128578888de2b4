//! Names for the parts of a cluster that can be read.

use std::fmt;

use super::{Item, Kind, Selector, Unreadable};
use crate::{Objects, Pick};

/// A set of objects of one kind.
// What tells most queries apart comes first, since they are compared often.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Query {
    pub name: Option<String>,
    /// For pods: those of one node, or with the empty name those of none.
    pub node: Option<String>,
    pub labels: Option<String>,
    /// None for all namespaces. Ignored for a kind that has none.
    pub namespace: Option<String>,
    pub kind: Kind,
    /// A field selector, which only a server can apply.
    pub fields: Option<String>,
    /// Whether changes are followed. Otherwise the set is only read again once it is old.
    pub follow: bool,
    /// Whether each object keeps its JSON.
    pub json: bool,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            name: None,
            node: None,
            labels: None,
            fields: None,
            follow: true,
            json: false,
        }
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: (!namespace.is_empty()).then(|| namespace.to_owned()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), labels: None, fields: None, ..self }
    }

    pub fn on_node(self, node: &str) -> Self {
        Self { node: Some(node.to_owned()), ..self }
    }

    pub fn labelled(self, selector: Option<String>) -> Self {
        Self { labels: selector.filter(|selector| !selector.is_empty()), ..self }
    }

    /// The queries that a pick stands for, within this one.
    pub fn picking(self, pick: &Pick) -> Vec<Self> {
        match pick {
            Pick::Names(names) => names.iter().map(|name| self.clone().named(name)).collect(),
            Pick::Selector(selector) => vec![self.labelled(Some(selector.clone()))],
        }
    }

    /// The queries for these objects of its kind.
    pub fn choosing(self, objects: &Objects) -> Vec<Self> {
        let namespace = objects.namespace.as_deref().unwrap_or_default();
        Self { fields: objects.field_selector.clone(), ..self }.in_namespace(namespace).picking(&objects.pick)
    }

    /// Whether an object can leave the set without being gone.
    pub fn has_selector(&self) -> bool {
        self.labels.is_some() || self.fields.is_some()
    }

    pub fn following(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    pub fn with_json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    pub fn selector(&self) -> Result<Selector, Unreadable> {
        if self.fields.is_some() {
            return Err(Unreadable::because("a field selector needs a cluster"));
        }
        let selector = self.labels.as_deref().unwrap_or_default().parse();
        selector.map_err(|term| Unreadable::because(format!("{term:?} is not a label requirement")))
    }

    /// Whether an item of this kind is in the set. `selector` is that of [`Self::selector`].
    pub fn covers(&self, selector: &Selector, item: &Item) -> bool {
        let has = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let (meta, node) = (item.meta(), item.pod().and_then(|pod| pod.node_name.as_deref()));
        has(&self.name, &meta.name)
            && has(&self.node, node.unwrap_or_default())
            && (has(&self.namespace, &meta.namespace) || meta.namespace.is_empty())
            && selector.matches(meta)
    }

    /// The item without its JSON, unless that is asked for.
    pub fn shape(&self, mut item: Item) -> Item {
        if !self.json && item.meta().json.is_some() {
            item.meta_mut().json = None;
        }
        item
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} {name}", self.kind.name)?,
            None => write!(f, "the {} objects", self.kind.name)?,
        }
        if let Some(node) = self.node.as_ref().filter(|node| !node.is_empty()) {
            write!(f, " of node {node}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in namespace {namespace}")?;
        }
        Ok(())
    }
}
