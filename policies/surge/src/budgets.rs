//! Tells a budget that waiting will not open from one that may yet open by itself.

use bailiff_guest::Candidate;
use bailiff_guest::objects::Budget;

/// A budget that waiting will not open. None too while another may yet open by itself.
pub fn stuck<'a>(pod: Candidate<'_>, budgets: &[&'a Budget]) -> Option<&'a Budget> {
    let is_at_rest = |budget: &Budget| {
        budget.is_counted()
            && budget.sync_error.is_none()
            && budget.disrupted_pods.is_empty()
            && budget.current_healthy >= budget.expected_pods - expected_in_vain(pod, budget)
    };
    let mut closed = budgets.iter().copied().filter(|budget| budget.disruptions_allowed <= 0);
    let first = closed.next()?;
    (is_at_rest(first) && closed.all(is_at_rest)).then_some(first)
}

/// With a whole-number minAvailable a budget expects every pod that it selects, finished ones too.
fn expected_in_vain(pod: Candidate<'_>, budget: &Budget) -> i32 {
    let counts_pods = budget.min_available.as_ref().is_some_and(|amount| !amount.ends_with('%'));
    let peers = pod.owner_peers().present().filter(|_| counts_pods);
    peers.into_iter().flatten().filter(|peer| peer.is_finished()).count() as i32
}
