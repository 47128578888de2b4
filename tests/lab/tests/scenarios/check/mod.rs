//! `bailiff check`.
//!
//! `random` holds checks against real drains. `manifests`, `placement` and `reports` need no cluster, and the rest read
//! a real one.

mod changes;
mod checked;
mod findings;
mod manifests;
mod metric;
mod placement;
mod random;
mod reports;
mod teams;

use bailiff_lab::*;

use self::checked::{CANNOT_TELL, Checked, FAILS, PASSES};
use crate::policies::desk::Desk;

const ACCEPT: &str = "bailiff/accept";
const NEVER_OPENS: &str = "budget-never-opens";

async fn check_in(lab: &Lab, args: &str) -> Checked {
    Checked::of(&lab.bailiff(&format!("check {args} -o json")).await)
}

async fn check_at(desk: &Desk, args: &str) -> Checked {
    Checked::of_desk(&desk.bailiff(&format!("check {args} -o json")).await)
}

/// A file that has each object on a line of its own: the first on line 2, the second on line 4, and so on.
fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect::<Vec<_>>().concat()
}

/// Annotates the workload itself, and not its pods.
fn accepting(workload: Workload, annotation: &str) -> Workload {
    workload.merge(json!({"metadata": {"annotations": {ACCEPT: annotation}}}))
}

/// Runs a workload on the new node `POOL-node`, and gives its replacements somewhere to go.
async fn deploy_with_spare(lab: &Lab, pool: &str, workload: Workload) -> Vec<Object> {
    let pods = lab.deploy_in_pool(pool, workload).await;
    lab.add_spare(pool).await;
    pods
}

/// Creates a budget, and waits until it counts this many healthy pods.
async fn protect(lab: &Lab, budget: Budget, healthy: u32) {
    wait_until_counted(lab, &lab.protect(budget).await.key(), healthy).await;
}

async fn wait_until_counted(lab: &Lab, budget: &str, healthy: u32) {
    wait_until(&format!("budget {budget} counts {healthy} healthy pods"), async || {
        lab.get(Kind::BUDGET, budget).await["status"]["currentHealthy"] == healthy
    })
    .await;
}

async fn assert_only_read(lab: &Lab, user: User) {
    let requests = lab.requests(user).await;
    assert!(requests.iter().any(|request| request.resource == "pods"), "the audit log shows no reads");
    let writes: Vec<_> = requests.iter().filter(|request| request.is_write()).collect();
    assert!(writes.is_empty(), "expected no write, not even a dry run: {writes:#?}");
}
