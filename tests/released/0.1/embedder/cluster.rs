//! Acting on a cluster, and waiting for it.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use bailiff_host::kube::core::Status;
use bailiff_host::kube::{Api, Config, Resource};
use bailiff_host::plan::Plan;
use bailiff_host::wait::{self, Attempt, Limits, WaitError};
use bailiff_host::{
    Admission, Cluster, Cordon, Delete, Drain, Error, Event, Evict, Policies, Reason, Report, Review,
    Reviewer, Run, Sweep, Uncordon,
};
use futures::Stream;
use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch::Receiver;

use super::any;

implements!(
    Cluster, Run, Reviewer, Admission, Limits, Attempt<(), Pod, Error>
    => Debug + Send + Sync + 'static
);
implements!(Cluster, Admission, Limits => Clone);
implements!(Run => Stream<Item = Event> + Unpin);
implements!(Admission => Eq);
implements!(WaitError<Pod, Box<Status>>, WaitError<(), Error> => std::error::Error + Send + Sync + 'static);

const _: fn(Config) -> Result<Cluster, Error> = Cluster::new;
const _: fn(Cluster, Duration) -> Cluster = Cluster::request_timeout;
const _: fn(Cluster, u32) -> Cluster = Cluster::page_size;
const _: fn(&Cluster, Drain, &Policies) -> Run = Cluster::drain;
const _: fn(&Cluster, Cordon) -> Run = Cluster::cordon;
const _: fn(&Cluster, Uncordon) -> Run = Cluster::uncordon;
const _: fn(&Cluster, Evict, &Policies) -> Run = Cluster::evict;
const _: fn(&Cluster, Delete, &Policies) -> Run = Cluster::delete;
const _: fn(&Cluster, Sweep, &Policies) -> Run = Cluster::sweep;
const _: fn(&Cluster, Drain, Receiver<Policies>) -> Run = Cluster::drain_on_request;
const _: fn(&Cluster, Sweep, Receiver<Policies>) -> Run = Cluster::keep_sweeping;
const _: fn(&Run) = Run::cancel;
const _: fn(Run) = Run::abandon;
const _: fn(Duration) -> Limits = Limits::new;

variants!(Admission { Allowed, Held(Reason), Denied(Reason) });

fn act_for(cluster: Cluster, user: impl Into<String>) -> Cluster {
    cluster.acting_for(user)
}

/// The future gives a `T`, and may move between threads.
fn sends<T>(_: impl Future<Output = T> + Send) {}

fn futures(cluster: &Cluster, policies: &Policies, reviewer: &Reviewer, review: &Review, mut run: Run) {
    sends::<Result<Plan, Error>>(cluster.plan(any::<Drain>(), policies, SystemTime::now()));
    sends::<Result<Vec<Reason>, Error>>(cluster.export(any::<&[String]>(), |_: Value| Ok(())));
    sends::<Result<Reviewer, Error>>(cluster.reviewer(any::<Receiver<Policies>>(), "namespace"));
    sends::<Result<(), Error>>(reviewer.ready());
    sends::<Result<Admission, Error>>(reviewer.review(review));
    sends::<Option<Event>>(run.next_event());
    sends::<Result<Report, Error>>(run.report());
    sends(wait::until(any::<Api<Pod>>(), "name", None, |pod| pod.is_none(), &any::<Limits>()));
    sends(wait::retry(|| async { any::<Attempt<(), Pod, Error>>() }, &any::<Limits>()));
}

async fn export<E: From<Error>>(cluster: &Cluster, take: impl FnMut(Value) -> Result<(), E>) {
    let _: Result<Vec<Reason>, E> = cluster.export(&[], take).await;
}

fn cancel(limits: Limits, by: impl Future<Output = ()> + Send + 'static) -> Limits {
    limits.cancelled_by(by)
}

async fn until<K>(api: Api<K>, uid: Option<&str>, holds: impl FnMut(Option<&K>) -> bool, limits: &Limits)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let _: Result<Option<K>, WaitError<K, Box<Status>>> = wait::until(api, "name", uid, holds, limits).await;
}

async fn retry<R, T, E, F: Future<Output = Attempt<R, T, E>>>(operation: impl FnMut() -> F, limits: &Limits) {
    let _: [Attempt<R, T, E>; 3] =
        [Attempt::Done(any::<R>()), Attempt::Again(any::<T>()), Attempt::Failed(any::<E>())];
    let _: Result<R, WaitError<T, E>> = wait::retry(operation, limits).await;
}

fn details<T, E>(error: WaitError<T, E>) -> (Option<Box<T>>, Option<E>) {
    match error {
        WaitError::TimedOut { last, .. }
        | WaitError::Cancelled { last, .. }
        | WaitError::Gone { last, .. } => (last, None),
        WaitError::Failed { cause, last, .. } => (last, Some(cause)),
        _ => (None, None),
    }
}
