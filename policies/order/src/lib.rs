//! Rules that give pods a wave or a grace, leave them alone, or wait for them to finish.

use std::num::NonZeroU32;

use bailiff_guest::drain::{Decision, Site, Verdict};
use bailiff_guest::{
    Candidate, Deletion, Drain, Needs, Operation, Policy, Reason, Request, Scope, SettingsError, deletion,
};
use serde::Deserialize;

/// After the wave of system-critical pods, which may depend on a node's agents as much as any.
const DAEMON_SET_WAVE: i32 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rule {
    name: String,
    #[serde(default, rename = "match")]
    scope: Scope,
    #[serde(default)]
    daemon_sets: bool,
    #[serde(default)]
    action: Action,
    wave: Option<i32>,
    grace_seconds: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Action {
    #[default]
    Evict,
    Leave,
    Wait,
}

impl Policy for Order {
    const NAME: &str = "order";
    const SETTINGS_HELP: &str = "\
rules: a list, of which the first that matches a pod applies
  name: what reasons call the rule
  match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)
  daemonSets: whether the rule is about DaemonSet pods, in place of all others (false)
  action: evict, leave, or wait until the pod has finished (evict)
  wave: lower waves go first; most pods are in 0, critical ones in 100 (unchanged, or 200 with daemonSets)
  graceSeconds: in place of the pod's own; less needs --allow shorten-grace";

    fn validate(&self) -> Result<(), SettingsError> {
        for (index, rule) in self.rules.iter().enumerate() {
            if let Some((key, message)) = rule.mistake() {
                return Err(SettingsError::at(["rules", index.to_string().as_str(), key], message));
            }
        }
        Ok(())
    }

    fn needs(&self, _request: &Request) -> Needs {
        self.rules.iter().map(|rule| &rule.scope).fold(Needs::default(), Needs::scope)
    }
}

impl Order {
    fn rule_for(&self, pod: Candidate<'_>) -> Result<Option<&Rule>, Reason> {
        let is_daemon = pod.is_daemon();
        for rule in self.rules.iter().filter(|rule| rule.daemon_sets == is_daemon && !pod.is_mirror()) {
            if rule.scope.covers(pod)? {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }
}

impl Drain for Order {
    fn plan_pod(&self, pod: Candidate<'_>, _site: &Site, base: Option<&Verdict>) -> Option<Verdict> {
        let rule = match self.rule_for(pod) {
            Ok(rule) => rule?,
            Err(reason) => return Some(Verdict::wait(reason)),
        };
        let name = &rule.name;
        let verdict = match rule.action {
            Action::Leave => {
                Verdict::leave(Reason::new("rule-leaves", format!("rule {name} leaves it"))).sparing(base)
            }
            Action::Wait
                if pod.is_finished() || base.is_some_and(|base| base.decision == Decision::Leave) =>
            {
                return None;
            }
            Action::Wait => {
                Verdict::wait(Reason::new("rule-waits", format!("rule {name} waits for {pod} to finish")))
                    .sparing(base)
            }
            Action::Evict if rule.daemon_sets => rule.evict_daemon(pod, base),
            Action::Evict => Verdict::concurring(base, &pod, rule.why_in_wave(rule.wave?)),
        };
        Some(rule.place(verdict, base))
    }
}

impl Deletion for Order {
    fn prescribe_pod(
        &self,
        pod: Candidate<'_>,
        base: Option<&deletion::Verdict>,
    ) -> Option<deletion::Verdict> {
        // The user's flag is more specific than a rule, and so is a base that knows the node to be off.
        let is_settled = pod.options().grace_seconds.is_some()
            || base.is_some_and(|base| base.refuse || base.grace_seconds.is_some());
        let is_eviction = matches!(pod.request().operation, Operation::Drain | Operation::Evict);
        if is_settled
            || !is_eviction
            || !pod.is_active()
            || self.rules.iter().all(|rule| rule.grace_seconds.is_none())
        {
            return None;
        }
        match self.rule_for(pod) {
            Ok(rule) => rule?.grace(pod),
            Err(reason) => Some(deletion::Verdict::refuse(reason)),
        }
    }
}

impl Rule {
    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        match self.action {
            _ if self.name.is_empty() => Some(("name", "it must not be empty")),
            Action::Wait if self.daemon_sets => Some(("action", "a DaemonSet pod never finishes")),
            Action::Leave if self.wave.is_some() => Some(("wave", "a pod that is left has no wave")),
            Action::Leave | Action::Wait if self.grace_seconds.is_some() => {
                Some(("graceSeconds", "only a pod that is evicted has a grace"))
            }
            _ => None,
        }
    }

    fn wave(&self) -> Option<i32> {
        self.wave.or((self.daemon_sets && self.action == Action::Evict).then_some(DAEMON_SET_WAVE))
    }

    fn why_in_wave(&self, wave: i32) -> Reason {
        Reason::new("rule-evicts", format!("rule {} puts it in wave {wave}", self.name))
    }

    /// An override is not tied to the wave, so an earlier one is asked for only where the base evicts anyway.
    fn place(&self, verdict: Verdict, base: Option<&Verdict>) -> Verdict {
        let Some(wave) = self.wave() else { return verdict };
        let is_earlier =
            base.is_some_and(|base| base.decision == Decision::Evict && wave < base.wave.unwrap_or(0));
        Verdict { overrides_base: verdict.overrides_base || is_earlier, ..verdict }.in_wave(wave)
    }

    /// A DaemonSet puts its pod straight back, so only the first one is evicted.
    fn evict_daemon(&self, pod: Candidate<'_>, base: Option<&Verdict>) -> Verdict {
        if pod.history().returns > 0 {
            let message = format!("it replaces a DaemonSet pod that rule {} has already evicted", self.name);
            return Verdict::leave(Reason::new("daemonset-replacement", message)).sparing(base);
        }
        let reason = self.why_in_wave(self.wave.unwrap_or(DAEMON_SET_WAVE));
        let waived = base.and_then(|base| base.waiving(&["daemonset"], &pod, reason.clone()));
        waived.unwrap_or_else(|| Verdict::concurring(base, &pod, reason))
    }

    fn grace(&self, pod: Candidate<'_>) -> Option<deletion::Verdict> {
        let (grace, own) = (self.grace_seconds?.get(), pod.grace_seconds);
        let message =
            format!("rule {} gives {pod} {grace} s of grace, in place of its own {own} s", self.name);
        if grace < own && !pod.request().allows("shorten-grace") {
            let reason = Reason::new("needs-grant", message).remedy("accept that with --allow shorten-grace");
            return Some(deletion::Verdict::refuse(reason));
        }
        let verdict = deletion::Verdict::proceed(Reason::new("rule-grace", message)).with_grace(grace);
        Some(if grace < own { verdict.overriding_base() } else { verdict })
    }
}

bailiff_guest::export!(Order: Drain, Deletion);

#[cfg(test)]
mod tests;
