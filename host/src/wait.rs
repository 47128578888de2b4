//! Waiting for an object, or for an operation to succeed.
//!
//! ```no_run
//! # async fn example(pods: kube::Api<k8s_openapi::api::core::v1::Pod>, uid: &str) -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//!
//! use bailiff_host::wait::{self, Limits};
//!
//! // A new pod of the same name does not keep this waiting.
//! wait::until(pods, "web-0", Some(uid), |pod| pod.is_none(), &Limits::new(Duration::from_secs(60))).await?;
//! # Ok(()) }
//! ```

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt};
use kube::core::Status;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::kubernetes::field_literal;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// When to give up.
#[derive(Clone, Debug)]
pub struct Limits {
    timeout: Duration,
    cancel: Shared<BoxFuture<'static, ()>>,
}

impl Limits {
    /// After this long.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, cancel: std::future::pending().boxed().shared() }
    }

    /// Also as soon as this future ends, such as a token's `cancelled_owned()`.
    #[must_use]
    pub fn cancelled_by(self, cancel: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { cancel: cancel.boxed().shared(), ..self }
    }

    async fn bound<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.clone() => Err(Stop::Cancelled),
            done = tokio::time::timeout(self.timeout, work) => done.map_err(|_| Stop::TimedOut),
        }
    }
}

enum Stop {
    TimedOut,
    Cancelled,
}

/// Why a wait ended without success. Each case carries the last `T` that was seen, if there was one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError<T, E> {
    /// The time ran out.
    #[error("timed out")]
    #[non_exhaustive]
    TimedOut {
        /// What was seen last.
        last: Option<Box<T>>,
    },
    /// It was cancelled.
    #[error("cancelled")]
    #[non_exhaustive]
    Cancelled {
        /// What was seen last.
        last: Option<Box<T>>,
    },
    /// The object is gone, and the predicate does not hold for that.
    #[error("the object is gone")]
    #[non_exhaustive]
    Gone {
        /// What was seen last.
        last: Option<Box<T>>,
    },
    /// It failed for good.
    #[error("{cause}")]
    #[non_exhaustive]
    Failed {
        /// Why.
        cause: E,
        /// What was seen last.
        last: Option<Box<T>>,
    },
}

/// Gives every way of failing the last thing seen.
fn conclude<R, T, E>(
    ended: Result<Result<R, Option<E>>, Stop>,
    last: Option<T>,
) -> Result<R, WaitError<T, E>> {
    let last = last.map(Box::new);
    match ended {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(Some(cause))) => Err(WaitError::Failed { cause, last }),
        Ok(Err(None)) => Err(WaitError::Gone { last }),
        Err(Stop::TimedOut) => Err(WaitError::TimedOut { last }),
        Err(Stop::Cancelled) => Err(WaitError::Cancelled { last }),
    }
}

/// Watches an object until `holds` is true of it, and returns it as it then is.
///
/// It follows the UID: `uid`, or that of the first object seen under the name. `holds` gets `None` while
/// there is no such object, which is also what a namesake counts as. Lost connections are retried; a
/// refusal, such as a missing right, is [`WaitError::Failed`].
pub async fn until<K>(
    api: Api<K>,
    name: &str,
    uid: Option<&str>,
    mut holds: impl FnMut(Option<&K>) -> bool,
    limits: &Limits,
) -> Result<Option<K>, WaitError<K, Box<Status>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (mut uid, mut last) = (uid.map(str::to_owned), None);
    let watching = async {
        let mut sightings = pin!(watcher::watch_object(api, &field_literal(name)).default_backoff());
        while let Some(sighting) = sightings.next().await {
            let object = match sighting {
                Ok(object) => object.filter(|object| uid.is_none() || object.uid() == uid),
                Err(error) => match refusal_of(&error) {
                    Some(status) if matches!(status.code, 400..=405) => {
                        return Err(Some(Box::new(status.clone())));
                    }
                    _ => continue,
                },
            };
            if holds(object.as_ref()) {
                return Ok(object);
            }
            match object {
                Some(object) => (uid, last) = (object.uid(), Some(object)),
                None if uid.is_some() => break,
                None => {}
            }
        }
        Err(None)
    };
    let ended = limits.bound(watching).await;
    conclude(ended, last)
}

/// The server's answer behind a watcher's error, if there was one.
pub(crate) fn refusal_of(error: &watcher::Error) -> Option<&Status> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status),
        _ => None,
    }
}

/// What one try of an operation came to.
#[derive(Debug)]
#[non_exhaustive]
pub enum Attempt<R, T, E> {
    /// It succeeded.
    Done(R),
    /// Not yet. This is what it saw.
    Again(T),
    /// It failed for good.
    Failed(E),
}

/// Tries an operation until it succeeds or fails for good, with pauses that grow from 0.1 s to 2 s. The
/// limits also cut short a try that is under way.
pub async fn retry<R, T, E, F>(
    mut operation: impl FnMut() -> F,
    limits: &Limits,
) -> Result<R, WaitError<T, E>>
where
    F: Future<Output = Attempt<R, T, E>>,
{
    let mut last = None;
    let trying = async {
        let mut pause = FIRST_PAUSE;
        loop {
            match operation().await {
                Attempt::Done(result) => return Ok(result),
                Attempt::Failed(cause) => return Err(Some(cause)),
                Attempt::Again(seen) => last = Some(seen),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    };
    let ended = limits.bound(trying).await;
    conclude(ended, last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(
        verdict: fn(u32) -> Attempt<u32, u32, &'static str>,
    ) -> impl FnMut() -> std::future::Ready<Attempt<u32, u32, &'static str>> {
        let mut tries = 0;
        move || {
            tries += 1;
            std::future::ready(verdict(tries))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_retry_ends_in_each_of_its_ways_with_the_last_thing_seen() {
        let second = Limits::new(Duration::from_secs(1));
        let done = retry(
            counting(|tries| if tries < 3 { Attempt::Again(tries) } else { Attempt::Done(tries) }),
            &second,
        );
        assert_eq!(done.await.unwrap(), 3);

        let failed = retry(
            counting(|tries| if tries < 3 { Attempt::Again(tries) } else { Attempt::Failed("no") }),
            &second,
        );
        assert!(
            matches!(failed.await, Err(WaitError::Failed { cause: "no", last: Some(last) }) if *last == 2)
        );

        let timed_out = retry(counting(Attempt::Again), &second).await;
        assert!(matches!(timed_out, Err(WaitError::TimedOut { last: Some(last) }) if *last == 4));

        let token = tokio_util::sync::CancellationToken::new();
        let limits = second.cancelled_by(token.clone().cancelled_owned());
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(150)).await;
            token.cancel();
        };
        let (cancelled, ()) = tokio::join!(retry(counting(Attempt::Again), &limits), cancel);
        assert!(matches!(cancelled, Err(WaitError::Cancelled { last: Some(last) }) if *last == 2));
    }
}
