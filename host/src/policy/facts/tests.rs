//! The facts, as a policy that asks for them is shown them.

use super::*;
use crate::policy::{JobPolicies, Sources};
use crate::view::marks::{Owner, VERSION};
use crate::view::{Store, Unreadable, View};
use crate::{Job, Policies, Review, Sandbox};

/// It has the label `app=web`, and its name as its UID.
fn object(kind: &Kind, name: &str, owner: Option<&Item>, mut json: Value) -> Item {
    let meta = &mut json["metadata"];
    meta["namespace"] = "shop".into();
    meta["name"] = name.into();
    meta["uid"] = name.into();
    meta["labels"]["app"] = "web".into();
    if let Some(wit::Object { api_version, kind, meta: wit::Meta { name, uid, .. } }) =
        owner.map(Item::record)
    {
        meta["ownerReferences"] =
            json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}]);
    }
    Item::from_json(kind, &json).unwrap()
}

fn workload(kind: &Kind, name: &str, owner: Option<&Item>) -> Item {
    object(kind, name, owner, json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}}))
}

fn ready(name: &str, owner: Option<&Item>, metadata: Value) -> Item {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    object(&Kind::POD, name, owner, json!({"metadata": metadata, "status": status}))
}

/// The facts that `pace` is shown for each of the pods, each as `NAME VALUE`.
fn shown(pods: &[Item], others: &[Item], may_list_pods: bool) -> Vec<String> {
    let pace = Policies::new(Sandbox::with_cache(None).load("pace").unwrap());
    let policies = JobPolicies::new(&pace, Job::Review(&Review::new("", "")), Timestamp::UNIX_EPOCH).unwrap();
    let mut store = Store::default();
    for item in pods.iter().chain(others) {
        store.put(item.clone());
    }
    let answer = |query: &Query| {
        let is_refused = query.kind == Kind::POD && !may_list_pods;
        Some(if is_refused { Err(Unreadable::because("forbidden")) } else { store.answer(query) })
    };
    let gathered = View::default().read_through(Timestamp::UNIX_EPOCH, answer, |view| {
        let pods = pods.iter().filter_map(Item::pod).cloned().collect();
        policies.gather(view, pods, Sources::ONCE, |_| wit::History::default())
    });
    let batch = gathered.unwrap().batch;
    assert!(batch.facts.peer_groups.is_empty());
    let facts = |candidate: &wit::Candidate| {
        Vec::from_iter(candidate.other.iter().map(|(name, value)| format!("{name} {value}"))).join(", ")
    };
    batch.pods.iter().map(facts).collect()
}

#[test]
fn a_deployment_counts_the_ready_pods_of_all_its_replica_sets_and_those_released_from_them() {
    let web = workload(&Kind::DEPLOYMENT, "web", None);
    let [old, new] = ["old", "new"].map(|name| workload(&Kind::REPLICA_SET, name, Some(&web)));
    let stranger = workload(&Kind::STATEFUL_SET, "stranger", None);
    let mark = Released {
        version: VERSION,
        hash: "old".to_owned(),
        replica_set: Owner::of(old.meta()),
        deployment: Owner::of(web.meta()),
        scope: "drain/a".to_owned(),
        at: Timestamp::UNIX_EPOCH,
        wait_seconds: 60,
        shortfall: 0,
    };
    let released =
        json!({"labels": {(Released::KEY): "true"}, "annotations": {(Released::KEY): mark.encode()}});
    let counted = [
        ready("old-1", Some(&old), json!({})),
        ready("new-1", Some(&new), json!({})),
        ready("released", None, released),
    ];
    let others = [
        object(&Kind::POD, "starting", Some(&new), json!({})),
        ready("terminating", Some(&old), json!({"deletionTimestamp": "2030-01-01T00:00:00Z"})),
        ready("bare", None, json!({})),
        ready("stranger-0", Some(&stranger), json!({})),
        web,
        old,
        new,
        stranger,
    ];

    assert_eq!(shown(&counted, &others, true), [r#"replicas {"ready":3}"#; 3]);
}

#[test]
fn any_other_controller_counts_only_its_own_pods_and_needs_a_selector_to() {
    let operator = workload(&Kind::new("example.com/v1", "Database"), "db", None);
    let [a, b] = ["a", "b"].map(|name| workload(&Kind::STATEFUL_SET, name, Some(&operator)));
    let plain = object(&Kind::new("example.com/v1", "Cache"), "plain", None, json!({}));
    let pods = [
        ready("a-0", Some(&a), json!({})),
        ready("b-0", Some(&b), json!({})),
        ready("plain-0", Some(&plain), json!({})),
        ready("bare", None, json!({})),
    ];
    let others = [ready("a-1", Some(&a), json!({})), operator, a, b, plain];

    assert_eq!(
        shown(&pods, &others, true),
        [r#"replicas {"ready":2}"#, r#"replicas {"ready":1}"#, r#"replicas {"ready":null}"#, ""]
    );
}

#[test]
fn pods_that_cannot_be_listed_give_no_count() {
    let set = workload(&Kind::STATEFUL_SET, "web", None);
    let pod = ready("web-0", Some(&set), json!({}));

    assert_eq!(shown(&[pod], &[set], false), ["replicas-unreadable forbidden"]);
}

#[test]
fn a_pod_is_charged_under_each_spelling_of_a_resource() {
    let resources = json!({"requests": {"cpu": "250m"}, "limits": {"cpu": "1"}});
    let spec = json!({"template": {"spec": {"containers": [{"resources": resources}]}}});
    let item = Item::from_json(&Kind::DEPLOYMENT, &json!({"metadata": {}, "spec": spec})).unwrap();
    let charges = ["pods", "count/pods", "cpu", "requests.cpu", "limits.cpu", "services"]
        .map(|resource| charge(item.deployment().unwrap(), resource));
    assert_eq!(charges, [1000, 1000, 250, 250, 1000, 0]);
}
