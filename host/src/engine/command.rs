//! The commands that marks name.

/// What a cordon or a preparation is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Cordon,
    Drain,
    Roll,
    Serve,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cordon => "cordon",
            Self::Drain => "drain",
            Self::Roll => "roll",
            Self::Serve => "serve",
        }
    }

    /// What the marks of its preparations for this node say.
    pub fn scope(self, node: &str) -> String {
        format!("{}/{node}", if self == Self::Serve { "request" } else { "node" })
    }

    /// The node that a scope of this command's names.
    pub fn node_of(self, scope: &str) -> Option<&str> {
        scope.strip_prefix(&self.scope("")).filter(|node| !node.contains('/'))
    }
}
