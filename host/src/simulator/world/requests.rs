//! Writes, as `live::executor` sends them: one request after another, any of which can go wrong.

use std::rc::Rc;
use std::time::Duration;

use super::{Occurrence, World};
use crate::engine::write::{Outcome, Write};
use crate::plan::model::server::{Reply, Step};
use crate::simulator::history::{Actor, Event, Origin};

/// The server cuts a write off after this long.
const LATEST_LANDING_MILLISECONDS: u64 = 34_000;

/// One request of a write.
#[derive(Clone)]
pub struct Exchange {
    run: usize,
    /// The write's position in the history.
    sent: usize,
    write: Rc<Write>,
    step: Step,
    /// How often the process had been offered new policies when it decided on the write.
    offers: u32,
    node_news: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It and its reply take seconds, so that others overtake them.
    Slow,
    /// It never reaches the server.
    Dropped,
    /// It is served, and the client never hears so.
    ReplyLost,
    /// The client gives up, and it is served all the same, perhaps long after.
    LandsLate,
    /// If it is stored, a copy reaches the server later. The client hears only of the first.
    Duplicated,
    Throttled,
    /// Someone else writes to its object just before.
    Contested,
}

impl Fault {
    const ALL: [Self; 7] = [
        Self::Slow,
        Self::Dropped,
        Self::ReplyLost,
        Self::LandsLate,
        Self::Duplicated,
        Self::Throttled,
        Self::Contested,
    ];
}

impl World<'_> {
    pub(super) fn send(&mut self, run: usize, write: Write, offers: u32, node_news: usize) {
        let (write, sent) = (Rc::new(write), self.history.position());
        self.record(Event::Sent { run, write: write.clone(), node_news });
        self.request(Exchange { run, sent, write, step: Step::First, offers, node_news });
    }

    fn request(&mut self, exchange: Exchange) {
        if self.is_revoked(&exchange) {
            return self.after(Duration::ZERO, Occurrence::Hear(exchange, Reply::Last(Outcome::unsent())));
        }
        let fault = self.strikes(self.scenario.weather.faulty_requests).then(|| self.dice.pick(&Fault::ALL));
        // A create cannot be pinned, so one that lands after its pod has come and gone runs the action again.
        let is_create = matches!(*exchange.write, Write::RunPod(_));
        let fault = match fault {
            Some(Fault::LandsLate | Fault::Duplicated) if is_create => Some(Fault::ReplyLost),
            other => other,
        };
        if let Some(fault) = fault {
            let what = format!("request {:?} of write #{}: {fault:?}", exchange.step, exchange.sent);
            self.record(Event::Fault { run: exchange.run, what });
        }
        let delay = match fault {
            Some(Fault::Slow) => self.dice.millis(100..=2000),
            Some(Fault::LandsLate) => {
                let latest = self.dice.pick(&[5000, LATEST_LANDING_MILLISECONDS]);
                self.dice.millis(100..=latest)
            }
            _ => self.latency(),
        };
        match fault {
            Some(Fault::Throttled) => {
                let pause = Duration::from_secs(self.dice.number(1..=3).into());
                self.after(delay, Occurrence::Hear(exchange, Reply::Last(Outcome::Throttled(pause))));
            }
            Some(Fault::Dropped) => self.give_up_on(exchange),
            Some(Fault::ReplyLost | Fault::LandsLate) => {
                self.give_up_on(exchange.clone());
                self.after(delay, Occurrence::Arrive(exchange, fault));
            }
            _ => self.after(delay, Occurrence::Arrive(exchange, fault)),
        }
    }

    /// Whether the executor holds the request back, as its job has been cancelled or its policies replaced.
    fn is_revoked(&self, Exchange { run, write, step, offers, .. }: &Exchange) -> bool {
        let is_checked = matches!(step, Step::First | Step::Mark { .. }) && write.is_disruptive();
        is_checked
            && self
                .processes
                .get(run)
                .is_some_and(|process| process.is_cancelled || process.offers != *offers)
    }

    fn give_up_on(&mut self, exchange: Exchange) {
        let (delay, why) = if self.dice.chance(70) {
            (self.dice.millis(20..=300), "the connection was reset")
        } else {
            (self.scenario.weather.request_timeout, "the request timed out")
        };
        self.after(delay, Occurrence::Hear(exchange, Reply::Last(Outcome::Unknown(why.to_owned()))));
    }

    pub(super) fn arrive(&mut self, exchange: Exchange, fault: Option<Fault>) {
        if fault == Some(Fault::Contested) {
            self.contest(&exchange.write);
        }
        let intercepted = self.call_webhooks(&exchange.write);
        self.publish(Actor::Outsider);
        let reply =
            intercepted.map_or_else(|| self.model.serve(&exchange.write, &exchange.step), Reply::Last);
        self.publish(Actor::Write(exchange.sent));

        let is_stored = matches!(reply, Reply::Next(_) | Reply::Last(Outcome::Accepted { .. }));
        if is_stored && let Write::RunPod(pod) = &*exchange.write {
            let origin = Origin { run: exchange.run, decided: exchange.sent, node_news: exchange.node_news };
            self.run_pod(&pod.node.name, origin);
        }
        if fault == Some(Fault::Duplicated) && is_stored {
            let delay = self.dice.millis(1..=5000);
            self.after(delay, Occurrence::Arrive(exchange.clone(), Some(Fault::ReplyLost)));
        }
        let delay = match fault {
            Some(Fault::ReplyLost | Fault::LandsLate) => return,
            Some(Fault::Slow) => self.dice.millis(100..=2000),
            _ => self.latency(),
        };
        self.after(delay, Occurrence::Hear(exchange, reply));
    }

    /// Gives a new version to each object that the write is aimed at or spends.
    fn contest(&mut self, write: &Write) {
        let mut uids: Vec<_> = write.tickets().into_iter().map(|ticket| ticket.uid).collect();
        if let Write::EvictDirectly(pods) = write {
            uids.extend(
                pods.iter().flat_map(|each| &each.budgets).map(|(budget, _)| budget.meta.uid.clone()),
            );
        }
        let store = self.model.store();
        let all = store.kinds().flat_map(|kind| store.all(kind));
        let contested: Vec<_> = all.filter(|item| uids.contains(&item.meta().uid)).cloned().collect();
        for item in contested {
            self.model.touch(item);
        }
    }

    pub(super) fn hear(&mut self, exchange: &Exchange, reply: Reply) {
        let (run, now) = (exchange.run, self.model.now);
        let Some(process) = self.processes.get_mut(&run) else { return };
        match reply {
            Reply::Next(steps) => {
                for step in steps {
                    self.request(Exchange { step, ..exchange.clone() });
                }
            }
            Reply::Last(outcome) => {
                let tickets = exchange.step.settles(&exchange.write.tickets()).to_vec();
                for ticket in &tickets {
                    process.engine.record(ticket.clone(), outcome.clone(), now);
                }
                for ticket in tickets {
                    self.record(Event::Answered { run, ticket, outcome: outcome.clone() });
                }
                self.wake(run);
            }
        }
    }
}
