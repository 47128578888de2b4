//! The shipped policies, their configuration, and the tools around them.
//!
//! A case is a function with nodes and pods of its own, and related cases share a lab.

mod annotations;
mod cases;
mod cel;
mod configuration;
pub mod desk;
mod embedding;
mod inspection;
mod order;
mod pace;
mod recordings;
mod surge;
mod windows;
mod zones;

use std::time::Duration;

use bailiff_lab::*;

/// A debug build takes a while to compile a policy that is not in its cache.
const PATIENCE: Duration = secs(300);

/// `bailiff drain`, printing JSON.
pub fn drain<'a>(lab: &'a Lab, args: &str) -> Invocation<'a> {
    lab.bailiff(&format!("drain {args} -o json")).timeout(PATIENCE)
}

/// Writes a configuration that adds one policy.
pub fn configure(lab: &Lab, file: &str, policy: &str, settings: Value) {
    let config = json!({"version": 1, "policies": [{"policy": policy, "settings": settings}]});
    lab.write_file(file, config.to_string());
}

/// Runs a bare pod on the new node `node`.
pub async fn place(lab: &Lab, node: &str, pod: Workload) -> Object {
    lab.add_nodes([node]).await;
    lab.deploy(pod.on(node)).await.remove(0)
}

/// Asserts that this very pod is there, and that Bailiff has not even offered it to the server.
pub async fn assert_untouched(lab: &Lab, pod: &Object) {
    assert_stays(lab, pod).await;
    let writes = writes_to(lab, "pods", pod.name()).await;
    assert!(writes.is_empty(), "expected no write to {pod:?}: {writes:#?}");
}

async fn assert_stays(lab: &Lab, pod: &Object) {
    assert!(lab.is_untouched(pod).await, "{pod:?} has gone");
}

/// Asserts that no pod is bound to the node.
pub async fn assert_empty(lab: &Lab, node: &str) {
    let pods = lab.pods_on(node).await;
    assert!(pods.is_empty(), "{pods:?} remain on {node}");
}

/// Waits until no pod has the name.
pub async fn wait_until_gone(lab: &Lab, key: &str) {
    wait_until(&format!("{key} is gone"), async || lab.find(Kind::POD, key).await.is_none()).await;
}

/// Takes a label off a pod.
pub async fn unlabel(lab: &Lab, key: &str, label: &str) {
    lab.patch(Kind::POD, key, json!({"metadata": {"labels": {label: null}}})).await;
}

async fn finish(lab: &Lab, key: &str) {
    lab.patch_status(Kind::POD, key, json!({"phase": "Succeeded"})).await;
}

async fn writes_to(lab: &Lab, resource: &str, name: &str) -> Vec<AuditEntry> {
    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(|write| write.resource == resource && write.name == name);
    writes
}

/// A whole second, as the cluster's own times are.
fn seconds_from_now(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds).unwrap()
}

fn gives_reason(event: &Value, policy: &str, code: &str) -> bool {
    event["reason"]["policy"] == policy && event["reason"]["code"] == code
}

/// The first event in which `policy` gave a reason with this code.
#[track_caller]
pub fn reason_in(output: &Output, policy: &str, code: &str) -> Value {
    let event = output.events().into_iter().find(|event| gives_reason(event, policy, code));
    event.unwrap_or_else(|| panic!("expected {code} of {policy} from {output}"))
}

/// Waits until `policy` gives a reason with this code, and returns the event.
pub async fn told(run: &mut Running, policy: &str, code: &str) -> Value {
    run.wait_for_event(&format!("{code} of {policy}"), |event| gives_reason(event, policy, code)).await
}

/// Asserts that an event puts the pod in this state, with each fragment in its message or remedy.
#[track_caller]
pub fn assert_about(event: &Value, pod: &str, state: &str, fragments: &[&str]) {
    let text = format!("{} {}", event["reason"]["message"], event["reason"]["remedy"]);
    let is_so = event["object"]["name"] == pod
        && event["state"] == state
        && fragments.iter().all(|&fragment| text.contains(fragment));
    assert!(is_so, "expected {pod} to be {state} with {fragments:?} in {event}");
}

/// Ends a run as Ctrl-C does.
pub async fn interrupt(run: Running) -> Output {
    run.interrupt();
    let output = run.wait().await;
    output.assert_code(130);
    output
}
