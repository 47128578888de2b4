//! The Lease by which processes agree on which of them acts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::Cluster;
use super::api::{Api, Failure, Resource};
use crate::Error;
use crate::view::Kind;
use crate::view::marks::MANAGER;

/// A long Lease is still looked at this often, so that its release or its loss is noticed.
const LONGEST_PERIOD: Duration = Duration::from_secs(2);

const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A `coordination.k8s.io` Lease that this process competes for.
///
/// Clocks need not agree: another's Lease has run out once it has been seen not to change for its duration.
pub struct Lease {
    api: Arc<Api>,
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
    /// Its spec as last read, and since when that has been seen.
    seen: Option<(Value, Instant)>,
    /// When the last renewal that succeeded was begun.
    renewed: Option<Instant>,
}

impl Cluster {
    /// Names a Lease to compete for, as the replicas of `bailiff serve` do. It sends nothing yet. `holder` begins
    /// this process's name in it. `duration` is how long a holder that has died keeps it, and is rounded up to
    /// whole seconds, of which there is at least one.
    pub fn lease(&self, namespace: &str, name: &str, holder: &str, duration: Duration) -> Lease {
        let duration = as_stored(duration);
        Lease {
            // One request that hangs must leave time for another.
            api: self.clone().request_timeout(duration / 3).api(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            identity: format!("{holder:.63}_{:08x}", fastrand::u32(..)),
            duration,
            seen: None,
            renewed: None,
        }
    }
}

/// Rivals go by `leaseDurationSeconds`, a positive `int32`, so the holder must not count on any more than that.
fn as_stored(duration: Duration) -> Duration {
    Duration::from_secs_f64(duration.as_secs_f64().ceil().clamp(1.0, f64::from(i32::MAX)))
}

impl Lease {
    /// Reads the Lease, and makes it if there is none.
    pub async fn check(&mut self) -> Result<(), Error> {
        self.read().await.map(drop).map_err(|failure| self.explain(&failure))
    }

    /// Waits until this process holds the Lease. After an error it may be called again.
    pub async fn acquire(&mut self) -> Result<(), Error> {
        while !self.try_hold().await.map_err(|failure| self.explain(&failure))? {
            sleep(self.period()).await;
        }
        Ok(())
    }

    /// Renews the Lease until another process has taken it, or until renewals have failed for so long that one
    /// soon may, which is an error. Whatever the Lease guards must stop as soon as this returns.
    pub async fn keep(&mut self) -> Result<(), Error> {
        let (mut pause, mut failure) = (self.period(), None);
        while let Some(renewed) = self.renewed {
            let deadline = renewed + self.duration * 2 / 3;
            let renewal = async {
                sleep(pause).await;
                self.try_hold().await
            };
            (pause, failure) = match timeout_at(deadline, renewal).await {
                Ok(Ok(_)) => (self.period(), None),
                // Even a refusal may pass: a server that has just started has not loaded its roles.
                Ok(Err(failure)) => (RETRY_PAUSE, Some(failure)),
                Err(_) => {
                    self.renewed = None;
                    return Err(
                        self.explain(&failure.unwrap_or(Failure::Lost("no answer in time".to_owned())))
                    );
                }
            };
        }
        Ok(())
    }

    /// Gives the Lease up if this process holds it, so that the next need not wait.
    pub async fn release(mut self) -> Result<(), Error> {
        let release = async {
            let lease = self.read().await?;
            if lease["spec"]["holderIdentity"] == self.identity {
                self.patch(&lease, json!({"holderIdentity": null, "acquireTime": null, "renewTime": null}))
                    .await?;
            }
            Ok(())
        };
        release.await.map_err(|failure| self.explain(&failure))
    }

    fn period(&self) -> Duration {
        (self.duration / 6).min(LONGEST_PERIOD)
    }

    /// Takes or renews the Lease, unless it is another's. Returns whether this process holds it.
    async fn try_hold(&mut self) -> Result<bool, Failure> {
        loop {
            let begun = Instant::now();
            let lease = self.read().await?;
            let (spec, now) = (&lease["spec"], format!("{:.6}", Timestamp::now()));
            let mut claim = json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(), "renewTime": now});
            if spec["holderIdentity"] != self.identity {
                self.renewed = None;
                if spec["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
                    && !self.has_run_out()
                {
                    return Ok(false);
                }
                claim["acquireTime"] = now.into();
                claim["leaseTransitions"] =
                    spec["leaseTransitions"].as_i64().map_or(0, |count| count + 1).into();
            }
            match self.patch(&lease, claim).await {
                Err(failure) if failure.code() == Some(StatusCode::CONFLICT) => continue,
                written => written?,
            }
            self.renewed = Some(begun);
            return Ok(true);
        }
    }

    fn has_run_out(&self) -> bool {
        self.seen.as_ref().is_some_and(|(spec, since)| {
            since.elapsed()
                >= spec["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs)
        })
    }

    async fn read(&mut self) -> Result<Value, Failure> {
        let path = leases().object(&self.namespace, &self.name);
        let mut reply = self.api.get(&path).await;
        if reply.as_ref().is_err_and(|failure| failure.code() == Some(StatusCode::NOT_FOUND)) {
            let collection = format!("{}?fieldManager={MANAGER}", leases().collection(&self.namespace));
            let new = json!({"metadata": {"name": self.name}});
            reply = match self.api.write(Method::POST, &collection, "application/json", &new).await {
                Err(failure) if failure.code() == Some(StatusCode::CONFLICT) => self.api.get(&path).await,
                created => created,
            };
        }
        let lease = reply?.body;
        if self.seen.as_ref().is_none_or(|(spec, _)| *spec != lease["spec"]) {
            self.seen = Some((lease["spec"].clone(), Instant::now()));
        }
        Ok(lease)
    }

    /// Changes the spec, if the Lease is still as it was read.
    async fn patch(&self, lease: &Value, spec: Value) -> Result<(), Failure> {
        let path = format!("{}?fieldManager={MANAGER}", leases().object(&self.namespace, &self.name));
        let patch =
            json!({"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}, "spec": spec});
        self.api.write(Method::PATCH, &path, "application/merge-patch+json", &patch).await.map(drop)
    }

    fn explain(&self, failure: &Failure) -> Error {
        if failure.is_transient() || failure.code() == Some(StatusCode::UNAUTHORIZED) {
            return self.api.unreachable(failure);
        }
        Error::Refused { what: format!("the Lease {self}"), why: failure.to_string() }
    }
}

pub fn leases() -> Resource {
    Resource {
        kind: Kind::new("coordination.k8s.io/v1", "Lease"),
        plural: "leases".to_owned(),
        has_namespaces: true,
    }
}

/// `NAMESPACE/NAME`.
impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("name", &self.name)
            .field("identity", &self.identity)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_goes_by_the_duration_that_its_rivals_read() {
        for (asked, seconds) in [
            (Duration::ZERO, 1),
            (Duration::from_millis(1900), 2),
            (Duration::from_secs(15), 15),
            (Duration::MAX, 2_147_483_647),
        ] {
            assert_eq!(as_stored(asked), Duration::from_secs(seconds), "{asked:?}");
        }
    }
}
