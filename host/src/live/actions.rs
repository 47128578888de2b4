//! What an embedder has a roll do to each node.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::mpsc::UnboundedSender;

use super::input::Input;
use crate::Output;
use crate::engine::tasks::{Abilities, Errand};
use crate::view::Node;

/// What a roll does to a node once it is drained, or how it checks the node's health afterwards.
///
/// ```
/// use bailiff_host::{Actions, DrainedNode, NodeAction};
///
/// struct Announce;
///
/// impl NodeAction for Announce {
///     async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
///         node.print(format!("{} may be rebooted", node.name()));
///         Ok(())
///     }
/// }
///
/// let actions = Actions::default().with_action(Announce);
/// ```
pub trait NodeAction: Send + Sync + 'static {
    /// Does the work for one node, perhaps for several at once. The error's text goes into the node's reason, and
    /// a panic counts as an error.
    ///
    /// The roll stops it by dropping the future, so it must not block its thread. That happens when the node is
    /// uncordoned or fails, and when the job ends.
    fn run(
        &self,
        node: &DrainedNode,
    ) -> impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send;
}

/// A [`NodeAction`] of any type.
pub(super) trait AnyAction: Send + Sync {
    fn start<'a>(&'a self, node: &'a DrainedNode) -> BoxFuture<'a, Result<(), Box<dyn Error + Send + Sync>>>;
}

impl<T: NodeAction> AnyAction for T {
    fn start<'a>(&'a self, node: &'a DrainedNode) -> BoxFuture<'a, Result<(), Box<dyn Error + Send + Sync>>> {
        Box::pin(self.run(node))
    }
}

/// What a roll runs in this process. The default is nothing, which suits a roll that runs a pod, or one that waits
/// for someone else to reboot or replace each node.
#[derive(Clone, Default)]
pub struct Actions {
    action: Option<Arc<dyn AnyAction>>,
    check: Option<Arc<dyn AnyAction>>,
}

impl Actions {
    /// Runs this for each node, once the node is drained.
    #[must_use]
    pub fn with_action(self, action: impl NodeAction) -> Self {
        Self { action: Some(Arc::new(action)), ..self }
    }

    /// Keeps each node cordoned until this succeeds. It is run again and again once the action is proven, and
    /// during the soak.
    #[must_use]
    pub fn with_check(self, check: impl NodeAction) -> Self {
        Self { check: Some(Arc::new(check)), ..self }
    }

    pub(super) fn abilities(&self) -> Abilities {
        Abilities { has_action: self.action.is_some(), has_check: self.check.is_some() }
    }

    pub(super) fn get(&self, errand: Errand) -> Option<Arc<dyn AnyAction>> {
        match errand {
            Errand::Action => self.action.clone(),
            Errand::Check => self.check.clone(),
        }
    }
}

impl fmt::Debug for Actions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Abilities { has_action, has_check } = self.abilities();
        f.debug_struct("Actions").field("has_action", &has_action).field("has_check", &has_check).finish()
    }
}

/// The node that a [`NodeAction`] is run for, as it was when that began.
///
/// All but the names are what the node says of itself, so keep them out of the text of a command.
#[derive(Clone)]
pub struct DrainedNode {
    pub(super) node: Arc<Node>,
    pub(super) roll: String,
    pub(super) inputs: UnboundedSender<Input>,
}

impl DrainedNode {
    /// The node's name.
    pub fn name(&self) -> &str {
        &self.node.meta.name
    }

    /// The roll's name, which is made up if it was given none.
    pub fn roll(&self) -> &str {
        &self.roll
    }

    /// Each address after its type, as in `("InternalIP", "10.0.0.7")`.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        self.node.addresses.iter().map(|(r#type, address)| (r#type.as_str(), address.as_str()))
    }

    /// Its boot ID. Empty if the kubelet gives none.
    pub fn boot_id(&self) -> &str {
        &self.node.boot_id
    }

    /// Its cloud provider's name for it. Empty if it has none.
    pub fn provider_id(&self) -> &str {
        &self.node.provider_id
    }

    /// The same facts as the environment variables that `bailiff roll` sets, such as `BAILIFF_NODE`.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        self.node.variables(&self.roll)
    }

    /// Tells a line to whoever follows the job, as [`Change::Output`](crate::Change::Output). It never waits, and
    /// does nothing once the job has ended.
    pub fn print(&self, line: impl Into<String>) {
        let _ = self.inputs.send(Input::Printed(Output { node: self.name().to_owned(), line: line.into() }));
    }
}

impl fmt::Debug for DrainedNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DrainedNode")
            .field("name", &self.name())
            .field("roll", &self.roll)
            .finish_non_exhaustive()
    }
}
