//! The object that says that a file is a whole snapshot. It is a stored format: fields may be added,
//! never changed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::view::Kind;

const NAME: &str = "bailiff-snapshot";
const VERSION: &str = "1";

/// What every snapshot holds, in the order that it is read. Stored markers take this list for granted, so it
/// never changes: any other kind is stored as an extra one.
pub fn usual_kinds() -> impl Iterator<Item = Kind> {
    let kinds = [
        Kind::NODE,
        Kind::POD,
        Kind::BUDGET,
        Kind::REPLICA_SET,
        Kind::REPLICATION_CONTROLLER,
        Kind::DEPLOYMENT,
        Kind::STATEFUL_SET,
        Kind::DAEMON_SET,
        Kind::JOB,
        Kind::AUTOSCALER,
        Kind::NAMESPACE,
        Kind::VOLUME_CLAIM,
        Kind::VOLUME,
        Kind::ATTACHMENT,
        Kind::CSI_NODE,
    ];
    kinds.into_iter().chain(Kind::ADMISSION)
}

#[derive(Clone, Debug, Default)]
pub struct Marker {
    pub taken: Option<Timestamp>,
    /// The kinds that were asked for beyond the usual ones.
    pub extra: BTreeSet<Kind>,
    /// With the server's words.
    pub unreadable: BTreeMap<Kind, String>,
}

impl Marker {
    pub fn is(kind: &Kind, json: &Value) -> bool {
        *kind == Kind::CONFIG_MAP && json["metadata"]["name"] == NAME
    }

    pub fn read(json: &Value) -> Result<Self, String> {
        let data = &json["data"];
        if data["version"] != VERSION {
            return Err(format!(
                "this release reads snapshots of version {VERSION}, not {}",
                data["version"]
            ));
        }
        let lines = |key: &str| data[key].as_str().unwrap_or_default().lines();
        let unreadable = lines("unreadable").map(|line| line.split_once(": ").unwrap_or((line, "")));
        let taken = data["takenAt"].as_str().map(str::parse).transpose();
        Ok(Self {
            taken: taken.map_err(|error| format!("takenAt: {error}"))?,
            extra: lines("extraKinds").map(str::parse).collect::<Result<_, _>>()?,
            unreadable: unreadable
                .map(|(kind, why)| Ok((kind.parse()?, why.to_owned())))
                .collect::<Result<_, String>>()?,
        })
    }

    pub fn to_json(&self) -> Value {
        let extra: Vec<_> = self.extra.iter().map(Kind::to_string).collect();
        let unreadable: Vec<_> =
            self.unreadable.iter().map(|(kind, why)| format!("{kind}: {}", why.replace('\n', " "))).collect();
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": "default", "name": NAME},
            "data": {
                "version": VERSION,
                "takenAt": self.taken,
                "extraKinds": extra.join("\n"),
                "unreadable": unreadable.join("\n"),
            },
        })
    }

    pub fn covers(&self, kind: &Kind) -> bool {
        !self.unreadable.contains_key(kind)
            && (self.extra.contains(kind) || usual_kinds().any(|usual| usual == *kind))
    }
}
