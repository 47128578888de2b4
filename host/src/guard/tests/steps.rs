use super::Objection::{Needs, Nonsense};
use super::*;
use crate::guard::steps::{check_preparation, check_steps};
use crate::wit::Cascade;
use crate::wit::deletion::Propagation::{Background, Foreground, Orphan};
use crate::wit::deletion::Step::{self, AwaitPods, Delete, RemoveFinalizers, ScaleToZero};
use crate::wit::eviction::{Preparation, Resize};

const GRANTS: [Grant; 2] = [Grant::Scale, Grant::RemoveFinalizers];

/// Under `--remove-finalizer named`.
fn check(object: &Item, cascade: Cascade, grants: &[Grant], steps: &[Step]) -> Result<(), Objection> {
    let mut request = request(Route::Delete, grants);
    request.options.cascade = Some(cascade);
    request.options.remove_finalizers = vec!["named".into()];
    outcome(check_steps(&request, object, &attributed(steps.to_vec())))
}

fn deployment() -> Item {
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": "web"}}});
    item(&Kind::DEPLOYMENT, "web", json!({"spec": spec}))
}

fn removing(finalizers: &[&str]) -> Step {
    RemoveFinalizers(finalizers.iter().map(ToString::to_string).collect())
}

#[test]
fn steps_need_one_delete_and_their_grants() {
    for (steps, grant, expected) in [
        (vec![Delete(Background)], None, Ok(())),
        (vec![AwaitPods, Delete(Foreground)], None, Ok(())),
        (vec![], None, Err(Nonsense)),
        (vec![AwaitPods], None, Err(Nonsense)),
        (vec![Delete(Background), Delete(Background)], None, Err(Nonsense)),
        (vec![ScaleToZero, Delete(Background)], Some(Grant::Scale), Ok(())),
        (vec![ScaleToZero, Delete(Background)], Some(Grant::RemoveFinalizers), Err(Needs(Grant::Scale))),
        (vec![Delete(Background), removing(&["named"])], Some(Grant::RemoveFinalizers), Ok(())),
        (vec![Delete(Background), removing(&["named"])], None, Err(Needs(Grant::RemoveFinalizers))),
        (
            vec![Delete(Background), removing(&["named", "other"])],
            Some(Grant::RemoveFinalizers),
            Err(Nonsense),
        ),
    ] {
        let checked = check(&deployment(), Cascade::Background, grant.as_slice(), &steps);
        assert_eq!(checked, expected, "{steps:?} with {grant:?}");
    }
}

#[test]
fn no_grant_removes_dependents_that_the_user_keeps() {
    for (steps, expected) in [
        (vec![Delete(Orphan)], Ok(())),
        (vec![Delete(Background)], Err(Nonsense)),
        (vec![Delete(Foreground)], Err(Nonsense)),
        (vec![ScaleToZero, Delete(Orphan)], Err(Nonsense)),
    ] {
        assert_eq!(check(&deployment(), Cascade::Orphan, &GRANTS, &steps), expected, "{steps:?}");
    }
}

#[test]
fn only_a_workload_is_scaled_or_awaited() {
    let settings = item(&Kind::CONFIG_MAP, "settings", json!({}));
    for step in [ScaleToZero, AwaitPods] {
        let steps = [step, Delete(Background)];
        assert_eq!(check(&settings, Cascade::Reap, &GRANTS, &steps), Err(Nonsense), "{steps:?}");
    }
}

/// A pod of the ReplicaSet `set`, under the owner `top` with two replicas, and the Deployment `other` beside them.
fn owned_by(top: &Kind, scaled_from: Option<u32>, grants: &[Grant]) -> Batch {
    let workload = |kind: &Kind, name: &str, owner: Lookup| wit::Workload {
        object: item(kind, name, json!({})).record(),
        replicas: Some(2),
        scaled_from,
        owner,
        autoscaler: Lookup::NotAsked,
    };
    let mut batch = batch(request(Route::Api, grants), pod());
    batch.pods[0].controller = Lookup::Present(0);
    batch.facts.workloads = vec![
        workload(&Kind::REPLICA_SET, "set", Lookup::Present(1)),
        workload(top, "top", Lookup::Absent),
        workload(&Kind::DEPLOYMENT, "other", Lookup::Absent),
    ];
    batch
}

#[test]
fn a_preparation_only_grows_a_deployment_or_stateful_set_above_the_pod() {
    let under = |top: Kind| owned_by(&top, None, &GRANTS);
    for (case, batch, uid, replicas, expected) in [
        ("Deployment", under(Kind::DEPLOYMENT), "top", 3, Ok(())),
        ("StatefulSet", under(Kind::STATEFUL_SET), "top", 3, Ok(())),
        ("scaled up already", owned_by(&Kind::DEPLOYMENT, Some(1), &GRANTS), "top", 2, Ok(())),
        ("no grant", owned_by(&Kind::DEPLOYMENT, None, &[]), "top", 3, Err(Needs(Grant::Scale))),
        ("same size", under(Kind::DEPLOYMENT), "top", 2, Err(Nonsense)),
        ("smaller", under(Kind::DEPLOYMENT), "top", 1, Err(Nonsense)),
        ("ReplicaSet", under(Kind::DEPLOYMENT), "set", 3, Err(Nonsense)),
        ("not its owner", under(Kind::DEPLOYMENT), "other", 3, Err(Nonsense)),
        ("a look-alike kind", under(Kind::new("shop.example/v1", "Deployment")), "top", 3, Err(Nonsense)),
    ] {
        let preparation = attributed(Preparation::ScaleUp(Resize { uid: uid.into(), replicas }));
        let checked = outcome(check_preparation(&batch, &batch.pods[0], &preparation));
        let scaled = checked.map(|(owner, size)| (owner.object.meta.uid.as_str(), size));
        assert_eq!(scaled, expected.map(|()| (uid, replicas)), "{case}");
    }
}

#[test]
fn only_a_deployments_replica_is_released() {
    let replica = |top: Kind, grants: &[Grant], label: &str| {
        let mut batch = owned_by(&top, None, grants);
        batch.pods[0].pod.meta.labels = vec![(label.to_owned(), "abc".to_owned())];
        batch
    };
    let (granted, hash) = (&[Grant::Release][..], "pod-template-hash");
    for (case, batch, expected) in [
        ("a replica", replica(Kind::DEPLOYMENT, granted, hash), Ok(60)),
        ("no grant", replica(Kind::DEPLOYMENT, &GRANTS, hash), Err(Needs(Grant::Release))),
        ("no hash", replica(Kind::DEPLOYMENT, granted, "app"), Err(Nonsense)),
        ("another owner", replica(Kind::new("shop.example/v1", "Deployment"), granted, hash), Err(Nonsense)),
    ] {
        let checked = crate::guard::steps::check_release(&batch, &batch.pods[0], &attributed(60));
        assert_eq!(outcome(checked), expected, "{case}");
    }
}
