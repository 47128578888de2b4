//! Finds the cluster as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bailiff_host::Cluster;
use bailiff_host::kube::Config;
use bailiff_host::kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the objects that are named [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = values::object_name)]
    pub namespace: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate (repeatable)
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// How long one request may take [default: 40s, which 0 also means]
    #[arg(long, global = true, value_name = "DURATION", value_parser = values::duration_or_seconds)]
    request_timeout: Option<Duration>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate authority's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// The client certificate's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client key's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// The name to check the server's certificate against
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, hide_short_help = true)]
    insecure_skip_tls_verify: bool,
}

pub struct Connected {
    pub cluster: Cluster,
    pub config: Config,
    /// From the flag, or else the context.
    pub namespace: String,
}

impl Connection {
    pub async fn connect(&self) -> Result<Connected> {
        let (mut config, user) = self.configuration().await?;
        self.override_credentials(&mut config);
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let mut cluster = Cluster::new(config.clone())?;
        if let Some(user) = self.as_user.clone().or(user) {
            cluster = cluster.acting_for(user);
        }
        if let Some(timeout) = values::limit(self.request_timeout) {
            cluster = cluster.request_timeout(timeout);
        }
        Ok(Connected { cluster, config, namespace })
    }

    /// The configuration, and the name that the kubeconfig gives its user.
    async fn configuration(&self) -> Result<(Config, Option<String>)> {
        let mut kubeconfig = match (self.read_kubeconfig()?, &self.server) {
            (Some(kubeconfig), _) => kubeconfig,
            (None, Some(_)) => Kubeconfig::from_yaml(BARE_KUBECONFIG)?,
            // A context that was asked for must never fall back to some other cluster.
            (None, None)
                if self.context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() =>
            {
                return Ok((Config::incluster().context("cannot use the pod's service account")?, None));
            }
            (None, None) => bail!("found no kubeconfig; pass --kubeconfig FILE, or set KUBECONFIG"),
        };
        let name = self.context.clone().or(kubeconfig.current_context.clone()).unwrap_or_default();
        let Some(context) = kubeconfig.contexts.iter().find(|context| context.name == name) else {
            let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
            let lack = if name.is_empty() {
                "no current context".to_owned()
            } else {
                format!("no context {name:?}")
            };
            bail!("the kubeconfig has {lack}; pass --context with one of: {}", known.join(", "));
        };
        let user = self.user.clone().or_else(|| context.context.as_ref()?.user.clone());
        if let Some(user) =
            self.user.as_ref().filter(|user| kubeconfig.auth_infos.iter().all(|known| known.name != **user))
        {
            let known: Vec<_> = kubeconfig.auth_infos.iter().map(|user| user.name.as_str()).collect();
            bail!("the kubeconfig has no user {user:?}; it has: {}", known.join(", "));
        }
        let cluster = self.cluster.as_ref().or(context.context.as_ref().map(|context| &context.cluster));
        let known: Vec<_> = kubeconfig.clusters.iter().map(|cluster| cluster.name.as_str()).collect();
        if let Some(cluster) = cluster.filter(|cluster| !known.contains(&cluster.as_str())) {
            bail!("the kubeconfig has no cluster {cluster:?}; it has: {}", known.join(", "));
        }
        self.override_clusters(&mut kubeconfig);
        let options =
            KubeConfigOptions { context: Some(name), cluster: self.cluster.clone(), user: self.user.clone() };
        Ok((
            Config::from_custom_kubeconfig(kubeconfig, &options)
                .await
                .context("cannot use the kubeconfig")?,
            user,
        ))
    }

    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let mut paths: Vec<_> = match (&self.kubeconfig, listed) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => {
                dirs::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect()
            }
        };
        // kubectl passes over missing files, unless one is named by the flag.
        paths.retain(|path| self.kubeconfig.is_some() || path.exists());
        paths.iter().try_fold(None, |merged: Option<Kubeconfig>, path| {
            let next = Kubeconfig::read_from(path).map_err(|error| match error {
                KubeconfigError::ReadConfig(cause, _) => {
                    anyhow!("cannot read the kubeconfig {}: {cause}", path.display())
                }
                // The parser would quote the lines around the mistake, which may hold a token.
                _ => anyhow!(
                    "{} is not a valid kubeconfig; kubectl config view --kubeconfig says why",
                    path.display()
                ),
            })?;
            Ok(Some(match merged {
                Some(merged) => merged.merge(next)?,
                None => next,
            }))
        })
    }

    fn override_clusters(&self, kubeconfig: &mut Kubeconfig) {
        for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            replace(&mut cluster.server, &self.server);
            replace(&mut cluster.tls_server_name, &self.tls_server_name);
            if replace(&mut cluster.certificate_authority, &self.certificate_authority) {
                cluster.certificate_authority_data = None;
            }
            replace(&mut cluster.insecure_skip_tls_verify, &self.insecure_skip_tls_verify.then_some(true));
        }
    }

    fn override_credentials(&self, config: &mut Config) {
        let user = &mut config.auth_info;
        if let Some(token) = &self.token {
            (user.token, user.token_file) = (Some(token.clone().into()), None);
            (user.exec, user.auth_provider) = (None, None);
        }
        if replace(&mut user.client_certificate, &self.client_certificate) {
            user.client_certificate_data = None;
        }
        if replace(&mut user.client_key, &self.client_key) {
            user.client_key_data = None;
        }
        replace(&mut user.impersonate, &self.as_user);
        replace(&mut user.impersonate_uid, &self.as_uid);
        replace(
            &mut user.impersonate_groups,
            &Some(self.as_group.clone()).filter(|groups| !groups.is_empty()),
        );
    }
}

/// What `--server` and the other flags fill in when there is no file.
const BARE_KUBECONFIG: &str = "{current-context: flags, contexts: [{name: flags, context: {cluster: flags}}], clusters: [{name: flags, cluster: {}}]}";

/// Returns whether the flag was given.
fn replace<T: Clone>(setting: &mut Option<T>, flag: &Option<T>) -> bool {
    if flag.is_some() {
        setting.clone_from(flag);
    }
    flag.is_some()
}
