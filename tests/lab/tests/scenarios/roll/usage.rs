//! Command lines that are refused.

use super::*;

#[tokio::test]
async fn a_mistaken_command_says_what_is_wrong_and_writes_nothing() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    let restarting = pod("patch").merge_pod(json!({"spec": {"restartPolicy": "Always"}}));
    lab.write_file("restarting.yaml", Value::from(restarting).to_string());
    lab.write_file("deployment.yaml", Value::from(deployment("patch", 1)).to_string());

    for (args, code, cause) in [
        ("--run true", 2, "NODE"),
        ("a", 2, "needs --run or --run-pod"),
        ("a --run=", 2, "--run"),
        ("a --run true --run-pod restarting.yaml", 2, "cannot be used with"),
        ("a --run true --until never", 2, "rebooted"),
        ("a --run true --max-nodes 0", 2, "from 1 up"),
        ("a --run true --max-nodes 101%", 2, "to 100%"),
        ("a --run true --name a/b", 2, "a roll's name"),
        ("a --run true --return-timeout 0s", 2, "time to return"),
        ("a --run true --dry-run=server", 2, "forecasts the roll"),
        ("a --run-pod deployment.yaml", 2, "this is a Deployment"),
        ("a --run-pod restarting.yaml", 2, "restartPolicy Never"),
        ("a --run-pod missing.yaml", 1, "missing.yaml"),
        ("a missing --run true", 1, "missing"),
    ] {
        lab.bailiff(&format!("roll {args}")).await.assert_code(code).assert_says(cause);
    }

    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.is_empty(), "{writes:#?}");
}
