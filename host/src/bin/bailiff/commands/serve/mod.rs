//! `serve`: wires the library's endless jobs to a Lease, to files that change, and to HTTP.

mod checks;
mod drains;
mod files;
mod http;
mod leader;
mod log;
mod metrics;
mod reload;
mod spool;
mod status;
mod tls;
mod webhook;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Reason, Sweep};
use checks::Checks;
use clap::builder::NonEmptyStringValueParser;
use drains::DrainFlags;
use leader::Leader;
use log::Log;
use metrics::Metrics;
use reload::{Duties, Source};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::pods::Threshold;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::Format;
use crate::policies::EvictionPolicyFlags;
use crate::signals::Signals;
use crate::values;

const HELP: &str = "\
Example:
  bailiff serve --handover --max-nodes 3

To have a node drained: kubectl annotate node NODE bailiff/drain=REASON";

#[derive(clap::Args)]
#[command(after_help = HELP)]
#[command(mut_arg("ignore_daemonsets", |arg| arg.default_value("true")))]
#[command(mut_arg("terminated_threshold", |arg| arg.requires("sweep")))]
pub struct Serve {
    #[command(flatten)]
    pub drains: DrainFlags,
    /// Also clear away finished, orphaned and stuck pods
    #[arg(long)]
    sweep: bool,
    #[command(flatten)]
    threshold: Threshold,
    /// Check this often that every node can be drained, and export the findings as metrics; 0 means never
    #[arg(long, value_name = "DURATION", value_parser = check_pause)]
    check_every: Option<Duration>,

    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8734", help_heading = "Server")]
    listen: SocketAddr,
    /// Answer admission reviews of evictions at /review on this address, such as `[::]:8443`
    #[arg(long, value_name = "ADDRESS", requires_all = ["tls_cert", "tls_key"], help_heading = "Server")]
    webhook: Option<SocketAddr>,
    /// The webhook's certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "webhook", help_heading = "Server")]
    tls_cert: Option<PathBuf>,
    /// The webhook's key, in PEM
    #[arg(long, value_name = "FILE", requires = "webhook", help_heading = "Server")]
    tls_key: Option<PathBuf>,
    /// Only answer callers with a client certificate from an authority in this file, in PEM
    #[arg(long, value_name = "FILE", requires = "webhook", help_heading = "Server")]
    client_ca: Option<PathBuf>,
    /// Only take a client certificate with this common name; may be repeated
    #[arg(long, value_name = "NAME", requires = "client_ca", value_parser = NonEmptyStringValueParser::new(), help_heading = "Server")]
    client_name: Vec<String>,
    /// Only report what the webhook would have refused, and the drains that policies ask for
    #[arg(long, help_heading = "Server")]
    report_only: bool,
    /// The Lease that replicas share, in the namespace of -n or of the context. NAME-claims holds their claims
    #[arg(long, value_name = "NAME", default_value = "bailiff", value_parser = values::object_name, help_heading = "Server")]
    lease: String,
    /// How long a leader that has died keeps the Lease
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration, help_heading = "Server")]
    lease_duration: Duration,
    #[command(flatten)]
    pub policies: EvictionPolicyFlags,
}

fn lease_duration(text: &str) -> Result<Duration, &'static str> {
    let is_sensible = |duration: &Duration| (3..=3600).contains(&duration.as_secs());
    Some(values::duration(text)?).filter(is_sensible).ok_or("it must be from 3s to 1h")
}

/// Each check lists the whole cluster.
fn check_pause(text: &str) -> Result<Duration, &'static str> {
    let is_sensible = |pause: &Duration| pause.is_zero() || pause.as_secs() >= 1;
    Some(values::duration(text)?).filter(is_sensible).ok_or("it must be at least 1s, or 0 for never")
}

/// Those who are told of all that happens.
#[derive(Clone)]
struct Watchers {
    log: Log,
    metrics: Arc<Metrics>,
}

impl Serve {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        let log = Log::start(format);
        let exit = self.until_signalled(connection, &log).await;
        if !matches!(exit, Ok(Exit::Interrupted)) {
            log.flush().await;
        }
        exit
    }

    async fn until_signalled(self, connection: &Connection, log: &Log) -> Result<Exit> {
        let stop = CancellationToken::new();
        let is_ready = Arc::new(AtomicBool::new(false));
        let mut signals = Signals::listen()?;
        let mut serving = std::pin::pin!(self.serve(connection, log, &is_ready, &stop));
        tokio::select! {
            failed = &mut serving => return failed.map(|()| Exit::Failed),
            () = signals.next() => stop.cancel(),
        }
        // Before it was ready it had nothing to hand over.
        if is_ready.swap(false, Ordering::Relaxed) {
            tokio::select! {
                stopped = serving => stopped?,
                () = signals.next() => return Ok(Exit::Interrupted),
            }
        }
        log.info("stopped", json!({"event": "stopped"}));
        Ok(Exit::Done)
    }

    async fn serve(
        self,
        connection: &Connection,
        log: &Log,
        is_ready: &Arc<AtomicBool>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let watchers = Watchers { log: log.clone(), metrics: Arc::new(Metrics::new()) };
        let mut sweep = Sweep::default();
        sweep.terminated_threshold = self.threshold.kept();
        let drain = self.drains.job(self.report_only)?;
        let duties = Duties {
            checks: values::limit(self.check_every).map(|pause| Checks::new(&drain.drain, pause)),
            drain,
            sweep: self.sweep.then_some(sweep),
            reviews: self.webhook.is_some(),
        };
        let mut source = Source::new(self.policies.expanded(), duties.clone(), watchers.clone());
        let first = source.load().await?;
        let connected = self.drains.paging().connect(connection).await?;
        let mut cluster = connected.cluster;
        source.announce(&first);
        let (current, policies) = watch::channel(first);
        source.keep_loading(current)?;

        let status = status::Status { metrics: watchers.metrics.clone(), is_ready: is_ready.clone() };
        // It answers probes until the process ends.
        let listener = http::listen("status", self.listen, "--listen", log).await?;
        tokio::spawn(http::serve(listener, None, status, CancellationToken::new()));

        let (mut webhook, callers_are_verified) = (None, self.client_ca.is_some());
        if let (Some(address), Some(certificate), Some(key)) = (self.webhook, self.tls_cert, self.tls_key) {
            let identity =
                tls::Identity { certificate, key, client_ca: self.client_ca, client_names: self.client_name };
            let tls = Arc::new(identity.keep_loading(watchers.clone())?);
            let warnings = log.clone();
            let warn = move |reason: &Reason| warnings.warn(&reason.code, &reason.to_string());
            let ledger = format!("{}-claims", self.lease);
            let sharing = cluster.clone().sharing_claims(&connected.namespace, &ledger, warn);
            let reviewer = Arc::new(sharing.reviewer(policies.clone(), &connected.namespace).await?);
            // Approvals that are only reported must not hold up a drain.
            if !self.report_only {
                cluster = sharing;
            }
            webhook = Some((http::listen("webhook", address, "--webhook", log).await?, tls, reviewer));
        }
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "bailiff".to_owned());
        let mut lease = cluster.lease(&connected.namespace, &self.lease, &host, self.lease_duration);
        leader::reach(&mut lease, log).await?;
        let mut reviews = None;
        if let Some((listener, tls, reviewer)) = webhook {
            let routes = webhook::Webhook {
                reviewer: reviewer.clone(),
                callers_are_verified,
                only_reports: self.report_only,
                watchers: watchers.clone(),
            };
            reviews = Some(tokio::spawn(http::serve(listener, Some(tls), routes, stop.clone())));
            reviewer.ready().await?;
        }

        is_ready.store(true, Ordering::Relaxed);
        Leader { cluster, duties, policies, watchers }.run(lease, stop).await;
        if let Some(reviews) = reviews {
            reviews.await?;
        }
        Ok(())
    }
}
