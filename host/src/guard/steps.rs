//! No workload is resized, no pod released and no finalizer removed without the user's grant, and only within the
//! request.

use super::require;
use crate::Grant;
use crate::kubernetes::TEMPLATE_HASH;
use crate::policy::{Attributed, Fault, PolicyError};
use crate::view::marks::{Mark, Released};
use crate::view::{Item, Kind};
use crate::wit::deletion::{Propagation, Step};
use crate::wit::eviction::Preparation;
use crate::wit::{Batch, Candidate, Cascade, Lookup, Request, Workload};

/// The kinds that a later run knows to search for a scale-up to undo.
pub const SCALABLE: [Kind; 2] = [Kind::DEPLOYMENT, Kind::STATEFUL_SET];

pub fn check_steps(request: &Request, item: &Item, steps: &Attributed<Vec<Step>>) -> Result<(), PolicyError> {
    let name = item.meta();
    let nonsense = |what: String| Err(steps.by.fail(Fault::Nonsense(what)));
    if steps.iter().filter(|step| matches!(step, Step::Delete(_))).count() != 1 {
        return nonsense(format!("its steps for {name} do not have exactly one delete"));
    }
    let keeps_dependents = request.options.cascade == Some(Cascade::Orphan);
    for step in steps.iter() {
        match step {
            Step::ScaleToZero | Step::Delete(Propagation::Background | Propagation::Foreground)
                if keeps_dependents =>
            {
                return nonsense(format!(
                    "it removes the dependents of {name}, which the user asked to keep"
                ));
            }
            Step::ScaleToZero if item.replicas().is_none() => {
                return nonsense(format!("{name} has no replicas to scale"));
            }
            Step::AwaitPods if item.pod_selector().is_none() => {
                return nonsense(format!("{name} has no pods to await"));
            }
            Step::ScaleToZero => {
                require(request, Grant::Scale, &steps.by, || format!("scales {name} to zero"))?;
            }
            Step::RemoveFinalizers(finalizers) => {
                require(request, Grant::RemoveFinalizers, &steps.by, || {
                    format!("takes finalizers off {name}")
                })?;
                if let Some(other) =
                    finalizers.iter().find(|each| !request.options.remove_finalizers.contains(each))
                {
                    return nonsense(format!(
                        "it takes finalizer {other} off {name}, which the user did not name"
                    ));
                }
            }
            Step::AwaitPods | Step::Delete(_) => {}
        }
    }
    Ok(())
}

/// The owner of the candidate that a preparation scales up, and its new size.
pub fn check_preparation<'a>(
    batch: &'a Batch,
    candidate: &Candidate,
    preparation: &Attributed<Preparation>,
) -> Result<(&'a Workload, u32), PolicyError> {
    let Preparation::ScaleUp(resize) = &preparation.value;
    let pod = &candidate.pod.meta;
    require(&batch.request, Grant::Scale, &preparation.by, || format!("scales an owner of pod {pod}"))?;
    let can_grow = |owner: &&Workload| {
        SCALABLE.contains(&Kind::new(&owner.object.api_version, &owner.object.kind))
            && owner.scaled_from.or(owner.replicas).is_some_and(|replicas| replicas < resize.replicas)
    };
    let owner = owners(batch, candidate).find(|owner| owner.object.meta.uid == resize.uid).filter(can_grow);
    owner.map(|owner| (owner, resize.replicas)).ok_or_else(|| {
        let what = format!(
            "what it scales up for pod {pod} is not a smaller Deployment or StatefulSet above that pod"
        );
        preparation.by.fail(Fault::Nonsense(what))
    })
}

/// Returns how many seconds the replacement gets.
pub fn check_release(
    batch: &Batch,
    candidate: &Candidate,
    wish: &Attributed<u32>,
) -> Result<u32, PolicyError> {
    let pod = &candidate.pod.meta;
    require(&batch.request, Grant::Release, &wish.by, || format!("releases pod {pod} from its ReplicaSet"))?;
    let kinds =
        owners(batch, candidate).map(|owner| Kind::new(&owner.object.api_version, &owner.object.kind));
    let is_replica =
        kinds.take(2).eq([Kind::REPLICA_SET, Kind::DEPLOYMENT]) && pod.label(TEMPLATE_HASH).is_some();
    if is_replica || Released::on(pod).is_some() {
        return Ok(wish.value);
    }
    let what = format!("it releases pod {pod}, which it has not looked up as a replica of a Deployment");
    Err(wish.by.fail(Fault::Nonsense(what)))
}

/// Nearest first, as far as they were looked up.
fn owners<'a>(batch: &'a Batch, candidate: &Candidate) -> impl Iterator<Item = &'a Workload> + use<'a> {
    let workload = |lookup: &Lookup| match lookup {
        Lookup::Present(place) => Some(&batch.facts.workloads[*place as usize]),
        _ => None,
    };
    std::iter::successors(workload(&candidate.controller), move |owner| workload(&owner.owner))
}
