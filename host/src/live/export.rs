//! Reads all that a plan needs.

use std::collections::{BTreeSet, VecDeque};

use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::{Api, Failure, Reply, Resource};
use crate::snapshot::installation::Server;
use crate::snapshot::marker::{Marker, usual_kinds};
use crate::view::{Kind, Query, scrubbed};
use crate::{Error, Reason};

/// Where cluster-autoscaler keeps its status, even when it runs outside the cluster.
const AUTOSCALER_STATUS: (&str, &str) = ("kube-system", "cluster-autoscaler-status");

/// Hands each object to `take`, scrubbed. The marker comes last, so that a part is never taken for the whole.
pub async fn export<E: From<Error>>(
    api: &Api,
    page_size: u32,
    asked: Vec<Kind>,
    mut take: impl FnMut(Value) -> Result<(), E>,
) -> Result<Vec<Reason>, E> {
    let mut marker = Marker { taken: Some(Timestamp::now()), ..Marker::default() };
    let mut whole: Vec<_> = usual_kinds().collect();
    let more: BTreeSet<_> = asked.into_iter().filter(|kind| !whole.contains(kind)).collect();
    if more.iter().any(Kind::is_secret) {
        return Err(Error::Invalid("a snapshot never holds Secrets".to_owned()).into());
    }
    whole.extend(more.iter().cloned());
    marker.extra.clone_from(&more);

    let mut configs = BTreeSet::new();
    let mut unread: VecDeque<_> = whole.iter().cloned().collect();
    while let Some(kind) = unread.pop_front() {
        let query = Query::all(kind.clone());
        let (mut token, mut has_restarted) = (Some(String::new()), false);
        while let Some(from) = token.take() {
            let read = async || match api.resource(&kind).await? {
                Some(resource) => api.page(&resource, &query, page_size, &from).await,
                // A drain would find a policy's kind unreadable too, and not empty.
                None if more.contains(&kind) => Err(Failure::no_such_kind(&kind)),
                None => Ok((Vec::new(), None)),
            };
            let objects;
            (objects, token) = match api.insist(api.request_timeout, read).await? {
                Ok(page) => page,
                // The list took so long that the server has forgotten it. Later copies replace earlier ones.
                Err(failure) if failure.code() == Some(StatusCode::GONE) && !has_restarted => {
                    has_restarted = true;
                    (Vec::new(), Some(String::new()))
                }
                Err(failure) if failure.code() == Some(StatusCode::NOT_FOUND) && !more.contains(&kind) => {
                    break;
                }
                Err(failure) if [Kind::NODE, Kind::POD].contains(&kind) || !from.is_empty() => {
                    return Err(
                        Error::Unreadable { what: query.to_string(), why: failure.to_string() }.into()
                    );
                }
                Err(failure) => {
                    marker.unreadable.insert(kind.clone(), failure.to_string());
                    break;
                }
            };
            for object in objects {
                let owner = controller_kind(&object).filter(|_| holds_pods(&kind, &whole));
                let is_new = |owner: &Kind| {
                    !whole.contains(owner) && !owner.is_secret() && marker.extra.insert(owner.clone())
                };
                unread.extend(owner.filter(is_new));
                let server = if kind == Kind::DEPLOYMENT { Server::read(&object) } else { None };
                let mut object =
                    scrubbed(&kind, if whole.contains(&kind) { object } else { outline(object) });
                if let Some(server) = server {
                    server.restore_flags(&mut object);
                    configs.extend(server.config.map(|(map, key)| (server.namespace, map, key)));
                }
                take(object)?;
            }
        }
    }

    let maps = Resource { kind: Kind::CONFIG_MAP, plural: "configmaps".to_owned(), has_namespaces: true };
    let (namespace, name) = AUTOSCALER_STATUS;
    if api.get(&maps.object(namespace, name)).await.is_ok() {
        take(scrubbed(&Kind::CONFIG_MAP, json!({"metadata": {"namespace": namespace, "name": name}})))?;
    }
    let has_all_maps = more.contains(&Kind::CONFIG_MAP) && marker.covers(&Kind::CONFIG_MAP);
    for (namespace, name, key) in configs.into_iter().filter(|_| !has_all_maps) {
        // Without it, a plan says that it cannot play the webhook.
        let Ok(Reply { body: map, .. }) = api.get(&maps.object(&namespace, &name)).await else { continue };
        let data = json!({&key: map["data"][&key]});
        take(scrubbed(&Kind::CONFIG_MAP, json!({"metadata": map["metadata"], "data": data})))?;
    }
    take(marker.to_json())?;
    let lacks = |(kind, why)| Reason::new("unreadable", format!("the snapshot lacks {kind}: {why}"));
    let maps = marker
        .extra
        .contains(&Kind::CONFIG_MAP)
        .then(|| Reason::new("config-maps", "ConfigMaps are saved with all their data"));
    Ok(marker.unreadable.iter().map(lacks).chain(maps).collect())
}

/// Whether the controllers of such objects are among the owners of pods.
fn holds_pods(kind: &Kind, whole: &[Kind]) -> bool {
    let own =
        [Kind::POD, Kind::REPLICA_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::DAEMON_SET, Kind::JOB];
    own.contains(kind) || *kind == Kind::REPLICATION_CONTROLLER || !whole.contains(kind)
}

fn controller_kind(object: &Value) -> Option<Kind> {
    let owner =
        object["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)?;
    Some(Kind::new(owner["apiVersion"].as_str()?, owner["kind"].as_str()?))
}

/// An owner of an unknown kind may keep a password anywhere, so only what a plan reads of it is saved.
fn outline(mut object: Value) -> Value {
    let spec = json!({"replicas": object["spec"]["replicas"], "selector": object["spec"]["selector"]});
    json!({"metadata": object.get_mut("metadata").map(Value::take), "spec": spec})
}
