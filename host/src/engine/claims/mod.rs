//! Claims: what is held, by whom, and until what is seen. Policies set the capacities; nothing here knows what a
//! key stands for.

pub mod approvals;
mod evictions;
mod room;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use evictions::{Evictions, OFFER_INTERVAL};
pub use room::Room;

use crate::view::Pod;
use crate::wit::eviction::Usage;

/// A pod that holds claims, with what it takes to tell when it lets go.
struct Holder<Until> {
    pod: Arc<Pod>,
    claims: Vec<Usage>,
    until: Until,
}

/// By the pod's UID.
type Holders<Until> = BTreeMap<String, Holder<Until>>;

fn room_beside<'a, Until: 'a>(holders: impl Iterator<Item = &'a Holder<Until>>) -> Room<'a> {
    let mut room = Room::default();
    holders.for_each(|holder| room.take(&holder.pod.meta, &holder.claims));
    room
}

impl Usage {
    /// The budget's name, unless it is a claim on a policy's own key.
    pub fn budget(&self) -> Option<&str> {
        if let Self::Budget(share) = self { Some(&share.key) } else { None }
    }
}

#[cfg(test)]
mod tests;
