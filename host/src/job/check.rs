//! The mistakes in a job that need no cluster to tell.

use super::{Job, Pick};
use crate::Error;
use crate::view::Selector;

fn refuse_if(is_wrong: bool, why: &str) -> Result<(), Error> {
    if is_wrong { Err(Error::Invalid(why.to_owned())) } else { Ok(()) }
}

fn check_selector(selector: &str) -> Result<(), Error> {
    selector.parse::<Selector>().map(drop).map_err(|term| {
        Error::Invalid(format!(
            "{term:?} cannot be part of a label selector; write it as in \"app=web,tier in (a,b)\""
        ))
    })
}

impl Pick {
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Names(_) => Ok(()),
            Self::Selector(selector) => check_selector(selector),
        }
    }
}

impl Job<'_> {
    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::Drain(job) => {
                job.nodes.check()?;
                job.pod_selector.as_deref().map_or(Ok(()), check_selector)?;
                refuse_if(
                    job.wait_for_detach && job.pod_selector.is_some(),
                    "waiting for detach needs to see every pod of the node, so it cannot go with a pod selector",
                )
            }
            Self::Evict(job) => job.pods.check(),
            Self::Delete(job) => {
                for objects in &job.objects {
                    objects.pick.check()?;
                    refuse_if(
                        objects.field_selector.is_some() && matches!(objects.pick, Pick::Names(_)),
                        "names cannot go with a field selector",
                    )?;
                }
                refuse_if(
                    job.force && job.grace_seconds.is_some_and(|grace| grace > 0),
                    "a forced delete gives no grace, so it cannot go with a grace period",
                )
            }
            Self::Sweep(job) => refuse_if(
                job.max_grace.is_some() && job.node.is_none(),
                "a maximum grace applies to one node, which must be named",
            ),
            Self::Review(_) => Ok(()),
        }
    }
}
