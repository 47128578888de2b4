//! The library's `wait::until`, as an embedder uses it.

use std::cell::Cell;

use bailiff_host::wait::{Limits, WaitError, until};
use bailiff_lab::*;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};

type Waited = Result<Option<Pod>, WaitError<Pod, Box<kube::core::Status>>>;

async fn start() -> Lab {
    Lab::builder().without_controllers().start().await
}

fn pods(lab: &Lab, user: User) -> Api<Pod> {
    Api::namespaced(lab.client(user), "default")
}

fn patient() -> Limits {
    Limits::new(secs(90))
}

/// Patient limits, and what cancels them.
fn cancellable() -> (Limits, impl FnOnce()) {
    let token = tokio_util::sync::CancellationToken::new();
    let limits = patient().cancelled_by(token.clone().cancelled_owned());
    (limits, move || token.cancel())
}

/// A pod that never gets a node, and so goes as soon as it is deleted.
fn staged(name: &str, stage: &str) -> Workload {
    pod(name).label("stage", stage)
}

fn stage(seen: Option<&Pod>) -> Option<&str> {
    seen?.labels().get("stage").map(String::as_str)
}

fn is_done(seen: Option<&Pod>) -> bool {
    stage(seen) == Some("done")
}

async fn set_stage(lab: &Lab, name: &str, stage: &str) {
    lab.patch(Kind::POD, name, json!({"metadata": {"labels": {"stage": stage}}})).await;
}

/// Waits for a pod, and does `meanwhile` once the predicate has had its first look.
async fn wait_while(
    lab: &Lab,
    name: &str,
    holds: impl Fn(Option<&Pod>) -> bool,
    limits: &Limits,
    meanwhile: impl Future<Output = ()>,
) -> Waited {
    let has_looked = Cell::new(false);
    let looking = |seen: Option<&Pod>| {
        has_looked.set(true);
        holds(seen)
    };
    let acting = async {
        wait_until("the predicate has had a look", async || has_looked.get()).await;
        meanwhile.await;
    };
    tokio::join!(until(pods(lab, User::Bailiff), name, None, looking, limits), acting).0
}

#[tokio::test]
async fn a_wait_watches_until_the_predicate_holds() {
    let lab = start().await;
    let limits = patient();
    lab.create_all([staged("web", "new"), staged("other", "done")]).await;

    let at_once = until(pods(&lab, User::Bailiff), "other", None, is_done, &limits).await;
    assert_eq!(at_once.unwrap().unwrap().name_any(), "other");

    // A state that lasts only a moment would slip between two polls.
    let passing_through = async {
        set_stage(&lab, "web", "done").await;
        set_stage(&lab, "web", "new").await;
    };
    let changed = wait_while(&lab, "web", is_done, &limits, passing_through).await.unwrap();
    assert!(is_done(changed.as_ref()));
    assert_eq!(changed.unwrap().name_any(), "web");

    let creation = async {
        lab.create(staged("late", "done")).await;
    };
    let created = wait_while(&lab, "late", is_done, &limits, creation).await;
    assert_eq!(created.unwrap().unwrap().name_any(), "late");

    let outage = async {
        lab.restart_api_server().await;
        set_stage(&lab, "web", "done").await;
    };
    let outlasted = wait_while(&lab, "web", is_done, &Limits::new(secs(180)), outage).await;
    assert!(is_done(outlasted.unwrap().as_ref()));
}

#[tokio::test]
async fn a_wait_follows_the_uid_and_not_the_name() {
    let lab = start().await;
    let limits = patient();
    let replace = async || {
        lab.delete(Kind::POD, "web").await;
        lab.create(staged("web", "done")).await;
    };
    let first = lab.create(staged("web", "new")).await;

    // The namesake is what was hoped for, but it is another pod.
    match wait_while(&lab, "web", is_done, &limits, replace()).await {
        Err(WaitError::Gone { last: Some(last), .. }) => assert_eq!(last.uid().unwrap(), first.uid()),
        other => panic!("expected the first pod to be gone, not {other:?}"),
    }
    let gone = wait_while(&lab, "web", |seen| seen.is_none(), &limits, replace()).await;
    assert!(gone.unwrap().is_none());

    let api = pods(&lab, User::Bailiff);
    let long_gone = until(api.clone(), "web", Some(first.uid()), |seen| seen.is_none(), &limits).await;
    assert!(long_gone.unwrap().is_none());
    let never_seen = until(api, "web", Some(first.uid()), is_done, &limits).await;
    assert!(matches!(never_seen, Err(WaitError::Gone { last: None, .. })), "{never_seen:?}");
}

#[tokio::test]
async fn timeout_cancellation_and_refusal_are_told_apart() {
    let lab = start().await;
    lab.create(staged("web", "new")).await;

    let progress = set_stage(&lab, "web", "halfway");
    match wait_while(&lab, "web", is_done, &Limits::new(secs(5)), progress).await {
        Err(WaitError::TimedOut { last, .. }) => assert_eq!(stage(last.as_deref()), Some("halfway")),
        other => panic!("expected a timeout, not {other:?}"),
    }
    let absent = until(pods(&lab, User::Bailiff), "ghost", None, is_done, &Limits::new(millis(500))).await;
    assert!(matches!(absent, Err(WaitError::TimedOut { last: None, .. })), "{absent:?}");

    let (limits, cancel) = cancellable();
    match wait_while(&lab, "web", is_done, &limits, async move { cancel() }).await {
        Err(WaitError::Cancelled { last, .. }) => assert_eq!(stage(last.as_deref()), Some("halfway")),
        other => panic!("expected a cancellation, not {other:?}"),
    }

    // A pod that may not be read is not gone.
    match until(pods(&lab, User::Alice), "web", None, |seen| seen.is_none(), &patient()).await {
        Err(WaitError::Failed { cause, .. }) => assert_eq!(cause.code, 403),
        other => panic!("expected a refusal, not {other:?}"),
    }
}
