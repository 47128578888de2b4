//! The guard against the grants of `docs/safety.md`. Objects are as plain as can be, and each row changes what
//! it is about.

mod admission;
mod budgets;
mod grace;
mod start;
mod steps;

use serde_json::{Value, json};

use crate::policy::{Attributed, Author, Fault, PolicyError, Ruling};
use crate::view::{Item, Kind};
use crate::wit::{self, Batch, Candidate, Lookup, Operation, Request, Route};
use crate::{Grant, Reason};

/// When the pod was made, in milliseconds.
const CREATED: i64 = 5000;

/// Why the guard fails a verdict.
#[derive(Debug, PartialEq)]
enum Objection {
    Needs(Grant),
    Nonsense,
}

fn outcome<T>(checked: Result<T, PolicyError>) -> Result<T, Objection> {
    checked.map_err(|error| {
        assert_eq!(error.policy(), author().name);
        match error.fault() {
            Fault::NotGranted { grant, .. } => Objection::Needs(grant.clone()),
            Fault::Nonsense(_) => Objection::Nonsense,
            other => panic!("the guard found that the policy {other}"),
        }
    })
}

fn author() -> Author {
    Author { name: "tested".into(), digest: "sha256:0".into() }
}

fn attributed<T>(value: T) -> Attributed<T> {
    Attributed { by: author(), value }
}

fn reason() -> Reason {
    Reason::new("test", "test")
}

fn ruling<D>(decision: D) -> Ruling<D> {
    Ruling { decision: attributed(decision), reason: reason(), until: None }
}

fn request(route: Route, grants: &[Grant]) -> Request {
    Request {
        operation: Operation::Drain,
        route,
        options: wit::Options::default(),
        deadline: None,
        dry_run: false,
        grants: grants.iter().map(ToString::to_string).collect(),
    }
}

/// An object whose UID is its name.
fn item(kind: &Kind, name: &str, mut fields: Value) -> Item {
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["uid"] = name.into();
    Item::from_json(kind, &fields).unwrap()
}

fn node() -> wit::Node {
    wit::Node { ready: true, ..item(&Kind::NODE, "a", json!({})).node().unwrap().record.clone() }
}

/// Running and ready on node `a`, with 30 s of grace.
fn pod() -> wit::Pod {
    let fields = json!({"spec": {"nodeName": "a"}, "status": {"phase": "Running"}});
    let mut pod = item(&Kind::POD, "web-0", fields).pod().unwrap().record.clone();
    (pod.meta.created, pod.ready_since) = (CREATED, Some(CREATED));
    pod
}

fn in_phase(phase: &str) -> wit::Pod {
    wit::Pod { phase: phase.into(), ..pod() }
}

fn terminating(mut pod: wit::Pod) -> wit::Pod {
    pod.meta.termination = Some(wit::Termination { deadline: CREATED + 30_000, grace_seconds: 30 });
    pod
}

/// One pod, and its healthy node.
fn batch(request: Request, pod: wit::Pod) -> Batch {
    let candidate = Candidate {
        pod,
        node: Lookup::Present(0),
        budgets: Ok(Vec::new()),
        controller: Lookup::NotAsked,
        namespace: Lookup::NotAsked,
        volume_claims: Vec::new(),
        owner_peers: Lookup::NotAsked,
        label_peers: Vec::new(),
        history: wit::History::default(),
        other: Vec::new(),
    };
    let facts = wit::Facts { nodes: vec![node()], ..wit::Facts::default() };
    Batch { request, now: CREATED, pods: vec![candidate], facts }
}
