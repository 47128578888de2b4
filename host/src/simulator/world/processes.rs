//! Bailiff's processes, each driven as `live::driver` would.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::feeds::{self, Feed};
use super::{Occurrence, Stage, World};
use crate::engine::Engine;
use crate::engine::tasks::Order;
use crate::simulator::history::{Ending, Event, Origin, runner};
use crate::simulator::scenario::{Interruption, Task};
use crate::view::{LINGER, Query};
use crate::{Conclusion, Policies};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It runs the scenario's command under faults.
    Main,
    Rival,
    /// It runs the closing command at this place, when the faults are over.
    Closing(usize),
}

pub struct Process {
    pub engine: Engine,
    pub feeds: BTreeMap<Query, Feed>,
    pub is_cancelled: bool,
    /// How often new policies have been offered.
    pub offers: u32,
    role: Role,
    policies: Policies,
    /// How many offers the engine has been given.
    swaps: u32,
    interruption: Option<Interruption>,
    ticks: u32,
    next_tick: Timestamp,
    rested_at: Timestamp,
}

impl World<'_> {
    pub(super) fn start(&mut self, role: Role) {
        let (scenario, now, run) = (self.scenario, self.model.now, self.runs_started);
        let command = match (role, &scenario.rival) {
            (Role::Rival, Some((_, rival))) => rival.clone(),
            (Role::Closing(place), _) => scenario.closing[place].clone(),
            _ => scenario.command.clone(),
        };
        let (policies, by) = (command.policies(), runner(run));
        let engine = match &command.task {
            Task::Drain(job) => Engine::drain(job.clone(), &policies, by, now),
            Task::Evict(job) => Engine::evict(job, &policies, now),
            Task::Serve(job) => Engine::drain_on_request(job.clone(), &policies, by, now),
            Task::Roll(job, abilities) => {
                Engine::roll(job.clone(), &policies, *abilities, by, runner(run), now)
            }
            Task::Abort(job) => Engine::abort_roll(job.clone(), now),
        };
        let process = Process {
            engine: engine.expect("the command is sound"),
            feeds: BTreeMap::new(),
            is_cancelled: false,
            offers: 0,
            role,
            policies,
            swaps: 0,
            interruption: if role == Role::Main { self.interruptions.next().copied() } else { None },
            ticks: 0,
            next_tick: now,
            rested_at: now,
        };
        self.runs_started += 1;
        self.processes.insert(run, process);
        let must_succeed = matches!(role, Role::Closing(_)) && scenario.can_finish(&command);
        self.record(Event::Started { run, command: Rc::new(command), must_succeed });
        self.at(now, Occurrence::Tick { run });
    }

    /// Has the process tick as soon as it has rested.
    pub(super) fn wake(&mut self, run: usize) {
        let Some(process) = self.processes.get_mut(&run) else { return };
        let time = process.rested_at.max(self.model.now);
        if time < process.next_tick {
            process.next_tick = time;
            self.at(time, Occurrence::Tick { run });
        }
    }

    pub(super) fn cancel(&mut self, run: usize) {
        if let Some(process) = self.processes.get_mut(&run) {
            process.is_cancelled = true;
        }
        self.wake(run);
    }

    /// Offers each server its policies anew.
    pub(super) fn reload(&mut self) {
        let mut servers = Vec::new();
        for (run, process) in self.processes.iter_mut().filter(|(_, process)| process.role == Role::Main) {
            process.offers += 1;
            servers.push(*run);
        }
        for run in servers {
            self.record(Event::Fault { run, what: "its policies are replaced".to_owned() });
            self.wake(run);
        }
    }

    pub(super) fn tick(&mut self, run: usize) {
        let (now, is_calm) = (self.model.now, self.is_calm());
        let Some(process) = self.processes.get_mut(&run).filter(|process| process.next_tick == now) else {
            return;
        };
        if process.is_cancelled {
            process.engine.halt(Ok(Conclusion::Interrupted));
        }
        if process.swaps < process.offers {
            process.swaps = process.offers;
            process.engine.swap(&process.policies);
        }
        let effects = process.engine.tick(now);
        let wake = effects.wake.into_iter().chain(effects.retry).fold(now + LINGER, Timestamp::min).max(now);
        process.ticks += 1;
        process.next_tick = wake;
        process.rested_at = now + self.scenario.weather.rest;
        let (ticks, offers) = (process.ticks, process.offers);
        let interruption = process.interruption.take_if(|interruption| {
            let (Interruption::Kill(due) | Interruption::Cancel(due)) = *interruption;
            due == ticks && !is_calm
        });
        let node_news = feeds::node_news(&process.feeds).unwrap_or(self.history.position());

        self.ticks += 1;
        for change in effects.changes {
            self.record(Event::Reported { run, change, node_news });
        }
        if let Some(end) = effects.end {
            return self
                .end(run, end.map_or_else(Ending::Failed, |report| Ending::Concluded(report.conclusion)));
        }
        self.at(wake, Occurrence::Tick { run });
        self.supply(run, effects.wants);
        if matches!(interruption, Some(Interruption::Cancel(_))) {
            self.record(Event::Fault { run, what: "it is cancelled".to_owned() });
            self.cancel(run);
        }
        for write in effects.writes {
            self.send(run, write, offers, node_news);
        }
        for order in effects.orders {
            match order {
                Order::Start(_) if self.processes[&run].is_cancelled => {}
                Order::Start(task) => {
                    let origin = Origin { run, decided: self.history.position(), node_news };
                    self.run_command(task, origin);
                }
                Order::Stop(id) => self.stop_commands(run, |own| own == id),
            }
        }
        if matches!(interruption, Some(Interruption::Kill(_))) {
            self.end(run, Ending::Killed);
        }
    }

    /// The requests that it has made still reach the server, but it makes no more. If it is killed, its commands
    /// may go on.
    fn end(&mut self, run: usize, ending: Ending) {
        let Some(process) = self.processes.remove(&run) else { return };
        let is_killed = matches!(ending, Ending::Killed);
        self.record(Event::Ended { run, ending });
        if !is_killed || self.dice.chance(40) {
            self.stop_commands(run, |_| true);
        }
        if process.role == Role::Main && self.stage == Stage::First && (is_killed || process.is_cancelled) {
            let pause = self.dice.millis(1..=2000);
            self.after(pause, Occurrence::Start(Role::Main));
        }
    }
}
