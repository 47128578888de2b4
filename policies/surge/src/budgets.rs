//! The disruption controller's arithmetic, one replica ahead.

use bailiff_guest::objects::Budget;

/// A budget that waiting will not open. None too while another may yet open by itself.
pub fn stuck<'a>(budgets: &[&'a Budget]) -> Option<&'a Budget> {
    let mut closed = budgets.iter().copied().filter(|budget| budget.disruptions_allowed <= 0);
    let first = closed.next()?;
    (is_at_rest(first) && closed.all(is_at_rest)).then_some(first)
}

fn is_at_rest(budget: &Budget) -> bool {
    budget.is_counted()
        && budget.sync_error.is_none()
        && budget.disrupted_pods.is_empty()
        && budget.current_healthy >= budget.expected_pods
}

pub fn has_room_with_one_more(budget: &Budget) -> bool {
    let expected = i64::from(budget.expected_pods) + 1;
    let needed = match (&budget.min_available, &budget.max_unavailable) {
        (Some(available), _) => pods(available, expected),
        (_, Some(unavailable)) => pods(unavailable, expected).map(|spare| expected - spare),
        (None, None) => None,
    };
    needed.is_some_and(|needed| i64::from(budget.current_healthy) >= needed)
}

/// A number, or a percentage of `total`, which Kubernetes rounds up in both fields.
fn pods(amount: &str, total: i64) -> Option<i64> {
    match amount.strip_suffix('%') {
        Some(percent) => Some((percent.parse::<i64>().ok()? * total + 99) / 100),
        None => amount.parse().ok(),
    }
}
