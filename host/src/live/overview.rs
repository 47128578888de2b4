//! Reads the marks that `status` shows.

use futures::future::try_join_all;

use super::Cluster;
use super::clock::Clock;
use super::context::Context;
use crate::status::Overview;
use crate::view::{Kind, Query};
use crate::{Error, Reason};

impl Cluster {
    /// Reads every roll, cordon, request and leftover from the marks on the cluster's objects. It writes nothing.
    ///
    /// It needs the right to list nodes. Pods, Deployments or StatefulSets that it may not list get a warning.
    pub async fn status(&self) -> Result<Overview, Error> {
        let (context, _) = Context::new(self.api(), Clock::start(), self.page_size);
        let (api, nodes, labelled) = (&context.api, Query::all(Kind::NODE), Overview::labelled_objects());

        // Nodes come last: a pod is created after the mark that accounts for it.
        let mut reads = Vec::new();
        for query in &labelled {
            reads.push(api.insist(api.request_timeout, || context.read(query)));
        }
        let readings = try_join_all(reads).await?;
        let nodes = api
            .insist(api.request_timeout, || context.read(&nodes))
            .await?
            .map_err(|failure| Error::Unreadable { what: nodes.to_string(), why: failure.to_string() })?;

        let (mut objects, mut warnings) = (Vec::new(), Vec::new());
        for (query, reading) in labelled.iter().zip(readings) {
            match reading {
                Ok(items) => objects.extend(items),
                Err(failure) => {
                    let message = format!("leftovers among {query} are not shown: {failure}");
                    warnings.push(Reason::new("unreadable", message));
                }
            }
        }
        // Pods are listed twice.
        warnings.dedup();
        let mut overview = Overview::new(&nodes, &objects);
        overview.warnings.extend(warnings);
        Ok(overview)
    }
}
