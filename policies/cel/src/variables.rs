//! What an expression can see.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use bailiff_guest::objects::{Meta, Timestamp};
use bailiff_guest::{Candidate, Lookup, Operation};
use cel::{Context, Env, Program, Value, extensions};
use serde_json::Value as Json;

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings).expect("it is made to extend the standard library");
    Arc::new(env)
});

/// The variables that an expression names, of those that cost something to provide.
#[derive(Clone, Copy)]
pub struct Uses {
    pub pod: bool,
    pub node: bool,
    pub now: bool,
}

impl Uses {
    pub fn of(program: &Program) -> Self {
        let references = program.references();
        let [pod, node, now] = ["pod", "node", "now"].map(|name| references.has_variable(name));
        Self { pod, node, now }
    }
}

/// Without this, an object that could not be read would look like one that does not exist.
pub fn check_readable(pod: Candidate<'_>, uses: Uses) -> Result<(), String> {
    match pod.node() {
        Lookup::Unreadable(why) if uses.node => Err(format!("its node cannot be read: {why}")),
        Lookup::Present(node) if uses.node && node.meta.json.is_none() => {
            Err("its node's JSON is missing".to_owned())
        }
        _ if uses.pod && pod.meta.json.is_none() => Err("its JSON is missing".to_owned()),
        _ => Ok(()),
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
    context.add_variable_from_value("pod", object(&pod.meta));
    context
}

/// Every variable, with nothing in the objects.
pub fn blank() -> Context<'static, 'static> {
    let empty = || Value::from(HashMap::<String, Value>::new());
    let mut context = root(empty(), 0, &Operation::Drain);
    context.add_variable_from_value("pod", empty());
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
    let mut context = Context::with_env(Arc::clone(&ENV));
    context.add_variable_from_value("node", node);
    context.add_variable_from_value("now", Value::Timestamp(now.fixed_offset()));
    context.add_variable_from_value("operation", operation);
    context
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
