//! Asks the policies about two pods, with no cluster. It builds with default features off.
//!
//!     cargo run --example verdict

use std::error::Error;
use std::time::SystemTime;

use bailiff_host::{Evict, Interface, Job, Pick, Policies, Sandbox, Snapshot};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let sandbox = Sandbox::default();
    let policies = Policies::new(sandbox.load("standard")?).with(sandbox.load("annotations")?);

    let pod = |name, annotations| {
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "annotations": annotations},
            "spec": {"nodeName": "node-1"},
            "status": {"phase": "Running"},
        })
    };
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}});
    let snapshot = Snapshot::new([
        node,
        pod("web", json!({})),
        pod("batch", json!({"karpenter.sh/do-not-disrupt": "true"})),
    ])?;

    let job = Evict::new("default", Pick::names(["web", "batch"]));
    let evaluation = policies.evaluate(Job::Evict(&job), &snapshot, SystemTime::now())?;
    for verdict in evaluation.verdicts.iter().filter(|verdict| verdict.interface == Interface::Eviction) {
        println!("{}: {:?}: {}", verdict.object, verdict.decision, verdict.reason);
    }
    Ok(())
}
