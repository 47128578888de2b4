//! Why a job could not run.

mod limit;
mod policy;

pub use limit::Limit;
pub use policy::{Author, Fault, PolicyError};

/// A job could not run, or could not go on. A job that is refused or runs out of time is no error: its
/// [`Report`](crate::Report) says so.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A policy failed, or gave a verdict that the guard refuses. Nothing was written on its word.
    #[error(transparent)]
    Policy(#[from] PolicyError),

    /// The job or the connection is malformed, or contradicts itself.
    #[error("{0}")]
    Invalid(String),

    /// An object that the job names does not exist.
    #[error("{0} does not exist")]
    NotFound(String),

    /// The server has no such kind.
    #[error("the server has no kind of object called {0:?}")]
    UnknownKind(String),

    /// Something that the job cannot do without could not be read.
    #[error("cannot read {what}: {why}")]
    #[non_exhaustive]
    Unreadable {
        /// The objects.
        what: String,
        /// The server's words.
        why: String,
    },

    /// The server refuses a request that the work cannot do without.
    #[error("cannot use {what}: {why}")]
    #[non_exhaustive]
    Refused {
        /// The object.
        what: String,
        /// The server's words.
        why: String,
    },

    /// An object that was given to a [`Snapshot`](crate::Snapshot) is not one of its kind.
    #[error("cannot read {what}: {why}")]
    #[non_exhaustive]
    Malformed {
        /// The object.
        what: String,
        /// What is wrong with it.
        why: String,
    },

    /// The kubeconfig cannot be read or, with what a `Connection` overrides, leads to no cluster, user or namespace.
    #[error("{0}")]
    Kubeconfig(String),

    /// No client can be made of the configuration, as when its certificate or its credential plugin fails.
    #[error("cannot use the configuration for {server}: {why}")]
    #[non_exhaustive]
    Configuration {
        /// The API server's address.
        server: String,
        /// What went wrong.
        why: String,
    },

    /// The API server does not accept the credentials.
    #[error("the API server at {server} does not accept the credentials ({why}); log in again")]
    #[non_exhaustive]
    Unauthorized {
        /// Its address.
        server: String,
        /// Its words.
        why: String,
    },

    /// The API server could not be reached.
    #[error("cannot use the API server at {server}: {why}")]
    #[non_exhaustive]
    Unreachable {
        /// Its address.
        server: String,
        /// What went wrong.
        why: String,
    },
}
