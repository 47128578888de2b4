//! Asks the server what a delete's types mean.

use super::api::{Api, Resource};
use super::discovery::{Availability, Catalogue};
use crate::engine::delete::Resolved;
use crate::view::{Kind, Target};
use crate::{Delete, Error, Objects, Pick, Reason};

pub async fn resolve(api: &Api, job: &Delete) -> Result<Resolved, Error> {
    let limit = job.timeout.map_or(api.request_timeout, |timeout| timeout.min(api.request_timeout));
    let catalogue =
        api.insist(limit, || api.catalogue()).await?.map_err(|failure| api.unreachable(&failure))?;
    let mut resolved = Resolved { namespaced_kinds: catalogue.namespaced_kinds(), ..Resolved::default() };
    if job.objects.is_empty() {
        resolved.warnings.push(Reason::new("nothing-selected", "there are no objects to delete"));
    }
    for objects in &job.objects {
        let resources = match &objects.api_version {
            Some(api_version) => {
                let kind = Kind::new(api_version, &objects.r#type);
                Vec::from_iter(serving(&catalogue, &kind, objects, job, &mut resolved)?)
            }
            None => match catalogue.resolve(&objects.r#type) {
                none if none.is_empty() => return Err(Error::UnknownKind(objects.r#type.clone())),
                resources => resources,
            },
        };
        for resource in resources {
            if resource.has_namespaces {
                objects.check_namespace()?;
            }
            let namespace = objects.namespace.clone().filter(|_| resource.has_namespaces);
            let objects = Objects { namespace, ..objects.clone() };
            match (&job.only_namespace, &objects.namespace, &objects.pick) {
                (Some(only), Some(namespace), Pick::Names(names)) if only != namespace => {
                    let message = format!("it is in namespace {namespace}, but the delete is for {only}");
                    let reason = Reason::new("other-namespace", message).remedy("leave -n out");
                    fail(&mut resolved, &resource.kind, &objects, names, &reason);
                }
                _ => resolved.objects.push((resource.kind.clone(), objects)),
            }
        }
    }
    Ok(resolved)
}

/// Where a manifest's kind is served. If nowhere, it says what becomes of the objects, and the job goes on.
fn serving<'a>(
    catalogue: &'a Catalogue,
    kind: &Kind,
    objects: &Objects,
    job: &Delete,
    resolved: &mut Resolved,
) -> Result<Option<&'a Resource>, Error> {
    let unserved = format!("the server has no kind {} in {}", kind.name, kind.api_version);
    let (reason, is_gone) = match catalogue.look_up(kind) {
        Availability::Served(resource) => {
            if resource.kind.api_version != kind.api_version {
                let message = format!("{unserved}, so {} is used", resource.kind.api_version);
                resolved.warnings.push(Reason::new("other-version", message));
            }
            return Ok(Some(resource));
        }
        Availability::Failing(api_version) => {
            let message = format!("{api_version} does not answer, so a {} may still exist", kind.name);
            (Reason::new("unreadable", message).remedy("kubectl get apiservices says why"), false)
        }
        Availability::Unserved(Some(namesake)) => {
            let remedy = format!("it has one in {}, if that is meant", namesake.api_version);
            (Reason::new("unknown-kind", unserved).remedy(remedy), true)
        }
        Availability::Unserved(None) => (Reason::new("unknown-kind", unserved), true),
    };
    match &objects.pick {
        Pick::Selector(_) => return Err(Error::UnknownKind(kind.to_string())),
        Pick::Names(_) if is_gone && job.ignore_not_found => resolved.warnings.push(reason),
        Pick::Names(names) => fail(resolved, kind, objects, names, &reason),
    }
    Ok(None)
}

fn fail(resolved: &mut Resolved, kind: &Kind, objects: &Objects, names: &[String], reason: &Reason) {
    let target = |name| Target::unknown(kind, objects.namespace.as_deref(), name);
    resolved.failures.extend(names.iter().map(|name| (target(name), reason.clone())));
}
