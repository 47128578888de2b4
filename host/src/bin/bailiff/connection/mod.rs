//! Finds the cluster as kubectl does.

mod kubeconfig;
pub mod proxy;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bailiff_host::Cluster;
use bailiff_host::kube::Config;
use bailiff_host::kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};

use crate::{Usage, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the objects that are named, where not the context's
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
        self.override_credentials(&mut config.auth_info);
        if config.auth_info.impersonate.is_none() && (self.as_uid.is_some() || !self.as_group.is_empty()) {
            bail!(Usage("--as-group and --as-uid need a user to impersonate; add --as".to_owned()));
        }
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
        let has_context = |found: &Kubeconfig| self.context.is_some() || found.current_context.is_some();
        let mut kubeconfig = match (kubeconfig::find(self.kubeconfig.as_deref())?, &self.server) {
            (Some(found), Some(_)) if !has_context(&found) => kubeconfig::bare()?.merge(found)?,
            (Some(found), _) => found,
            (None, Some(_)) => kubeconfig::bare()?,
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
            ensure!(
                !known.is_empty(),
                "the kubeconfig has no contexts; pass another with --kubeconfig, or --server"
            );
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
        let chosen = kubeconfig.clusters.iter().find(|named| Some(&named.name) == cluster);
        let proxy_url = chosen.and_then(|named| named.cluster.as_ref()?.proxy_url.clone());
        self.override_clusters(&mut kubeconfig);
        let options =
            KubeConfigOptions { context: Some(name), cluster: self.cluster.clone(), user: self.user.clone() };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .context("cannot use the kubeconfig")?;
        config.proxy_url =
            proxy::choose(&config.cluster_url, proxy_url, config.proxy_url, &proxy::no_proxy())?;
        Ok((config, user))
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

    fn override_credentials(&self, user: &mut AuthInfo) {
        // kube would send the newline that ends a file. Without one, it is left to reload the file itself.
        let padded = user
            .token_file
            .as_ref()
            .and_then(|file| std::fs::read_to_string(file).ok())
            .filter(|text| text.trim() != text);
        if let Some(token) = self.token.as_deref().or(padded.as_deref().map(str::trim)) {
            user.token = Some(token.into());
            user.token_file = None;
            user.exec = None;
            user.auth_provider = None;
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

/// Returns whether the flag was given.
fn replace<T: Clone>(setting: &mut Option<T>, flag: &Option<T>) -> bool {
    if flag.is_some() {
        setting.clone_from(flag);
    }
    flag.is_some()
}
