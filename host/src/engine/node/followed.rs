//! The Node object of a drain, and its pods, as the view shows them.

use std::sync::Arc;
use std::task::Poll;

use super::{DrainSpec, Stop};
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::write::{Note, Severity};
use crate::view::marks::RollStep;
use crate::view::{Item, Items, Kind, Node, Query};
use crate::{Conclusion, DryRun, Reason};

pub struct Followed {
    pub name: String,
    /// As last seen.
    pub node: Option<Arc<Node>>,
    pub is_deleted: bool,
    pub node_query: Query,
    pub pods_query: Query,
    /// Whether it records Events. A drain on request has its own, which span its retries.
    takes_notes: bool,
    is_on_request: bool,
}

impl Followed {
    pub fn new(name: String, spec: &DrainSpec, is_watched: bool) -> Self {
        let (node_query, pods_query) =
            (Query::all(Kind::NODE).named(&name), Query::all(Kind::POD).on_node(&name));
        let is_on_request = spec.signature.command == Command::Serve;
        let takes_notes = !is_on_request && spec.job.dry_run == DryRun::None;
        let mut followed =
            Self { name, node: None, is_deleted: false, node_query, pods_query, takes_notes, is_on_request };
        followed.read_for(spec, is_watched);
        followed
    }

    /// Has the queries give what the policies need.
    pub fn read_for(&mut self, spec: &DrainSpec, is_watched: bool) {
        let follow = is_watched && spec.job.dry_run != DryRun::Client;
        self.node_query = spec.policies.nodes().named(&self.name).following(follow);
        self.pods_query = spec.policies.subjects(Kind::POD).on_node(&self.name).following(follow);
    }

    /// The node or, once it is gone, what it last was: its pods still have to go. None while it is being read,
    /// and while it [is called off](Self::is_called_off).
    pub(super) fn current(&mut self, tick: &mut Tick<'_>) -> Result<Option<Arc<Node>>, Stop> {
        let Some(found) = tick.require(&self.node_query)? else { return Ok(None) };
        match found.first().and_then(Item::node) {
            None => self.notice_deletion(tick),
            Some(node) if self.node.as_ref().is_none_or(|known| known.meta.uid == node.meta.uid) => {
                self.node = Some(node.clone());
            }
            Some(_) => {
                self.node = None;
                let message = "it was deleted during the drain, and a new node has its name";
                return Err(Stop::because(Conclusion::Failed, "node-deleted", message));
            }
        }
        Ok(if self.is_called_off(tick) { None } else { self.node.clone() })
    }

    /// Whether its own feed shows it with no request, and no action to see through. The source follows another feed,
    /// and either may be behind, so the node stands still until they agree.
    pub(super) fn is_called_off(&mut self, tick: &Tick<'_>) -> bool {
        let found = tick.view.read(&self.node_query).and_then(Result::ok).and_then(Items::first);
        let is_called_off = found.and_then(Item::node).is_some_and(|node| {
            self.is_on_request
                && self.is(node)
                && node.drain_request().is_none()
                && node.server_visit().is_none_or(|mark| mark.step < RollStep::Acting)
        });
        if is_called_off && !self.node_query.follow {
            self.node_query.follow = true;
            tick.again();
        }
        is_called_off
    }

    /// Whatever node has the name now, if any.
    pub(super) fn namesake(&mut self, tick: &Tick<'_>) -> Result<Poll<Option<Arc<Node>>>, Stop> {
        let Some(found) = tick.require(&self.node_query)? else { return Ok(Poll::Pending) };
        let node = found.first().and_then(Item::node).cloned();
        if node.as_ref().is_some_and(|node| self.is(node)) {
            self.node.clone_from(&node);
        }
        Ok(Poll::Ready(node))
    }

    /// Whether it is the very node that is followed.
    pub(super) fn is(&self, node: &Node) -> bool {
        self.node.as_ref().is_some_and(|known| known.meta.uid == node.meta.uid)
    }

    pub(super) fn note(&self, tick: &mut Tick<'_>, severity: Severity, reason: &'static str, message: &str) {
        if let Some(node) = self.node.as_ref().filter(|_| self.takes_notes) {
            tick.note(Note { target: node.target(), severity, reason, message: message.to_owned() });
        }
    }

    pub fn notice_deletion(&mut self, tick: &mut Tick<'_>) {
        self.is_deleted = true;
        let message = format!("node {} was deleted during the drain", self.name);
        tick.board.warn(&Reason::new("node-deleted", message));
    }
}
