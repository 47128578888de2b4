//! Pods may go only inside their maintenance windows, and never during a freeze.

mod calendar;
mod schedule;

use bailiff_guest::eviction::Verdict;
use bailiff_guest::wording::time;
use bailiff_guest::{Candidate, Eviction, Needs, Policy, Reason, Request, SettingsError};
use jiff::Timestamp;

use crate::calendar::{Freeze, Window, Zone};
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
  match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)";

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
        let schedule = match self.schedule_for(pod) {
            Ok(schedule) => schedule,
            Err(reason) => return Some(Verdict::hold(reason)),
        };
        let now = Timestamp::from_millisecond(pod.now()).expect("the time is within 9999 years of the epoch");
        let opens = schedule.next_opening(now).as_millisecond();
        if opens == pod.now() {
            let closes = schedule.earliest_closing(now)?.as_millisecond();
            return Some(Verdict::allow(Reason::new("window-open", "its schedule lets it go")).until(closes));
        }
        let (code, cause) = match schedule.freeze_at(now) {
            Some((name, _)) => ("frozen", format!("under freeze {name}")),
            None => ("outside-window", "outside its maintenance windows".to_owned()),
        };
        let message = format!("{pod} is {cause}, and may go at {}", time(opens));
        Some(Verdict::hold(Reason::new(code, message)).until(opens))
    }
}

impl Windows {
    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().flatten()
    }

    fn freezes(&self) -> impl Iterator<Item = &Freeze> {
        self.freezes.iter().flatten()
    }

    fn schedule_for(&self, pod: Candidate<'_>) -> Result<Schedule<'_>, Reason> {
        let mut schedule = Schedule { zone: &self.time_zone, windows: Vec::new(), freezes: Vec::new() };
        for window in self.windows() {
            schedule.windows.extend(window.scope.covers(pod)?.then_some(window));
        }
        for freeze in self.freezes() {
            let period = freeze.period(&self.time_zone);
            if period.end.as_millisecond() > pod.now() && freeze.scope.covers(pod)? {
                schedule.freezes.push((freeze.name.as_str(), period));
            }
        }
        Ok(schedule)
    }
}

bailiff_guest::export!(Windows: Eviction);

#[cfg(test)]
mod tests;
