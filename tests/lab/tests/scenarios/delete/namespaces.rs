//! A namespace, followed through Terminating.

use bailiff_lab::*;

use super::{CONFIG_MAP, config_map, deletes, held_by};

#[tokio::test]
async fn what_holds_a_namespace_is_named_until_it_has_gone() {
    let lab = Lab::builder().without_disruption_controller().start().await;
    lab.add_nodes(["a"]).await;
    let shop = lab.create(namespace("shop")).await;
    lab.deploy(pod("stuck").namespace("shop").on("a").grace(2).never_stops()).await;
    lab.create_all([held_by(&["example.com/backup"], config_map("shop/orders")), config_map("shop/plain")])
        .await;

    lab.bailiff("delete namespace default").await.assert_code(1).assert_stderr("may not be deleted");

    let mut delete = lab.bailiff("delete ns shop").timeout(secs(240)).spawn();
    // While a pod holds it, the namespace's own conditions say that all content is gone: kubernetes#138208.
    let line = delete.wait_for_line("Pod stuck").await;
    assert!(line.contains("namespace shop terminating") && !line.contains("plain"), "{line}");
    assert_eq!(lab.get(Kind::NAMESPACE, "shop").await.phase(), "Terminating");
    let sent = deletes(&lab, User::Bailiff).await.pop().unwrap();
    assert_eq!(sent.body["preconditions"]["uid"], shop.uid());

    lab.force_delete(Kind::POD, "shop/stuck").await;
    wait_until("only the finalizer is named", async || {
        let output = delete.output();
        let last = output.stdout.lines().next_back().unwrap_or_default();
        last.contains("ConfigMap orders (finalizer example.com/backup)") && !last.contains("stuck")
    })
    .await;
    // A second delete is no error, and being asked to go is not being gone.
    lab.bailiff("delete ns shop --wait=false").await.assert_success();
    lab.bailiff("delete ns shop --timeout=2s").await.assert_code(4).assert_never_says("shop deleted");
    assert!(delete.is_running());

    lab.patch(CONFIG_MAP, "shop/orders", json!({"metadata": {"finalizers": null}})).await;
    wait_until("the namespace has gone", async || lab.find(Kind::NAMESPACE, "shop").await.is_none()).await;
    lab.create(namespace("shop")).await;

    delete.wait().await.assert_success().assert_stdout("namespace/shop deleted");
    assert_eq!(lab.get(Kind::NAMESPACE, "shop").await.phase(), "Active");
    // The emptying is the controller's work.
    let writes = lab.writes(User::Bailiff).await;
    assert!(
        writes.iter().all(|write| write.verb == "delete" && write.resource == "namespaces"),
        "{writes:?}"
    );
}
