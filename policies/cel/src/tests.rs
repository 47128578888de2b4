use bailiff_guest::Operation;
use bailiff_guest::eviction::Decision::{self, Allow, Deny, Hold};
use bailiff_guest::testing::{NOW, PodBuilder, Scene, node, pod};
use serde_json::json;

use super::*;

/// Rules from their actions and expressions, each named after its action.
fn rules(rules: &[(&str, &str)]) -> Result<Cel, SettingsError> {
    let rules: Vec<_> =
        rules.iter().map(|(action, when)| json!({"name": action, "action": action, "when": when})).collect();
    Cel::from_settings(&json!({"rules": rules}).to_string())
}

fn database() -> PodBuilder {
    let metadata = json!({"labels": {"role": "primary"}, "creationTimestamp": "2026-01-14T11:00:00Z"});
    let container = json!({"image": "postgres:17", "resources": {"requests": {"memory": "1536Mi"}}});
    let manifest = json!({"metadata": metadata, "spec": {"priority": 9, "containers": [container]}});
    let pool = json!({"metadata": {"labels": {"pool": "storage"}}});
    let host = node("n").with(|node| node.meta.json = Some(pool.to_string()));
    pod("p").with(|pod| pod.meta.json = Some(manifest.to_string())).on(host)
}

fn judge(scene: Scene, given: &[(&str, &str)]) -> Option<eviction::Verdict> {
    scene.pod(database()).judge(&rules(given).unwrap()).get("p").cloned()
}

fn decide(given: &[(&str, &str)]) -> Option<Decision> {
    judge(Scene::drain(), given).map(|verdict| verdict.decision)
}

#[test]
fn expressions_see_the_pod_its_node_and_the_operation() {
    for when in [
        "pod.metadata.labels.role == 'primary' && node.metadata.labels.pool == 'storage'",
        "pod.spec.containers.exists(c, c.image.split(':')[0] == 'postgres')",
        "pod.spec.priority + 1 == 10",
        "operation == 'drain'",
    ] {
        assert_eq!(decide(&[("deny", when)]), Some(Deny), "{when}");
    }
    assert_eq!(judge(Scene::of(Operation::Review), &[("deny", "operation == 'drain'")]), None);
}

#[test]
fn the_strictest_rule_wins_and_only_over_active_pods() {
    assert_eq!(decide(&[("hold", "true"), ("deny", "true")]), Some(Deny));
    assert_eq!(decide(&[("hold", "true"), ("deny", "false")]), Some(Hold));
    assert_eq!(decide(&[("hold", "false"), ("leave", "true")]), None);
    let finished = Scene::drain().pod(database().phase("Succeeded"));
    assert_eq!(finished.judge(&rules(&[("deny", "true")]).unwrap()).get("p"), None);
}

#[test]
fn a_rule_that_fails_holds_the_pod() {
    for when in ["pod.metadata.labels.missing == 'x'", "pod.spec.priority"] {
        let verdict = judge(Scene::drain(), &[("deny", when)]).unwrap();
        assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Hold, "rule-failed"), "{when}");
    }
    assert_eq!(decide(&[("deny", "has(pod.metadata.labels.missing)")]), None);
}

#[test]
fn a_rule_about_the_time_is_asked_again_whatever_it_says() {
    let young = [("hold", "now - timestamp(pod.metadata.creationTimestamp) < duration('2h')")];
    for (now, decision) in [(NOW, Hold), (NOW + seconds(3600), Allow)] {
        let verdict = judge(Scene::drain().at(now), &young).unwrap();
        assert_eq!((verdict.decision, verdict.until), (decision, Some(now + RECHECK)));
    }
}

#[test]
fn a_drain_leaves_a_pod_or_waits_where_it_cannot_tell() {
    let plan =
        |when| Scene::drain().pod(database()).plan(&rules(&[("leave", when)]).unwrap()).get("p").cloned();
    assert_eq!(plan("true").unwrap().decision, drain::Decision::Leave);
    assert_eq!(plan("pod.spec.hostNetwork").unwrap().decision, drain::Decision::Wait);
    assert_eq!(plan("false"), None);
}

#[test]
fn mistakes_have_their_path() {
    for when in ["pod.", "pods.spec.priority > 0", "1 + 1"] {
        assert_eq!(
            rules(&[("hold", "true"), ("hold", when)]).err().unwrap().path,
            ["rules", "1", "when"],
            "{when}"
        );
    }
    assert_eq!(rules(&[("allow", "true")]).err().unwrap().path, ["rules", "0", "action"]);
}

fn mistake(when: &str) -> String {
    let error = rules(&[("hold", when)]).err().unwrap_or_else(|| panic!("{when} is accepted"));
    error.message.strip_prefix("rule hold: ").expect("the rule is named").to_owned()
}

#[test]
fn a_syntax_error_has_its_column_and_its_cause() {
    for (when, column, cause) in [
        ("pod.metadata.name ==\n", 21, "it ends too soon"),
        ("operation = 'drain'", 11, "= is not an operator; write =="),
        ("true and false", 6, "and is not an operator; write &&"),
        ("operation == 'drain", 14, "a string is not closed, or has an unknown escape"),
        ("(true", 6, "a ) is missing"),
        ("true)", 5, ") is not expected"),
        ("namespace.metadata.name == ''", 1, "namespace is a reserved word; write namespaceObject"),
    ] {
        assert_eq!(mistake(when), format!("at column {column} of the expression, {cause}"));
    }
    assert_eq!(mistake("true &&\n  * 2"), "at line 2, column 3 of the expression, * is not expected");
}

#[test]
fn a_name_that_stands_for_nothing_is_refused_with_what_to_write() {
    assert_eq!(
        mistake("has(pod.metadata.lables.tier)"),
        "pod.metadata has no field lables; write pod.metadata.labels"
    );
    for (when, advice) in [
        ("has(pod.spec.hostnetwork)", "write pod.spec.hostNetwork"),
        ("pod.labels.tier == 'db'", "write pod.metadata.labels"),
        ("pod.?spec.?priorty.hasValue()", "write pod.?spec.priority"),
        ("node['spec'][?'tains'].hasValue()", "write node['spec'].taints"),
        ("'hostPid' in pod.spec", "write pod.spec.hostPID"),
        ("has(pod.spec.containers[0].imag)", "write pod.spec.containers[0].image"),
        ("pod.spec.volumes.exists(v, has(v.emptydir))", "write v.emptyDir"),
        ("pod.spec.volumes.filter(v, true).all(w, has(w.hostpath))", "write w.hostPath"),
        ("pod.spec.containers.map(c, c.resources).all(r, has(r.limit))", "write r.limits"),
        ("pod.spec.?volumes.orValue([]).all(v, has(v.nmae))", "write v.name"),
        ("pod.spec.?os.optMap(os, os.nmae).hasValue()", "write os.name"),
        ("has(namespaceObject.metadata.creationTimestamp)", "its fields are annotations, labels, name"),
        ("has(pod.spec.containers.image)", "write pod.spec.containers.exists(each, …)"),
        ("has(pod.metadata.labels.example.com)", "written like ['example.com/key']"),
        ("pod.spec.containers.exists(c, has(c.args))", "since it may hold a secret"),
        ("false && pods.spec.hostNetwork", "write pod"),
        ("pod.spec.volumes.all(volume, has(volum.name))", "write volume"),
        ("object.spec.hostNetwork", "the variables are pod, node, namespaceObject, now, operation"),
        ("pod.metadata.name.startswith('db')", "write startsWith"),
        ("isQuantiy(pod.metadata.name)", "write isQuantity"),
        ("contains(pod.metadata.name, 'db')", "is written VALUE.contains(…)"),
        ("pod.metadata.labels.exists(k, v, k == v)", "is written LIST.exists(each, CONDITION)"),
        ("pod.metadata.labels[?'tier'] == 'db'", "write .orValue(…) after it"),
    ] {
        let mistake = mistake(when);
        assert!(mistake.ends_with(advice), "{when}: {mistake}");
    }
}

#[test]
fn the_check_lets_sound_expressions_by() {
    for when in [
        "pod.metadata.labels[?'tier'].orValue('none') == 'none'",
        "pod.metadata.?labels.role.orValue('') == 'primary'",
        "!pod.spec.?affinity.nodeAffinity.hasValue()",
        "pod.metadata.labels.?role == optional.of('primary')",
        "pod.spec.?priority.optMap(priority, priority + 1).value() == 10",
        "pod.metadata.labels.exists(key, pod.metadata.labels[key].startsWith('prim'))",
        "[{'any': 1}].all(pod, pod.any == 1)",
        "type(pod.spec.priority) == int && type(now) == google.protobuf.Timestamp",
        "strings.quote(operation).size() == 7",
        "!has(dyn(pod.spec).ofALaterKubernetes)",
    ] {
        assert_eq!(decide(&[("deny", when)]), Some(Deny), "{when}");
    }
}

#[test]
fn a_list_or_map_that_is_left_out_reads_as_empty() {
    for when in [
        "has(pod.metadata.annotations.owner)",
        "'owner' in pod.metadata.annotations",
        "pod.metadata.annotations[?'owner'].hasValue()",
        "pod.spec.volumes.exists(volume, has(volume.emptyDir))",
        "size(pod.spec.containers + pod.spec.initContainers) != 1",
        "has(pod.metadata.annotations) || pod.spec.?volumes.hasValue()",
    ] {
        assert_eq!(decide(&[("deny", when)]), None, "{when}");
    }
}

#[test]
fn a_missing_key_holds_the_pod_and_says_what_to_write() {
    for (when, remedy) in [
        ("pod.metadata.labels.tier == 'db'", "write pod.metadata.labels[?'tier'].orValue('')"),
        (
            "pod.metadata.annotations['a.io/b'] == 'c'",
            "write pod.metadata.annotations[?'a.io/b'].orValue('')",
        ),
        (
            "pod.spec.containers.all(c, isQuantity(c.resources.limits.cpu))",
            "write c.resources.limits[?'cpu'].orValue('0')",
        ),
        ("pod.spec.hostNetwork", "check has(pod.spec.hostNetwork) first"),
        ("pod.metadata.labels[operation] == ''", "read it with [?KEY].orValue(DEFAULT)"),
    ] {
        let verdict = judge(Scene::drain(), &[("deny", when)]).unwrap();
        assert_eq!((verdict.decision, verdict.reason.remedy), (Hold, Some(format!("in the rule, {remedy}"))));
    }
}

#[test]
fn the_namespace_is_read_only_for_a_rule_that_names_it() {
    let judge = |scene: Scene, when: &str| {
        let scene = scene.pod(database().in_namespace("shop", &[("tier", "gold")]));
        scene.judge(&rules(&[("deny", when)]).unwrap()).get("p").cloned().unwrap()
    };
    let golden =
        "namespaceObject.metadata == {'name': 'shop', 'labels': {'tier': 'gold'}, 'annotations': {}}";
    assert_eq!(judge(Scene::drain(), golden).decision, Deny);
    for (field, _) in shape::fields("NamespaceMeta") {
        assert_eq!(judge(Scene::drain(), &format!("has(namespaceObject.metadata.{field})")).decision, Deny);
    }

    let blind = || Scene::drain().unreadable(Lookups::NAMESPACE);
    let verdict = judge(blind(), "namespaceObject.?metadata.labels.tier.hasValue()");
    assert_eq!(verdict.decision, Hold);
    assert!(verdict.reason.message.ends_with("the namespace cannot be read: forbidden"));
    assert_eq!(judge(blind(), "pod.spec.priority == 9").decision, Deny);
}

#[test]
fn quantities_compare_by_their_amount() {
    for when in [
        "pod.spec.containers.all(c, quantity(c.resources.requests.memory).isGreaterThan(quantity('1.5G')))",
        "quantity('1536Mi') == quantity('1.5Gi') && quantity('1k') != quantity('1Ki')",
        "quantity('999m').isLessThan(quantity('1')) && !quantity('1').isLessThan(quantity('1000m'))",
        "quantity('1M').compareTo(quantity('1Mi')) == -1 && quantity('3m').sign() == 1",
        "quantity('2k').add(5).sub(quantity('1k')).add(quantity('2')).sub(3).asInteger() == 1004",
        "quantity('250m').asApproximateFloat() == 0.25 && !quantity('250m').isInteger()",
        "isQuantity('1Gi') && !isQuantity('1GB')",
    ] {
        assert_eq!(decide(&[("deny", when)]), Some(Deny), "{when}");
    }
    for when in ["quantity('lots').sign() == 1", "quantity('1m').asInteger() == 0"] {
        assert_eq!(decide(&[("deny", when)]), Some(Hold), "{when}");
    }
}
