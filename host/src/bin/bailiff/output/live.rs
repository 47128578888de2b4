//! The live view of a job that removes objects: a frame that shows what is waiting for what.

use std::collections::BTreeMap;

use bailiff_host::{Change, DryRun, NodeState, NodeStatus, State, Status};

use super::frame::{self, Panel};
use super::lines;
use super::screen::Screen;

pub struct Live {
    screen: Screen,
    /// By node. A job that is not a drain has one panel, with no name.
    panels: BTreeMap<String, Panel>,
    /// The nodes that are cordoned and wait for their turn.
    queued: Vec<String>,
    is_drain: bool,
}

impl Live {
    pub fn new() -> Self {
        Self { screen: Screen::new(), panels: BTreeMap::new(), queued: Vec::new(), is_drain: false }
    }

    pub fn show(&mut self, change: &Change) {
        match change {
            Change::Node(status) => self.track_node(status),
            Change::Object(status) => self.track_object(status),
            Change::Finished(_) => (self.panels, self.queued) = Default::default(),
            _ => {}
        }
        self.screen.print(&lines::describe(change, DryRun::None));
    }

    fn track_node(&mut self, NodeStatus { node, state, reason, .. }: &NodeStatus) {
        self.is_drain = true;
        self.queued.retain(|queued| queued != node);
        match state {
            NodeState::Cordoned | NodeState::AlreadyCordoned => self.queued.push(node.clone()),
            NodeState::Draining | NodeState::Waiting => {
                self.panels.entry(node.clone()).or_default().waits_for.clone_from(reason);
            }
            _ => {
                self.panels.remove(node);
            }
        }
    }

    fn track_object(&mut self, status: &Status) {
        let panel = if self.is_drain {
            status.object.node.as_ref().and_then(|node| self.panels.get_mut(node))
        } else {
            Some(self.panels.entry(String::new()).or_default()).filter(|_| status.state != State::Blocked)
        };
        if let Some(panel) = panel {
            panel.track(status);
        }
    }

    pub fn redraw(&mut self) {
        self.screen.draw(|elapsed, size| frame::draw(&self.panels, self.queued.len(), elapsed, size));
    }
}
