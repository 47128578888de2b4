//! Where requested drains stand. It is worked out at each scrape, so no series outlives its request.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bailiff_host::RequestState;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;

use super::{Series, encode_gauge, labels};

/// Each is shown even while no node has it, so that a graph has no gaps.
const STATES: [RequestState; 10] = [
    RequestState::Withheld,
    RequestState::Reported,
    RequestState::Queued,
    RequestState::Draining,
    RequestState::Blocked,
    RequestState::Failed,
    RequestState::Drained,
    RequestState::Acting,
    RequestState::Recovering,
    RequestState::Uncordoned,
];

/// A node's request.
#[derive(Debug)]
pub struct Standing {
    pub state: RequestState,
    pub since: SystemTime,
    /// None if the annotation asked.
    pub policy: Option<String>,
    pub code: String,
}

#[derive(Debug, Default)]
pub struct Requests(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    /// By the node's name.
    requests: BTreeMap<String, Standing>,
    /// The names of those in use.
    policies: Vec<String>,
}

impl Requests {
    pub fn follow(&self, node: &str, standing: Standing) {
        let requests = &mut self.known().requests;
        if standing.state == RequestState::Ended {
            requests.remove(node);
        } else {
            requests.insert(node.to_owned(), standing);
        }
    }

    pub fn forget_all(&self) {
        self.known().requests.clear();
    }

    pub fn show_policies(&self, names: Vec<String>) {
        self.known().policies = names;
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    fn nodes(&self) -> Series {
        let count = |state| self.requests.values().filter(|request| request.state == state).count() as u64;
        STATES.map(|state| (labels([("state", &state.to_string())]), count(state))).into()
    }

    fn ages(&self, now: SystemTime) -> Series {
        let mut series = Series::new();
        for (node, Standing { state, since, .. }) in &self.requests {
            // A node's name is not cut short, since two could then be the same.
            let labels = vec![("node", node.clone()), ("state", state.to_string())];
            // The time may be from the clock of an earlier leader.
            series.insert(labels, now.duration_since(*since).unwrap_or_default().as_secs());
        }
        series
    }

    fn triggered(&self) -> Series {
        let mut series = Series::new();
        for Standing { state, policy, code, .. } in self.requests.values() {
            let Some(policy) = policy else { continue };
            let labels = labels([("policy", policy), ("reason", code), ("state", &state.to_string())]);
            *series.entry(labels).or_default() += 1;
        }
        series
    }

    fn breakers(&self) -> Series {
        let withheld = self.requests.values().filter(|request| request.state == RequestState::Withheld);
        let open = withheld.filter_map(|request| request.policy.as_ref()).map(|policy| (policy, 1));
        let mut series = Series::new();
        for (policy, is_open) in self.policies.iter().map(|policy| (policy, 0)).chain(open) {
            series.insert(labels([("policy", policy)]), is_open);
        }
        series
    }
}

impl Collector for Requests {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let known = self.known();
        let gauges = [
            ("nodes", "Nodes whose drain has been asked for, by its state.", known.nodes()),
            ("node_state_seconds", "How long each has been in its state.", known.ages(SystemTime::now())),
            ("triggered_nodes", "Nodes whose drain a policy asks for.", known.triggered()),
            ("breaker_open", "Whether a policy holds back a drain that has a cause.", known.breakers()),
        ];
        gauges.iter().try_for_each(|(name, help, series)| encode_gauge(&mut encoder, name, help, series))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn triggered(state: RequestState, since: SystemTime) -> Standing {
        Standing { state, since, policy: Some("triggers".to_owned()), code: "sick".to_owned() }
    }

    #[test]
    fn a_node_has_one_age_which_grows_until_its_request_ends() {
        let (requests, start) = (Requests::default(), SystemTime::UNIX_EPOCH);
        let minutes = |count: u64| start + Duration::from_secs(60 * count);
        let draining = |seconds| Series::from([(labels([("node", "a"), ("state", "draining")]), seconds)]);

        requests.follow("a", triggered(RequestState::Queued, start));
        requests.follow("a", triggered(RequestState::Draining, minutes(1)));

        assert_eq!(requests.known().ages(start), draining(0));
        assert_eq!(requests.known().ages(minutes(3)), draining(120));
        requests.follow("a", triggered(RequestState::Ended, minutes(4)));
        assert_eq!(requests.known().ages(minutes(5)), Series::new());
        assert_eq!(requests.known().nodes().into_values().collect::<Vec<_>>(), [0; STATES.len()]);
    }

    #[test]
    fn a_breaker_is_open_while_any_node_is_withheld_in_this_term() {
        let (requests, start) = (Requests::default(), SystemTime::UNIX_EPOCH);
        let is_open = || requests.known().breakers()[&labels([("policy", "triggers")])];
        requests.show_policies(vec!["triggers".to_owned()]);
        assert_eq!(is_open(), 0);

        requests.follow("a", triggered(RequestState::Withheld, start));
        requests.follow("b", triggered(RequestState::Withheld, start));
        requests.follow("a", triggered(RequestState::Queued, start));

        assert_eq!(is_open(), 1);
        requests.forget_all();
        assert_eq!(is_open(), 0);
    }
}
