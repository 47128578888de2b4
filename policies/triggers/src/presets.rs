//! Ready-made triggers for the usual sources of faults and notices.

use crate::trigger::{OnCondition, OnTaint, Status};

/// The conditions of the monitors that node-problem-detector ships. True means faulty.
const PROBLEMS: [&str; 12] = [
    "ContainerRuntimeUnhealthy",
    "CorruptDockerOverlay2",
    "CperHardwareErrorFatal",
    "DiskBadBlock",
    "FrequentContainerdRestart",
    "FrequentDockerRestart",
    "FrequentKubeletRestart",
    "FrequentUnregisterNetDevice",
    "KernelDeadlock",
    "KubeletUnhealthy",
    "ReadonlyFilesystem",
    "XfsShutdown",
];

/// Time for the detector's own remedy, a restart of the kubelet or the runtime, to work.
const PROBLEM_SECONDS: u32 = 300;

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    NodeProblemDetector,
    AwsNodeTerminationHandler,
    Gke,
}

#[derive(Default)]
pub struct Expanded {
    pub conditions: Vec<OnCondition>,
    pub taints: Vec<OnTaint>,
}

pub fn expand(presets: &[Preset]) -> Expanded {
    let mut all = Expanded::default();
    for preset in presets {
        match preset {
            Preset::NodeProblemDetector => all.conditions.extend(PROBLEMS.map(problem)),
            Preset::AwsNodeTerminationHandler => all.taints.extend([
                // EC2 gives two minutes, of which some have passed when the taint is seen.
                termination("aws-node-termination-handler/spot-itn", 110),
                termination("aws-node-termination-handler/asg-lifecycle-termination", 300),
                forewarning("aws-node-termination-handler/scheduled-maintenance"),
                forewarning("aws-node-termination-handler/rebalance-recommendation"),
            ]),
            // The taint does not say how long the notice is, so this is the shortest: that of a Spot VM.
            Preset::Gke => all.taints.push(termination("cloud.google.com/impending-node-termination", 30)),
        }
    }
    all
}

fn problem(kind: &str) -> OnCondition {
    OnCondition {
        kind: kind.to_owned(),
        status: Status::True,
        for_seconds: PROBLEM_SECONDS,
        priority: 0,
        deadline_seconds: None,
        breaker: true,
    }
}

fn forewarning(key: &str) -> OnTaint {
    OnTaint {
        key: key.to_owned(),
        value: None,
        effect: None,
        priority: 0,
        deadline_seconds: None,
        breaker: true,
    }
}

/// The machine goes whether it is drained or not, however many others do.
fn termination(key: &str, deadline_seconds: u32) -> OnTaint {
    OnTaint { priority: 100, deadline_seconds: Some(deadline_seconds), breaker: false, ..forewarning(key) }
}
