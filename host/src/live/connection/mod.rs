//! Finds the cluster as kubectl does.

mod choice;
mod files;
mod kubeconfig;
mod pod;
mod settings;
mod tokens;

use std::fmt;
use std::path::PathBuf;

use pod::Pod;
use tokens::TokensInKubeconfig;

use super::Cluster;
use crate::Error;

/// Which cluster to use, and as whom. The default is what kubectl uses when it is given no flag.
///
/// Each field is kubectl's flag of that name, and errors call it by the flag. As for kubectl, an empty value is an
/// absent one.
///
/// ```no_run
/// # fn example() -> Result<(), bailiff_host::Error> {
/// use bailiff_host::{Cluster, Connection};
///
/// let mut connection = Connection::default();
/// connection.context = Some("staging".to_owned());
/// let cluster = Cluster::connect(&connection)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// The kubeconfig file. Without it, the files in `KUBECONFIG` are merged, or else `~/.kube/config` is read.
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, where not the current one.
    pub context: Option<String>,
    /// The kubeconfig's cluster, where not the context's.
    pub cluster: Option<String>,
    /// The kubeconfig's user, where not the context's.
    pub user: Option<String>,
    /// What [`Cluster::namespace`] gives, where not the context's.
    pub namespace: Option<String>,

    /// The API server's address. Unless it begins with `https://`, the user's credentials are not sent.
    pub server: Option<String>,
    /// The certificate authority's file.
    pub certificate_authority: Option<PathBuf>,
    /// The name to check the server's certificate against.
    pub tls_server_name: Option<String>,
    /// Whether the server's certificate goes unchecked.
    pub insecure_skip_tls_verify: bool,

    /// A bearer token.
    pub token: Option<String>,
    /// The client certificate's file.
    pub client_certificate: Option<PathBuf>,
    /// The client key's file.
    pub client_key: Option<PathBuf>,

    /// The user to impersonate: `--as`.
    pub as_user: Option<String>,
    /// The UID to impersonate.
    pub as_uid: Option<String>,
    /// The groups to impersonate: each `--as-group`.
    pub as_groups: Vec<String>,
    /// Extra attributes of the user to impersonate, as keys and values. A key may be repeated.
    pub as_user_extra: Vec<(String, String)>,
}

/// It leaves out the token, and the server's address, which may hold a password.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("kubeconfig", &self.kubeconfig)
            .field("context", &self.context)
            .field("cluster", &self.cluster)
            .field("user", &self.user)
            .field("namespace", &self.namespace)
            .field("as_user", &self.as_user)
            .finish_non_exhaustive()
    }
}

impl Cluster {
    /// Finds the cluster as kubectl does: in the kubeconfig or, in a pod where none is named, by the service
    /// account. It sends nothing yet, but reads files, and runs a credential plugin and waits for it.
    ///
    /// The renewed tokens of an `auth-provider: oidc` login are written back to the kubeconfig. Cordons are marked
    /// with [`Connection::as_user`], or else with the kubeconfig's name for the user.
    pub fn connect(connection: &Connection) -> Result<Self, Error> {
        let kubeconfig = files::load(connection.kubeconfig.as_deref()).map_err(Error::Kubeconfig)?;
        let choice = connection.choose(&kubeconfig, Pod::find().as_ref())?;
        let mut cluster = Self::new(settings::for_kube(&choice).map_err(Error::Kubeconfig)?)?;
        if let Some(file) = choice.user.defined_in {
            let user = choice.user_name.clone().unwrap_or_default();
            cluster = cluster.token_store(TokensInKubeconfig { file, user });
        }
        if let Some(user) = connection.as_user.clone().filter(|user| !user.is_empty()).or(choice.user_name) {
            cluster = cluster.acting_for(user);
        }
        Ok(cluster)
    }

    /// The namespace that kubectl would use: the connection's, the context's, the pod's own, or else `default`.
    /// After [`Cluster::new`] it is the configuration's. No job takes it by itself.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_shown() {
        let connection = Connection {
            context: Some("staging".to_owned()),
            server: Some("https://me:hunter2@k".to_owned()),
            token: Some("hunter2".to_owned()),
            ..Connection::default()
        };
        let shown = format!("{connection:?}");
        assert!(shown.contains("staging") && !shown.contains("hunter2"), "{shown}");
    }
}
