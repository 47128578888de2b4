//! A drain has its own watch of the node, which may be far ahead of the watch of all nodes. So one that has failed or
//! was called off does not give up its room just because the latter shows no cordon.

use jiff::Timestamp;

use crate::engine::Tick;
use crate::engine::write::Purpose;
use crate::view::Query;

/// A node may have been taken out of service unseen.
#[derive(Clone, Copy, Default)]
pub struct Doubt {
    /// From when a read would show that. None while a write to the node is under way.
    since: Option<Timestamp>,
}

impl Doubt {
    /// Whether a consistent read of all nodes has shown how the one with this UID stands.
    pub fn is_settled(&mut self, tick: &Tick<'_>, home: &Query, uid: &str) -> bool {
        let writes = [Purpose::Cordon, Purpose::Mark].map(|purpose| tick.attempts(&purpose.of(uid)));
        if self.since.is_none() && !writes.iter().any(|write| write.in_flight) {
            let lost = writes.iter().filter_map(|write| write.may_land_until);
            self.since = Some(lost.fold(tick.now, Timestamp::max));
        }
        self.since.is_some_and(|since| tick.reached(since) && tick.view.read_since(home, since).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::{Bench, second};
    use crate::engine::write::Outcome;
    use crate::view::Kind;

    #[test]
    fn only_a_read_from_after_the_last_write_could_land_settles_it() {
        let home = Query::all(Kind::NODE);
        for purpose in [Purpose::Cordon, Purpose::Mark] {
            for (outcome, landed_by) in
                [(Outcome::Accepted { grace: 0 }, 3), (Outcome::Unknown("no reply".to_owned()), 38)]
            {
                let (mut bench, mut doubt) = (Bench::default(), Doubt::default());
                bench.at(1).log.begin(purpose.of("a"), "1".to_owned(), second(1));
                bench.list(&home, 2, Vec::new());
                assert!(!doubt.is_settled(&bench.at(2), &home, "a"));

                bench.at(3).log.record(purpose.of("a"), outcome, second(3));
                assert!(!doubt.is_settled(&bench.at(3), &home, "a"));

                let settled = [landed_by - 1, landed_by].map(|listed| {
                    bench.list(&home, listed, Vec::new());
                    doubt.is_settled(&bench.at(40), &home, "a")
                });
                assert_eq!(settled, [false, true]);
            }
        }
    }
}
