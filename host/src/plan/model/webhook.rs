//! Bailiff's own webhook, which puts each eviction to the policies that it is installed with.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::Model;
use crate::engine::review::{self, Application, Ledger, Reviews};
use crate::policy::JobPolicies;
use crate::snapshot::installation::{Server, is_own};
use crate::view::{Item, Kind, Pod, Query};
use crate::wit::eviction::Decision;
use crate::{Reason, Review, Sandbox, Snapshot, chain, wit};

pub struct Installed {
    server: Server,
    /// None if it only reports.
    policies: Option<JobPolicies>,
}

impl Installed {
    /// The error says why it cannot be played.
    fn load(snapshot: &Snapshot, sandbox: &Sandbox) -> Result<Self, String> {
        let installation = &snapshot.details.installation;
        let server = installation.server()?.clone();
        if server.only_reports() {
            return Ok(Self { server, policies: None });
        }
        let policies = installation.policies(&server, sandbox)?;
        let policies = Reviews::policies(&policies).map_err(|error| error.to_string())?;
        let unkept = policies.kinds_with_json().find(|kind| !snapshot.keeps_json(kind));
        match unkept {
            Some(kind) => {
                Err(format!("its policies read the JSON of each {}, and the drain's do not", kind.name))
            }
            None => Ok(Self { server, policies: Some(policies) }),
        }
    }
}

/// An eviction that it has refused.
struct Refused {
    pod: Arc<Pod>,
    at: Timestamp,
    /// When a policy may think otherwise, though nothing has changed.
    until: Option<Timestamp>,
    /// Whether the policy waits for no more than some pods to be Ready.
    awaits_pods: bool,
}

#[derive(Default)]
pub struct Webhook<'a> {
    /// None if it is not registered.
    installed: Option<&'a Result<Installed, String>>,
    /// By the pod's UID.
    refused: BTreeMap<String, Refused>,
    is_played: bool,
}

impl<'a> Model<'a> {
    pub fn install_webhook(&mut self, sandbox: &Sandbox) {
        let (snapshot, baseline) = (self.snapshot, self.baseline);
        if snapshot.details.installation.is_registered() {
            self.webhook.installed =
                Some(baseline.webhook.get_or_init(|| Installed::load(snapshot, sandbox)));
        }
    }

    /// The error says why it cannot be played at this moment.
    pub(super) fn installed_webhook(&self) -> Result<&'a Installed, &'a str> {
        let installed =
            self.webhook.installed.ok_or("it is not installed")?.as_ref().map_err(String::as_str)?;
        let Server { namespace, name, .. } = &installed.server;
        let selector = self.store.get(&Kind::DEPLOYMENT, namespace, name).and_then(Item::pod_selector);
        let replicas = selector.map(|selector| self.store.select(namespace, selector)).unwrap_or_default();
        if replicas.iter().any(|pod| pod.is_healthy()) {
            Ok(installed)
        } else {
            Err("no replica of it is Ready")
        }
    }

    /// Why it refuses the eviction, if it does and can be played.
    pub(super) fn review(&mut self, pod: &Arc<Pod>, grace_seconds: Option<u32>) -> Option<Reason> {
        self.webhook.refused.remove(&pod.meta.uid);
        let Installed { server, policies } = self.installed_webhook().ok()?;
        self.webhook.is_played = true;
        let is_exempt = pod.is_terminating() || (pod.meta.namespace == server.namespace && is_own(&pod.meta));
        let policies = policies.as_ref().filter(|_| !is_exempt)?;

        let review = Review { grace_seconds, ..Review::new(&pod.meta.namespace, &pod.meta.name) };
        let (now, node) =
            (self.now, pod.node_name.as_deref().and_then(|name| self.stored_node(name)).cloned());
        let answer = |query: &Query| Some(self.answer(query));
        let batch = review::batch_for(policies, &review, pod, node.as_ref(), now, answer)?;
        let (why, until) = objection(policies, &batch, pod, now)?;
        let until = until.map(wit::time).filter(|until| *until > now);
        let refused = Refused { pod: pod.clone(), at: now, until, awaits_pods: chain::awaits_pods(&why) };
        self.webhook.refused.insert(pod.meta.uid.clone(), refused);
        let message = format!("Bailiff's webhook refuses it: {}", why.message);
        Some(Reason { code: "webhook".to_owned(), message, ..why })
    }

    /// Whether its last refusal of the pod was for want of other Ready pods.
    pub(super) fn webhook_awaits_pods(&self, pod: &Pod) -> bool {
        self.webhook.refused.get(&pod.meta.uid).is_some_and(|refused| refused.awaits_pods)
    }

    /// From when it may allow an eviction that it has refused.
    pub fn next_review(&self) -> Option<Timestamp> {
        let stays = |pod: &Pod| self.store.current(&pod.meta).is_some_and(|pod| !pod.is_terminating());
        let waiting = self.webhook.refused.values().filter(|refused| stays(&refused.pod));
        waiting.filter_map(|it| if self.last_change >= it.at { Some(self.now) } else { it.until }).min()
    }

    /// What it means to have played the webhook, if it was.
    pub fn webhook_assumption(&self) -> Option<Reason> {
        let installed = self.webhook.installed.filter(|_| self.webhook.is_played)?.as_ref().ok()?;
        let Server { namespace, name, .. } = &installed.server;
        let message = format!(
            "Bailiff's webhook answers as Deployment {namespace}/{name} is configured, with this release's policies"
        );
        Some(Reason::new("own-webhook", message))
    }
}

/// With the time for which the policies' ruling holds.
fn objection(
    policies: &JobPolicies,
    batch: &wit::Batch,
    pod: &Pod,
    now: Timestamp,
) -> Option<(Reason, Option<i64>)> {
    let each = match policies.set.judge(batch) {
        Ok(mut rulings) => rulings.swap_remove(0),
        Err(error) => return Some((Reason::new("error", error.to_string()), None)),
    };
    if !matches!(*each.ruling.decision, Decision::Allow) {
        return Some((each.ruling.reason, each.ruling.until));
    }
    // The model shows each approved pod going before the next is judged, so no approval is left to count.
    let full = Ledger::default().check(&Application::new(pod.target(), each.claims, now), now).err()?;
    Some((full, each.ruling.until))
}
