//! Where everything stands, told to the caller only when it changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::event::{Change, Conclusion, NodeStatus, Reason, Report, State, Status, Subject};

/// A budget passes through several states within milliseconds of an eviction. A reason for waiting is
/// only told once it has lasted this long.
const STEADY: Duration = Duration::from_millis(200);

/// Beyond this many, as in work that never ends, a warning may be given again.
const MAX_WARNINGS: usize = 10_000;

/// A namespace, a name, a kind and a UID.
type Key = (Option<String>, String, String, String);

struct Line {
    status: Status,
    since: Timestamp,
    told: Option<Status>,
}

#[derive(Default)]
pub struct Board {
    /// Whether a wait is followed to its root, which takes reads that no decision needs.
    pub tells_roots: bool,
    objects: BTreeMap<Key, Line>,
    /// Those that may have something to tell, so that the many which are done cost a tick nothing.
    untold: BTreeSet<Key>,
    nodes: BTreeMap<String, NodeStatus>,
    warnings: HashSet<String>,
    changes: Vec<Change>,
}

impl Board {
    pub fn object(&mut self, status: Status, now: Timestamp) {
        let Subject { namespace, name, kind, uid, .. } = &status.object;
        let key = (namespace.clone(), name.clone(), kind.clone(), uid.clone());
        if self.objects.get(&key).is_some_and(|line| line.status == status) {
            return;
        }
        let told = self.objects.remove(&key).and_then(|line| line.told);
        let mut line = Line { status, since: now, told };
        let is_shifting = line.told.as_ref().is_some_and(|told| told.state == line.status.state);
        if line.status.state != State::Waiting && !is_shifting {
            line.tell(&mut self.changes);
        } else {
            self.untold.insert(key.clone());
        }
        self.objects.insert(key, line);
    }

    pub fn node(&mut self, status: NodeStatus) {
        if self.nodes.insert(status.node.clone(), status.clone()).as_ref() != Some(&status) {
            self.changes.push(Change::Node(status));
        }
    }

    pub fn warn(&mut self, reason: &Reason) {
        if self.warnings.len() >= MAX_WARNINGS {
            self.warnings.clear();
        }
        if self.warnings.insert(reason.message.clone()) {
            self.changes.push(Change::Warning { reason: reason.clone() });
        }
    }

    pub fn warn_all(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        reasons.into_iter().for_each(|reason| self.warn(&reason));
    }

    pub fn tell(&mut self, change: Change) {
        self.changes.push(change);
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Status> {
        let statuses = self.objects.values().map(|line| &line.status);
        statuses.filter(move |status| status.object.node.as_deref() == Some(node))
    }

    /// Why the node is in its state.
    pub fn reason_of(&self, node: &str) -> Option<&Reason> {
        self.nodes.get(node)?.reason.as_ref()
    }

    /// For work that never ends. What has not been told yet still is.
    pub fn forget_objects(&mut self, is_spent: impl Fn(&Status) -> bool) {
        let spent = self.objects.extract_if(.., |_, line| is_spent(&line.status));
        for (_, mut line) in spent {
            line.tell(&mut self.changes);
        }
    }

    pub fn forget_pods_on(&mut self, node: &str) {
        self.objects.retain(|_, line| line.status.object.node.as_deref() != Some(node));
    }

    pub fn forget_node(&mut self, node: &str) {
        self.forget_pods_on(node);
        self.nodes.remove(node);
    }

    /// Tells at once all that has not been told, so that it comes before an ending.
    pub fn flush(&mut self) {
        for key in std::mem::take(&mut self.untold) {
            if let Some(line) = self.objects.get_mut(&key) {
                line.tell(&mut self.changes);
            }
        }
    }

    /// What there is to tell now, and when there will be more.
    pub fn take(&mut self, now: Timestamp) -> (Vec<Change>, Option<Timestamp>) {
        let mut next: Option<Timestamp> = None;
        self.untold.retain(|key| {
            let Some(line) = self.objects.get_mut(key) else { return false };
            let steady = line.since + STEADY;
            if steady <= now {
                line.tell(&mut self.changes);
            }
            let is_untold = line.told.as_ref() != Some(&line.status);
            next = next.into_iter().chain(is_untold.then_some(steady)).min();
            is_untold
        });
        (std::mem::take(&mut self.changes), next)
    }

    pub fn report(&self, conclusion: Conclusion) -> Report {
        let statuses = self.objects.values().map(|line| &line.status);
        Report {
            conclusion,
            nodes: self.nodes.values().cloned().collect(),
            remaining: statuses.filter(|status| !status.state.is_settled()).cloned().collect(),
        }
    }
}

impl Line {
    fn tell(&mut self, changes: &mut Vec<Change>) {
        if self.told.as_ref() != Some(&self.status) {
            changes.push(Change::Object(self.status.clone()));
            self.told = Some(self.status.clone());
        }
    }
}
