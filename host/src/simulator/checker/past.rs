//! A history, laid out for questions: the cluster at each position, the runs, and the pods that they removed.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::nodes::{Action, NodeWrite};
use crate::engine::write::Write;
use crate::simulator::history::{Actor, Ending, Event, History, STALEST_LIST};
use crate::simulator::scenario::Command;
use crate::view::marks::ACTION_LABEL;
use crate::view::{Budget, Item, Node, Pod};
use crate::wit::Meta;

/// The cluster at one moment.
#[derive(Clone)]
pub struct State(Vec<Item>);

impl State {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.iter()
    }

    pub fn find(&self, uid: &str) -> Option<&Item> {
        self.items().find(|item| item.meta().uid == uid)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.items().filter_map(Item::pod)
    }

    pub fn pod(&self, uid: &str) -> Option<&Arc<Pod>> {
        self.find(uid)?.pod()
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods().filter(move |pod| pod.node_name.as_deref() == Some(node))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.items().filter_map(Item::node).map(Arc::as_ref)
    }

    /// This very node as it is here, and not a namesake.
    pub fn current(&self, node: &Node) -> Option<&Node> {
        self.nodes().find(|found| found.meta.uid == node.meta.uid)
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.items().filter_map(Item::node).find(|node| node.meta.name == name)
    }

    pub fn budgets(&self) -> impl Iterator<Item = &Arc<Budget>> {
        self.items().filter_map(Item::budget)
    }

    /// The highest controller above the object.
    pub fn workload_of(&self, owned: &Meta) -> Option<&Item> {
        let controller = self.find(owned.controller_uid()?)?;
        self.workload_of(controller.meta()).or(Some(controller))
    }
}

pub struct Run<'h> {
    pub start: usize,
    pub at: Timestamp,
    pub command: &'h Command,
    pub must_succeed: bool,
    /// None if the history stops first.
    pub ending: Option<&'h Ending>,
}

/// A pod began to go because of an eviction or a delete of Bailiff's. The pods of its own actions are left out.
pub struct Removal<'h> {
    pub position: usize,
    pub at: Timestamp,
    pub run: usize,
    /// The position of its write.
    pub sent: usize,
    pub node_news: usize,
    pub write: &'h Write,
    /// As it was just before.
    pub pod: &'h Pod,
    pub grace_seconds: u32,
}

pub struct Past<'h> {
    pub history: &'h History,
    pub runs: Vec<Run<'h>>,
    pub removals: Vec<Removal<'h>>,
    pub node_writes: Vec<NodeWrite<'h>>,
    pub actions: Vec<Action<'h>>,
    /// Before each entry, and after the last.
    states: Vec<Rc<State>>,
}

impl<'h> Past<'h> {
    pub fn new(history: &'h History) -> Self {
        let mut state = Rc::new(State(history.objects.clone()));
        let (mut runs, mut states) = (Vec::<Run<'h>>::new(), vec![state.clone()]);
        for (start, entry) in history.entries.iter().enumerate() {
            match &entry.event {
                Event::Started { command, must_succeed, .. } => {
                    runs.push(Run {
                        start,
                        at: entry.at,
                        command,
                        must_succeed: *must_succeed,
                        ending: None,
                    });
                }
                Event::Ended { run, ending } => runs[*run].ending = Some(ending),
                Event::Changed { before, after, .. } => {
                    let items = &mut Rc::make_mut(&mut state).0;
                    items.retain(|item| {
                        before.as_ref().is_none_or(|before| before.meta().uid != item.meta().uid)
                    });
                    items.extend(after.clone());
                }
                _ => {}
            }
            states.push(state.clone());
        }
        let removals = (0..history.position()).filter_map(|position| removal_at(history, position)).collect();
        let node_writes =
            (0..history.position()).filter_map(|position| NodeWrite::at(history, position)).collect();
        let actions = (0..history.position()).filter_map(|position| Action::at(history, position)).collect();
        Self { history, runs, removals, node_writes, actions, states }
    }

    /// That of the entry at this position.
    pub fn time(&self, position: usize) -> Timestamp {
        self.history.entries[position].at
    }

    /// The cluster just before the entry at this position.
    pub fn state(&self, position: usize) -> &State {
        &self.states[position]
    }

    pub fn last_state(&self) -> &State {
        self.state(self.history.position())
    }

    pub fn states(&self, positions: RangeInclusive<usize>) -> impl Iterator<Item = &State> {
        self.states[positions].iter().map(Rc::as_ref)
    }

    pub fn all_states(&self) -> impl Iterator<Item = &State> {
        self.states(0..=self.history.position())
    }

    /// The node of this name as it first was. Its namesakes have the same labels.
    pub fn first_node(&self, name: &str) -> Option<&Arc<Node>> {
        self.all_states().find_map(|state| state.node(name))
    }

    /// Whether the node is there from the first entry to the last, and is not a namesake.
    pub fn is_lasting(&self, node: &str) -> bool {
        self.state(0).node(node).is_some_and(|node| self.last_state().find(&node.meta.uid).is_some())
    }

    /// The UIDs of the pods of this kind that were healthy at any of these positions.
    pub fn ever_healthy(
        &self,
        positions: RangeInclusive<usize>,
        is_meant: impl Fn(&Pod) -> bool,
    ) -> Vec<&str> {
        let pods =
            self.states(positions).flat_map(State::pods).filter(|pod| pod.is_healthy() && is_meant(pod));
        let mut uids: Vec<_> = pods.map(|pod| pod.meta.uid.as_str()).collect();
        uids.sort_unstable();
        uids.dedup();
        uids
    }

    /// Whether the pod had been Ready for so long that every view of its run showed it so.
    pub fn was_surely_ready(&self, removal: &Removal<'_>) -> bool {
        let oldest_view = self.runs[removal.run].at - STALEST_LIST;
        removal.pod.ready_since.is_some_and(|since| since < oldest_view.as_millisecond())
    }

    pub fn command_of(&self, removal: &Removal<'_>) -> &'h Command {
        self.runs[removal.run].command
    }
}

/// The pod before and after, if the event is that it began to go, and whose doing that was.
pub fn termination(event: &Event) -> Option<(&Pod, &Pod, Actor)> {
    let Event::Changed { by, before: Some(Item::Pod(before)), after: Some(Item::Pod(after)) } = event else {
        return None;
    };
    (!before.is_terminating() && after.is_terminating()).then_some((&**before, &**after, *by))
}

fn removal_at(history: &History, position: usize) -> Option<Removal<'_>> {
    let entry = &history.entries[position];
    let (pod, after, Actor::Write(sent)) = termination(&entry.event)? else { return None };
    let Event::Sent { run, write, node_news } = &history.entries[sent].event else { return None };
    // What a scale-down removes is its controller's choice.
    let is_removal = matches!(**write, Write::Evict(_) | Write::EvictDirectly(_) | Write::Delete(_));
    (is_removal && pod.meta.label(ACTION_LABEL).is_none()).then_some(Removal {
        position,
        at: entry.at,
        run: *run,
        sent,
        node_news: *node_news,
        write,
        pod,
        grace_seconds: after.meta.termination.as_ref()?.grace_seconds,
    })
}
