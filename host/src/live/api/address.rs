//! Where objects are served, and how to name them in a request.

use std::fmt;

use kube::api::{ApiResource, DynamicObject};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Api;
use crate::kubernetes::field_literal;
use crate::view::{Kind, Query};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Makes any text one segment of a path, or one value of a query.
pub fn escape(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

pub fn field_selector(query: &Query) -> Option<String> {
    let equals = |field, value: &Option<String>| Some(format!("{field}={}", field_literal(value.as_ref()?)));
    let terms =
        [equals("metadata.name", &query.name), equals("spec.nodeName", &query.node), query.fields.clone()];
    terms.into_iter().flatten().reduce(|all, term| format!("{all},{term}"))
}

/// Where the objects of a kind are served.
#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    pub plural: String,
    pub has_namespaces: bool,
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
pub fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

impl Resource {
    pub fn collection(&self, namespace: &str) -> String {
        let group = group_path(&self.kind.api_version);
        match namespace {
            namespace if self.has_namespaces && !namespace.is_empty() => {
                format!("{group}/namespaces/{}/{}", escape(namespace), escape(&self.plural))
            }
            _ => format!("{group}/{}", escape(&self.plural)),
        }
    }

    pub fn object(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }

    /// kube's client for these objects. It puts names into paths as they are, so they are escaped here.
    pub fn client(&self, api: &Api, namespace: &str) -> kube::Api<DynamicObject> {
        let (group, version) = self.kind.api_version.split_once('/').unwrap_or(("", &self.kind.api_version));
        let (group, version) = (escape(group).to_string(), escape(version).to_string());
        let resource = ApiResource {
            api_version: if group.is_empty() { version.clone() } else { format!("{group}/{version}") },
            group,
            version,
            kind: self.kind.name.to_string(),
            plural: escape(&self.plural).to_string(),
        };
        if self.has_namespaces && !namespace.is_empty() {
            kube::Api::namespaced_with(api.client.clone(), &escape(namespace).to_string(), &resource)
        } else {
            kube::Api::all_with(api.client.clone(), &resource)
        }
    }
}
