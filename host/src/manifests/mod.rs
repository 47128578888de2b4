//! Objects as people write them, and the cluster that there would be once they were applied.

// `admission` stands in for the API server. `overlay` lays what that admits over a cluster, or over one that is
// `made_up`: it gives the `workloads` their `sizes` and their `pods`, and those their `claims`.

mod admission;
mod budgets;
mod claims;
mod made_up;
mod overlay;
mod pods;
mod sizes;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::view::{Item, Kind, Store};
use crate::{Error, Reason, Subject};

/// The kinds that keep a number of pods running.
const REPLICATED: [Kind; 4] =
    [Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER];

/// A kind, a namespace and a name.
type Key = (Kind, String, String);

/// Where an object is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The path as it was given, or any other name for the text.
    pub file: String,
    /// The line on which the object begins, counted from 1.
    pub line: usize,
}

impl Origin {
    /// This line of this file.
    pub fn new(file: impl Into<String>, line: usize) -> Self {
        Self { file: file.into(), line }
    }
}

/// `FILE:LINE`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Objects that are yet to be applied, for [`Policies::check_drains`](crate::Policies::check_drains).
#[derive(Clone, Debug)]
pub struct Manifests {
    namespace: String,
    objects: BTreeMap<Key, Manifest>,
    warnings: Vec<Reason>,
}

impl Manifests {
    /// None yet. Those that name no namespace will be in this one.
    pub fn new(namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), objects: BTreeMap::new(), warnings: Vec::new() }
    }

    /// Takes one object, in the place of any earlier one of its name. It refuses a workload or a budget whose
    /// size, selector or limit the API server would refuse. Secrets and Helm's tests are not kept.
    pub fn add(&mut self, object: Value, origin: Origin) -> Result<(), Error> {
        let Some((kind, json)) = admission::admit(object, &self.namespace)? else { return Ok(()) };
        let manifest = Manifest { kind, json, origin };
        let key = manifest.key();
        if let Some(earlier) = self.objects.get(&key)
            && earlier.json != manifest.json
            && (REPLICATED.contains(&manifest.kind) || manifest.kind == Kind::BUDGET)
        {
            let (first, last) = (&earlier.origin, &manifest.origin);
            let message =
                format!("{manifest} is at {first} and again at {last}, and only the last is checked");
            let warning = Reason::new("written-twice", message).remedy("check each environment by itself");
            self.warnings.push(warning);
        }
        self.objects.insert(key, manifest);
        Ok(())
    }

    pub(crate) fn origin(&self, object: &Subject) -> Option<&Origin> {
        let (kind, namespace) = (Kind::new(&object.api_version, &object.kind), object.namespace.as_deref()?);
        // A ScaledObject is kept as the autoscaler that it would own.
        let stands_for_it = |autoscaler: &&Manifest| {
            let owner = &autoscaler.json["metadata"]["ownerReferences"][0];
            autoscaler.namespace() == namespace
                && text(&owner["kind"]) == object.kind
                && text(&owner["name"]) == object.name
        };
        let written = self.get(kind, namespace, &object.name);
        Some(&written.or_else(|| self.of_kind(Kind::AUTOSCALER).find(stands_for_it))?.origin)
    }

    fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Manifest> {
        self.objects.get(&(kind, namespace.to_owned(), name.to_owned()))
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Manifest> {
        self.objects.values().filter(move |manifest| manifest.kind == kind)
    }
}

/// An object that has been admitted. Even one of a kind that has no namespace is filed under one.
#[derive(Clone, Debug)]
struct Manifest {
    kind: Kind,
    json: Value,
    origin: Origin,
}

impl Manifest {
    fn namespace(&self) -> &str {
        text(&self.json["metadata"]["namespace"])
    }

    fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    fn key(&self) -> Key {
        (self.kind.clone(), self.namespace().to_owned(), self.name().to_owned())
    }

    /// The object of its name in a cluster.
    fn live<'a>(&self, cluster: &'a Store) -> Option<&'a Item> {
        cluster.get(&self.kind, self.namespace(), self.name())
    }
}

/// `Deployment shop/web`.
impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.name, self.namespace(), self.name())
    }
}

/// The groups of Kubernetes' own workloads have no dot.
fn is_custom(kind: &Kind) -> bool {
    kind.group().contains('.')
}

/// Empty if it is not text.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
