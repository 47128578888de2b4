//! The pods that have been on a node during its drain.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::Tick;
use crate::engine::eviction::Departures;
use crate::engine::progress::Mode;
use crate::engine::write::Purpose;
use crate::view::{Items, Pod, Selector};

struct Resident {
    /// As last seen.
    pod: Arc<Pod>,
    /// As first seen.
    arrival: Arc<Pod>,
    returns: u32,
}

/// What a pod has in common with its replacement.
#[derive(PartialEq, Eq, Hash)]
enum Lineage {
    /// By UID.
    Controller(String),
    /// An operator may put a pod back with no controller, or with a new one each time. Only a pod that ignores
    /// the cordon can come back, and few do, so this much tells them apart.
    IgnoresCordon { namespace: String, controller_kind: Option<String> },
}

fn lineages(pod: &Pod) -> impl Iterator<Item = Lineage> {
    let controller = pod.meta.controller.as_ref();
    let loose = pod.ignores_cordon.then(|| Lineage::IgnoresCordon {
        namespace: pod.meta.namespace.clone(),
        controller_kind: controller.map(|controller| controller.kind.clone()),
    });
    controller.map(|controller| Lineage::Controller(controller.uid.clone())).into_iter().chain(loose)
}

fn is_being_removed(tick: &Tick<'_>, pod: &Pod) -> bool {
    tick.attempts(&Purpose::Remove.of(&pod.meta.uid)).may_have_landed()
}

#[derive(Default)]
pub struct Roster {
    /// The job's pod selector.
    selector: Selector,
    /// By UID.
    residents: BTreeMap<String, Resident>,
    /// For each lineage that we have taken a pod from: the most returns of any such pod.
    evicted_from: HashMap<Lineage, u32>,
    pub departures: Departures,
    pub last_departure: Option<Timestamp>,
    /// When a pod last left whose replacement could come straight back.
    pub last_doubtful_departure: Option<Timestamp>,
}

impl Roster {
    pub fn new(selector: Selector) -> Self {
        Self { selector, ..Self::default() }
    }

    /// Those of the node's pods that the drain is about. One that is being removed stays so until it is gone,
    /// whatever becomes of its labels.
    pub fn members(&self, tick: &Tick<'_>, pods: &Items) -> Vec<Arc<Pod>> {
        let is_member = |pod: &&Arc<Pod>| {
            self.selector.matches(&pod.meta) || (self.contains(&pod.meta.uid) && is_being_removed(tick, pod))
        };
        pods.pods().filter(is_member).cloned().collect()
    }

    /// Reports the pods that have gone, and takes in those that have come.
    pub fn update(&mut self, tick: &mut Tick<'_>, mode: &Mode, pods: &Items) {
        let members = self.members(tick, pods);
        let mut earlier = std::mem::take(&mut self.residents);
        for resident in earlier.values().filter(|resident| is_being_removed(tick, &resident.pod)) {
            for lineage in lineages(&resident.arrival) {
                let most = self.evicted_from.entry(lineage).or_default();
                *most = resident.returns.max(*most);
            }
        }
        for pod in members {
            let (arrival, returns) = match earlier.remove(&pod.meta.uid) {
                Some(resident) => (resident.arrival, resident.returns),
                None => {
                    let before = lineages(&pod).filter_map(|lineage| self.evicted_from.get(&lineage)).max();
                    (pod.clone(), before.map_or(0, |returns| returns + 1))
                }
            };
            self.residents.insert(pod.meta.uid.clone(), Resident { pod, arrival, returns });
        }
        for Resident { pod, .. } in earlier.into_values() {
            self.last_departure = Some(tick.now);
            if pod.ignores_cordon && pod.meta.controller.is_some() {
                self.last_doubtful_departure = Some(tick.now);
            }
            self.departures.add(pod);
        }
        self.departures.report(tick, mode);
    }

    pub fn contains(&self, uid: &str) -> bool {
        self.residents.contains_key(uid)
    }

    pub fn returns(&self, pod: &Pod) -> u32 {
        self.residents.get(&pod.meta.uid).map_or(0, |resident| resident.returns)
    }

    /// The kind of the controller that the pod came with, if it has none now.
    pub fn former_controller(&self, pod: &Pod) -> Option<&str> {
        let resident = self.residents.get(&pod.meta.uid).filter(|_| pod.meta.controller.is_none())?;
        Some(&resident.arrival.meta.controller.as_ref()?.kind)
    }
}
