use std::task::Poll;

use jiff::Timestamp;

use super::*;
use crate::guard::admission::objection;
use crate::view::{Query, Unreadable, View};

const REFUSED: Option<&str> = Some("admission");

type Listed = Result<Vec<Item>, Unreadable>;

/// The code of the objection in the namespace `shop`, where validating webhooks are all the admission there is.
fn code(request: &Request, webhooks: &Listed, namespace: &Listed) -> Option<String> {
    let answer = |query: &Query| {
        Some(match &*query.kind.name {
            "ValidatingWebhookConfiguration" => webhooks.clone(),
            "Namespace" => namespace.clone(),
            _ => Ok(Vec::new()),
        })
    };
    let read = View::default().read_through(Timestamp::UNIX_EPOCH, answer, |view| {
        match objection(view, request, "shop") {
            Poll::Ready(reason) => Some(reason),
            Poll::Pending => None,
        }
    });
    read.unwrap().map(|reason| reason.code)
}

fn webhook(operation: &str, group: &str, resource: &str, namespace_labels: Value) -> Item {
    let rule = json!({"operations": [operation], "apiGroups": [group], "resources": [resource]});
    let hook = json!({"name": "guard.example", "rules": [rule], "namespaceSelector": {"matchLabels": namespace_labels}});
    item(&Kind::ADMISSION[0], "guard", json!({"webhooks": [hook]}))
}

fn guarding(namespace_labels: Value) -> Item {
    webhook("CREATE", "", "pods/eviction", namespace_labels)
}

fn shop() -> Item {
    item(&Kind::NAMESPACE, "shop", json!({"metadata": {"labels": {"tier": "front"}}}))
}

#[test]
fn only_the_direct_route_needs_the_grant() {
    for (route, grant, expected) in [
        (Route::Direct, None, REFUSED),
        (Route::Direct, Some(Grant::BypassBudget), REFUSED),
        (Route::Direct, Some(Grant::BypassAdmission), None),
        (Route::Api, None, None),
        (Route::Delete, None, None),
    ] {
        let request = request(route, grant.as_slice());
        let found = code(&request, &Ok(vec![guarding(json!({}))]), &Ok(vec![shop()]));
        assert_eq!(found.as_deref(), expected, "{request:?}");
    }
}

#[test]
fn a_rule_counts_if_the_server_would_match_it_to_an_eviction() {
    for (operation, group, resource, expected) in [
        ("CREATE", "", "pods/eviction", REFUSED),
        ("CREATE", "", "pods/*", REFUSED),
        ("CREATE", "", "*/eviction", REFUSED),
        ("*", "*", "*/*", REFUSED),
        ("*", "*", "*", None),
        ("CREATE", "", "pods", None),
        ("DELETE", "", "pods/*", None),
        ("CREATE", "policy", "pods/eviction", None),
    ] {
        let webhooks = Ok(vec![webhook(operation, group, resource, json!({}))]);
        let found = code(&request(Route::Direct, &[]), &webhooks, &Ok(vec![shop()]));
        assert_eq!(found.as_deref(), expected, "{operation} of {resource} in the group {group:?}");
    }
}

#[test]
fn a_webhook_may_apply_unless_it_is_known_not_to() {
    let for_tier = |tier: &str| vec![guarding(json!({"tier": tier}))];
    let forbidden = || Unreadable::because("forbidden");
    let unserved = Unreadable { no_such_kind: true, ..Unreadable::because("not found") };
    for (case, webhooks, namespace, expected) in [
        ("none", Ok(vec![]), Ok(vec![shop()]), None),
        ("for this namespace", Ok(for_tier("front")), Ok(vec![shop()]), REFUSED),
        ("for others", Ok(for_tier("back")), Ok(vec![shop()]), None),
        ("namespace unreadable", Ok(for_tier("back")), Err(forbidden()), REFUSED),
        ("namespace not seen", Ok(for_tier("back")), Ok(vec![]), REFUSED),
        ("webhooks unreadable", Err(forbidden()), Ok(vec![shop()]), Some("admission-unreadable")),
        ("kind not served", Err(unserved), Ok(vec![shop()]), None),
    ] {
        assert_eq!(code(&request(Route::Direct, &[]), &webhooks, &namespace).as_deref(), expected, "{case}");
    }
}

#[test]
fn there_is_no_answer_until_admission_has_been_read() {
    let view = View::default();
    let reader = view.reader(Timestamp::UNIX_EPOCH);
    assert!(objection(&reader, &request(Route::Direct, &[]), "shop").is_pending());
    assert_eq!(reader.into_wants().len(), Kind::ADMISSION.len());
}
