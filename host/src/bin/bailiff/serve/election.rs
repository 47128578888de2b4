//! The Lease by which replicas agree on a leader.

use std::time::Duration;

use anyhow::{Result, anyhow};
use bailiff_host::kube;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};

use super::log::Log;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

pub struct Election {
    client: kube::Client,
    namespace: String,
    name: String,
    host: String,
    pub seconds: u64,
}

impl Election {
    pub fn new(mut config: kube::Config, namespace: &str, name: &str, duration: Duration) -> Result<Self> {
        // A renewal must fail before the Lease runs out, and not hang or be retried past that.
        config.default_retry = false;
        let limit = tower::util::MapFutureLayer::new(move |answer| async move {
            tokio::time::timeout(duration / 3, answer)
                .await
                .unwrap_or_else(|_| Err(tower::BoxError::from("no answer in time")))
        });
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "bailiff".to_owned());
        let client = kube::client::ClientBuilder::try_from(config)
            .map_err(|error| anyhow!("cannot use the Lease {namespace}/{name}: {}", why(&error.into())))?;
        Ok(Self {
            client: client.with_layer(&limit).build(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            host,
            seconds: duration.as_secs(),
        })
    }

    /// Waits for a server that does not answer. One that refuses is an error.
    pub async fn join_when_reachable(&self, log: &Log) -> Result<LeaseManager> {
        loop {
            match self.join().await {
                Ok(lease) => return Ok(lease),
                Err(error) if refusal(&error).is_some() => return Err(self.explain(&error)),
                Err(error) => log.error(&self.explain(&error)),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Makes the Lease if there is none. Each time has a new identity, so that a Lease that was lost track of
    /// is never taken to be still ours.
    pub async fn join(&self) -> Result<LeaseManager> {
        let manager = LeaseManagerBuilder::new(self.client.clone(), &self.name)
            .with_namespace(&self.namespace)
            .with_identity(format!("{:.63}_{:08x}", self.host, fastrand::u32(..)))
            .with_duration(self.seconds)
            .with_grace(self.seconds * 2 / 3);
        Ok(manager.build().await?)
    }

    pub fn lease(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("cannot use the Lease {}: {}", self.lease(), why(error))
    }
}

/// kube's own words dump a whole Status, or a credential plugin's output.
fn why(error: &anyhow::Error) -> String {
    match refusal(error) {
        Some(status) if status.code == 401 => {
            "the server does not accept the credentials; log in again".to_owned()
        }
        Some(status) if status.code == 403 => format!("{}; ask for that right", status.message),
        Some(status) => status.message.clone(),
        None if error.chain().any(|cause| cause.is::<kube::client::AuthError>()) => {
            "no credentials could be had; log in again".to_owned()
        }
        None => error.root_cause().to_string(),
    }
}

fn refusal(error: &anyhow::Error) -> Option<&kube::core::Status> {
    error.chain().find_map(|cause| match cause.downcast_ref()? {
        kube::Error::Api(status) if matches!(status.code, 400..=422) => Some(&**status),
        _ => None,
    })
}
