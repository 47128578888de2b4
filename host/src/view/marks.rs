//! What Bailiff writes on objects so that a later run knows what to undo. These are stored formats:
//! fields may be added, never changed.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wit::Meta;

/// The field manager of every write.
pub const MANAGER: &str = "bailiff";

/// Keeps a node out of load balancers. The value is ours only if it is [`MANAGER`].
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// The annotation by which anyone asks for a node to be drained. Its value is their reason.
pub const DRAIN_REQUEST: &str = "bailiff/drain";

/// The label of Bailiff's own pods.
pub const OWN_LABEL: (&str, &str) = ("app.kubernetes.io/name", "bailiff");

pub const VERSION: u32 = 1;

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
    /// `drain`, `cordon` or `serve`.
    pub command: String,
    /// Whether the node was cordoned already, so that the cordon is not this command's to undo.
    pub was_cordoned: bool,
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

/// Where a requested drain stands. On the node, it is the reason and message of two conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub phase: Phase,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Queued,
    Draining,
    Blocked,
    Failed,
    TimedOut,
    Drained,
    Uncordoned,
    CalledOff,
}

impl Standing {
    pub const IN_PROGRESS: &str = "DrainInProgress";

    /// Each condition's type, and the one phase in which it is true.
    pub const CONDITIONS: [(&str, Phase); 2] =
        [(Self::IN_PROGRESS, Phase::Draining), ("Drained", Phase::Drained)];
}
