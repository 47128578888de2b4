//! Keeps the timeline, and what is lost on the way.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Model, named};
use crate::plan::{Action, Loss, Moment};
use crate::view::{Group, Item, Pod};
use crate::wit::VolumeSource;
use crate::{Reason, Subject};

/// A time in which a workload has no Ready pod.
struct Outage {
    workload: Item,
    /// None once it is over.
    since: Option<Timestamp>,
    seconds: f64,
}

pub struct Journal {
    pub start: Timestamp,
    timeline: Vec<Moment>,
    losses: Vec<Loss>,
    /// By the workload's name.
    outages: BTreeMap<String, Outage>,
}

impl Journal {
    pub fn new(start: Timestamp) -> Self {
        Self { start, timeline: Vec::new(), losses: Vec::new(), outages: BTreeMap::new() }
    }
}

/// The pods of the workload that this one belongs to.
fn replicas(workload: &Item, pod: &Pod) -> Option<Group> {
    match workload.pod_selector() {
        Some(selector) => Some(Group::selected(&pod.meta.namespace, selector)),
        None => pod.meta.controller_uid().map(|uid| Group::Controlled(uid.to_owned())),
    }
}

impl Model<'_> {
    pub(super) fn journal(&mut self, action: Action, object: Subject, detail: String) -> &mut Moment {
        let at = self.now.duration_since(self.journal.start).unsigned_abs();
        let replaces = self.newcomers.get(&object.uid).and_then(|newcomer| newcomer.replaces.clone());
        self.journal.timeline.push_mut(Moment { at, action, object, detail, grace_seconds: None, replaces })
    }

    pub fn journal_node(&mut self, action: Action, node: &str) {
        if let Some(node) = self.node(node) {
            self.journal(action, node, String::new());
        }
    }

    pub(super) fn journal_removal(&mut self, action: Action, pod: &Pod, asked: Option<u32>) {
        let (grace, own) = (Self::grace(pod, asked), pod.grace_seconds);
        let detail = match asked {
            _ if grace == own => format!("{own} s of grace"),
            Some(asked) if asked == grace => {
                let why = if self.job.grace_seconds == Some(asked) { "as asked" } else { "by policy" };
                format!("{grace} s of grace {why}, not its own {own} s")
            }
            _ => "at once, as it is not running".to_owned(),
        };
        self.journal(action, Subject::of_pod(pod), detail).grace_seconds = Some(grace);
    }

    fn lose(&mut self, pod: &Pod, reason: Reason) {
        self.journal.losses.push(self.loss_of(pod, reason));
    }

    fn loss_of(&self, pod: &Pod, reason: Reason) -> Loss {
        Loss { object: self.original(Subject::of_pod(pod)), reason, is_lasting: true }
    }

    pub(super) fn journal_unreplaced(&mut self, pod: &Pod, why: &str) {
        self.lose(pod, Reason::new("not-replaced", format!("pod {} will not come back: {why}", pod.meta)));
    }

    pub(super) fn journal_data_loss(&mut self, pod: &Pod) {
        let ephemeral = &self.details(pod).ephemeral;
        let kinds = pod.volumes.iter().filter_map(|volume| match volume.source {
            VolumeSource::EmptyDir | VolumeSource::Memory => Some(format!("emptyDir {}", volume.name)),
            _ => ephemeral.contains(&volume.name).then(|| format!("ephemeral volume {}", volume.name)),
        });
        let volumes = kinds.collect::<Vec<_>>().join(", ");
        if !volumes.is_empty() && !self.newcomers.contains_key(&pod.meta.uid) {
            self.lose(
                pod,
                Reason::new("local-data", format!("pod {} loses the data in its {volumes}", pod.meta)),
            );
        }
    }

    /// The highest of the pod's owners that has a size.
    pub(super) fn workload_of(&self, pod: &Pod) -> Option<&Item> {
        self.owners(&pod.meta).take_while(|owner| owner.replicas().is_some()).last()
    }

    pub(super) fn pods_of_workload(&self, workload: &Item, pod: &Pod) -> Vec<&Arc<Pod>> {
        replicas(workload, pod).map(|group| self.store.pods_in(&group)).unwrap_or_default()
    }

    /// Called when the pod has become healthy, or has ceased to be.
    pub(super) fn journal_health(&mut self, pod: &Pod) {
        let Some(workload) = self.workload_of(pod).cloned() else { return };
        let is_up = replicas(&workload, pod).is_some_and(|group| self.store.census(group).healthy > 0);
        let (name, outages) = (named(&workload), &mut self.journal.outages);
        if !is_up {
            outages.entry(name).or_insert(Outage { workload, since: None, seconds: 0.0 }).since =
                Some(self.now);
        } else if let Some(outage) = outages.get_mut(&name) {
            outage.seconds +=
                outage.since.take().map_or(0.0, |since| self.now.duration_since(since).as_secs_f64());
        }
    }

    /// The timeline, and the losses from the worst down.
    pub fn into_records(mut self) -> (Vec<Moment>, Vec<Loss>) {
        let outages = self.journal.outages.iter().map(|(name, Outage { workload, since, seconds })| {
            let message = match since {
                Some(_) => format!("{name} loses every Ready replica, and gets none back"),
                None => format!("{name} has no Ready replica for about {seconds:.0} s"),
            };
            let remedy = match workload.replicas() {
                Some(1) => "give it a second replica and a budget",
                _ => "give it a budget, or add --policy pace",
            };
            let reason = Reason::new("loses-every-replica", message);
            let reason = if since.is_none() { reason.remedy(remedy) } else { reason };
            Loss { object: Subject::of_item(workload), reason, is_lasting: since.is_some() }
        });
        let pending = self.stranded().into_iter().map(|pod| self.loss_of(pod, self.why_pending(pod)));
        let mut losses: Vec<_> = outages.chain(pending).collect();
        for pod in self.unfilled().cloned().collect::<Vec<_>>() {
            self.journal_unreplaced(&pod, "its StatefulSet waits for an earlier pod that will not be Ready");
        }
        losses.append(&mut self.journal.losses);
        losses.sort_by_key(|loss| (loss.reason.code == "local-data", !loss.is_lasting));
        (self.journal.timeline, losses)
    }
}
