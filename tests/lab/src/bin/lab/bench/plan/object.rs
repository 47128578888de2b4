//! What objects of every kind have. What looks random follows from names, so that objects agree about it.

use std::hash::{DefaultHasher, Hash, Hasher};

use bailiff_lab::{Value, json};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

/// When the snapshot was taken.
const NOW: Timestamp = Timestamp::constant(1_768_392_000, 0);

/// What names an object.
pub struct Identity<'a> {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub namespace: Option<&'a str>,
    pub name: String,
}

impl Identity<'_> {
    pub fn uid(&self) -> String {
        let digits = hex((self.kind, &self.name), 32);
        [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
    }

    /// Adds its type, and the metadata that the server sets, to `fields`.
    pub fn object(&self, age_seconds: i64, mut fields: Value) -> Value {
        fields["apiVersion"] = self.api_version.into();
        fields["kind"] = self.kind.into();
        let metadata = &mut fields["metadata"];
        metadata["name"] = self.name.as_str().into();
        metadata["uid"] = self.uid().into();
        metadata["resourceVersion"] = (900_000_000 - age_seconds * 100).to_string().into();
        metadata["creationTimestamp"] = ago(age_seconds).into();
        if let Some(namespace) = self.namespace {
            metadata["namespace"] = namespace.into();
        }
        fields
    }

    /// The `ownerReferences` of what it controls.
    pub fn as_owner(&self) -> Value {
        json!([{
            "apiVersion": self.api_version,
            "kind": self.kind,
            "name": self.name,
            "uid": self.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        }])
    }
}

pub fn ago(seconds: i64) -> String {
    (NOW - SignedDuration::from_secs(seconds)).to_string()
}

/// The same digits for the same key.
pub fn hex(key: impl Hash, length: usize) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let mut rng = Rng::with_seed(hasher.finish());
    (0..length).map(|_| rng.digit(16)).collect()
}

/// A node selector with one requirement. `by` is `matchExpressions` or `matchFields`.
pub fn nodes_with(by: &str, key: &str, value: &str) -> Value {
    json!({"nodeSelectorTerms": [{by: [{"key": key, "operator": "In", "values": [value]}]}]})
}
