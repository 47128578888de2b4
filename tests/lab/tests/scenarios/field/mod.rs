//! What goes wrong for people who drain nodes. Each case cites the public report that it reproduces, so
//! search for a report as `repo#number`.
//!
//! A case is a function with nodes and pods of its own, and related cases share a lab. Those that mostly
//! wait run side by side.

mod blanks;
mod budgets;
mod cordons;
mod deadlines;
mod fleets;
mod grace;
mod operators;
mod outages;
mod passing;
mod pods;
mod pools;
mod races;
mod returns;
mod rights;
mod stuck;
mod waves;
mod words;

use bailiff_lab::*;
use jiff::Timestamp;

/// The subject of a warning, which names no node or object.
const WARNING: &str = "";

/// `bailiff drain`, printing JSON.
fn drain<'a>(lab: &'a Lab, args: &str) -> Invocation<'a> {
    lab.bailiff(&format!("drain {args} -o json"))
}

/// Runs the bare pod `NAME` on the new node `NAME-node`.
async fn place(lab: &Lab, name: &str) -> Object {
    place_as(lab, name, |pod| pod).await
}

/// Like [`place`], for a pod that differs.
async fn place_as(lab: &Lab, name: &str, shape: impl FnOnce(Workload) -> Workload) -> Object {
    let home = format!("{name}-node");
    lab.add_nodes([&home]).await;
    lab.deploy(shape(pod(name).on(&home))).await.remove(0)
}

/// Puts the pods labelled `app=NAME` under a budget that allows nothing although all are healthy.
async fn guard(lab: &Lab, name: &str) {
    lab.create(budget(name).min_available(1)).await;
    lab.set_budget_status(name, 1, 1).await;
}

/// Runs a workload on the new node `POOL-node`, and then adds `POOL-spare` for its replacements.
async fn deploy_with_spare(lab: &Lab, pool: &str, workload: Workload) -> Vec<Object> {
    let pods = lab.deploy_in_pool(pool, workload).await;
    lab.add_spare(pool).await;
    pods
}

/// Makes the namespace `NAME` and the pool `NAME`, with the one node `NAME-node`, for a case with stand-ins.
async fn add_site(lab: &Lab, name: &str) {
    lab.create(namespace(name)).await;
    lab.add_to_pool(name, &format!("{name}-node")).await;
}

/// Keeps a workload to the namespace and the pool of a site.
fn at(site: &str, workload: Workload) -> Workload {
    workload.namespace(site).in_pool(site)
}

/// The pods that Bailiff has evicted in a namespace, once for each eviction that was accepted.
async fn evicted_in(lab: &Lab, namespace: &str) -> Vec<String> {
    let writes = lab.writes(User::Bailiff).await.into_iter().filter(|write| write.namespace == namespace);
    writes.filter(|write| write.is_eviction() && write.succeeded()).map(|write| write.name).collect()
}

/// Whether some warning has `text` in its message.
fn warns_of(output: &Output, text: &str) -> bool {
    let mut warnings = output.events().into_iter().filter(|event| event["event"] == "warning");
    warnings
        .any(|warning| warning["reason"]["message"].as_str().is_some_and(|message| message.contains(text)))
}

/// The fields that give an object a controller.
fn controlled_by(api_version: &str, kind: &str, name: &str, uid: &str) -> Value {
    let owner =
        json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

/// Creates a DaemonSet in a lab with no controllers, and returns the pod that it would make.
async fn daemon_pod(lab: &Lab, name: &str) -> Workload {
    let owner = lab.create(daemon_set(name)).await;
    pod(name).merge(controlled_by("apps/v1", "DaemonSet", name, owner.uid()))
}

async fn is_cordoned(lab: &Lab, name: &str) -> bool {
    lab.get(Kind::NODE, name).await.is_cordoned()
}

async fn wait_until_terminating(lab: &Lab, name: &str) {
    wait_until(&format!("{name} is terminating"), async || lab.get(Kind::POD, name).await.is_terminating())
        .await;
}

/// The writes that Bailiff has attempted on objects of this name.
async fn writes_to(lab: &Lab, name: &str) -> Vec<AuditEntry> {
    lab.writes(User::Bailiff).await.into_iter().filter(|write| write.name == name).collect()
}

fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64()
}

/// Waits until a running command has given a reason, as in [`Events::gave_reason`].
async fn told(run: &mut Running, subject: &str, code: &str, fragments: &[&str]) {
    let what = format!("{code} with {fragments:?} about {subject:?}");
    run.wait_for_event(&what, |event| gives_reason(event, subject, code, fragments)).await;
}

/// Reads the events of `-o json`. A subject is the name of a node or an object, or [`WARNING`].
trait Events {
    /// The first event that puts the subject in this state.
    fn entered(&self, subject: &str, state: &str) -> Option<Value>;

    /// Whether the subject had a reason with this code, and every fragment in its message or remedy.
    fn gave_reason(&self, subject: &str, code: &str, fragments: &[&str]) -> bool;

    fn assert_reason(&self, subject: &str, code: &str, fragments: &[&str]) -> &Self;

    fn assert_state(&self, subject: &str, state: &str) -> &Self;
}

impl Events for Output {
    fn entered(&self, subject: &str, state: &str) -> Option<Value> {
        self.events().into_iter().find(|event| subject_of(event) == subject && event["state"] == state)
    }

    fn gave_reason(&self, subject: &str, code: &str, fragments: &[&str]) -> bool {
        self.events().iter().any(|event| gives_reason(event, subject, code, fragments))
    }

    #[track_caller]
    fn assert_reason(&self, subject: &str, code: &str, fragments: &[&str]) -> &Self {
        let is_given = self.gave_reason(subject, code, fragments);
        assert!(is_given, "expected {code} with {fragments:?} about {subject:?} from {self}");
        self
    }

    #[track_caller]
    fn assert_state(&self, subject: &str, state: &str) -> &Self {
        assert!(self.entered(subject, state).is_some(), "expected {subject} to be {state} in {self}");
        self
    }
}

fn gives_reason(event: &Value, subject: &str, code: &str, fragments: &[&str]) -> bool {
    let reason = &event["reason"];
    let text = format!("{} {}", reason["message"], reason["remedy"]);
    subject_of(event) == subject
        && reason["code"] == code
        && fragments.iter().all(|&fragment| text.contains(fragment))
}

fn subject_of(event: &Value) -> &str {
    event["object"]["name"].as_str().or(event["node"].as_str()).unwrap_or(WARNING)
}

/// Waits until the pod's eviction has been refused this often.
async fn wait_for_refusals(lab: &Lab, pod: &str, count: usize) {
    let is_refusal = |write: &&AuditEntry| write.code.is_some_and(|code| code >= 400);
    wait_until("the eviction has been refused", async || {
        writes_to(lab, pod).await.iter().filter(is_refusal).count() >= count
    })
    .await;
}
