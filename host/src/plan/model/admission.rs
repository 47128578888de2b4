//! The webhooks and admission policies that have a say in a pod's going.

use std::sync::Arc;

use super::{Doubt, Model};
use crate::Reason;
use crate::engine::write::{Outcome, Refusal};
use crate::snapshot::installation::is_registration;
use crate::view::{Hook, Item, Kind, Pod};
use crate::wit::Route;

fn is_own(configuration: &Item, route: &Route) -> bool {
    *route == Route::Api && is_registration(configuration)
}

impl Model<'_> {
    pub(super) fn admit(&mut self, pod: &Arc<Pod>, route: &Route, grace: Option<u32>) -> Result<(), Outcome> {
        let hooks = self.hooks_on(pod, route);
        let is_reviewed = hooks.iter().any(|(configuration, _)| is_own(configuration, route));
        let unplayable = self.unplayable(hooks, route);
        if is_reviewed && let Some(reason) = self.review(pod, grace) {
            return Err(Outcome::Refused(Refusal::Admission, reason));
        }
        let refusing = unplayable.into_iter().find(|hook| !self.likely(Doubt::EvictionWebhook, hook, pod));
        refusing
            .map_or(Ok(()), |hook| Err(Outcome::Refused(Refusal::Admission, Reason::new("webhook", hook))))
    }

    /// A sentence for each that may have a say in the pod's going by this route, and that the model cannot play.
    pub(super) fn hooks(&self, pod: &Pod, route: &Route) -> Vec<String> {
        self.unplayable(self.hooks_on(pod, route), route)
    }

    fn unplayable(&self, hooks: Vec<(&Item, &Hook)>, route: &Route) -> Vec<String> {
        let what = if *route == Route::Api { "evictions" } else { "deletes" };
        let mut sentences = Vec::new();
        for (configuration, hook) in hooks {
            let sentence = format!("{} ({}) has a say in {what}", hook.name, configuration.kind().name);
            if !is_own(configuration, route) {
                sentences.push(sentence);
            } else if let Err(why) = self.installed_webhook() {
                sentences.push(format!("{sentence}, and cannot be played: {why}"));
            }
        }
        for kind in &Kind::ADMISSION {
            let unread = self.snapshot.why_unreadable(kind);
            sentences.extend(unread.map(|why| format!("a {} may have a say in {what}: {why}", kind.name)));
        }
        sentences
    }

    /// Each with the object that configures it.
    fn hooks_on(&self, pod: &Pod, route: &Route) -> Vec<(&Item, &Hook)> {
        let namespace = self.store.get(&Kind::NAMESPACE, "", &pod.meta.namespace).map(Item::meta);
        let namespace = namespace.filter(|namespace| !self.baseline.stand_ins.contains(&namespace.uid));
        let applies = |hook: &&Hook| {
            let takes_it = if *route == Route::Api { hook.takes_evictions } else { hook.takes_deletes };
            takes_it && namespace.is_none_or(|namespace| hook.namespaces.matches(namespace))
        };
        let mut found = Vec::new();
        for configuration in Kind::ADMISSION.iter().flat_map(|kind| self.store.all(kind)) {
            found.extend(configuration.hooks().iter().filter(applies).map(|hook| (configuration, hook)));
        }
        found
    }
}
