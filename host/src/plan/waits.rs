//! What the pods of a rehearsal wait for, each followed to its root.

use std::collections::BTreeMap;

use super::Blocker;
use super::model::Model;
use crate::chain::Root;
use crate::{Reason, State, Status, Subject};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// A pod, or a node that is held although it is empty.
    pub object: Subject,
    /// What the drain says.
    pub reason: Reason,
    /// The budget or workload, and what that waits for in turn.
    pub behind: Option<(Subject, Root)>,
}

/// The first wait of each pod of the snapshot, by UID.
#[derive(Default)]
pub struct Waits(BTreeMap<String, Wait>);

impl Waits {
    pub fn note(&mut self, Status { object, state, reason }: &Status, model: &Model<'_>) {
        let is_held =
            *state == State::Waiting || (*state == State::Terminating && model.was_terminating(object));
        let is_new = !self.0.contains_key(&object.uid) && model.original(object.clone()) == *object;
        if let Some(reason) =
            reason.as_ref().filter(|reason| is_held && is_new && reason.code != "later-wave")
        {
            self.0.insert(object.uid.clone(), follow(object, reason, model, |root| root));
        }
    }

    /// The waits that never end or, if there are none, the first of each pod.
    pub fn finish(self, blockers: &[Blocker], model: &Model<'_>) -> Vec<Wait> {
        if blockers.is_empty() {
            return self.0.into_values().collect();
        }
        let held = blockers.iter().flat_map(|it| it.objects.iter().map(move |object| (object, &it.reason)));
        held.map(|(object, reason)| follow(object, reason, model, |root| Some(lasting(root)))).collect()
    }
}

/// A wait that never ends always has a root, and something to do about it.
fn lasting(root: Option<Root>) -> Root {
    let mut root = root.unwrap_or_else(Root::missing);
    root.remedy.get_or_insert_with(|| "see why with kubectl describe pod".to_owned());
    root
}

fn follow(
    object: &Subject,
    reason: &Reason,
    model: &Model<'_>,
    settle: fn(Option<Root>) -> Option<Root>,
) -> Wait {
    let behind = model.follow(object, reason).and_then(|(holder, root)| Some((holder, settle(root)?)));
    Wait { object: object.clone(), reason: reason.clone(), behind }
}
