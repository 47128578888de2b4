//! `bailiff delete`.

mod cascade;
mod files;
mod forms;
mod grace;
mod namespaces;

use bailiff_lab::*;

const CONFIG_MAP: Kind = Kind::namespaced("v1", "configmaps");
const SERVICE: Kind = Kind::namespaced("v1", "services");

/// A lab in which nothing but Bailiff and the kubelet of node `a` deletes anything.
async fn quiet_lab() -> Lab {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    lab
}

/// A ConfigMap labelled `kept=here`, which the API server's own are not. `key` is as for [`Lab::get`].
fn config_map(key: &str) -> Value {
    let (home, name) = key.split_once('/').unwrap_or(("default", key));
    let metadata = json!({"name": name, "namespace": home, "labels": {"app": name, "kept": "here"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

/// The keys of the ConfigMaps from [`config_map`] that are still there, in order.
async fn config_maps(lab: &Lab) -> Vec<String> {
    lab.list(CONFIG_MAP, "kept=here").await.iter().map(Object::key).collect()
}

fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
    let metadata = json!({"name": name, "namespace": "default"});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
}

fn held_by(finalizers: &[&str], mut manifest: Value) -> Value {
    manifest["metadata"]["finalizers"] = json!(finalizers);
    manifest
}

/// The deletes that `user` has attempted.
async fn deletes(lab: &Lab, user: User) -> Vec<AuditEntry> {
    let mut writes = lab.writes(user).await;
    writes.retain(|write| write.verb.starts_with("delete"));
    writes
}

/// Runs a command, and puts a namesake in the object's place while its first delete is on the way.
async fn replaced_during(lab: &Lab, args: &str, kind: Kind, manifest: Value) -> Output {
    let original = lab.create(manifest.clone()).await;
    let is_delete = |request: &ProxiedRequest| request.method == Method::DELETE;
    let proxy =
        lab.proxy(move |request| if is_delete(request) { Fault::Delay(secs(3)) } else { Fault::Pass }).await;
    let command = lab.bailiff(args).through(&proxy).spawn();
    wait_until("the delete is on its way", async || {
        proxy.requests().iter().any(|(request, _)| is_delete(request))
    })
    .await;

    // On a very slow machine the delete has got there first.
    let _ = lab
        .request(Method::DELETE, &format!("{}?gracePeriodSeconds=0", kind.path(&original.key())), None)
        .await;
    let namesake = lab.create(manifest).await;

    let output = command.wait().await;
    let now = lab.find(kind, &namesake.key()).await;
    assert!(now.is_some_and(|now| !now.is_terminating()), "the namesake was deleted by {output}");
    let sent = deletes(lab, User::Bailiff).await.pop().expect("the delete reached the server");
    assert_eq!(sent.body["preconditions"]["uid"], original.uid());
    output
}
