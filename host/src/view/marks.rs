//! What Bailiff writes on objects so that a later run knows what to undo. These are stored formats:
//! fields may be added, never changed.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wit::Meta;

/// The field manager of every write.
pub const MANAGER: &str = "bailiff";

/// Keeps a node out of load balancers. The value is ours only if it is [`MANAGER`].
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub const VERSION: u32 = 1;

/// A JSON annotation.
pub trait Mark: Serialize + DeserializeOwned {
    const KEY: &str;

    /// None if there is no mark, or one that this release cannot read and so undoes nothing by.
    fn on(object: &Meta) -> Option<Self> {
        let json: serde_json::Value = serde_json::from_str(object.annotation(Self::KEY)?).ok()?;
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
    /// `drain` or `cordon`.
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
}
