//! Nodes with a real kubelet, whose pods really run. Only `cargo xtask nodes` runs these.
//!
//! A boot takes most of a minute, so the cases of a scenario share their machines, one case after another.

mod drain;
mod handover;
mod image;
mod roll;
mod stopping;

use std::pin::pin;
use std::time::Duration;

use bailiff_lab::*;
use futures::StreamExt;
use kube::core::WatchEvent;

/// An emulated machine takes seconds to start or stop each pod.
const DRAIN_TIMEOUT: Duration = secs(300);

/// A script that runs `handler` on SIGTERM, and until then waits.
fn on_sigterm(handler: &str) -> String {
    format!("trap '{handler}' TERM; sleep inf & wait")
}

/// The status of a pod's container.
fn container(pod: &Object) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

/// How a pod's container ended.
fn end_of(pod: &Object) -> &Value {
    &container(pod)["state"]["terminated"]
}

/// What a pod that has gone was at the moment of its removal, which a watch from an earlier state replays.
async fn last_state(lab: &Lab, pod: &Object) -> Object {
    assert!(lab.find(Kind::POD, &pod.key()).await.is_none(), "{pod:?} is still there");
    let version = pod["metadata"]["resourceVersion"].as_str().unwrap();
    let path = format!("/api/v1/pods?watch=true&timeoutSeconds=60&resourceVersion={version}");
    let client = lab.client(User::Admin);
    let request = http::Request::get(path).body(Vec::new()).unwrap();
    let mut events = pin!(client.request_events::<Object>(request).await.unwrap());
    while let Some(event) = events.next().await {
        match event.unwrap() {
            WatchEvent::Deleted(last) if last.uid() == pod.uid() => return last,
            _ => {}
        }
    }
    panic!("the API server no longer remembers the removal of {pod:?}");
}
