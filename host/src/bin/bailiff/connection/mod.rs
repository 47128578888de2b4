//! Finds the cluster as kubectl does.

mod choice;
mod files;
mod kubeconfig;
mod pod;
mod settings;
mod tokens;

use std::ffi::OsString;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Cluster, RequestRecord};
use pod::Pod;
use tokens::TokensInKubeconfig;

use crate::{output, values};

/// The level from which kubectl shows requests.
const SHOWS_REQUESTS: u32 = 6;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<OsString>,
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
    /// From level 6 on, show each request on standard error
    #[arg(short = 'v', long = "v", global = true, value_name = "LEVEL")]
    verbosity: Option<u32>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// An extra attribute of the user to impersonate (repeatable)
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = user_extra, hide_short_help = true)]
    as_user_extra: Vec<(String, String)>,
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
    /// From the flag, the context or the pod. It is never blank.
    pub namespace: String,
}

impl Connection {
    pub async fn connect(&self) -> Result<Connected> {
        let kubeconfig = files::load(self.kubeconfig.as_deref())?;
        let choice = self.choose(&kubeconfig, Pod::find().as_ref())?;
        let mut cluster = Cluster::new(settings::for_kube(&choice)?)?;
        if let Some(file) = choice.user.defined_in {
            let user = choice.user_name.clone().unwrap_or_default();
            cluster = cluster.token_store(TokensInKubeconfig { file, user });
        }
        if let Some(user) = self.as_user.clone().filter(|user| !user.is_empty()).or(choice.user_name) {
            cluster = cluster.acting_for(user);
        }
        if let Some(timeout) = values::limit(self.request_timeout) {
            cluster = cluster.request_timeout(timeout);
        }
        if self.verbosity.is_some_and(|level| level >= SHOWS_REQUESTS) {
            cluster = cluster.log_requests(show_request);
        }
        Ok(Connected { cluster, namespace: choice.namespace })
    }
}

fn user_extra(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE"),
    }
}

fn show_request(request: &RequestRecord) {
    let status = request.status.map_or_else(|| "no answer".to_owned(), |status| status.to_string());
    let line = format!("{} {} {status} in {} ms", request.method, request.url, request.elapsed.as_millis());
    // A log that nobody reads is no reason to stop a job.
    let _ = writeln!(std::io::stderr(), "{}", output::inert(&line));
}
