//! A separate watch of every pod or every node, so that a scenario need not take the drainer's word for what happened.

mod history;
mod nodes;
mod pods;

use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use kube::Client;
use kube::core::WatchEvent;

pub use self::history::History;
use self::history::State;
pub use self::nodes::NodeSighting;
pub use self::pods::Sighting;
use crate::lab::Lab;
use crate::object::Object;
use crate::task::Task;
use crate::users::User;
use crate::wait::{POLL_INTERVAL, wait_for};

const EXPIRED: u16 = 410;

/// Records every change to every pod, or every node, from its creation on.
///
/// It misses nothing when the API server restarts, though it dates those changes by when it caught up.
#[must_use = "the witness stops watching when this is dropped"]
pub struct Witness<S = Sighting> {
    recorder: Recorder<S>,
    task: Task,
}

impl Lab {
    /// Starts a witness. Its history begins now, so start it once the scene is set.
    pub async fn witness(&self) -> Witness {
        self.witness_of("/api/v1/pods".to_owned()).await
    }

    /// Like [`Lab::witness`], for the pods of one namespace.
    pub async fn witness_in(&self, namespace: &str) -> Witness {
        self.witness_of(format!("/api/v1/namespaces/{namespace}/pods")).await
    }

    /// Like [`Lab::witness`], for nodes.
    pub async fn node_witness(&self) -> Witness<NodeSighting> {
        self.witness_of("/api/v1/nodes".to_owned()).await
    }

    async fn witness_of<S: State>(&self, path: String) -> Witness<S> {
        let client = self.client(User::Admin);
        let list = client.request::<Object>(get(&path)).await.expect("the witness cannot list");
        let recorder = Recorder { client, path, history: Arc::new(Mutex::new(History::starting_from(list))) };
        Witness { task: Task::spawn(recorder.clone().run()), recorder }
    }
}

impl<S: State> Witness<S> {
    /// Catches up with the cluster, and returns everything seen so far.
    pub async fn history(&self) -> History<S> {
        let list = self
            .recorder
            .client
            .request::<Object>(get(&self.recorder.path))
            .await
            .expect("the witness cannot list");
        let revision = list.revision();
        let objects = list.into_items();
        wait_for("the witness has caught up", async || {
            assert!(!self.task.has_ended(), "the witness has lost events");
            let history = self.recorder.history.lock().unwrap();
            history.accounts_for(&objects, revision).then(|| history.clone())
        })
        .await
    }
}

#[derive(Clone)]
struct Recorder<S> {
    client: Client,
    /// Where the objects are listed.
    path: String,
    history: Arc<Mutex<History<S>>>,
}

impl<S: State> Recorder<S> {
    /// Ends only if the past can no longer be read.
    async fn run(self) {
        loop {
            let mut outcome = self.watch().await;
            // A restarted API server refuses to watch from before its start, but etcd still has those
            // revisions. Step through them until it accepts.
            if is_expired(&outcome) {
                outcome = self.replay_one_revision().await;
            }
            if is_expired(&outcome) {
                return;
            }
            if outcome.is_err() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    async fn watch(&self) -> kube::Result<()> {
        let request = get(&format!("{}?watch=true&resourceVersion={}", self.path, self.revision()));
        let mut events = pin!(self.client.request_events::<Object>(request).await?);
        while let Some(event) = events.next().await {
            let mut history = self.history.lock().unwrap();
            match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => history.record_change(&object),
                WatchEvent::Deleted(object) => history.record_removal(&object),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            }
        }
        Ok(())
    }

    async fn replay_one_revision(&self) -> kube::Result<()> {
        let next = self.revision() + 1;
        let request = get(&format!("{}?resourceVersionMatch=Exact&resourceVersion={next}", self.path));
        let list = self.client.request::<Object>(request).await?;
        self.history.lock().unwrap().record_list(list);
        Ok(())
    }

    fn revision(&self) -> u64 {
        self.history.lock().unwrap().revision()
    }
}

fn get(path: &str) -> http::Request<Vec<u8>> {
    http::Request::get(path).body(Vec::new()).expect("the path is valid")
}

fn is_expired(outcome: &kube::Result<()>) -> bool {
    matches!(outcome, Err(kube::Error::Api(status)) if status.code == EXPIRED)
}
