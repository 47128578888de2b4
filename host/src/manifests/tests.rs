use jiff::Timestamp;
use serde_json::{Value, json};

use super::overlay::Laid;
use super::*;
use crate::Snapshot;
use crate::view::Pod;

const NAMESPACE: &str = "shop";

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn workload(kind: &str, name: &str, replicas: Option<u32>) -> Value {
    let container = json!({"name": "app", "resources": {"requests": {"cpu": "1"}}});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", kind, name, spec)
}

fn web(replicas: Option<u32>) -> Value {
    workload("Deployment", "web", replicas)
}

fn with_pod_field(mut workload: Value, field: &str, value: Value) -> Value {
    workload["spec"]["template"]["spec"][field] = value;
    workload
}

fn budget(app: &str) -> Value {
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": app}}});
    object("policy/v1", "PodDisruptionBudget", app, spec)
}

fn autoscaler(minimum: u32) -> Value {
    let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": minimum});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec)
}

/// Each is on the line of its number.
fn manifests(objects: impl IntoIterator<Item = Value>) -> Result<Manifests, Error> {
    let mut manifests = Manifests::new(NAMESPACE);
    for (object, line) in objects.into_iter().zip(1..) {
        manifests.add(object, Origin::new("app.yaml", line))?;
    }
    Ok(manifests)
}

fn lay(cluster: Option<&Snapshot>, objects: impl IntoIterator<Item = Value>) -> Laid {
    let now = Timestamp::from_second(1_800_000_000).unwrap();
    manifests(objects).unwrap().lay_over(cluster, now).unwrap()
}

/// Three nodes of two processors each, to which these have been applied.
fn cluster(objects: impl IntoIterator<Item = Value>) -> Snapshot {
    let nodes = ["a", "b", "c"].map(|name| {
        let ready = json!({"type": "Ready", "status": "True"});
        let mut node = object("v1", "Node", name, json!({}));
        node["status"] = json!({"conditions": [ready], "allocatable": {"cpu": "2", "pods": "10"}});
        node
    });
    lay(Some(&Snapshot::new(nodes).unwrap()), objects).snapshot
}

fn pods(snapshot: &Snapshot) -> Vec<&Pod> {
    snapshot.store.all(&Kind::POD).filter_map(Item::pod).map(|pod| &**pod).collect()
}

/// Those of the Ready pods, in order.
fn nodes(snapshot: &Snapshot) -> Vec<&str> {
    let ready = pods(snapshot).into_iter().filter(|pod| pod.is_healthy());
    let mut nodes: Vec<_> = ready.filter_map(|pod| pod.node_name.as_deref()).collect();
    nodes.sort_unstable();
    nodes
}

fn warnings(laid: &Laid) -> Vec<&str> {
    laid.warnings.iter().map(|warning| warning.code.as_str()).collect()
}

#[test]
fn replicas_are_ready_on_different_nodes_whatever_they_ask_of_one() {
    let choosy = with_pod_field(web(Some(2)), "nodeSelector", json!({"pool": "gpu"}));
    let laid = lay(None, [choosy]);

    assert_eq!(nodes(&laid.snapshot), ["made-up-1", "made-up-2"]);
    let store = &laid.snapshot.store;
    for pod in pods(&laid.snapshot) {
        let demands = &laid.snapshot.details.pods[&pod.meta.uid].demands;
        assert!(store.all(&Kind::NODE).all(|node| demands.selects(node.meta())));
        let set = store.controller_of(&pod.meta).unwrap();
        let deployment = Subject::of_item(store.controller_of(set.meta()).unwrap());
        assert_eq!(deployment.to_string(), "shop/web");
    }
}

#[test]
fn a_pod_that_names_one_machine_stays_tied_to_it() {
    let label = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["big"]});
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [label]}]});
    for (field, value) in [
        ("nodeName", json!("big")),
        ("nodeSelector", json!({"kubernetes.io/hostname": "big"})),
        ("affinity", json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})),
    ] {
        let snapshot = lay(None, [with_pod_field(web(None), field, value)]).snapshot;

        assert_eq!(nodes(&snapshot), ["big"]);
        let demands = &snapshot.details.pods[&pods(&snapshot)[0].meta.uid].demands;
        assert_eq!(snapshot.store.all(&Kind::NODE).filter(|node| demands.selects(node.meta())).count(), 1);
    }
}

#[test]
fn an_autoscalers_minimum_is_the_size() {
    let keda = |minimum: u32| {
        let spec = json!({"scaleTargetRef": {"name": "web"}, "minReplicaCount": minimum});
        object("keda.sh/v1alpha1", "ScaledObject", "web", spec)
    };
    let size =
        |replicas: Option<u32>, scaler: Value| pods(&lay(None, [web(replicas), scaler]).snapshot).len();

    assert_eq!(
        [size(Some(3), autoscaler(1)), size(None, autoscaler(2)), size(Some(0), autoscaler(2))],
        [1, 2, 0]
    );
    assert_eq!([size(Some(3), keda(0)), size(None, keda(4))], [1, 4]);
}

#[test]
fn a_stateful_sets_pods_have_their_ordinals_and_their_own_claims() {
    let mut set = workload("StatefulSet", "db", Some(2));
    set["spec"]["ordinals"] = json!({"start": 4});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    let snapshot = lay(None, [set]).snapshot;

    let claims = pods(&snapshot).into_iter().flat_map(|pod| pod.claims().map(|(_, claim)| claim));
    assert_eq!(claims.collect::<Vec<_>>(), ["data-db-4", "data-db-5"]);
    assert_eq!([Kind::VOLUME_CLAIM, Kind::VOLUME].map(|kind| snapshot.store.all(&kind).count()), [2, 2]);
}

#[test]
fn replicas_that_share_a_claim_for_one_node_get_a_warning() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    for (replicas, mode, expected) in [
        (2, "ReadWriteOnce", vec!["shared-claim"]),
        (1, "ReadWriteOnce", vec![]),
        (2, "ReadWriteMany", vec![]),
    ] {
        let claim = object("v1", "PersistentVolumeClaim", "data", json!({"accessModes": [mode]}));
        let laid = lay(None, [with_pod_field(web(Some(replicas)), "volumes", volumes.clone()), claim]);

        assert_eq!(warnings(&laid), expected);
    }
}

#[test]
fn hooks_make_no_pods_but_a_bare_pod_is_one() {
    let pod = |name: &str, annotations: Value| {
        let mut pod = object("v1", "Pod", name, json!({"containers": [{"name": "app"}]}));
        pod["metadata"]["annotations"] = annotations;
        pod
    };
    let hooks = ["test-success", "pre-install,test"].map(|hook| pod("hook", json!({"helm.sh/hook": hook})));
    let snapshot = lay(None, hooks.into_iter().chain([pod("bare", json!({"empty": null}))])).snapshot;

    assert_eq!(pods(&snapshot).iter().map(|pod| pod.meta.name.as_str()).collect::<Vec<_>>(), ["bare"]);
}

#[test]
fn a_budget_is_left_out_only_if_something_explains_why_it_has_no_pods() {
    let budgets = |laid: &Laid| laid.snapshot.store.all(&Kind::BUDGET).count();
    let job = object("batch/v1", "Job", "web", json!({"template": web(None)["spec"]["template"]}));
    let operated = object("example.com/v1", "Database", "db", json!({"instances": 3}));

    assert_eq!(budgets(&lay(None, [web(None), budget("misspelt")])), 1);
    let laid = lay(None, [web(Some(0)), budget("web")]);
    assert_eq!((budgets(&laid), warnings(&laid)), (0, vec!["no-workloads"]));
    let laid = lay(None, [job, budget("web")]);
    assert_eq!((budgets(&laid), warnings(&laid)), (0, vec!["no-workloads", "budget-unchecked"]));
    let laid = lay(None, [web(None), budget("web"), operated, budget("db")]);
    assert_eq!((budgets(&laid), warnings(&laid)), (1, vec!["budget-unchecked"]));
}

#[test]
fn the_last_of_two_namesakes_counts_and_is_cited() {
    let objects = [web(Some(3)), web(Some(1))];
    let laid = lay(None, objects.clone());
    assert_eq!((pods(&laid.snapshot).len(), warnings(&laid)), (1, vec!["written-twice"]));

    let deployment = Subject::of_item(laid.snapshot.store.get(&Kind::DEPLOYMENT, NAMESPACE, "web").unwrap());
    assert_eq!(manifests(objects).unwrap().origin(&deployment), Some(&Origin::new("app.yaml", 2)));
}

#[test]
fn what_the_server_would_refuse_is_refused() {
    let claims = json!([{"metadata": {"name": "data"}, "spec": {"accessModes": "ReadWriteOnce"}}]);
    let expression = |operator: &str, values: &[&str]| {
        let only = json!({"key": "app", "operator": operator, "values": values});
        json!({"matchExpressions": [only]})
    };
    for (mut object, field, value, complaint) in [
        (web(None), "replicas", json!("2"), "whole number"),
        (web(None), "replicas", json!(-1), "whole number"),
        (web(None), "selector", Value::Null, "no spec.selector"),
        (web(None), "selector", json!({"matchLabels": {"app": "other"}}), "does not match"),
        (web(None), "template", json!(7), "no spec.template.spec.containers"),
        (web(None), "selector", json!({"app": "web"}), "under matchLabels"),
        (workload("StatefulSet", "web", None), "volumeClaimTemplates", claims, "in its volumeClaimTemplates"),
        (budget("web"), "selector", json!({"app": "web"}), "under matchLabels"),
        (budget("web"), "selector", expression("in", &["web"]), "In, NotIn"),
        (budget("web"), "selector", expression("NotIn", &[]), "needs values"),
        (budget("web"), "selector", expression("Exists", &["web"]), "takes no values"),
        (budget("web"), "maxUnavailable", json!(1), "both"),
        (budget("web"), "minAvailable", json!("1"), "no quotes"),
        (budget("web"), "minAvailable", json!("101%"), "100%"),
    ] {
        object["spec"][field] = value;
        let refusal = manifests([object]).unwrap_err().to_string();
        assert!(refusal.contains(complaint) && refusal.contains("web"), "{refusal}");
    }
    let vast = manifests([web(Some(2_000_000_000))]).unwrap().lay_over(None, Timestamp::UNIX_EPOCH);
    assert!(vast.is_err_and(|error| error.to_string().contains("limit of 150000")));
}

#[test]
fn a_missing_size_and_a_repeated_autoscaler_change_nothing_in_a_cluster() {
    let mut live = cluster([web(Some(3))]);
    let mut standing = autoscaler(1);
    standing["metadata"]["namespace"] = NAMESPACE.into();
    live.add(standing).unwrap();

    let laid = lay(Some(&live), [web(None), autoscaler(1)]);

    assert_eq!(nodes(&laid.snapshot), ["a", "b", "c"]);
    assert!(!laid.is_made_up && laid.warnings.is_empty());
}

#[test]
fn a_new_autoscaler_resizes_a_workload_that_only_the_cluster_has() {
    let live = cluster([web(Some(2))]);
    for size in [1, 3] {
        let snapshot = lay(Some(&live), [autoscaler(size)]).snapshot;

        assert_eq!(nodes(&snapshot).len(), size as usize);
        for kind in [Kind::DEPLOYMENT, Kind::REPLICA_SET] {
            assert_eq!(snapshot.store.all(&kind).map(Item::replicas).collect::<Vec<_>>(), [Some(size)]);
        }
    }
}

#[test]
fn a_changed_template_replaces_the_pods_where_they_are() {
    let live = cluster([web(Some(2))]);
    let mut relabelled = web(None);
    relabelled["spec"]["template"]["metadata"]["labels"]["tier"] = "front".into();

    let snapshot = lay(Some(&live), [relabelled]).snapshot;

    assert_eq!(nodes(&snapshot), nodes(&live));
    assert_eq!(
        pods(&snapshot).iter().map(|pod| pod.meta.label("tier")).collect::<Vec<_>>(),
        [Some("front"); 2]
    );
}

#[test]
fn new_pods_take_what_room_there_is() {
    let laid = lay(Some(&cluster([web(Some(2))])), [web(Some(7))]);

    assert_eq!(nodes(&laid.snapshot), ["a", "a", "b", "b", "c", "c"]);
    assert_eq!(warnings(&laid), ["unplaced"]);
}

#[test]
fn a_misspelt_or_retired_kind_is_refused_and_an_operators_namesake_is_not() {
    let typed =
        |version: &str, kind: &str| manifests([object(version, kind, "web", web(None)["spec"].clone())]);
    for (version, kind, complaint) in [
        ("apps/v1", "deployment", "use Deployment in apps/v1"),
        ("app/v1", "Deployment", "use Deployment in apps/v1"),
        ("extensions/v1beta1", "Deployment", "use Deployment in apps/v1"),
        ("v1", "PodDisruptionBudget", "use PodDisruptionBudget in policy/v1"),
        ("apps/v1", "Deploymnet", "no Deploymnet in apps/v1"),
    ] {
        let refusal = typed(version, kind).unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
    typed("apps.kruise.io/v1beta1", "StatefulSet").unwrap();
}

#[test]
fn an_unchecked_budget_is_put_down_to_the_object_that_it_is_named_after() {
    let operated = |kind: &str, name: &str| object("example.com/v1", kind, name, json!({"replicas": 2}));

    let laid =
        lay(None, [web(None), operated("Cache", "fast"), operated("Queue", "jobs"), budget("queue-jobs")]);

    assert!(laid.warnings[0].message.ends_with("Queue shop/jobs"), "{:?}", laid.warnings);
}
