//! The pods that have been on a node during its drain.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::Turn;
use crate::engine::evictor::Evictor;
use crate::event::{State, Subject};
use crate::view::{Items, Pod};

struct Resident {
    pod: Arc<Pod>,
    returns: u32,
}

#[derive(Default)]
pub struct Roster {
    /// By UID.
    residents: BTreeMap<String, Resident>,
    /// For each controller that we have taken a pod from, by UID: the most returns of any such pod.
    evicted_from: HashMap<String, u32>,
    pub last_departure: Option<Timestamp>,
    /// When a pod last left whose replacement could come straight back.
    pub last_doubtful_departure: Option<Timestamp>,
}

impl Roster {
    /// Reports the pods that have gone, and takes in those that have come.
    pub fn update(&mut self, turn: &mut Turn<'_>, evictor: &Evictor, pods: &Items) {
        self.residents.retain(|_, Resident { pod, returns }| {
            let end = evictor.end_of(turn, pod);
            if let Some(controller) = pod.meta.controller_uid().filter(|_| end != State::Gone) {
                let most = self.evicted_from.entry(controller.to_owned()).or_default();
                *most = (*returns).max(*most);
            }
            let is_here = pods.current(&pod.meta).is_some();
            if !is_here {
                turn.report(Subject::of_pod(pod), end, None);
                self.last_departure = Some(turn.now);
                if pod.ignores_cordon && pod.meta.controller.is_some() {
                    self.last_doubtful_departure = Some(turn.now);
                }
            }
            is_here
        });
        for pod in pods.pods() {
            if !self.contains(&pod.meta.uid) {
                let earlier =
                    pod.meta.controller_uid().and_then(|controller| self.evicted_from.get(controller));
                let resident =
                    Resident { pod: pod.clone(), returns: earlier.map_or(0, |returns| returns + 1) };
                self.residents.insert(pod.meta.uid.clone(), resident);
            }
        }
    }

    pub fn contains(&self, uid: &str) -> bool {
        self.residents.contains_key(uid)
    }

    pub fn returns(&self, pod: &Pod) -> u32 {
        self.residents.get(&pod.meta.uid).map_or(0, |resident| resident.returns)
    }
}
