//! What a pod's volumes mean for its going.

use bailiff_guest::drain::Site;
use bailiff_guest::objects::{Pod, VolumeSource};
use bailiff_guest::wording::named;
use bailiff_guest::{Batch, Candidate, Lookup, Reason};

/// Inline sources that two copies of a pod cannot corrupt between them.
const SHAREABLE: [&str; 7] = ["configMap", "downwardAPI", "gitRepo", "image", "nfs", "projected", "secret"];

/// The volumes whose data ends with the pod.
pub fn scratch(pod: &Pod) -> Vec<&str> {
    let is_scratch = |source: &VolumeSource| matches!(source, VolumeSource::EmptyDir | VolumeSource::Memory);
    pod.volumes
        .iter()
        .filter(|volume| is_scratch(&volume.source))
        .map(|volume| volume.name.as_str())
        .collect()
}

/// What is still attached to the node although no pod there mounts it. None once nothing is.
pub fn still_attached(batch: &Batch, site: &Site) -> Option<Reason> {
    let node = &site.node.meta;
    let attachments = match &site.attachments {
        Ok(attachments) => attachments,
        Err(why) => {
            let message = format!("the volume attachments of node {node} cannot be read: {why}");
            return Some(Reason::new("attachments-unreadable", message));
        }
    };
    let claims = batch.pods().flat_map(Candidate::volume_claims);
    let mounted: Vec<_> = claims.filter_map(|(_, claim)| claim.present()?.volume.as_ref()).collect();
    let unused: Vec<_> = attachments
        .iter()
        .map(|attachment| attachment.volume.as_ref().unwrap_or(&attachment.name))
        .filter(|volume| !mounted.contains(volume))
        .collect();
    (!unused.is_empty()).then(|| {
        Reason::new("volumes-attached", format!("node {node} still has {} attached", named("volume", unused)))
    })
}

/// Why a second copy of the pod could damage its data while the first still runs. None if it could not.
pub fn single_writer(pod: Candidate<'_>) -> Option<String> {
    let claim = pod.volume_claims().find_map(|(name, claim)| match claim {
        Lookup::Present(claim) => {
            let mode = claim.access_modes.iter().find(|mode| mode.starts_with("ReadWriteOnce"))?;
            Some(format!("its claim {name} is {mode}"))
        }
        Lookup::Absent => Some(format!("its claim {name} does not exist, so its access mode is unknown")),
        Lookup::Unreadable(why) => Some(format!("its claim {name} cannot be read: {why}")),
    });
    claim.or_else(|| {
        pod.volumes.iter().find_map(|volume| match &volume.source {
            VolumeSource::Other(source) if !SHAREABLE.contains(&source.as_str()) => {
                Some(format!("its {source} volume {} may allow only one writer", volume.name))
            }
            _ => None,
        })
    })
}
