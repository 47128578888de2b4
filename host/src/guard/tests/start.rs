use super::Objection::{Needs, Nonsense};
use super::*;
use crate::Grant::BypassBudget;
use crate::guard::check_start;
use crate::policy::NodeRuling;
use crate::wit::drain::NodeDecision;

#[test]
fn a_node_starts_early_only_for_a_deadline_and_with_a_grant() {
    for (start_by, deadline, grant, expected) in [
        (None, None, None, Ok(())),
        (None, Some(9000), None, Ok(())),
        (Some(6000), Some(9000), Some(BypassBudget), Ok(())),
        (Some(6000), Some(9000), None, Err(Needs(BypassBudget))),
        (Some(6000), None, Some(BypassBudget), Err(Nonsense)),
    ] {
        let request = Request { deadline, ..request(Route::Api, grant.as_slice()) };
        let ruling = NodeRuling { ruling: ruling(NodeDecision::Wait), start_by: start_by.map(attributed) };
        let checked = check_start(&request, &node().meta, &ruling);
        assert_eq!(outcome(checked), expected, "{start_by:?} with the deadline {deadline:?} and {grant:?}");
    }
}
