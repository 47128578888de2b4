//! What an expression can see.

use std::collections::HashMap;
use std::rc::Rc;

use bailiff_guest::objects::{Meta, Timestamp};
use bailiff_guest::selection::NodeCandidate;
use bailiff_guest::{Candidate, Lookup, Lookups, Operation};
use cel::{Context, Value};
use serde_json::{Value as Json, json};

use crate::condition::Failure;
use crate::library;
use crate::shape::Shape;
use crate::spelling::nearest;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variable {
    Pod,
    Node,
    Namespace,
    Now,
    Operation,
}

impl Variable {
    const ALL: [Self; 5] = [Self::Pod, Self::Node, Self::Namespace, Self::Now, Self::Operation];

    /// Says what to write if there is none, which may be one of the `others` in scope.
    pub fn named(name: &str, others: Vec<&str>) -> Result<Self, String> {
        Self::ALL.into_iter().find(|variable| variable.name() == name).ok_or_else(|| {
            let mut names = others;
            names.extend(Self::ALL.map(Self::name));
            match nearest(name, &names) {
                Some(meant) => format!("there is no variable {name}; write {meant}"),
                None => format!("there is no variable {name}; the variables are {}", names.join(", ")),
            }
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pod => "pod",
            Self::Node => "node",
            // As in Kubernetes' admission policies, since CEL reserves `namespace`.
            Self::Namespace => "namespaceObject",
            Self::Now => "now",
            Self::Operation => "operation",
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Pod => Shape::Record("Pod"),
            Self::Node => Shape::Record("Node"),
            Self::Namespace => Shape::Record("NamespaceObject"),
            Self::Now | Self::Operation => Shape::Scalar,
        }
    }

    /// What the host must look up for it.
    pub fn lookups(self) -> Lookups {
        match self {
            Self::Pod => Lookups::OBJECT_JSON,
            Self::Node => Lookups::NODE_JSON,
            Self::Namespace => Lookups::NAMESPACE,
            Self::Now | Self::Operation => Lookups::empty(),
        }
    }

    /// Without this, an object that could not be read would look like one that does not exist.
    pub fn check_readable(self, pod: Candidate<'_>) -> Result<(), Failure> {
        let (kind, why) = match (self, pod.node(), pod.namespace()) {
            (Self::Pod, ..) if pod.meta.json.is_none() => ("pod", "its JSON is missing"),
            (Self::Node, Lookup::Present(node), _) if node.meta.json.is_none() => {
                ("node", "its JSON is missing")
            }
            (Self::Node, Lookup::Unreadable(why), _) => ("node", why),
            (Self::Namespace, _, Lookup::Unreadable(why)) => ("namespace", why),
            // A namespace outlives its pods, so the view is behind, or a file lacks it.
            (Self::Namespace, _, Lookup::Absent) => ("namespace", "it was not found"),
            _ => return Ok(()),
        };
        Err(Failure::unreadable(kind, why))
    }
}

/// All that the pods of one node share.
pub fn of_node(pod: Candidate<'_>) -> Rc<Context<'static, 'static>> {
    pod.batch().once(pod.node_name.as_deref().unwrap_or_default(), || {
        let node = pod.node().present().map_or(Value::Null, |node| object(&node.meta));
        root(node, pod.now(), &pod.request().operation)
    })
}

pub fn of_pod<'a>(shared: &'a Context<'static, 'static>, pod: Candidate<'_>) -> Context<'a, 'static> {
    let mut context = shared.new_inner_scope();
    context.add_variable_from_value(Variable::Pod.name(), object(&pod.meta));
    if let Some(meta) = pod.namespace().present() {
        context.add_variable_from_value(Variable::Namespace.name(), namespace(meta));
    }
    context
}

/// All that a rule about nodes can see.
pub fn of_candidate(node: NodeCandidate<'_>) -> Context<'static, 'static> {
    root(object(&node.meta), node.now(), &node.fleet().request().operation)
}

/// Every variable, with nothing in the objects.
pub fn blank() -> Context<'static, 'static> {
    let empty = || Value::from(HashMap::<String, Value>::new());
    let mut context = root(empty(), 0, &Operation::Drain);
    context.add_variable_from_value(Variable::Pod.name(), empty());
    context.add_variable_from_value(Variable::Namespace.name(), empty());
    context
}

fn root(node: Value, now: Timestamp, operation: &Operation) -> Context<'static, 'static> {
    let now = chrono::DateTime::from_timestamp_millis(now).unwrap_or_default();
    let operation = match operation {
        Operation::Drain => "drain",
        Operation::Evict => "evict",
        Operation::Delete => "delete",
        Operation::Sweep => "sweep",
        Operation::Review => "review",
        Operation::Other(name) => name.as_str(),
    };
    let mut context = library::context();
    context.add_variable_from_value(Variable::Node.name(), node);
    context.add_variable_from_value(Variable::Now.name(), Value::Timestamp(now.fixed_offset()));
    context.add_variable_from_value(Variable::Operation.name(), operation);
    context
}

/// The host has no JSON of a namespace to give.
fn namespace(meta: &Meta) -> Value {
    let map = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Json>();
    let (labels, annotations) = (map(&meta.labels), map(&meta.annotations));
    convert(json!({"metadata": {"name": meta.name, "labels": labels, "annotations": annotations}}))
}

fn object(meta: &Meta) -> Value {
    let parse = |json: &str| serde_json::from_str::<Json>(json).expect("the host gives valid JSON");
    meta.json.as_deref().map(parse).map_or(Value::Null, convert)
}

/// Whole numbers become `int`, as in Kubernetes. The library's conversion gives `uint`, on which `+ 1` fails.
fn convert(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => {
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float)).unwrap_or(Value::Null)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, convert(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
