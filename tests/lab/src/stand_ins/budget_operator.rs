//! Operators that steer a drain by making and deleting budgets.

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::manifest::Budget;
use crate::object::Object;

impl Lab {
    /// Creates a budget, and deletes it once the pods `users` are gone, as Longhorn does for a storage pod.
    pub async fn budget_lifter(&self, budget: Budget, users: Vec<Object>) -> StandIn {
        let budget = self.protect(budget).await;
        let scope = Scope::new(self, budget.namespace());
        StandIn::spawn(None, async move {
            scope.until(|pods| pods.iter().all(|pod| users.iter().all(|user| user.uid() != pod.uid()))).await;
            scope.delete(Kind::BUDGET, &budget).await;
        })
    }

    /// Keeps the budget `usual` while `replicas` pods labelled `app=APP` serve, and `degraded` while fewer
    /// do, as Rook does. It makes one before it deletes the other, so they overlap for a moment.
    pub async fn budget_swapper(
        &self,
        app: &str,
        replicas: usize,
        usual: Budget,
        degraded: Budget,
    ) -> StandIn {
        let mut current = self.protect(usual.clone()).await;
        let (scope, app) = (Scope::new(self, current.namespace()), app.to_owned());
        StandIn::spawn(None, async move {
            loop {
                for (is_whole, budget) in [(false, degraded.clone()), (true, usual.clone())] {
                    scope.until(|pods| (count_serving(pods, &app) >= replicas) == is_whole).await;
                    let next = scope.create(budget.into()).await.expect("the two budgets have one name");
                    scope.delete(Kind::BUDGET, &current).await;
                    current = next;
                }
            }
        })
    }
}

fn count_serving(pods: &[Object], app: &str) -> usize {
    pods.iter().filter(|pod| pod.label("app") == Some(app) && pod.is_ready() && !pod.is_terminating()).count()
}
