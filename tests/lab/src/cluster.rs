//! The steps that most scenarios take to set a cluster up and to look at it afterwards.

use http::Method;
use serde_json::json;

use crate::api::Kind;
use crate::lab::Lab;
use crate::manifest::{Budget, WORKLOAD_LABEL, Workload, node, node_conditions};
use crate::object::Object;
use crate::wait::wait_for;

impl Lab {
    /// Creates Ready nodes.
    pub async fn add_nodes(&self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.create_all(names.into_iter().map(|name| node(name.as_ref()))).await;
    }

    /// Creates a Ready node in a pool. Pools keep one case's replacements off the nodes of another.
    pub async fn add_to_pool(&self, pool: &str, name: &str) {
        self.create(node(name).label("pool", pool)).await;
    }

    /// Adds the node `POOL-spare` to a pool.
    pub async fn add_spare(&self, pool: &str) {
        self.add_to_pool(pool, &format!("{pool}-spare")).await;
    }

    /// Makes a node Ready or unreachable. The kubelet does nothing on an unreachable node.
    pub async fn set_node_ready(&self, name: &str, ready: bool) {
        self.patch_status(Kind::NODE, name, json!({"conditions": node_conditions(ready)})).await;
    }

    /// Cordons or uncordons a node, as somebody else would.
    pub async fn set_cordoned(&self, name: &str, cordoned: bool) {
        self.patch(Kind::NODE, name, json!({"spec": {"unschedulable": cordoned}})).await;
    }

    /// Creates a pod or a workload, waits until all its pods run, and returns them in order of name.
    ///
    /// For pods that are not going to run, use [`Lab::create`].
    pub async fn deploy(&self, workload: Workload) -> Vec<Object> {
        let kind = workload.kind();
        let created = self.create(workload).await;
        let key = created.key();
        wait_for(&format!("every pod of {key} runs"), async || {
            let pods = self.all_pods_of(&self.get(kind, &key).await).await?;
            pods.iter().all(|pod| pod.phase() == "Running").then_some(pods)
        })
        .await
    }

    /// Runs a workload on the new node `POOL-node`. Once that is cordoned, its new pods stay Pending until
    /// [`Lab::add_spare`], which lets a scenario stop a drain half way without depending on time.
    pub async fn deploy_in_pool(&self, pool: &str, workload: Workload) -> Vec<Object> {
        self.add_to_pool(pool, &format!("{pool}-node")).await;
        self.deploy(workload.in_pool(pool)).await
    }

    /// Creates an admission policy that refuses an operation, such as `DELETE`, on a core resource. The API
    /// server takes a moment to enforce it.
    pub async fn forbid(&self, name: &str, operation: &str, resource: &str) {
        let rule = json!({
            "operations": [operation],
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "resources": [resource],
        });
        let policy =
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for (kind, spec) in
            [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        {
            self.create(json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": name},
                "spec": spec,
            }))
            .await;
        }
    }

    /// Creates a budget, and waits until the disruption controller has counted its pods.
    pub async fn protect(&self, budget: Budget) -> Object {
        let key = self.create(budget).await.key();
        wait_for(&format!("the disruption controller has seen {key}"), async || {
            Some(self.get(Kind::BUDGET, &key).await).filter(Object::is_observed)
        })
        .await
    }

    /// Writes an up-to-date status for a budget, in a lab that has no disruption controller.
    pub async fn set_budget_status(&self, key: &str, healthy: u32, desired: u32) -> Object {
        let budget = self.get(Kind::BUDGET, key).await;
        let status = json!({
            "observedGeneration": budget["metadata"]["generation"],
            "expectedPods": healthy.max(desired),
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": healthy.saturating_sub(desired),
        });
        self.patch_status(Kind::BUDGET, key, status).await
    }

    /// Whether this very pod exists and has not begun to go.
    pub async fn is_untouched(&self, pod: &Object) -> bool {
        let now = self.find(Kind::POD, &pod.key()).await;
        now.is_some_and(|now| now.uid() == pod.uid() && !now.is_terminating())
    }

    /// The pods bound to a node, terminating ones included.
    pub async fn pods_on(&self, node: &str) -> Vec<Object> {
        let path = format!("/api/v1/pods?fieldSelector=spec.nodeName={node}");
        self.expect(Method::GET, &path, None).await.into_items()
    }

    /// The pods of a namespace, terminating ones included.
    pub async fn pods_in(&self, namespace: &str) -> Vec<Object> {
        self.expect(Method::GET, &format!("/api/v1/namespaces/{namespace}/pods"), None).await.into_items()
    }

    /// The names of the pods bound to a node, sorted.
    pub async fn pod_names_on(&self, node: &str) -> Vec<String> {
        let mut names: Vec<_> = self.pods_on(node).await.iter().map(|pod| pod.name().to_owned()).collect();
        names.sort();
        names
    }

    /// Waits until exactly `count` pods that match `selector` are Ready and not terminating.
    pub async fn wait_for_ready(&self, selector: &str, count: usize) -> Vec<Object> {
        wait_for(&format!("{count} pods with {selector} are Ready"), async || {
            let mut pods = self.list(Kind::POD, selector).await;
            pods.retain(|pod| pod.is_ready() && !pod.is_terminating());
            (pods.len() == count).then_some(pods)
        })
        .await
    }

    /// The pods of a workload, once its controller has created every one.
    async fn all_pods_of(&self, workload: &Object) -> Option<Vec<Object>> {
        let wanted = match workload["kind"].as_str()? {
            "Pod" => return Some(vec![workload.clone()]),
            "DaemonSet" if !workload.is_observed() => return None,
            "DaemonSet" => &workload["status"]["desiredNumberScheduled"],
            "Job" => &workload["spec"]["parallelism"],
            _ => &workload["spec"]["replicas"],
        };
        let (namespace, name) = (workload.namespace(), workload.name());
        let path = format!("/api/v1/namespaces/{namespace}/pods?labelSelector={WORKLOAD_LABEL}={name}");
        let mut pods = self.expect(Method::GET, &path, None).await.into_items();
        pods.retain(|pod| !pod.is_terminating());
        (*wanted == pods.len()).then_some(pods)
    }
}
