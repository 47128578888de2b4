//! The direct route does not slip past what guards evictions without the user's grant.

use std::task::Poll;

use crate::view::{Item, Kind, Query, Reader};
use crate::wit::{Request, Route};
use crate::{Grant, Reason};

/// Why pods of this namespace must not be evicted by the request's route. None if they may.
pub fn objection(view: &Reader<'_>, request: &Request, namespace: &str) -> Poll<Option<Reason>> {
    if request.route != Route::Direct || request.allows(&Grant::BypassAdmission) {
        return Poll::Ready(None);
    }
    let object = |code, message: String| {
        Poll::Ready(Some(
            Reason::new(code, message).remedy("use --via api, or accept that with --allow bypass-admission"),
        ))
    };
    let readings = Kind::ADMISSION.map(|kind| view.read(&Query::all(kind)));
    for (kind, reading) in Kind::ADMISSION.iter().zip(readings) {
        let configurations = match reading {
            None => return Poll::Pending,
            Some(Ok(configurations)) => configurations,
            Some(Err(why)) if why.no_such_kind => continue,
            Some(Err(why)) => {
                let message = format!(
                    "--via direct cannot tell whether it would skip a {}: {}",
                    kind.name, why.message
                );
                return object("admission-unreadable", message);
            }
        };
        for hook in configurations.iter().flat_map(Item::hooks).filter(|hook| hook.takes_evictions) {
            if !hook.namespaces.is_empty() {
                let Some(reading) = view.read(&Query::all(Kind::NAMESPACE).named(namespace)) else {
                    return Poll::Pending;
                };
                let labelled = reading.ok().and_then(|found| found.first());
                if labelled.is_some_and(|namespace| !hook.namespaces.matches(namespace.meta())) {
                    continue;
                }
            }
            let message = format!(
                "--via direct would skip {} ({}), which guards evictions in namespace {namespace}",
                hook.name, kind.name
            );
            return object("admission", message);
        }
    }
    Poll::Ready(None)
}
