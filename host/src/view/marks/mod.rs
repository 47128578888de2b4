//! What Bailiff writes on objects so that a later run knows what to undo. These are stored formats:
//! fields may be added, never changed.

mod request;
mod roll;

pub use request::{Condition, DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, DrainStatus, Phase, Triggered};
pub use roll::{
    ACTION_LABEL, ActionPod, Cause, Displaced, FinishedRoll, RollStep, Rolled, Rolling, SHIELD_ANNOTATIONS,
    SHIELD_LABEL, WAITING_TAINT,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wit::Meta;

/// The field manager of every write.
pub const MANAGER: &str = "bailiff";

/// Keeps a node out of load balancers. The value is ours only if it is [`MANAGER`].
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// The label of Bailiff's own pods.
pub const OWN_LABEL: (&str, &str) = ("app.kubernetes.io/name", "bailiff");

pub const VERSION: u32 = 1;

/// A time as marks have it.
pub fn to_the_second(time: jiff::Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// A JSON annotation.
pub trait Mark: Serialize + DeserializeOwned {
    const KEY: &str;

    /// Whether it counts only beside a label of the same key.
    const HAS_LABEL: bool = false;

    /// None if there is no mark, or one that this release cannot read and so undoes nothing by.
    fn on(object: &Meta) -> Option<Self> {
        let text =
            object.annotation(Self::KEY).filter(|_| !Self::HAS_LABEL || object.label(Self::KEY).is_some())?;
        let json: serde_json::Value = serde_json::from_str(text).ok()?;
        (json["version"] == VERSION).then(|| Self::deserialize(json).ok())?
    }

    fn encode(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// On a node, written in the same patch as the cordon.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cordoned {
    pub version: u32,
    /// Who ran the command, by their own account.
    pub by: String,
    pub at: jiff::Timestamp,
    /// `drain`, `cordon`, `roll` or `serve`.
    pub command: String,
    /// Whether the node was cordoned already, so that the cordon is not this command's to undo.
    pub was_cordoned: bool,
    /// For `serve`: the nodes that it may drain, unless that is all. It tells one server's cordons from another's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// What drains with `wait_ready` have counted under this cordon. The pods are gone when the next one looks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub displaced: Vec<Displaced>,
}

impl Mark for Cordoned {
    const KEY: &str = "bailiff/cordoned";
}

/// On a workload, written in the same patch as its new size. A label of the same key lets a later run
/// find it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scaled {
    pub version: u32,
    pub from: u32,
    pub to: u32,
    /// The UID of the pod that it makes room for.
    pub pod: String,
    /// What the command was working on, so that only the same command undoes it.
    pub scope: String,
}

impl Mark for Scaled {
    const KEY: &str = "bailiff/scaled";

    // A Deployment's annotations are copied to its ReplicaSet, and stay there. Its labels are not.
    const HAS_LABEL: bool = true;
}

impl Scaled {
    /// Whether the workload has a mark of a later release's, which must not be written over.
    pub fn is_unreadable_on(workload: &Meta) -> bool {
        workload.label(Self::KEY).and(workload.annotation(Self::KEY)).is_some()
            && Self::on(workload).is_none()
    }
}

/// On a pod, written in the same patch that releases it from its ReplicaSet. A label of the same key lets a later run
/// find it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Released {
    pub version: u32,
    /// The value of the label that was taken off.
    pub hash: String,
    pub replica_set: Owner,
    pub deployment: Owner,
    /// What the command was working on.
    pub scope: String,
    pub at: jiff::Timestamp,
    /// How long the replacement gets to become available.
    pub wait_seconds: u32,
    /// How many available pods the Deployment lacked already.
    pub shortfall: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn of(object: &Meta) -> Self {
        Self { name: object.name.clone(), uid: object.uid.clone() }
    }
}

impl Mark for Released {
    const KEY: &str = "bailiff/released";
    const HAS_LABEL: bool = true;
}
