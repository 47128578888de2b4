//! Follows a pod's wait to its root. The model knows more of a pod than the pod reports.

use super::filters::{Filters, Misfit};
use super::{Model, named};
use crate::chain::{self, Root};
use crate::kubernetes::quantity;
use crate::view::Pod;
use crate::{Reason, Subject};

/// Only this has Kubernetes delete the pods of a node whose kubelet does not answer.
const GIVE_UP: &str =
    "if the machine is off, taint it node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";

impl Model<'_> {
    /// The budget or else the workload that the pod waits for, and the root if one is known. None if the pod
    /// waits for something else than other pods.
    pub fn follow(&self, waiting: &Subject, reason: &Reason) -> Option<(Subject, Option<Root>)> {
        let pod = self.pod(waiting)?;
        if !(chain::awaits_pods(reason) || (reason.code == "webhook" && self.webhook_awaits_pods(pod))) {
            return None;
        }
        let budgets = self.budgets_of(pod);
        let (holder, pods) = match budgets.iter().min_by_key(|budget| budget.disruptions_allowed) {
            Some(budget) => (Subject::of(budget.target()), self.store.pods_under(budget)),
            None => {
                let workload = self.workload_of(pod)?;
                (Subject::of_item(workload), self.pods_of_workload(workload, pod))
            }
        };
        let root = chain::awaited(pods).map(|awaited| self.root(awaited));
        Some((holder, root.or_else(|| self.failure_to_create(pod))))
    }

    /// What the pod's owners say, if they fail to make another like it.
    fn failure_to_create(&self, pod: &Pod) -> Option<Root> {
        self.owners(&pod.meta).find_map(|owner| {
            let why = self.snapshot.details.controllers.get(&owner.meta().uid)?.failure.as_ref()?;
            let trouble = format!("{} fails to create: {why}", named(owner));
            let remedy = Some("lift what refuses it, such as a quota or an admission rule".to_owned());
            Some(Root { trouble, remedy, ..Root::missing() })
        })
    }

    /// Whether the pod was on its way out before the model began.
    pub fn was_terminating(&self, pod: &Subject) -> bool {
        let before = self.pod(pod).and_then(|pod| self.snapshot.store.current(&pod.meta));
        before.is_some_and(|pod| pod.is_terminating())
    }

    fn root(&self, pod: &Pod) -> Root {
        let exists = !self.newcomers.contains_key(&pod.meta.uid);
        // The node that the model has picked for a pod is no fact about it.
        let unscheduled = self.snapshot.store.current(&pod.meta);
        let unscheduled = unscheduled.filter(|it| it.node_name.is_none() && it.trouble.is_none());
        let reported = unscheduled.map_or_else(|| Root::of(pod), |it| Root::of(it));
        // Nobody can look up a pod that the model has made.
        let (subject, remedy) = if exists { (reported.pod, reported.remedy) } else { (None, None) };
        let root = Root { pod: subject, name: self.describe(pod), remedy, ..reported };
        let is_it = |other: &Pod| other.meta.uid == pod.meta.uid;
        if self.scheduler.pending.iter().any(|other| is_it(other)) && self.search(pod).fitting.is_empty() {
            let trouble = format!("fits no node: {}", self.misfits(pod));
            Root { code: "stays-pending", trouble, remedy: self.why_pending(pod).remedy, ..root }
        } else if self.attaching.iter().any(|other| is_it(other)) {
            let trouble = "needs a ReadWriteOnce volume that another node has".to_owned();
            let remedy = Some("move the pods that share it together".to_owned());
            Root { code: "volume-attached", trouble, remedy, ..root }
        } else if matches!(root.code, "not-ready" | "terminating") && !self.is_on_ready_node(pod) {
            let (state, otherwise) = if pod.is_terminating() {
                ("is stopping", GIVE_UP)
            } else {
                ("is", "otherwise drain it too")
            };
            let node = pod.node_name.as_deref().unwrap_or_default();
            let trouble = format!("{state} on {node}, which is not Ready");
            let remedy = Some(format!("bring that node back; {otherwise}"));
            Root { code: "node-not-ready", trouble, remedy, ..root }
        } else {
            root
        }
    }

    /// Names the node that lacks least, if any lacks only room, and counts the others.
    fn misfits(&self, pod: &Pod) -> String {
        let (filters, requests) = (Filters::new(self, pod), &self.details(pod).demands.requests);
        let shortfalls = self.scheduler.sites().iter().filter_map(|site| {
            let Err(Misfit::Lacks(resource)) = filters.check(site) else { return None };
            let (asked, free) = (requests.of(resource), site.free(resource)?);
            Some((asked.saturating_sub(free), asked, resource, &site.node.meta.name))
        });
        let share = |lacking: i64, asked: i64| lacking as f64 / asked as f64;
        let nearest = shortfalls.min_by(|a, b| share(a.0, a.1).total_cmp(&share(b.0, b.1)));

        let mut counts = self.search(pod).misfits;
        let nearest = nearest.map(|(lacking, _, resource, node)| {
            counts.entry(Misfit::Lacks(resource)).and_modify(|nodes| *nodes -= 1);
            match resource {
                "pods" => format!("{node} is full of pods"),
                _ => format!("{node} is short of {} {resource}", quantity::written(resource, lacking)),
            }
        });
        let counts = counts.iter().filter(|(_, nodes)| **nodes > 0);
        let counts = counts.map(|(misfit, nodes)| format!("{nodes} {misfit}")).collect::<Vec<_>>().join(", ");
        match nearest {
            Some(nearest) if counts.is_empty() => nearest,
            Some(nearest) => format!("{nearest}; of the others, {counts}"),
            None => counts,
        }
    }
}
