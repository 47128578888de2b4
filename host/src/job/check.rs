//! The mistakes in a job that need no cluster to tell.
//!
//! Kubernetes reads a blank selector or namespace as "all". Here it is more likely an unset variable.

use serde_json::Value;

use super::{AbortRoll, Drain, DryRun, Job, Maintenance, Objects, Pick, Proof};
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

/// It becomes part of a pod's environment, and of commands that users are told to type.
fn check_roll_name(name: &str) -> Result<(), Error> {
    let is_plain = |each: char| each.is_ascii_alphanumeric() || "-_.+".contains(each);
    refuse_if(
        !(1..=63).contains(&name.len()) || name.starts_with('-') || !name.chars().all(is_plain),
        "a roll's name has 1 to 63 letters, digits, dots, dashes, pluses and underscores, and no dash first",
    )
}

impl AbortRoll {
    pub(crate) fn check_name(&self) -> Result<(), Error> {
        self.name.as_deref().map_or(Ok(()), check_roll_name)
    }
}

impl Maintenance {
    fn check(&self) -> Result<(), Error> {
        refuse_if(self.return_timeout.is_zero(), "a node must get some time to return")?;
        let Some(pod) = &self.pod else { return Ok(()) };
        let is_pod =
            pod["kind"] == "Pod" && pod["spec"]["containers"].as_array().is_some_and(|it| !it.is_empty());
        refuse_if(!is_pod, "the pod to run must be of kind Pod, and have containers")?;
        let has_environment = |container: &Value| {
            container.is_object() && (container["env"].is_null() || container["env"].is_array())
        };
        let is_map = |part: &Value| part.is_null() || part.is_object();
        let containers =
            ["containers", "initContainers"].into_iter().filter_map(|list| pod["spec"][list].as_array());
        refuse_if(
            !containers.flatten().all(has_environment)
                || ![&pod["metadata"], &pod["metadata"]["labels"]].into_iter().all(is_map),
            "the pod to run has metadata, labels, a container or an env of the wrong shape",
        )?;
        let restarts = &pod["spec"]["restartPolicy"];
        refuse_if(
            !restarts.is_null() && restarts != "Never",
            "the pod to run must have restartPolicy Never, or it would run again after a reboot",
        )
    }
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
            Self::Roll(job) => {
                Self::Drain(&job.drain).check()?;
                job.name.as_deref().map_or(Ok(()), check_roll_name)?;
                refuse_if(job.drain.dry_run != DryRun::None, "a roll has no dry run but its plan")?;
                job.maintenance.check()
            }
            Self::OnRequest(job) => {
                let Drain { deadline, uncordon_on_failure, dry_run, .. } = job.drain;
                Self::Drain(&job.drain).check()?;
                refuse_if(
                    deadline.is_some() || uncordon_on_failure || dry_run != DryRun::None,
                    "drains on request have no deadline or dry run, and keep their cordons",
                )?;
                let Some(maintenance) = &job.maintenance else { return Ok(()) };
                refuse_if(maintenance.pod.is_none(), "the only action of drains on request is a pod")?;
                refuse_if(maintenance.until == Proof::Replaced, "only a roll can wait for a replacement")?;
                maintenance.check()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::marks::Rolling;
    use crate::{Delete, Evict, Sweep};

    #[test]
    fn an_abort_takes_only_a_name_that_a_roll_can_have() {
        let takes = |name: Option<&str>| {
            let job = AbortRoll { name: name.map(str::to_owned), ..AbortRoll::new(Pick::names(["node-1"])) };
            job.check_name().is_ok()
        };
        assert_eq!([None, Some("kernel-6.12"), Some("unnamed-20270109-020000-41-a")].map(takes), [true; 3]);
        assert_eq!([Some(""), Some(" "), Some(Rolling::ON_REQUEST)].map(takes), [false; 3]);
    }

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
