//! Brings a node's marks and Bailiff's taint to what they should be, in one write.

use std::task::Poll;
use std::time::Duration;

use super::Tick;
use super::command::Command;
use super::write::{Marking, Purpose, Taint, Write};
use crate::Reason;
use crate::view::marks::{Mark, RollStep, Rolling, SHIELD_ANNOTATIONS, SHIELD_LABEL, WAITING_TAINT};
use crate::view::{Node, Query};
use crate::wit;

/// All of a node's edits have one ticket. For this long, the rejection of one stands for the others too.
const REJECTION_MEMORY: Duration = Duration::from_secs(30);

/// It keeps only what differs from the node as it is.
#[must_use]
pub struct NodeEdit<'a> {
    node: &'a Node,
    marking: Marking,
}

impl<'a> NodeEdit<'a> {
    pub fn of(node: &'a Node) -> Self {
        let (annotations, labels, taints) = Default::default();
        Self { node, marking: Marking { target: node.target(), annotations, labels, taints } }
    }

    pub fn annotation(mut self, key: &'static str, value: Option<&str>) -> Self {
        if self.node.meta.annotation(key) != value {
            self.marking.annotations.push((key, value.map(str::to_owned)));
        }
        self
    }

    pub fn mark<M: Mark + PartialEq>(self, mark: Option<&M>) -> Self {
        if M::on(&self.node.meta).as_ref() == mark {
            return self;
        }
        self.annotation(M::KEY, mark.map(Mark::encode).as_deref())
    }

    /// A roll's mark, with the shields that it lists and without those that it lists no more. The node has the roll's
    /// taint for as long as its action is still to come.
    pub fn rolling(mut self, mark: Option<&Rolling>) -> Self {
        let before = Rolling::on(&self.node.meta);
        let lists =
            |mark: Option<&Rolling>, key| mark.is_some_and(|it| it.shields.iter().any(|it| it == key));
        for key in SHIELD_ANNOTATIONS.into_iter().chain([SHIELD_LABEL]) {
            let value = lists(mark, key).then_some("true");
            if value.is_none() && !lists(before.as_ref(), key) {
                continue;
            }
            if key != SHIELD_LABEL {
                self = self.annotation(key, value);
            } else if self.node.meta.label(key) != value {
                self.marking.labels.push((key, value.map(str::to_owned)));
            }
        }
        let is_to_come = |mark: &Rolling| {
            let is_running = mark.runner.is_some() && mark.name != Rolling::ON_REQUEST;
            is_running && mark.failure.is_none() && mark.step <= RollStep::Draining
        };
        self.mark(mark).waiting(Command::Roll, mark.is_some_and(is_to_come))
    }

    /// The taint of a node that waits for its turn. Another command's will do, and is never taken off.
    pub fn waiting(mut self, command: Command, is_waiting: bool) -> Self {
        let mut taints = self.node.taints.clone();
        match taints.iter().position(|taint| taint.key == WAITING_TAINT) {
            None if is_waiting => taints.push(wit::Taint {
                key: WAITING_TAINT.to_owned(),
                value: command.name().to_owned(),
                effect: "PreferNoSchedule".to_owned(),
            }),
            Some(place) if !is_waiting && taints[place].value == command.name() => drop(taints.remove(place)),
            _ => return self,
        }
        let whole = |wit::Taint { key, value, effect }| {
            let time_added = self.node.taints_added.get(&(key.clone(), effect.clone())).cloned();
            Taint { key, value, effect, time_added }
        };
        self.marking.taints = Some(taints.into_iter().map(whole).collect());
        self
    }

    fn is_empty(&self) -> bool {
        let Marking { annotations, labels, taints, .. } = &self.marking;
        annotations.is_empty() && labels.is_empty() && taints.is_none()
    }

    /// Ready once the node, as `query` shows it, has it all.
    pub fn poll(self, tick: &mut Tick<'_>, query: &Query) -> Poll<Result<(), Reason>> {
        if self.is_empty() {
            return Poll::Ready(Ok(()));
        }
        let (node, ticket) = (self.node, Purpose::Mark.of(&self.node.meta.uid));
        let rejected = tick.attempts(&ticket).rejection().and(tick.attempts(&ticket).answered());
        if rejected.is_some_and(|at| at + REJECTION_MEMORY <= tick.now) {
            tick.log.reset(&ticket);
        }
        if let Some(why) = tick.attempts(&ticket).lasting_rejection() {
            let message = format!("cannot mark node {}: {}", node.meta, why.message);
            return Poll::Ready(Err(Reason { code: "mark-failed".to_owned(), message, ..why.clone() }));
        }
        if tick.attempts(&ticket).shows_in(&node.version) {
            tick.log.reset(&ticket);
        }
        tick.try_send(Write::Mark(self.marking), &node.version, query);
        Poll::Pending
    }

    /// The same, where a failure is only worth a warning. Returns whether there is nothing more to do.
    pub fn try_to_store(self, tick: &mut Tick<'_>, query: &Query) -> bool {
        self.poll(tick, query).map_err(|reason| tick.board.warn(&reason)).is_ready()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Proof;
    use crate::engine::testing::{Bench, node, second};
    use crate::engine::write::{Outcome, Refusal};
    use crate::view::Kind;
    use crate::view::marks::Cause;

    #[test]
    fn a_node_has_the_taint_only_while_a_running_roll_has_yet_to_act_on_it() {
        let waiting = Rolling::waiting("kernel", "me", "runner", Proof::Rebooted, second(0));
        let failure = Some(Cause { code: "stuck".to_owned(), message: "a pod stays".to_owned() });
        for (mark, is_tainted) in [
            (waiting.clone(), true),
            (Rolling { step: RollStep::Draining, ..waiting.clone() }, true),
            (Rolling { step: RollStep::Acting, ..waiting.clone() }, false),
            (Rolling { failure, ..waiting.clone() }, false),
            (Rolling { runner: None, ..waiting.clone() }, false),
            (Rolling { name: Rolling::ON_REQUEST.to_owned(), ..waiting.clone() }, false),
        ] {
            let marking = NodeEdit::of(&node("a")).rolling(Some(&mark)).marking;

            assert_eq!(marking.taints.is_some(), is_tainted, "{mark:?}");
        }
    }

    #[test]
    fn a_refusal_fails_an_edit_only_if_it_lasts_and_is_not_held_against_later_ones() {
        let (mut bench, node) = (Bench::default(), node("a"));
        // Says whether the edit was sent, and refuses it if so. None if it has failed.
        let sends_at = |seconds| {
            let mut tick = bench.at(seconds);
            let edit = NodeEdit::of(&node).waiting(Command::Roll, true);
            let is_pending = edit.poll(&mut tick, &Query::all(Kind::NODE)).is_pending();
            let is_sent = !tick.writes.is_empty();
            if is_sent {
                let refusal =
                    Outcome::Refused(Refusal::Admission, Reason::new("webhook", "it is restarting"));
                tick.log.record(Purpose::Mark.of("a"), refusal, second(seconds));
            }
            is_pending.then_some(is_sent)
        };

        let sent = [0, 1, 5, 10, 11, 40].map(sends_at);

        assert_eq!(sent, [Some(true), Some(false), Some(true), Some(true), None, Some(true)]);
    }
}
