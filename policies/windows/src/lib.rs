//! Pods and nodes may go only inside their maintenance windows, and never during a freeze.

mod calendar;
mod gate;
mod schedule;

use std::convert::Infallible;

use bailiff_guest::eviction::Verdict;
use bailiff_guest::objects::Timestamp;
use bailiff_guest::selection::{self, NodeCandidate};
use bailiff_guest::{Candidate, Eviction, Needs, Policy, Request, Scope, Selection, SettingsError};

use crate::calendar::{Freeze, Window, Zone};
use crate::gate::Gate;
use crate::schedule::Schedule;

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Windows {
    time_zone: Zone,
    windows: Option<Vec<Window>>,
    freezes: Option<Vec<Freeze>>,
}

impl Policy for Windows {
    const NAME: &str = "windows";
    const SETTINGS_HELP: &str = "\
timeZone: an IANA name, such as Europe/Berlin (UTC)
windows: a pod that any of these match may go only inside one of those
  days: on which it starts, of Mon, Tue, Wed, Thu, Fri, Sat and Sun (every day)
  start, end: such as 22:00; an end that is not after the start is on the next day
freezes: no pod that one of these matches may go during it
  name: what reasons call it
  start, end: such as 2026-12-20T18:00; a date alone is the start of that day
Each window and freeze may also have:
  timeZone: in place of the one above
  match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)
In a roll and under serve, one with no match, or only a nodeSelector, also keeps a node from starting";

    fn validate(&self) -> Result<(), SettingsError> {
        let mistake = |list: &str, index: usize, key: &str, message: &str| {
            Err(SettingsError::at([list, index.to_string().as_str(), key], message))
        };
        if self.windows.is_none() && self.freezes.is_none() {
            return Err(SettingsError::at([""; 0], "it needs windows or freezes"));
        }
        if let Some(index) = self.windows().position(|window| window.days.is_empty()) {
            return mistake("windows", index, "days", "it would never open; leave days out for every day");
        }
        if let Some(index) = self.freezes().position(|freeze| freeze.period(&self.time_zone).is_empty()) {
            return mistake("freezes", index, "end", "it must be after the start");
        }
        Ok(())
    }

    fn needs(&self, _request: &Request) -> Needs {
        let windows = self.windows().map(|window| &window.scope);
        windows.chain(self.freezes().map(|freeze| &freeze.scope)).fold(Needs::default(), Needs::scope)
    }
}

impl Eviction for Windows {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        if !pod.is_active() {
            return None;
        }
        let schedule = match self.schedule(pod.now(), |scope| scope.covers(pod)) {
            Ok(schedule) => schedule,
            Err(reason) => return Some(Verdict::hold(reason)),
        };
        // The deadline of `drain` only ends the run. That of a request is when the node goes down.
        let deadline = pod.request().deadline.filter(|_| pod.request().is_on_request());
        let Gate { is_open, reason, until } = Gate::at(&schedule, pod.now(), deadline, pod)?;
        let verdict = if is_open { Verdict::allow(reason) } else { Verdict::hold(reason) };
        Some(verdict.until(until))
    }
}

impl Selection for Windows {
    fn pick(
        &self,
        node: NodeCandidate<'_>,
        _base: Option<&selection::Verdict>,
    ) -> Option<selection::Verdict> {
        if !node.is_waiting() {
            return None;
        }
        // Its pods are not shown, so only what would bind any pod on it can bind the node.
        let Ok(schedule) = self.schedule(node.now(), |scope| Ok::<_, Infallible>(scope.covers_node(&node)));
        let Gate { is_open, reason, until } = Gate::at(&schedule, node.now(), node.deadline(), node)?;
        let verdict =
            if is_open { selection::Verdict::start(reason) } else { selection::Verdict::wait(reason) };
        Some(verdict.until(until))
    }
}

impl Windows {
    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().flatten()
    }

    fn freezes(&self) -> impl Iterator<Item = &Freeze> {
        self.freezes.iter().flatten()
    }

    fn schedule<E>(
        &self,
        now: Timestamp,
        binds: impl Fn(&Scope) -> Result<bool, E>,
    ) -> Result<Schedule<'_>, E> {
        let mut schedule = Schedule { zone: &self.time_zone, windows: Vec::new(), freezes: Vec::new() };
        for window in self.windows() {
            schedule.windows.extend(binds(&window.scope)?.then_some(window));
        }
        for freeze in self.freezes() {
            let period = freeze.period(&self.time_zone);
            if period.end.as_millisecond() > now && binds(&freeze.scope)? {
                schedule.freezes.push((freeze.name.as_str(), period));
            }
        }
        Ok(schedule)
    }
}

bailiff_guest::export!(Windows: Eviction, Selection);

#[cfg(test)]
mod tests;
