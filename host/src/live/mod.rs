//! The live driver: feeds the view from a real cluster, and executes what the engine asks for.

mod actions;
mod api;
mod checking;
mod claims;
mod client;
mod clock;
mod connection;
mod context;
mod discovery;
mod driver;
mod errands;
mod executor;
mod export;
mod feed;
mod input;
mod lease;
mod overview;
mod planning;
mod resolve;
mod reviewer;
mod room;
mod run;
mod serving;
mod swaps;
mod task;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use actions::{Actions, DrainedNode, NodeAction};
use api::{Api, DEFAULT_REQUEST_TIMEOUT};
use claims::{Claimant, Claims};
use client::Hooks;
pub use client::{OidcTokens, RequestRecord, TokenStore};
use clock::Clock;
pub use connection::Connection;
use driver::Driver;
use futures::FutureExt;
use jiff::Timestamp;
pub use lease::Lease;
use resolve::resolve;
pub use reviewer::{Caller, Reviewer};
pub use run::Run;
use serde_json::Value;
use swaps::Swaps;
use task::off_thread;

use crate::engine::Engine;
use crate::policy::Fact;
use crate::{
    AbortRoll, Change, Conclusion, Cordon, Delete, Drain, DryRun, Error, Event, Evict, Policies, Reason,
    Report, Roll, Sweep, Uncordon,
};

/// A cluster to run jobs on. Cloning it is cheap.
///
/// Each job runs as a task of the current tokio runtime, so its methods must be called within one.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    hooks: Arc<Hooks>,
    server: String,
    user: String,
    request_timeout: Duration,
    page_size: u32,
    claims: Option<Claims>,
}

impl Cluster {
    /// As [`Cluster::connect`], for a program that has kube's configuration already. It takes that and not a client
    /// because kube's own retry must be off, and logins are chosen and renewed as kubectl does it.
    pub fn new(config: kube::Config) -> Result<Self, Error> {
        let server = client::address_of(&config.cluster_url);
        let hooks = Arc::new(Hooks::default());
        let client = client::build(config, hooks.clone())
            .map_err(|why| Error::Configuration { server: server.clone(), why })?;
        Ok(Self {
            client,
            hooks,
            server,
            user: "bailiff".to_owned(),
            request_timeout: DEFAULT_REQUEST_TIMEOUT,
            page_size: 500,
            claims: None,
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

    /// Where the tokens of an `auth-provider: oidc` login are kept when they are renewed. After [`Cluster::new`]
    /// they are kept only in memory, and the refresh token in the kubeconfig may stop working. Clones share it.
    #[must_use]
    pub fn token_store(self, store: impl TokenStore + 'static) -> Self {
        *api::lock(&self.hooks.token_store) = Some(Arc::new(store));
        self
    }

    /// Has `log` told of each request to the API server, once it is answered or has failed. Clones share it.
    #[must_use]
    pub fn log_requests(self, log: impl Fn(&RequestRecord) + Send + Sync + 'static) -> Self {
        *api::lock(&self.hooks.request_log) = Some(Arc::new(log));
        self
    }

    /// Starts to drain nodes.
    pub fn drain(&self, job: Drain, policies: &Policies) -> Run {
        let (policies, by, page_size) = (policies.clone(), self.user.clone(), self.page_size);
        self.start(job.dry_run, None, async move |api: Arc<Api>, start| {
            let asked = job.clone();
            let (mut engine, warning) = tokio::try_join!(
                off_thread(move || Engine::drain(job, &policies, by, start)),
                room::warn_of_no_room(&api, page_size, &asked).map(Ok::<_, Error>),
            )?;
            if let Some(warning) = warning {
                engine.warn(&warning);
            }
            Ok(engine)
        })
    }

    /// Starts to take nodes through maintenance, or goes on with a roll that has stopped. A job that has a pod to
    /// run cannot have an action too.
    pub fn roll(&self, job: Roll, policies: &Policies, actions: Actions) -> Run {
        let (policies, by, abilities) = (policies.clone(), self.user.clone(), actions.abilities());
        // Processes on two machines can have the same ID, and one process can run two rolls.
        let runner = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        self.start_with(actions, DryRun::None, None, move |_, start| {
            off_thread(move || Engine::roll(job, &policies, abilities, by, runner, start))
        })
    }

    /// Starts to take a roll's taints, marks and cordons away.
    pub fn abort_roll(&self, job: AbortRoll) -> Run {
        self.start(job.dry_run, None, async move |_, start| {
            job.check_name()?;
            Engine::abort_roll(job, start)
        })
    }

    /// Starts to cordon nodes.
    pub fn cordon(&self, job: Cordon) -> Run {
        let by = self.user.clone();
        self.start(job.dry_run, None, async move |_, start| Engine::cordon(job, by, start))
    }

    /// Starts to uncordon nodes.
    pub fn uncordon(&self, job: Uncordon) -> Run {
        self.start(job.dry_run, None, async move |_, start| Engine::uncordon(job, start))
    }

    /// Starts to evict pods.
    pub fn evict(&self, job: Evict, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, None, move |_, start| {
            off_thread(move || Engine::evict(&job, &policies, start))
        })
    }

    /// Starts to delete objects.
    pub fn delete(&self, job: Delete, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, None, async move |api: Arc<Api>, start| {
            let resolved = resolve(&api, &job).await?;
            off_thread(move || Engine::delete(job, resolved, &policies, start)).await
        })
    }

    /// Starts to clear leftover pods away.
    pub fn sweep(&self, job: Sweep, policies: &Policies) -> Run {
        let policies = policies.clone();
        self.start(job.dry_run, None, move |_, start| {
            off_thread(move || Engine::sweep(&job, &policies, start))
        })
    }

    /// Hands `take` each object that a plan needs, with no secrets, as [`Snapshot::add`](crate::Snapshot::add)
    /// takes them. `kinds` names more to read, as `APIVERSION/KIND`. It returns a warning for each kind that could
    /// not be read.
    pub async fn export<E: From<Error>>(
        &self,
        kinds: &[String],
        take: impl FnMut(Value) -> Result<(), E>,
    ) -> Result<Vec<Reason>, E> {
        let mut kinds: Vec<_> =
            kinds.iter().map(|kind| kind.parse()).collect::<Result<_, _>>().map_err(Error::Invalid)?;
        kinds.extend(Fact::ALL.into_iter().flat_map(Fact::kinds));
        export::export(&self.api(), self.page_size, kinds, take).await
    }

    fn api(&self) -> Arc<Api> {
        Arc::new(Api::new(self.client.clone(), self.server.clone(), self.request_timeout))
    }

    fn start<F>(
        &self,
        dry_run: DryRun,
        swaps: Option<Swaps>,
        prepare: impl FnOnce(Arc<Api>, Timestamp) -> F,
    ) -> Run
    where
        F: Future<Output = Result<Engine, Error>> + Send + 'static,
    {
        self.start_with(Actions::default(), dry_run, swaps, prepare)
    }

    fn start_with<F>(
        &self,
        actions: Actions,
        dry_run: DryRun,
        swaps: Option<Swaps>,
        prepare: impl FnOnce(Arc<Api>, Timestamp) -> F,
    ) -> Run
    where
        F: Future<Output = Result<Engine, Error>> + Send + 'static,
    {
        let (api, clock) = (self.api(), if swaps.is_some() { Clock::Wall } else { Clock::start() });
        let preparing = prepare(api.clone(), clock.now());
        let driver = Driver::new(
            api,
            clock,
            self.page_size,
            dry_run != DryRun::None,
            actions,
            Claimant::new(self.claims.clone()),
        );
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
            driver.run(engine, swaps, &events, &cancel).await
        })
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("server", &self.server).finish_non_exhaustive()
    }
}
