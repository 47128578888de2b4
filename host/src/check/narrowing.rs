//! A check for the sake of one namespace.

use super::Audit;
use crate::Reason;
use crate::view::{Kind, Store};

/// Keeps what concerns the namespace. What the manifests bring in stays too, wherever it lands.
pub fn narrow(audit: &mut Audit, cluster: &Store, namespace: &str, has_manifests: bool) {
    let is_it = |other: &Option<String>| other.as_deref() == Some(namespace);
    audit.findings.retain(|finding| is_it(&finding.namespace) || finding.is_new == Some(true));
    // With manifests, the unknowns that the cluster has anyway have already become warnings.
    if !has_manifests {
        audit.unknowns.retain(|unknown| {
            unknown.objects.is_empty() || unknown.objects.iter().any(|object| is_it(&object.namespace))
        });
    }
    // It is no error, since a first installation may be about to make it.
    if !has_namespace(cluster, namespace) {
        let message = format!("namespace {namespace} was not found in the cluster, nor anything in it");
        audit.warnings.insert(0, Reason::new("no-namespace", message).remedy("check its spelling"));
    }
}

/// The Namespace itself may be unreadable, or missing from partial files.
fn has_namespace(cluster: &Store, name: &str) -> bool {
    cluster.get(&Kind::NAMESPACE, "", name).is_some()
        || cluster.kinds().any(|kind| cluster.in_namespace(kind, name).next().is_some())
}
