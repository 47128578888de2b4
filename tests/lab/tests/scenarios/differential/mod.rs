//! Bailiff against the API server itself: the same request for twin objects, and the same result.
//!
//! The seeded cases call the library rather than the binary, so that ten thousand take minutes:
//! `cargo xtask test differential --cases 10000`.

mod deletes;
mod eviction_case;
mod evictions;
mod race;

use std::cell::RefCell;

use bailiff_host::{Cluster, Grant, Policies, Sandbox};
use bailiff_lab::*;
use futures::future::join_all;

use crate::embedder;

/// How many cases run at once.
const BENCHES: usize = 6;
const FAILURES_SHOWN: usize = 8;

const NODE: &str = "a";
const FINALIZER: &str = "example.com/hold";
/// Every time that a case sets itself, which tells them from the times that a request sets.
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// A lab in which nothing moves by itself, and Bailiff as a library.
struct Rig {
    lab: Lab,
    cluster: Cluster,
    policies: Policies,
}

impl Rig {
    async fn start() -> Self {
        let lab = Lab::builder().without_controllers().start().await;
        lab.add_nodes([NODE]).await;
        // The administrator is not audited, and a long run would fill the disk with its log.
        let cluster = embedder::cluster(&lab.kubeconfig(User::Admin)).await;
        let standard = Sandbox::with_cache(None).load("standard").unwrap();
        // The server asks for no grant before it takes a grace of 0.
        let policies = Policies::new(standard).allow(Grant::ForceDelete);
        Self { lab, cluster, policies }
    }

    /// Runs each seed's case in a namespace that it has to itself and must leave empty. Fails if any case
    /// does, and otherwise returns what they found.
    async fn run_cases<T>(
        &self,
        default_cases: u64,
        run: impl AsyncFn(&str, u64) -> Result<T, String>,
    ) -> Vec<T> {
        let queue = RefCell::new(seeds(default_cases));
        let next = || queue.borrow_mut().next();
        let (next, run) = (&next, &run);
        let benches = (0..BENCHES).map(|bench| async move {
            let home = format!("bench-{bench}");
            self.lab.create(namespace(&home)).await;
            let mut results = Vec::new();
            while let Some(seed) = next() {
                let result = run(&home, seed).await;
                results.push(result.map_err(|why| format!("--seed {seed} --cases 1: {why}")));
            }
            results
        });
        let results: Vec<_> = join_all(benches).await.into_iter().flatten().collect();

        let failures: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).cloned().collect();
        assert!(
            failures.is_empty(),
            "{} of {} cases differ, among them:\n\n{}",
            failures.len(),
            results.len(),
            failures[..failures.len().min(FAILURES_SHOWN)].join("\n\n"),
        );
        results.into_iter().flatten().collect()
    }

    /// An object without what tells it from its twin, or null if it is gone.
    async fn likeness(&self, kind: Kind, key: &str) -> Value {
        self.lab.find(kind, key).await.map_or(Value::Null, |object| likeness(&object))
    }

    /// Removes an object, whatever state it is in.
    async fn discard(&self, kind: Kind, key: &str) {
        let path = format!("{}?gracePeriodSeconds=0", kind.path(key));
        match self.lab.request(Method::DELETE, &path, None).await {
            Ok(object) if object["metadata"]["finalizers"].is_array() => {
                self.lab.patch(kind, key, json!({"metadata": {"finalizers": null}})).await;
            }
            Ok(_) => {}
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            Err(error) => panic!("cannot remove {key}: {error}"),
        }
    }
}

fn likeness(object: &Value) -> Value {
    let mut object = object.clone();
    let metadata = object["metadata"].as_object_mut().expect("an object has metadata");
    for field in ["name", "namespace", "uid", "resourceVersion", "managedFields"] {
        metadata.remove(field);
    }
    // Their order means nothing.
    if let Some(conditions) = object.pointer_mut("/status/conditions") {
        let by_type = conditions.as_array().into_iter().flatten();
        let by_type =
            by_type.map(|each| (each["type"].as_str().unwrap_or_default().to_owned(), each.clone()));
        *conditions = Value::Object(by_type.collect());
    }
    blur_times(&mut object);
    object
}

fn blur_times(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(blur_times),
        Value::Array(items) => items.iter_mut().for_each(blur_times),
        Value::String(text) if text.as_str() != LONG_AGO && text.parse::<jiff::Timestamp>().is_ok() => {
            *text = "recent".to_owned();
        }
        _ => {}
    }
}

/// Fails with a line for each field that differs.
fn compare(expected: &Value, actual: &Value) -> Result<(), String> {
    fn walk(path: &str, expected: &Value, actual: &Value, lines: &mut Vec<String>) {
        match (expected.as_object(), actual.as_object()) {
            _ if expected == actual => {}
            (Some(these), Some(those)) => {
                for key in these.keys().chain(those.keys().filter(|key| !these.contains_key(*key))) {
                    walk(&format!("{path}.{key}"), &expected[key], &actual[key], lines);
                }
            }
            _ => lines.push(format!("{path} should be {expected}, but is {actual}")),
        }
    }
    let mut lines = Vec::new();
    walk("", expected, actual, &mut lines);
    if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
}
