//! Handing pods over, and what else a policy can now learn or say about them.

use std::fmt::Debug;

use bailiff_guest::deployment::{Fact, HASH_LABEL, HashSelectors, Placement, Quota, Strategy};
use bailiff_guest::eviction::Verdict;
use bailiff_guest::objects::{Budget, Pod, Timestamp, VolumeClaim};
use bailiff_guest::testing::{PodBuilder, Scene};
use bailiff_guest::{Candidate, Needs, Scope, Workload};

implements!(
    Strategy, HashSelectors, Quota, Placement
    => Fact + Clone + Debug + Default + Eq + Send + Sync + 'static
);

fn facts(strategy: Strategy, selectors: HashSelectors, quota: Quota, placement: Placement) {
    let _: [bool; 3] = [strategy.recreates, strategy.paused, placement.pinned];
    let _: [u32; 2] = [strategy.max_surge, strategy.progress_deadline_seconds];
    let _: (Vec<String>, Option<String>) = (selectors.objects, placement.needs_own_domain);
    let _: (Option<u32>, String) = (quota.room, quota.limit);
}

#[test]
fn facts_keep_their_names() {
    let names = [Strategy::NAME, HashSelectors::NAME, Quota::NAME, Placement::NAME];
    assert_eq!(names, ["strategy", "hash-selectors", "quota", "placement"]);
    assert_eq!(HASH_LABEL, "pod-template-hash");
}

const _: fn(Needs) -> Needs = Needs::fact::<Quota>;
const _: fn(Needs, &Scope) -> Needs = Needs::scope;
const _: fn(Needs, &str, &str) -> Needs = Needs::warning;

fn candidate<'a, F: Fact>(pod: Candidate<'a>) {
    let _: (Option<Timestamp>, Option<&'a str>) = (pod.drain_started(), pod.former_controller());
    let _: Option<Workload<'a>> = pod.deployment();
    let _: Result<F, &'a str> = pod.fact::<F>();
}

const _: [fn(&Pod) -> bool; 2] = [Pod::is_released, Pod::is_daemon];
const _: fn(&Pod) -> Option<Timestamp> = Pod::released_until;
const _: fn(&VolumeClaim) -> bool = VolumeClaim::is_single_writer;
const _: fn(&Budget) -> bool = Budget::is_zero;
const _: fn(&Budget, u32) -> bool = Budget::opens_with;

const _: fn(Verdict, u32) -> Verdict = Verdict::releasing;
const _: fn(&Verdict) -> Option<u32> = Verdict::release_seconds;
const _: fn(Verdict) -> Verdict = Verdict::warning;

const _: [fn(Scene) -> Scene; 2] = [Scene::in_roll, Scene::on_request];
const _: [fn(PodBuilder) -> PodBuilder; 2] = [PodBuilder::disowned, PodBuilder::released];
const _: fn(PodBuilder, Timestamp) -> PodBuilder = PodBuilder::draining_since;

fn with_facts<F: Fact + Default>(pod: PodBuilder, change: impl FnOnce(&mut F)) -> PodBuilder {
    pod.fact(change).fact_unreadable::<F>()
}
