//! Loads the policies, and loads them again when their files change.

use std::sync::Arc;

use anyhow::Result;
use bailiff_host::{Job, OnRequest, Policies, Review, Sweep};
use serde_json::json;
use tokio::sync::watch;

use super::Watchers;
use super::checks::Checks;
use super::files::Files;
use crate::policies::{Loader, PolicyFlags};

/// The work that the policies must be fit for.
#[derive(Clone)]
pub struct Duties {
    pub drain: OnRequest,
    pub sweep: Option<Sweep>,
    pub reviews: bool,
    /// They only play drains, and so ask nothing more of the policies.
    pub checks: Option<Checks>,
}

pub struct Source {
    flags: PolicyFlags,
    duties: Duties,
    loader: Loader,
    /// As they were before the last load.
    files: Files,
    watchers: Watchers,
}

impl Source {
    pub fn new(flags: PolicyFlags, duties: Duties, watchers: Watchers) -> Self {
        Self { flags, duties, loader: Loader::new(), files: Files::default(), watchers }
    }

    pub async fn load(&mut self) -> Result<Policies> {
        self.files = Files::look(self.flags.config_file());
        self.files.extend(Files::look(self.flags.policy_files()));
        let policies = self.flags.load_with(&self.loader, None, |_| None).await?;

        let (Duties { drain, sweep, reviews, .. }, review) = (&self.duties, Review::new("", ""));
        let jobs = [
            Some(Job::OnRequest(drain)),
            sweep.as_ref().map(Job::Sweep),
            reviews.then_some(Job::Review(&review)),
        ];
        jobs.into_iter().flatten().try_for_each(|job| policies.check(job))?;
        let metrics = Arc::clone(&self.watchers.metrics);
        Ok(policies.observed_by(move |evaluation| metrics.count_call(evaluation)))
    }

    pub fn announce(&self, policies: &Policies) {
        self.watchers.metrics.show_policies(policies);
        let names: Vec<_> =
            policies.iter().map(|policy| format!("{} ({:.19})", policy.name(), policy.digest())).collect();
        let each: Vec<_> =
            policies.iter().map(|policy| json!({"name": policy.name(), "digest": policy.digest()})).collect();
        self.watchers
            .log
            .info(&format!("using {}", names.join(", ")), json!({"event": "policies", "policies": each}));
    }

    /// Compiling a policy takes seconds, so this has a thread of its own, which ends with the process.
    pub fn keep_loading(mut self, current: watch::Sender<Policies>) -> std::io::Result<()> {
        // The main runtime is shut down first, and its timers would then panic.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                loop {
                    self.files.changed().await;
                    let loaded = self.load().await;
                    // The set is in force before anything says so.
                    let loaded = loaded.inspect(|policies| drop(current.send_replace(policies.clone())));
                    self.watchers.metrics.count_reload(loaded.is_ok());
                    match loaded {
                        Ok(policies) => self.announce(&policies),
                        Err(error) => self.watchers.log.error(&error.context("the policies in use stay")),
                    }
                }
            })
        });
        Ok(())
    }
}
