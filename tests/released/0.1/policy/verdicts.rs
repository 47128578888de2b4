//! What a policy answers, in each interface.

use bailiff_guest::Reason;
use bailiff_guest::objects::{Pod, Timestamp};

use super::{Pairs, any};

record!(Reason { code: String, message: String, remedy: Option<String> });

fn reason<S: Into<String>>(text: fn() -> S) -> Reason {
    Reason::new(text(), text()).remedy(text())
}

mod eviction {
    use bailiff_guest::Workload;
    use bailiff_guest::eviction::{
        Claim, Decision, Eviction, Exclusive, Preparation, Resize, Share, Usage, Verdict,
    };
    use bailiff_guest::objects::Budget;

    use super::*;

    record!(Verdict {
        uid: String, decision: Decision, reason: Reason, overrides_base: bool, until: Option<Timestamp>,
        rank: Option<i32>, claims: Vec<Claim>, preparation: Option<Preparation>, bypass_budget: bool,
        other: Pairs,
    });
    record!(Claim { usage: Usage, when_full: Reason });
    record!(Share { key: String, capacity: u32 });
    record!(Exclusive { key: String, value: String });
    record!(Resize { uid: String, replicas: u32 });
    variants!(Decision { Allow, Hold, Deny });
    variants!(Usage { Budget(Share), Units(Share), Exclusive(Exclusive) });
    variants!(Preparation { ScaleUp(Resize) });
    implements!(Decision => Copy + Ord);
    implements!(super::super::Protect => Eviction);

    const _: [fn(Reason) -> Verdict; 3] = [Verdict::allow, Verdict::hold, Verdict::deny];
    const _: [fn(Verdict) -> Verdict; 2] = [Verdict::overriding_base, Verdict::bypassing_budget];
    const _: fn(Verdict, Timestamp) -> Verdict = Verdict::until;
    const _: fn(Verdict, Claim) -> Verdict = Verdict::claiming;
    const _: fn(Verdict, i32) -> Verdict = Verdict::ranked;
    const _: fn(Verdict, Workload<'_>, u32) -> Verdict = Verdict::scaling_up;
    const _: fn(&Budget, u32, Reason) -> Claim = Claim::budget;

    fn claims<S: Into<String>>(text: fn() -> S, when_full: Reason) -> [Claim; 2] {
        [Claim::units(text(), 1_u32, when_full.clone()), Claim::exclusive(text(), text(), when_full)]
    }
}

mod deletion {
    use bailiff_guest::deletion::{Deletion, Propagation, Step, Verdict};

    use super::*;

    record!(Verdict {
        uid: String, refuse: bool, reason: Reason, overrides_base: bool, grace_seconds: Option<u32>,
        steps: Vec<Step>, other: Pairs,
    });
    variants!(Step { ScaleToZero, AwaitPods, Delete(Propagation), RemoveFinalizers(Vec<String>) });
    variants!(Propagation { Background, Foreground, Orphan });
    implements!(Propagation => Copy + Ord);
    implements!(super::super::Protect => Deletion);

    const _: [fn(Reason) -> Verdict; 2] = [Verdict::proceed, Verdict::refuse];
    const _: fn(Verdict) -> Verdict = Verdict::overriding_base;
    const _: fn(Verdict, u32) -> Verdict = Verdict::with_grace;

    fn by_steps(verdict: Verdict, steps: impl IntoIterator<Item = Step>) -> Verdict {
        verdict.by_steps(steps)
    }
}

mod drain {
    use bailiff_guest::drain::{Decision, Drain, Fallback, NodeDecision, NodeVerdict, Plan, Site, Verdict};
    use bailiff_guest::objects::{Attachment, Node};

    use super::*;

    record!(Site {
        node: Node, cordoned: Option<Timestamp>, last_departure: Option<Timestamp>,
        attachments: Result<Vec<Attachment>, String>, other: Pairs,
    });
    record!(Verdict {
        uid: String, decision: Decision, reason: Reason, overrides_base: bool, until: Option<Timestamp>,
        wave: Option<i32>, warnings: Vec<Reason>, fallbacks: Vec<Fallback>, other: Pairs,
    });
    record!(Fallback { decision: Decision, reason: Reason, until: Option<Timestamp>, warnings: Vec<Reason> });
    record!(NodeVerdict {
        decision: NodeDecision, reason: Reason, overrides_base: bool, until: Option<Timestamp>,
        start_by: Option<Timestamp>, other: Pairs,
    });
    record!(Plan { pods: Vec<Verdict>, node: Option<NodeVerdict> });
    variants!(Decision { Evict, Leave, Wait, Block });
    variants!(NodeDecision { Done, Wait, Block });
    implements!(Decision, NodeDecision => Copy + Ord);
    implements!(super::super::Protect => Drain);

    const _: [fn(Reason) -> Verdict; 4] = [Verdict::evict, Verdict::leave, Verdict::wait, Verdict::block];
    const _: fn(Verdict) -> Verdict = Verdict::overriding_base;
    const _: fn(Verdict, Timestamp) -> Verdict = Verdict::until;
    const _: fn(Verdict, i32) -> Verdict = Verdict::in_wave;
    const _: fn(Verdict, Reason) -> Verdict = Verdict::warning;
    const _: fn(Verdict, Verdict) -> Verdict = Verdict::otherwise;
    const _: fn(&Verdict, &[&str], &Pod, Reason) -> Option<Verdict> = Verdict::waiving;
    const _: fn(Verdict, Option<&Verdict>) -> Verdict = Verdict::sparing;
    const _: fn(Option<&Verdict>, &Pod, Reason) -> Verdict = Verdict::concurring;
    const _: [fn(Reason) -> NodeVerdict; 3] = [NodeVerdict::done, NodeVerdict::wait, NodeVerdict::block];
    const _: [fn(NodeVerdict, Timestamp) -> NodeVerdict; 2] = [NodeVerdict::until, NodeVerdict::starting_by];
    const _: fn(NodeVerdict) -> NodeVerdict = NodeVerdict::overriding_base;
}

mod sweep {
    use bailiff_guest::sweep::{Decision, Sweep, Verdict};

    use super::*;

    record!(Verdict {
        uid: String, decision: Decision, reason: Reason, overrides_base: bool, until: Option<Timestamp>,
        mark_failed: bool, mark_disrupted: bool, other: Pairs,
    });
    variants!(Decision { Remove, Wait, Keep, Refuse });
    implements!(Decision => Copy + Ord);
    implements!(super::super::Protect => Sweep);

    const _: [fn(&Pod, Reason) -> Verdict; 4] =
        [Verdict::remove, Verdict::wait, Verdict::keep, Verdict::refuse];
    const _: [fn(Verdict) -> Verdict; 3] =
        [Verdict::overriding_base, Verdict::marking_failed, Verdict::marking_disrupted];
    const _: fn(Verdict, Timestamp) -> Verdict = Verdict::until;
}
