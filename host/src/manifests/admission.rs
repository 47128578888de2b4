//! Takes an object in as the API server would, as far as that bears on a drain.

use serde_json::{Map, Value, json};

use super::{REPLICATED, is_custom, pods, text};
use crate::snapshot::marker::Marker;
use crate::view::demands::entries;
use crate::view::{Item, Kind};
use crate::{Error, Snapshot};

/// What of the metadata a person writes. The server keeps the rest.
const WRITTEN: [&str; 5] = ["name", "namespace", "labels", "annotations", "ownerReferences"];

const HELM_HOOK: &str = "helm.sh/hook";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";

/// With these and the replicated kinds, all that findings are about.
const ALSO_CHECKED: [Kind; 4] = [Kind::DAEMON_SET, Kind::POD, Kind::BUDGET, Kind::AUTOSCALER];

/// All else that `apps/v1` and `policy/v1` have.
const BESIDE_THOSE: [&str; 2] = ["ControllerRevision", "Eviction"];

const SELECTOR_FIELDS: [&str; 2] = ["matchLabels", "matchExpressions"];

const RENDER_FIRST: &str = "if it is a patch, render the kustomization first";

/// None for an object that has no bearing on a drain.
pub fn admit(mut object: Value, namespace: &str) -> Result<Option<(Kind, Value)>, Error> {
    drop_nulls(&mut object);
    let (version, name) = (text(&object["apiVersion"]), text(&object["metadata"]["name"]));
    let kind = Kind::new(version, text(&object["kind"])).stored_as();
    if version.is_empty() || kind.name.is_empty() || name.is_empty() {
        let why = "it lacks its apiVersion, kind or metadata.name".to_owned();
        return Err(Error::Malformed { what: "an object".to_owned(), why });
    }
    let what = format!("{} {name}", kind.name);
    if is_passed_over(&kind, &object) {
        return Ok(None);
    }
    fill_in(&kind, &mut object, namespace);
    validate(&kind, &object).map_err(|why| Error::Malformed { what, why })?;
    Ok(Some(if is_scaled_object(&kind) {
        (Kind::AUTOSCALER, autoscaler_of(&object))
    } else {
        (kind, object)
    }))
}

/// Charts leave many fields null, which the server takes to be absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn is_passed_over(kind: &Kind, object: &Value) -> bool {
    let (metadata, annotations) = (&object["metadata"], &object["metadata"]["annotations"]);
    let is_test = text(&annotations[HELM_HOOK]).split(',').all(|hook| hook.trim().starts_with("test"));
    // Such a pod runs only during an installation.
    let is_hook =
        *kind == Kind::POD && [HELM_HOOK, ARGO_HOOK].iter().any(|key| annotations[*key].is_string());
    // In what `kubectl get` prints, these would be there twice.
    let is_derived = [Kind::POD, Kind::REPLICA_SET].contains(kind)
        && entries(&metadata["ownerReferences"]).any(|owner| owner["controller"] == true);
    is_test || is_hook || is_derived || kind.is_secret() || *kind == Kind::NODE || Marker::is(kind, object)
}

fn fill_in(kind: &Kind, object: &mut Value, namespace: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|field, value| WRITTEN.contains(&field.as_str()) && value.as_str() != Some(""));
        metadata.entry("namespace").or_insert_with(|| namespace.into());
    }
    let labels = object["spec"]["template"]["metadata"]["labels"].clone();
    if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut)
        && *kind == Kind::REPLICATION_CONTROLLER
    {
        spec.entry("selector").or_insert(labels);
    }
}

/// The error is why the server would refuse it.
fn validate(kind: &Kind, object: &Value) -> Result<(), String> {
    let spec = &object["spec"];
    if !object["metadata"]["namespace"].is_string() {
        return Err("its metadata.namespace is not text; put it in quotes".to_owned());
    }
    validate_kind(kind)?;
    let item = read(kind, object)?;
    if REPLICATED.contains(kind) || *kind == Kind::DAEMON_SET {
        validate_count(spec, "replicas")?;
        validate_count(&spec["ordinals"], "start")?;
        // The selector of this one kind is a plain map of labels.
        if *kind != Kind::REPLICATION_CONTROLLER {
            validate_selector(&spec["selector"])?;
        }
        entries(&spec["volumeClaimTemplates"]).try_for_each(validate_claim_template)?;
        validate_template(&item, &spec["template"])
    } else if *kind == Kind::POD {
        require_containers(spec, "spec")
    } else if *kind == Kind::BUDGET {
        validate_selector(&spec["selector"])?;
        validate_limits(spec)
    } else if *kind == Kind::AUTOSCALER {
        validate_count(spec, "minReplicas")
    } else if is_scaled_object(kind) {
        validate_count(spec, "minReplicaCount")
    } else {
        Ok(())
    }
}

/// A workload or a budget of a misspelt or retired kind would otherwise pass unchecked.
fn validate_kind(kind: &Kind) -> Result<(), String> {
    let Kind { api_version, name } = kind;
    let mut checked = REPLICATED.into_iter().chain(ALSO_CHECKED);
    match checked.find(|known| known.name.eq_ignore_ascii_case(name)) {
        Some(known) if known != *kind && !is_custom(kind) => Err(format!(
            "Kubernetes has no {name} in {api_version}; use {} in {}",
            known.name, known.api_version
        )),
        None if matches!(&**api_version, "apps/v1" | "policy/v1") && !BESIDE_THOSE.contains(&&**name) => {
            Err(format!("Kubernetes has no {name} in {api_version}"))
        }
        _ => Ok(()),
    }
}

/// Reads all of it that a plan would, so that no mistake is left to be found far from its file.
fn read(kind: &Kind, object: &Value) -> Result<Item, String> {
    Snapshot::without_json().add(object.clone()).map_err(|error| match error {
        Error::Malformed { why, .. } => why,
        other => other.to_string(),
    })?;
    Item::from_json(kind, object).map_err(|error| error.to_string())
}

fn is_count(value: &Value) -> bool {
    value.as_u64().is_some_and(|count| i32::try_from(count).is_ok())
}

fn validate_count(holder: &Value, field: &str) -> Result<(), String> {
    match &holder[field] {
        count if count.is_null() || is_count(count) => Ok(()),
        other => Err(format!("its {field} is {other}, and must be a whole number from 0 to {}", i32::MAX)),
    }
}

fn require_containers(spec: &Value, path: &str) -> Result<(), String> {
    let first = entries(&spec["containers"]).next();
    first.map(drop).ok_or_else(|| format!("it has no {path}.containers; {RENDER_FIRST}"))
}

fn validate_template(workload: &Item, template: &Value) -> Result<(), String> {
    require_containers(&template["spec"], "spec.template.spec")?;
    let pod = pods::from_template(template, &workload.meta().namespace, &workload.meta().name);
    let pod = read(&Kind::POD, &pod).map_err(|why| format!("in its template, {why}"))?;
    match workload.pod_selector() {
        Some(selector) if selector.matches(pod.meta()) => Ok(()),
        Some(selector) => Err(format!("its selector {selector} does not match the labels of its template")),
        None => Err(format!("it has no spec.selector that can be read; {RENDER_FIRST}")),
    }
}

fn validate_claim_template(template: &Value) -> Result<(), String> {
    let Some(spec) = template.get("spec") else { return Ok(()) };
    let metadata = json!({"name": "claim"});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
    read(&Kind::VOLUME_CLAIM, &claim).map(drop).map_err(|why| format!("in its volumeClaimTemplates, {why}"))
}

/// With a stray field it would be taken to select every pod.
fn validate_selector(selector: &Value) -> Result<(), String> {
    let mut fields = selector.as_object().into_iter().flat_map(Map::keys);
    if let Some(stray) = fields.find(|field| !SELECTOR_FIELDS.contains(&field.as_str())) {
        return Err(format!("its selector has the unknown field {stray:?}; labels go under matchLabels"));
    }
    entries(&selector["matchExpressions"]).try_for_each(validate_expression)
}

/// With an unknown operator, or values that do not suit it, its selector would be taken to select no pod.
fn validate_expression(expression: &Value) -> Result<(), String> {
    let operator = text(&expression["operator"]);
    let fault = match (operator, entries(&expression["values"]).next().is_some()) {
        ("In" | "NotIn", true) | ("Exists" | "DoesNotExist", false) => return Ok(()),
        ("In" | "NotIn", false) => "it needs values",
        ("Exists" | "DoesNotExist", true) => "it takes no values",
        _ => "the operators are In, NotIn, Exists, DoesNotExist",
    };
    Err(format!("its selector has the operator {operator:?}; {fault}"))
}

fn validate_limits(spec: &Value) -> Result<(), String> {
    let is_share = |limit: &Value| {
        let percent = text(limit).strip_suffix('%').and_then(|percent| percent.parse::<u8>().ok());
        percent.is_some_and(|percent| percent <= 100)
    };
    let mut given =
        ["minAvailable", "maxUnavailable"].into_iter().filter_map(|field| Some((field, spec.get(field)?)));
    match (given.next(), given.next()) {
        (_, Some(_)) => Err("it has both minAvailable and maxUnavailable, and may have only one".to_owned()),
        (Some((field, limit)), _) if !is_count(limit) && !is_share(limit) => Err(format!(
            "its {field} is {limit}, and must be a whole number with no quotes, or a share from 0% to 100%"
        )),
        _ => Ok(()),
    }
}

fn is_scaled_object(kind: &Kind) -> bool {
    kind.name == "ScaledObject" && kind.api_version.starts_with("keda.sh/")
}

/// The autoscaler that KEDA makes. What it scales to zero has one replica whenever it has work.
fn autoscaler_of(scaled: &Value) -> Value {
    let (metadata, spec) = (&scaled["metadata"], &scaled["spec"]);
    let chosen = spec["advanced"]["horizontalPodAutoscalerConfig"]["name"].as_str();
    let name = chosen.map_or_else(|| format!("keda-hpa-{}", text(&metadata["name"])), str::to_owned);
    let target = &spec["scaleTargetRef"];
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    let mut autoscaler = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": metadata["namespace"], "name": name, "ownerReferences": pods::owned_by(scaled)},
        "spec": {
            "scaleTargetRef": {"kind": kind, "name": text(&target["name"])},
            "minReplicas": spec["minReplicaCount"].as_u64().unwrap_or(0).max(1),
        },
    });
    // Its owner has no UID yet.
    drop_nulls(&mut autoscaler);
    autoscaler
}
