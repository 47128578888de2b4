//! What each user asked of the API server, from its audit log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::process::read_so_far;
use crate::users::User;
use crate::wait::POLL_INTERVAL;

pub(crate) const LOG: &str = "audit.log";
const WRITE_VERBS: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];
/// A reply can reach its client just before it is logged.
const REPLY_LOGGED_WITHIN: Duration = Duration::from_secs(1);

/// One request. Text that does not apply to it is empty.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    /// Kubernetes' verb, such as `list`, `watch` or `create`.
    pub verb: String,
    /// The plural, such as `pods`.
    pub resource: String,
    /// Such as `eviction` or `status`.
    pub subresource: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The path and the query.
    pub uri: String,
    /// What the client called itself.
    pub agent: String,
    /// The reply's HTTP status, if there has been a reply.
    pub code: Option<u16>,
    /// When the API server received it.
    pub time: Timestamp,
    /// What a write sent. Null for a read.
    pub body: Value,
}

impl AuditEntry {
    /// Whether it tried to change something, even as a dry run. An access review only asks.
    pub fn is_write(&self) -> bool {
        WRITE_VERBS.contains(&self.verb.as_str()) && !self.resource.ends_with("reviews")
    }

    /// Whether it posted an Eviction.
    pub fn is_eviction(&self) -> bool {
        self.subresource == "eviction"
    }

    /// Whether it was a dry run, by its query or by its delete options.
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=All")
            || self.body["dryRun"][0] == "All"
            || self.body["deleteOptions"]["dryRun"][0] == "All"
    }

    /// Whether the server accepted it.
    pub fn succeeded(&self) -> bool {
        self.code.is_some_and(|code| code < 300)
    }

    fn from_event(event: &Value) -> Self {
        let text =
            |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            uri: text("/requestURI"),
            agent: text("/userAgent"),
            code: event["responseStatus"]["code"].as_u64().and_then(|code| u16::try_from(code).ok()),
            time: text("/requestReceivedTimestamp").parse().expect("an audit event has a time"),
            body: event["requestObject"].clone(),
        }
    }
}

impl Lab {
    /// Every request that `user` has made, in order of arrival.
    pub async fn requests(&self, user: User) -> Vec<AuditEntry> {
        assert_ne!(user, User::Admin, "the administrator is not audited");
        let since = Instant::now();
        loop {
            let entries = parse(&read_so_far(&self.folder().join(LOG)), user);
            if entries.iter().all(|entry| entry.code.is_some()) || since.elapsed() > REPLY_LOGGED_WITHIN {
                return entries;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The writes that `user` has attempted, refused ones and dry runs included, in order of arrival.
    pub async fn writes(&self, user: User) -> Vec<AuditEntry> {
        self.requests(user).await.into_iter().filter(AuditEntry::is_write).collect()
    }
}

pub(crate) fn policy() -> Value {
    let users: Vec<_> = User::ALL.into_iter().filter(|&user| user != User::Admin).map(User::name).collect();
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [
            {"level": "Request", "users": users, "verbs": WRITE_VERBS},
            {"level": "Metadata", "users": users},
        ],
    })
}

/// A request is logged at each stage. The first gives its place, and the last says the most.
fn parse(log: &str, user: User) -> Vec<AuditEntry> {
    let mut entries = Vec::new();
    let mut places = HashMap::new();
    // A line that does not parse is still being written, or its server was killed.
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    for event in events.filter(|event| event["user"]["username"] == user.name()) {
        let entry = AuditEntry::from_event(&event);
        let place = *places.entry(event["auditID"].to_string()).or_insert(entries.len());
        if place == entries.len() {
            entries.push(entry);
        } else {
            entries[place] = entry;
        }
    }
    entries
}
