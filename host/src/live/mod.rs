//! The live driver: feeds the view from a real cluster, and executes what the engine asks for.

mod api;
mod client;
mod clock;
mod discovery;
mod driver;
mod executor;
mod feed;
mod run;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use api::{Api, DEFAULT_REQUEST_TIMEOUT, Failure, root_cause};
use clock::Clock;
use driver::{Driver, off_thread};
pub(crate) use feed::{field_literal, refusal_of};
use jiff::Timestamp;
pub use run::Run;

use crate::engine::Engine;
use crate::engine::delete::Resolved;
use crate::wait::{self, Attempt, Limits, WaitError};
use crate::{
    Change, Conclusion, Cordon, Delete, Drain, DryRun, Error, Event, Evict, Policies, Reason, Report, Sweep,
    Uncordon,
};

/// A cluster to run jobs on. Cloning it is cheap.
///
/// Each job runs as a task of the current tokio runtime, so its methods must be called within one.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    server: String,
    user: String,
    request_timeout: Duration,
    page_size: u32,
}

impl Cluster {
    /// Sends nothing yet. It takes a configuration and not a client because kube's own retry must be off.
    pub fn new(config: kube::Config) -> Result<Self, Error> {
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = client::build(config)
            .map_err(|error| Error::Unreachable { server: server.clone(), why: root_cause(&error) })?;
        Ok(Self {
            client,
            server,
            user: "bailiff".to_owned(),
            request_timeout: DEFAULT_REQUEST_TIMEOUT,
            page_size: 500,
        })
    }

    /// Who is named in the mark of a cordon.
    #[must_use]
    pub fn acting_for(self, user: impl Into<String>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// How long one request may take: 40 s unless set.
    #[must_use]
    pub fn request_timeout(self, request_timeout: Duration) -> Self {
        Self { request_timeout, ..self }
    }

    /// How many objects a list fetches at a time: 500 unless set, and all for 0.
    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Starts to drain nodes.
    pub fn drain(&self, job: Drain, policies: &Policies) -> Run {
        let (policies, by) = (policies.clone(), self.user.clone());
        self.start(job.dry_run, move |_, start| off_thread(move || Engine::drain(job, &policies, by, start)))
    }

    /// Starts to cordon nodes.
    pub fn cordon(&self, job: Cordon) -> Run {
        let by = self.user.clone();
        self.start(job.dry_run, async move |_, start| Ok(Engine::cordon(job, by, start)))
    }

    /// Starts to uncordon nodes.
    pub fn uncordon(&self, job: Uncordon) -> Run {
        self.start(job.dry_run, async move |_, start| Ok(Engine::uncordon(job, start)))
    }

    /// Starts to evict pods.
    pub fn evict(&self, job: Evict, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, move |_, start| off_thread(move || Engine::evict(&job, &policies, start)))
    }

    /// Starts to delete objects.
    pub fn delete(&self, job: Delete, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, async move |api: Arc<Api>, start| {
            let resolved = resolve(&api, &job).await?;
            off_thread(move || Engine::delete(job, resolved, &policies, start)).await
        })
    }

    /// Starts to clear leftover pods away.
    pub fn sweep(&self, job: Sweep, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, move |_, start| off_thread(move || Engine::sweep(&job, &policies, start)))
    }

    fn start<F>(&self, dry_run: DryRun, prepare: impl FnOnce(Arc<Api>, Timestamp) -> F) -> Run
    where
        F: Future<Output = Result<Engine, Error>> + Send + 'static,
    {
        let api = Arc::new(Api::new(self.client.clone(), self.server.clone(), self.request_timeout));
        let clock = Clock::start();
        let preparing = prepare(api.clone(), clock.now());
        let driver = Driver::new(api, clock, self.page_size, dry_run != DryRun::None);
        Run::spawn(async move |events, cancel| {
            let Some(engine) = cancel.run_until_cancelled(preparing).await else {
                let report =
                    Report { conclusion: Conclusion::Interrupted, nodes: Vec::new(), remaining: Vec::new() };
                let _ =
                    events.send(Event { time: clock.now().into(), change: Change::Finished(report.clone()) });
                return Ok(report);
            };
            let mut engine = engine?;
            if dry_run == DryRun::Server {
                let message =
                    "a server dry run reaches admission webhooks, and some act on it as if it were real";
                engine.warn(&Reason::new("server-dry-run", message).remedy("--dry-run=client only reads"));
            }
            driver.run(engine, &events, &cancel).await
        })
    }
}

/// Asks the server what a delete's types mean.
async fn resolve(api: &Api, job: &Delete) -> Result<Resolved, Error> {
    let ask = async || match api.catalogue().await {
        Ok(catalogue) => Attempt::Done(catalogue),
        Err(failure @ Failure::Rejected(_)) if failure.is_transient() => Attempt::Again(failure),
        Err(failure) => Attempt::Failed(failure),
    };
    let limit = job.timeout.map_or(api.request_timeout, |timeout| timeout.min(api.request_timeout));
    let catalogue = wait::retry(|| ask(), &Limits::new(limit)).await.map_err(|error| {
        let why = match error {
            WaitError::Failed { cause, .. } => cause.to_string(),
            WaitError::TimedOut { last: Some(failure) } => failure.to_string(),
            _ => format!("no answer within {limit:?}"),
        };
        Error::Unreachable { server: api.server.clone(), why }
    })?;
    let mut kinds = Vec::new();
    for (place, objects) in job.objects.iter().enumerate() {
        let resources = catalogue.resolve(&objects.r#type);
        if resources.is_empty() {
            return Err(Error::UnknownKind(objects.r#type.clone()));
        }
        kinds.extend(
            resources.into_iter().map(|resource| (place, resource.kind.clone(), resource.has_namespaces)),
        );
    }
    Ok(Resolved { kinds, namespaced_kinds: catalogue.namespaced_kinds() })
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("server", &self.server).finish_non_exhaustive()
    }
}
