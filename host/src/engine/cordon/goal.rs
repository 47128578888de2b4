//! Whose a cordon is, and what has to be written to make or undo one.

use jiff::Timestamp;

use crate::engine::command::Command;
use crate::engine::write::Cordoning;
use crate::event::NodeState;
use crate::view::Node;
use crate::view::marks::{self, Cordoned, Displaced, EXCLUDE_FROM_LOAD_BALANCERS, MANAGER, Mark};

/// Who a cordon's mark names.
#[derive(Clone)]
pub struct Signature {
    pub command: Command,
    /// The user.
    pub by: String,
    /// As in the mark.
    pub selector: Option<String>,
}

impl Signature {
    fn mark(&self, node: &Node, now: Timestamp) -> Cordoned {
        Cordoned {
            version: marks::VERSION,
            by: self.by.clone(),
            at: marks::to_the_second(now),
            command: self.command.name().to_owned(),
            was_cordoned: node.unschedulable,
            selector: self.selector.clone(),
            displaced: Vec::new(),
        }
    }
}

/// What is to become of a node's cordon.
#[derive(Clone)]
pub enum Goal {
    Cordon(Signature),
    Drain {
        signature: Signature,
        leave_load_balancers: bool,
        /// What to add to the mark.
        displaced: Vec<Displaced>,
    },
    /// With `only`, a cordon stays that this command did not make.
    Uncordon {
        only: Option<Command>,
    },
}

impl Goal {
    /// The write that the node needs, if any, and the state that it is in afterwards.
    pub(super) fn plan(&self, node: &Node, now: Timestamp) -> (Option<Cordoning>, NodeState) {
        let cordon = |mark, exclude_from_load_balancers| Cordoning {
            target: node.target(),
            unschedulable: true,
            mark: Some(mark),
            exclude_from_load_balancers,
        };
        let needed = match self {
            Self::Uncordon { only } => return uncordon(node, *only),
            Self::Cordon(signature) => (!node.unschedulable).then(|| cordon(signature.mark(node, now), None)),
            Self::Drain { signature, leave_load_balancers, displaced } => {
                let current = node.cordon_mark();
                let mut mark = current.clone().unwrap_or_else(|| signature.mark(node, now));
                // A server that goes on with another's request takes its cordon over.
                if mark.command == signature.command.name() {
                    mark.selector.clone_from(&signature.selector);
                }
                Displaced::merge(&mut mark.displaced, displaced.iter().cloned());
                let excludes =
                    *leave_load_balancers && node.meta.label(EXCLUDE_FROM_LOAD_BALANCERS).is_none();
                (current.as_ref() != Some(&mark) || excludes).then(|| cordon(mark, excludes.then_some(true)))
            }
        };
        (needed, if node.unschedulable { NodeState::AlreadyCordoned } else { NodeState::Cordoned })
    }
}

fn uncordon(node: &Node, only: Option<Command>) -> (Option<Cordoning>, NodeState) {
    let is_by = |mark: &Cordoned| only.is_none_or(|command| command.name() == mark.command);
    let is_ours = node.cordon_mark().is_some_and(|mark| is_by(&mark) && !mark.was_cordoned);
    let state = if !node.unschedulable {
        NodeState::AlreadyUncordoned
    } else if only.is_some() && !is_ours {
        NodeState::LeftCordoned
    } else {
        NodeState::Uncordoned
    };
    let stays = state == NodeState::LeftCordoned;
    let is_excluded = node.meta.label(EXCLUDE_FROM_LOAD_BALANCERS) == Some(MANAGER);
    // A request or a roll that is over takes its mark along, even if the cordon is not its own.
    let is_over = matches!(only, Some(Command::Serve | Command::Roll));
    let loses_mark = Cordoned::on(&node.meta).is_some_and(|mark| !stays || (is_over && is_by(&mark)));
    let needed = (state == NodeState::Uncordoned || is_excluded || loses_mark).then(|| Cordoning {
        target: node.target(),
        unschedulable: stays,
        mark: None,
        exclude_from_load_balancers: is_excluded.then_some(false),
    });
    (needed, state)
}
