//! One StatefulSet across two zones, and all that has happened to its pods.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::simulator::dice::Dice;
use crate::simulator::scenario::{EPOCH, NAMESPACE, ZONE};
use crate::view::Kind;

/// Each has one node, of the same name.
const ZONES: [&str; 2] = ["east", "west"];

/// Policies spare a pod that looks unready, so only those are asked about that every usable view shows Ready.
const SETTLING_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
enum Life {
    Starting { until: Timestamp },
    Ready { since: Timestamp },
    Terminating { until: Timestamp },
}

struct Pod {
    name: String,
    uid: String,
    zone: &'static str,
    version: usize,
    life: Life,
}

/// What a watch tells.
pub struct Event {
    pub at: Timestamp,
    pub pod: Value,
    pub is_removal: bool,
}

pub struct Pods {
    pods: Vec<Pod>,
    /// A pod's version is the length of this after its last change.
    pub events: Vec<Event>,
}

impl Pod {
    fn to_json(&self) -> Value {
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "web", "controller": true});
        let ready = if matches!(self.life, Life::Starting { .. }) { "False" } else { "True" };
        let mut pod = json!({
            "metadata": {
                "namespace": NAMESPACE,
                "name": self.name,
                "uid": self.uid,
                "resourceVersion": self.version.to_string(),
                "labels": {"app": "web"},
                "ownerReferences": [owner],
            },
            "spec": {"nodeName": self.zone},
            "status": {
                "phase": "Running",
                "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": EPOCH}],
            },
        });
        if let Life::Terminating { until } = self.life {
            pod["metadata"]["deletionTimestamp"] = json!(until);
            pod["metadata"]["deletionGracePeriodSeconds"] = json!(30);
        }
        pod
    }
}

impl Pods {
    pub fn new(count: u32) -> Self {
        let pod = |place: usize| Pod {
            name: format!("web-{place}"),
            uid: format!("web-{place}/0"),
            zone: ZONES[place % ZONES.len()],
            version: 0,
            life: Life::Ready { since: EPOCH - SETTLING_TIME },
        };
        Self { pods: (0..count as usize).map(pod).collect(), events: Vec::new() }
    }

    /// A consistent list.
    pub fn list(&self, kind: &Kind) -> Vec<Value> {
        if *kind == Kind::POD {
            self.pods.iter().map(Pod::to_json).collect()
        } else if *kind == Kind::NODE {
            let metadata = |zone: &str| json!({"name": zone, "uid": zone, "labels": {ZONE: zone}});
            ZONES.map(|zone| json!({"metadata": metadata(zone), "spec": {}, "status": {}})).into()
        } else if *kind == Kind::STATEFUL_SET {
            let metadata = json!({"namespace": NAMESPACE, "name": "web", "uid": "web"});
            let spec = json!({"replicas": self.pods.len(), "selector": {"matchLabels": {"app": "web"}}});
            vec![json!({"metadata": metadata, "spec": spec, "status": {}})]
        } else {
            Vec::new()
        }
    }

    /// A consistent read.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.pods.iter().find(|pod| pod.name == name).map(Pod::to_json)
    }

    pub fn choose_settled(&self, now: Timestamp, dice: &mut Dice) -> Option<String> {
        let is_settled =
            |pod: &&Pod| matches!(pod.life, Life::Ready { since } if since + SETTLING_TIME <= now);
        dice.choose(&self.pods.iter().filter(is_settled).map(|pod| pod.name.clone()).collect::<Vec<_>>())
    }

    /// The UID of a pod that is down, and that this Ready one must be kept `apart` from, going by their zones.
    pub fn down_beside(&self, uid: &str, apart: impl Fn(&str, &str) -> bool) -> Option<&str> {
        let going = &self.pods[self.place_if_ready(uid)?];
        let is_down = |pod: &&Pod| !matches!(pod.life, Life::Ready { .. });
        self.pods.iter().filter(is_down).find(|pod| apart(going.zone, pod.zone)).map(|pod| pod.uid.as_str())
    }

    /// Returns false if it is going or gone already.
    pub fn evict(&mut self, uid: &str, now: Timestamp, dice: &mut Dice) -> bool {
        let Some(place) = self.place_if_ready(uid) else { return false };
        self.pods[place].life = Life::Terminating { until: now + dice.millis(0..=5_000) };
        self.record(place, now, false);
        true
    }

    pub fn advance(&mut self, now: Timestamp, dice: &mut Dice) {
        for place in 0..self.pods.len() {
            self.pods[place].life = match self.pods[place].life {
                Life::Starting { until } if until <= now => Life::Ready { since: now },
                Life::Terminating { until } if until <= now => {
                    self.record(place, now, true);
                    self.pods[place].uid = format!("web-{place}/{}", self.events.len());
                    // Some take longer than an approval lasts, so that only a view can tell of them.
                    let longest = if dice.chance(25) { 70_000 } else { 4_000 };
                    Life::Starting { until: now + dice.millis(0..=longest) }
                }
                _ => continue,
            };
            self.record(place, now, false);
        }
    }

    fn place_if_ready(&self, uid: &str) -> Option<usize> {
        self.pods.iter().position(|pod| pod.uid == uid && matches!(pod.life, Life::Ready { .. }))
    }

    fn record(&mut self, place: usize, at: Timestamp, is_removal: bool) {
        self.pods[place].version = self.events.len() + 1;
        self.events.push(Event { at, pod: self.pods[place].to_json(), is_removal });
    }
}
