//! A view and a log of writes to tick against, with no driver.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Tick;
use super::attempts::WriteLog;
use super::board::Board;
use super::tasks::Tasks;
use super::write::{Outcome, Purpose};
use crate::policy::{Attributed, Author};
use crate::view::{Budget, Item, Kind, Node, Pod, Query, Unreadable, Update, View};
use crate::wit;
use crate::wit::eviction::{Claim, Share, Usage};

pub fn second(seconds: u64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + Duration::from_secs(seconds)
}

fn item(kind: &Kind, name: &str, mut json: Value) -> Item {
    json["metadata"] = json!({"namespace": "shop", "name": name, "uid": name, "resourceVersion": "1"});
    Item::from_json(kind, &json).unwrap()
}

pub fn pod(name: &str) -> Arc<Pod> {
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    item(&Kind::POD, name, json!({"spec": {}, "status": status})).pod().unwrap().clone()
}

/// It is Ready.
pub fn node(name: &str) -> Arc<Node> {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let json = json!({"metadata": {"name": name, "uid": name, "resourceVersion": "1"}, "spec": {}, "status": status});
    Item::from_json(&Kind::NODE, &json).unwrap().node().unwrap().clone()
}

pub fn terminating(name: &str) -> Arc<Pod> {
    let mut pod = pod(name);
    Arc::make_mut(&mut pod).record.meta.termination =
        Some(wit::Termination { deadline: 0, grace_seconds: 30 });
    pod
}

/// The budget `web`, with entries for these pods.
pub fn budget(room: u32, disrupted: &[&str]) -> Arc<Budget> {
    let entries: Value = disrupted.iter().map(|pod| (*pod, json!(second(0)))).collect();
    let status = json!({"disruptionsAllowed": room, "disruptedPods": entries});
    item(&Kind::BUDGET, "web", json!({"spec": {"selector": {}}, "status": status})).budget().unwrap().clone()
}

pub fn of_budget(capacity: u32) -> Usage {
    Usage::Budget(Share { key: "web".to_owned(), capacity })
}

pub fn of_key(capacity: u32) -> Usage {
    Usage::Units(Share { key: "web".to_owned(), capacity })
}

pub fn by_policy<T>(value: T) -> Attributed<T> {
    Attributed { by: Author { name: "test".into(), digest: "sha256:0".into() }, value }
}

/// Its reason has the code `full`.
pub fn claim(usage: Usage) -> Attributed<Claim> {
    let when_full = wit::Reason { code: "full".to_owned(), message: "no room".to_owned(), remedy: None };
    by_policy(Claim { usage, when_full })
}

pub fn pods() -> Query {
    Query::all(Kind::POD)
}

pub fn budgets() -> Query {
    Query::all(Kind::BUDGET).in_namespace("shop")
}

#[derive(Default)]
pub struct Bench {
    view: View,
    board: Board,
    log: WriteLog,
    tasks: Tasks,
}

impl Bench {
    pub fn list(&mut self, query: &Query, at: u64, items: impl IntoIterator<Item = Item>) {
        self.view.apply(query, Update::Listed { begun: second(at), items: Ok(items.into_iter().collect()) });
    }

    pub fn fail_to_list(&mut self, query: &Query, why: Unreadable) {
        self.view.apply(query, Update::Listed { begun: second(0), items: Err(why) });
    }

    /// The pod's removal was sent at second 1 and, if it has an outcome, answered at second 2.
    pub fn remove(&mut self, pod: &str, basis: &str, outcome: Option<Outcome>) {
        self.log.begin(Purpose::Remove.of(pod), basis.to_owned(), second(1));
        if let Some(outcome) = outcome {
            self.log.record(Purpose::Remove.of(pod), outcome, second(2));
        }
    }

    pub fn at(&mut self, seconds: u64) -> Tick<'_> {
        Tick::new(second(seconds), &self.view, &mut self.board, &mut self.log, &mut self.tasks)
    }
}
