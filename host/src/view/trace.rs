//! What some work has read of the view, so that it need not be done again until any of that changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Budget, Feed, Item, Query, Reader};

/// How a query is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Manner {
    Whole,
    Since(Timestamp),
    /// Only for the budgets of some pods, so that the other budgets of a busy namespace make no difference.
    Budgets,
}

struct Seen {
    /// The feed's two. None if there was no feed.
    stamps: Option<(u64, u64)>,
    budgets: Vec<Arc<Budget>>,
}

#[derive(Default)]
pub struct Trace(BTreeMap<(Query, Manner), Seen>);

impl Seen {
    fn stands(&self, manner: Manner, feed: Option<&Feed>) -> bool {
        let (Some((stamp, selectors_stamp)), Some(feed)) = (self.stamps, feed) else { return false };
        let is_current = |seen: &Arc<Budget>| {
            let current = feed.items.as_ref().ok().and_then(|items| items.current(&seen.meta));
            current.and_then(Item::budget).is_some_and(|current| Arc::ptr_eq(current, seen))
        };
        feed.stamp == stamp
            || (manner == Manner::Budgets
                && feed.selectors_stamp == selectors_stamp
                && self.budgets.iter().all(is_current))
    }
}

impl Reader<'_> {
    /// Traces `read`, `read_since` and `budgets_of`. One trace cannot be taken within another.
    pub fn tracing<T>(&self, work: impl FnOnce() -> T) -> (T, Trace) {
        self.trace.replace(Some(Trace::default()));
        let result = work();
        (result, self.trace.take().unwrap_or_default())
    }

    /// Whether the same reads would give the same answers.
    pub fn is_unchanged(&self, trace: &Trace) -> bool {
        trace.0.iter().all(|((query, manner), seen)| seen.stands(*manner, self.view.feeds.get(query)))
    }

    /// Wants all that the same reads would.
    pub fn want_again(&self, trace: &Trace) {
        for (query, manner) in trace.0.keys() {
            self.want(query, *manner);
        }
    }

    pub(super) fn note(&self, query: &Query, manner: Manner, feed: Option<&Feed>, budgets: &[&Arc<Budget>]) {
        if let Some(trace) = self.trace.borrow_mut().as_mut() {
            let stamps = feed.map(|feed| (feed.stamp, feed.selectors_stamp));
            let seen = trace.0.entry((query.clone(), manner)).or_insert(Seen { stamps, budgets: Vec::new() });
            seen.budgets.extend(budgets.iter().copied().cloned());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::{Kind, Update, View};

    fn budget(name: &str, app: &str) -> Item {
        let json = json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": app}}}});
        Item::from_json(&Kind::BUDGET, &json).unwrap()
    }

    #[test]
    fn only_a_change_that_may_bear_on_a_pods_budgets_outdates_their_trace() {
        let (query, now) = (Query::all(Kind::BUDGET), Timestamp::UNIX_EPOCH);
        let pod = Item::from_json(&Kind::POD, &json!({"metadata": {"labels": {"app": "web"}}})).unwrap();
        for (update, stands) in [
            (Update::Changed(budget("db", "db")), true),
            (Update::Changed(budget("db", "web")), false),
            (Update::Changed(budget("new", "web")), false),
            (Update::Changed(budget("web", "web")), false),
            (Update::Removed(budget("web", "web")), false),
        ] {
            let mut view = View::default();
            let items = Ok(vec![budget("db", "db"), budget("web", "web")]);
            view.apply(&query, Update::Listed { begun: now, items });
            let reader = view.reader(now);
            let own = reader.tracing(|| reader.budgets_of(&query, pod.meta()).is_some()).1;
            let whole = reader.tracing(|| reader.read(&query).is_some()).1;
            view.apply(&query, update);
            assert_eq!(view.reader(now).is_unchanged(&own), stands);
            assert!(!view.reader(now).is_unchanged(&whole));
        }
    }
}
