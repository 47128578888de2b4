//! Checks of small snapshots, for what the model alone decides.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::*;
use crate::{Origin, Reason, Via};

const TAKEN: &str = "2027-01-08T12:00:00Z";
const CREATED: &str = "2027-01-08T09:00:00Z";

static STANDARD: LazyLock<Policies> = LazyLock::new(|| Policies::standard().unwrap());

/// A whole snapshot. Each pod asks for one processor.
struct Sketch(Vec<Value>);

fn metadata(name: &str) -> Value {
    json!({"namespace": "shop", "name": name, "generation": 1, "creationTimestamp": CREATED})
}

fn ready() -> Value {
    json!([{"type": "Ready", "status": "True", "lastTransitionTime": CREATED}])
}

impl Sketch {
    /// Each node comes with its number of processors.
    fn of_nodes(nodes: &[(&str, u32)]) -> Self {
        let data = json!({"version": "1", "takenAt": TAKEN});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("bailiff-snapshot"), "data": data}),
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
        ];
        objects.extend(nodes.iter().map(|(name, cpu)| {
            let status =
                json!({"allocatable": {"cpu": cpu.to_string(), "pods": "110"}, "conditions": ready()});
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
        }));
        Self(objects)
    }

    /// A ReplicaSet with a pod on each of `nodes`.
    fn running(mut self, app: &str, nodes: &[&str]) -> Self {
        let labels = json!({"app": app, "tier": "front"});
        let spec = json!({"replicas": nodes.len(), "selector": {"matchLabels": {"app": app}}});
        self.0.push(
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata(app), "spec": spec}),
        );
        for (place, node) in nodes.iter().enumerate() {
            let mut metadata = metadata(&format!("{app}-{place}"));
            metadata["labels"] = labels.clone();
            metadata["ownerReferences"] =
                json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": true}]);
            let container = json!({"name": "main", "resources": {"requests": {"cpu": "1"}}});
            self.0.push(json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": metadata,
                "spec": {"nodeName": node, "containers": [container]},
                "status": {"phase": "Running", "conditions": ready()},
            }));
        }
        self
    }

    /// The same under a Deployment, whose pods can be handed over.
    fn deploying(self, app: &str, nodes: &[&str]) -> Self {
        let first = self.0.len();
        let Self(mut objects) = self.running(app, nodes);
        let (set, pods) = objects[first..].split_first_mut().unwrap();
        let size = nodes.len();
        set["status"] = json!({
            "observedGeneration": 1, "replicas": size, "updatedReplicas": size, "availableReplicas": size,
        });
        let mut deployment = set.clone();
        deployment["kind"] = "Deployment".into();
        set["metadata"]["name"] = format!("{app}-h").into();
        set["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": app, "controller": true}]);
        set["spec"]["selector"]["matchLabels"]["pod-template-hash"] = "h".into();
        for pod in pods {
            pod["metadata"]["ownerReferences"][0]["name"] = set["metadata"]["name"].clone();
            pod["metadata"]["labels"]["pod-template-hash"] = "h".into();
        }
        objects.push(deployment);
        Self(objects)
    }

    /// A budget for the pods with this label. The model works out its status.
    fn protected(mut self, name: &str, (key, value): (&str, &str), mut spec: Value) -> Self {
        spec["selector"] = json!({"matchLabels": {key: value}});
        self.0.push(json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata(name),
            "spec": spec,
            "status": {"observedGeneration": 1},
        }));
        self
    }

    /// Annotates the object that was added last.
    fn accepting(mut self, annotation: &str) -> Self {
        self.0.last_mut().unwrap()["metadata"]["annotations"] = json!({ACCEPT: annotation});
        self
    }

    /// Has an operator manage the object that was added last.
    fn operated(mut self) -> Self {
        self.0.last_mut().unwrap()["metadata"]["labels"] =
            json!({"app.kubernetes.io/managed-by": "operator"});
        self
    }

    /// Gives the first pods these grace periods.
    fn stopping_in(mut self, seconds: &[u32]) -> Self {
        let pods = self.0.iter_mut().filter(|object| object["kind"] == "Pod");
        for (pod, seconds) in pods.zip(seconds) {
            pod["spec"]["terminationGracePeriodSeconds"] = (*seconds).into();
        }
        self
    }

    fn check_with(&self, job: &Check) -> Result<Audit, Error> {
        let start: Timestamp = TAKEN.parse().unwrap();
        STANDARD.check_drains(job, Some(&Snapshot::new(self.0.clone())?), None, start.into())
    }

    fn check(&self) -> Audit {
        self.check_with(&of_all_nodes()).unwrap()
    }
}

fn of_all_nodes() -> Check {
    Check::new(Pick::Selector(String::new()))
}

fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main"}]}});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Of the pods of `web`.
fn budget(mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec})
}

fn check_manifests(cluster: Option<&Sketch>, objects: impl IntoIterator<Item = Value>) -> Audit {
    let mut manifests = Manifests::new("shop");
    for object in objects {
        manifests.add(object, Origin::new("app.yaml", 1)).unwrap();
    }
    let snapshot = cluster.map(|sketch| Snapshot::new(sketch.0.clone()).unwrap());
    let start: Timestamp = TAKEN.parse().unwrap();
    STANDARD.check_drains(&of_all_nodes(), snapshot.as_ref(), Some(&manifests), start.into()).unwrap()
}

fn codes<'a>(reasons: impl IntoIterator<Item = &'a Reason>) -> Vec<&'a str> {
    reasons.into_iter().map(|reason| reason.code.as_str()).collect()
}

fn roomy() -> Sketch {
    Sketch::of_nodes(&[("a", 8), ("b", 8), ("c", 8)])
}

/// The texts of the fixes of the one finding that there is.
#[track_caller]
fn fixes_of_only<'a>(audit: &'a Audit, code: &str) -> Vec<&'a str> {
    assert!(matches!(&audit.findings[..], [only] if only.code == code), "expected only {code} in {audit:#?}");
    audit.findings[0].fixes.iter().map(|fix| fix.text.as_str()).collect()
}

#[test]
fn one_cause_on_several_nodes_is_one_finding() {
    let audit = roomy()
        .running("web", &["a", "b"])
        .protected("web", ("app", "web"), json!({"minAvailable": 2}))
        .check();

    assert_eq!(fixes_of_only(&audit, "budget-never-opens"), ["3 replicas", "minAvailable: 1"]);
    assert_eq!(audit.findings[0].nodes, ["a", "b"]);
    assert_eq!(audit.nodes, NodeCounts { played: 3, drainable: 1, blocked: 2, unknown: 0 });
}

#[test]
fn a_fix_is_the_smallest_that_opens_the_budget_and_keeps_its_style() {
    for (spec, fixes) in [
        (json!({"minAvailable": "75%"}), vec!["4 replicas", "minAvailable: 50%"]),
        (json!({"minAvailable": "100%"}), vec!["minAvailable: 50%"]),
        (json!({"maxUnavailable": 0}), vec!["maxUnavailable: 1"]),
        (json!({"maxUnavailable": "0%"}), vec!["maxUnavailable: 50%"]),
    ] {
        let audit =
            roomy().running("web", &["a", "b"]).protected("web", ("app", "web"), spec.clone()).check();
        assert_eq!(fixes_of_only(&audit, "budget-never-opens"), fixes, "{spec}");
    }
}

#[test]
fn more_replicas_are_not_offered_where_they_would_have_no_room() {
    let tight = Sketch::of_nodes(&[("a", 1), ("b", 1)]).running("web", &["a"]);

    let audit = tight.protected("web", ("app", "web"), json!({"minAvailable": 1})).check();

    assert_eq!(fixes_of_only(&audit, "budget-never-opens"), ["maxUnavailable: 1"]);
}

#[test]
fn a_handover_is_not_offered_where_another_workload_would_take_its_room() {
    for (room, is_offered) in [(1, false), (2, true)] {
        let sketch = (Sketch::of_nodes(&[("a", 2), ("b", room)]).running("cart", &["a"]))
            .deploying("web", &["a"])
            .protected("web", ("app", "web"), json!({"minAvailable": 1}));

        let audit = sketch.check();

        let blocker = audit.findings.iter().find(|finding| finding.code == "budget-never-opens").unwrap();
        let has_handover = blocker.fixes.iter().any(|fix| fix.text == "drain with --handover");
        assert_eq!(has_handover, is_offered, "{audit:#?}");
    }
}

#[test]
fn a_replacement_with_no_node_blocks_although_the_drain_would_finish() {
    let audit = Sketch::of_nodes(&[("a", 1), ("b", 1)]).running("web", &["a", "b"]).check();

    assert_eq!(fixes_of_only(&audit, "stays-pending"), ["one more node like a"]);
    assert_eq!(audit.nodes.blocked, 2);
}

#[test]
fn a_wide_budget_is_narrowed_or_the_one_within_it_is_deleted() {
    let sketch = (roomy().running("web", &["a", "b"]).running("cart", &["a", "b"]))
        .protected("front", ("tier", "front"), json!({"maxUnavailable": 1}))
        .protected("web", ("app", "web"), json!({"maxUnavailable": 1}));

    assert_eq!(
        fixes_of_only(&sketch.check(), "budgets-overlap"),
        ["leave app=web out of the selector of budget shop/front", "delete budget shop/web"]
    );
    let mut direct = of_all_nodes();
    direct.drain.via = Via::Direct;
    assert_eq!(sketch.check_with(&direct).unwrap().nodes.drainable, 3);
}

#[test]
fn an_annotation_accepts_only_with_known_codes_and_a_reason() {
    for (annotation, accepted, complaint) in [
        ("downtime, budget-never-opens: see: the wiki ", Some("see: the wiki"), None),
        ("downtime: another code", None, None),
        ("budget-never-opens:  ", None, Some("it gives no reason")),
        ("budget-never-opens,typo: why", None, Some("no finding has the code \"typo\"")),
    ] {
        let shut =
            roomy().running("web", &["a"]).protected("web", ("app", "web"), json!({"minAvailable": 1}));

        let audit = shut.accepting(annotation).check();

        assert_eq!(audit.findings[0].accepted.as_deref(), accepted, "{annotation}");
        let warning = audit.warnings.iter().find(|warning| warning.code == "bad-acceptance");
        assert_eq!(warning.and_then(|it| it.message.rsplit(", as ").next()), complaint, "{annotation}");
        assert_eq!(audit.nodes.blocked, 1);
    }
}

#[test]
fn a_check_of_nothing_is_an_error() {
    for (nodes, complaint) in [
        (Pick::names(["a", "z"]), "z"),
        (Pick::Selector("pool=none".to_owned()), "a node that matches pool=none"),
        (Pick::Names(Vec::new()), "no node is named"),
    ] {
        let error = roomy().check_with(&Check::new(nodes)).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    let error = Sketch::of_nodes(&[]).check_with(&of_all_nodes()).unwrap_err();
    assert!(error.to_string().contains("no node to check"), "{error}");
    let error = STANDARD.check_drains(&of_all_nodes(), None, None, SystemTime::now()).unwrap_err();
    assert!(error.to_string().contains("a snapshot or manifests"), "{error}");
}

#[test]
fn a_namespace_that_the_cluster_lacks_gets_a_warning() {
    let mut cluster = roomy().running("web", &["a"]);
    cluster.0.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "empty"}}));
    for (namespace, findings, warns) in [("shop", 1, false), ("empty", 0, false), ("shpo", 0, true)] {
        let job = Check { namespace: Some(namespace.to_owned()), ..of_all_nodes() };

        let audit = cluster.check_with(&job).unwrap();

        let has_warned = codes(&audit.warnings).contains(&"no-namespace");
        assert_eq!((audit.findings.len(), has_warned), (findings, warns), "{namespace}: {audit:#?}");
    }
}

#[test]
fn a_play_asks_the_policies_less_than_a_plan_and_ends_alike() {
    let sketch = roomy().running("web", &["a", "a", "a"]).stopping_in(&[5, 8, 12]);
    let (snapshot, check) = (Snapshot::new(sketch.0).unwrap(), of_all_nodes());
    let job = Drain { nodes: Pick::names(["a"]), ..check.manner() };
    let start: Timestamp = TAKEN.parse().unwrap();

    let [(play, few), (plan, many)] = [check.options(), Options::default()].map(|options| {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let policies = STANDARD.clone().observed_by(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
        });
        let plan = policies.plan_with(&job, &snapshot, start.into(), &options).unwrap();
        let losses: Vec<_> = plan.losses.into_iter().map(|loss| loss.reason).collect();
        ((plan.outlook, losses), calls.load(Ordering::Relaxed))
    });

    assert_eq!(play, plan);
    assert!(few < many, "{few} calls, against {many}");
}

#[test]
fn only_an_unknown_that_the_manifests_bring_in_keeps_it_from_telling() {
    let cluster = |nodes: &[&str]| {
        roomy().running("db", nodes).protected("db", ("app", "db"), json!({"minAvailable": 1})).operated()
    };

    let old = check_manifests(Some(&cluster(&["a"])), [workload("Deployment", "web", 2)]);
    assert!(old.unknowns.is_empty() && codes(&old.warnings).contains(&"operator-budget"), "{old:#?}");

    let new = check_manifests(Some(&cluster(&["a", "b"])), [workload("ReplicaSet", "db", 1)]);
    assert_eq!(codes(new.unknowns.iter().map(|unknown| &unknown.reason)), ["operator-budget"]);
}

#[test]
fn a_stateful_set_with_volumes_is_offered_another_replica_in_a_made_up_cluster() {
    let mut set = workload("StatefulSet", "web", 1);
    set["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}]);

    let audit = check_manifests(None, [set, budget(json!({"minAvailable": 1}))]);

    assert_eq!(fixes_of_only(&audit, "budget-never-opens"), ["2 replicas", "maxUnavailable: 1"]);
}

#[test]
fn under_keda_the_minimum_is_raised_in_the_scaled_object() {
    let scaled = json!({
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "queue"},
        "spec": {"scaleTargetRef": {"name": "web"}},
    });

    let audit =
        check_manifests(None, [workload("Deployment", "web", 3), scaled, budget(json!({"minAvailable": 1}))]);

    assert_eq!(
        fixes_of_only(&audit, "budget-never-opens")[0],
        "minReplicaCount: 2 in ScaledObject shop/queue"
    );
    assert_eq!(audit.findings[0].fixes[0].field, Some("spec.minReplicaCount"));
}

#[test]
fn a_change_that_holds_only_an_autoscaler_is_cited() {
    let cluster =
        roomy().running("web", &["a", "b"]).protected("web", ("app", "web"), json!({"minAvailable": 1}));
    let spec = json!({"scaleTargetRef": {"kind": "ReplicaSet", "name": "web"}, "minReplicas": 1});
    for (version, kind) in
        [("autoscaling/v2", "HorizontalPodAutoscaler"), ("keda.sh/v1alpha1", "ScaledObject")]
    {
        let scaler = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "load"}, "spec": spec});

        let audit = check_manifests(Some(&cluster), [scaler]);

        let blocker = audit.findings.iter().find(|finding| finding.code == "budget-never-opens");
        assert_eq!(blocker.and_then(|it| it.origin.clone()), Some(Origin::new("app.yaml", 1)), "{audit:#?}");
    }
}

#[test]
fn a_budget_with_a_misspelt_limit_is_said_to_have_none() {
    let audit = check_manifests(None, [workload("Deployment", "web", 2), budget(json!({"minavailable": 1}))]);

    assert_eq!(fixes_of_only(&audit, "budget-never-opens"), ["maxUnavailable: 1"]);
    assert!(audit.findings[0].message.ends_with("neither minAvailable nor maxUnavailable"), "{audit:#?}");
}

#[test]
fn to_tolerate_the_cordon_is_a_note_however_many_nodes_are_made_up() {
    for replicas in [2, 3, 5] {
        let mut web = workload("Deployment", "web", replicas);
        web["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);

        let audit = check_manifests(None, [web]);

        assert!(audit.findings.is_empty() && audit.unknowns.is_empty(), "{audit:#?}");
        assert_eq!(codes(&audit.warnings), ["tolerates-cordon"]);
    }
}
