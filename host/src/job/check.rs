//! The mistakes in a job that need no cluster to tell.
//!
//! Kubernetes reads a blank selector or namespace as "all". Here it is more likely an unset variable.

use super::{Job, Objects, Pick};
use crate::Error;
use crate::kubernetes::Selector;

fn refuse_if(is_wrong: bool, why: &str) -> Result<(), Error> {
    if is_wrong { Err(Error::Invalid(why.to_owned())) } else { Ok(()) }
}

fn refuse_blank(text: &str, what: &str) -> Result<(), Error> {
    refuse_if(text.trim().is_empty(), &format!("{what} must not be blank"))
}

fn check_selector(selector: &str) -> Result<(), Error> {
    refuse_blank(selector, "a label selector")?;
    selector.parse::<Selector>().map(drop).map_err(|term| {
        Error::Invalid(format!(
            "{term:?} cannot be part of a label selector; write it as in \"app=web,tier in (a,b)\""
        ))
    })
}

impl Pick {
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Names(names) => names.iter().try_for_each(|name| refuse_blank(name, "a name")),
            // This is how a caller says that it means all.
            Self::Selector(selector) if selector.is_empty() => Ok(()),
            Self::Selector(selector) => check_selector(selector),
        }
    }
}

impl Objects {
    fn check(&self) -> Result<(), Error> {
        self.pick.check()?;
        let Some(fields) = &self.field_selector else { return Ok(()) };
        refuse_if(matches!(self.pick, Pick::Names(_)), "names cannot go with a field selector")?;
        // The server passes over empty terms, so that a lone comma selects everything.
        refuse_blank(&fields.replace(',', ""), "a field selector")
    }

    /// For a type that has namespaces.
    pub(crate) fn check_namespace(&self) -> Result<(), Error> {
        self.namespace.iter().try_for_each(|name| refuse_blank(name, "a namespace"))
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
            Self::Evict(job) => {
                refuse_blank(&job.namespace, "a namespace")?;
                job.pods.check()
            }
            Self::Delete(job) => {
                job.objects.iter().try_for_each(Objects::check)?;
                refuse_if(
                    job.force && job.grace_seconds.is_some_and(|grace| grace > 0),
                    "a forced delete gives no grace, so it cannot go with a grace period",
                )
            }
            Self::Sweep(job) => {
                job.namespace.iter().try_for_each(|name| refuse_blank(name, "a namespace"))?;
                job.node.iter().try_for_each(|name| refuse_blank(name, "a node's name"))?;
                refuse_if(
                    job.max_grace.is_some() && job.node.is_none(),
                    "a maximum grace applies to one node, which must be named",
                )
            }
            Self::Review(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Delete, Drain, Evict, Sweep};

    #[test]
    fn no_blank_value_selects_everything() {
        let all = || Pick::Selector(String::new());
        let refuses = |job: Job<'_>| matches!(job.check(), Err(Error::Invalid(_)));
        assert!(!refuses(Job::Drain(&Drain::new(all()))));
        assert!(refuses(Job::Drain(&Drain::new(Pick::Selector(" ".into())))));
        for blank in ["", " ", "\t\n"] {
            let some = || Some(blank.to_owned());
            assert!(refuses(Job::Drain(&Drain::new(Pick::names([blank])))));
            assert!(refuses(Job::Drain(&Drain { pod_selector: some(), ..Drain::new(all()) })));
            assert!(refuses(Job::Evict(&Evict::new(blank, all()))));
            assert!(refuses(Job::Sweep(&Sweep { namespace: some(), ..Sweep::default() })));
            assert!(refuses(Job::Sweep(&Sweep { node: some(), ..Sweep::default() })));
            assert!(Objects::new("pods", blank, all()).check_namespace().is_err());
            for fields in [blank.to_owned(), format!("{blank},")] {
                let objects = Objects { field_selector: Some(fields), ..Objects::new("pods", "shop", all()) };
                assert!(refuses(Job::Delete(&Delete::new([objects]))));
            }
        }
    }
}
