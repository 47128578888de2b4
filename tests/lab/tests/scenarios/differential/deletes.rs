//! A run of deletes goes to one twin as plain requests and to the other through Bailiff. After each, the
//! twins must be the same, and Bailiff must have told the grace that the server gave.

use std::collections::BTreeMap;

use bailiff_host::{Cascade, Change, Conclusion, Delete, DryRun, Grace, Objects, Pick};
use bailiff_lab::*;
use fastrand::Rng;
use jiff::Timestamp;

use super::{FINALIZER, NODE, Rig, compare};

const DEFAULT_CASES: u64 = 200;
const CONFIG_MAP: Kind = Kind::namespaced("v1", "configmaps");
/// A grace that is only asked for once it has run out. The others are 0, 1, or outlast a case.
const OVERDUE: u32 = 2;

/// How the server settles the grace of a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Missing,
    NotGraceful,
    NothingToStop,
    OwnGrace,
    AskedGrace,
    OnlyFinalizersRemain,
    NeverExtended,
    Shortened,
    ShortenedIntoThePast,
    ShortenedToNothing,
}

const RULES: usize = Rule::ShortenedToNothing as usize + 1;

#[derive(Debug)]
struct Case {
    is_pod: bool,
    own_grace: u32,
    is_scheduled: bool,
    is_mirror: bool,
    has_finalizer: bool,
    steps: Vec<Step>,
}

#[derive(Debug)]
struct Step {
    /// The phase that a pod ends in just before.
    finishes: Option<&'static str>,
    grace: Option<u32>,
    force: bool,
    cascade: Cascade,
    is_dry_run: bool,
}

impl Case {
    fn from_seed(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let is_pod = !rng.one_in(8);
        let is_scheduled = !rng.one_in(10);
        let steps = rng.usize(2..=4);
        Self {
            is_pod,
            own_grace: rng.pick(&[0, 300, 300, 300, 300]),
            is_scheduled,
            is_mirror: is_pod && is_scheduled && rng.one_in(12),
            has_finalizer: rng.one_in(3),
            steps: (0..steps).map(|_| Step::random(rng)).collect(),
        }
    }

    fn kind(&self) -> Kind {
        if self.is_pod { Kind::POD } else { CONFIG_MAP }
    }

    fn manifest(&self, home: &str, name: &str) -> Value {
        let mut manifest = if self.is_pod {
            let mut twin = pod(name).label("app", "twin").grace(self.own_grace).ignored_by_kubelet();
            if self.is_scheduled {
                twin = twin.on(NODE);
            }
            Value::from(if self.is_mirror { twin.mirror() } else { twin })
        } else {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
        };
        manifest["metadata"]["namespace"] = json!(home);
        if self.has_finalizer {
            manifest["metadata"]["finalizers"] = json!([FINALIZER]);
        }
        manifest
    }

    /// The grace that the server's twin is asked for. These are all the differences on purpose.
    fn grace_for_the_server(&self, step: &Step) -> Option<u32> {
        match step.grace {
            // A mirror pod has nothing of its own to stop.
            _ if self.is_mirror => Some(0),
            // As with kubectl, only force means no grace.
            _ if step.force => Some(0),
            Some(0) => Some(1),
            grace => grace,
        }
    }

    fn rule(&self, before: Option<&Object>, asked: Option<u32>) -> Rule {
        let Some(before) = before else { return Rule::Missing };
        match (stored_grace(before), asked) {
            _ if !self.is_pod => Rule::NotGraceful,
            (None, _) if !self.is_scheduled || before.phase() != "Pending" => Rule::NothingToStop,
            (None, None) => Rule::OwnGrace,
            (None, Some(_)) => Rule::AskedGrace,
            (Some(0), _) => Rule::OnlyFinalizersRemain,
            (Some(stored), asked) if asked.is_none_or(|asked| asked >= stored) => Rule::NeverExtended,
            (Some(_), Some(0)) => Rule::ShortenedToNothing,
            (Some(_), Some(OVERDUE)) => Rule::ShortenedIntoThePast,
            (Some(_), _) => Rule::Shortened,
        }
    }
}

impl Step {
    fn random(rng: &mut Rng) -> Self {
        use Cascade::{Background, Foreground, Orphan};
        let force = rng.one_in(8);
        let grace = if force {
            rng.pick(&[None, Some(0)])
        } else if rng.one_in(4) {
            None
        } else {
            Some(rng.pick(&[0, 1, OVERDUE, 100, 100, 300, 600, 1000]))
        };
        Self {
            finishes: rng.one_in(10).then(|| rng.pick(&["Succeeded", "Failed"])),
            grace,
            force,
            cascade: rng.pick(&[Background, Background, Background, Background, Foreground, Orphan]),
            is_dry_run: rng.one_in(10),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn deletes_get_the_grace_that_the_server_gives() {
    let rig = Rig::start().await;

    let runs = rig
        .run_cases(DEFAULT_CASES, async |home: &str, seed: u64| {
            let case = Case::from_seed(seed);
            let keys = [
                rig.lab.create(case.manifest(home, "by-server")).await.key(),
                rig.lab.create(case.manifest(home, "by-bailiff")).await.key(),
            ];
            let rules = take_steps(&rig, &case, &keys).await;
            for key in &keys {
                rig.discard(case.kind(), key).await;
            }
            rules.map_err(|why| format!("{case:?}\n{why}"))
        })
        .await;

    let mut reached = BTreeMap::<Rule, usize>::new();
    for rule in runs.iter().flatten() {
        *reached.entry(*rule).or_default() += 1;
    }
    eprintln!("{} runs agree: {reached:?}", runs.len());
    if runs.len() as u64 >= DEFAULT_CASES {
        assert_eq!(reached.len(), RULES, "a rule was missed: {reached:?}");
    }
}

/// Returns the rule that each delete met.
async fn take_steps(rig: &Rig, case: &Case, keys: &[String; 2]) -> Result<Vec<Rule>, String> {
    let [theirs, ours] = keys;
    let (lab, kind) = (&rig.lab, case.kind());
    let mut rules = Vec::new();
    for step in &case.steps {
        let mut before = lab.find(kind, theirs).await;
        if let Some(phase) = step.finishes.filter(|_| case.is_pod && before.is_some()) {
            lab.patch_status(kind, ours, json!({"phase": phase})).await;
            before = Some(lab.patch_status(kind, theirs, json!({"phase": phase})).await);
        }
        let asked = case.grace_for_the_server(step);
        let rule = case.rule(before.as_ref(), asked);
        if rule == Rule::ShortenedIntoThePast {
            // Ours was deleted second, so its time runs out last.
            let due = began(&lab.get(kind, ours).await) + i64::from(OVERDUE);
            wait_until("the shorter grace has run out", async || Timestamp::now().as_second() >= due).await;
        }

        let granted = by_server(lab, kind, theirs, step, asked).await;
        let context = |why: String| format!("at step {} ({rule:?}): {why}", rules.len());
        let (conclusion, told) = by_bailiff(rig, case, ours, step).await.map_err(context)?;

        // The grace of a kind that has none is only worth telling if one was asked for.
        let worth_telling = granted.filter(|_| case.is_pod || step.grace.is_some());
        let expected = json!({
            "done": granted.is_some(),
            "grace": worth_telling.map(|granted| (step.grace, granted)),
            "object": rig.likeness(kind, theirs).await,
        });
        let actual = json!({
            "done": conclusion == Conclusion::Done,
            "grace": told.as_ref().map(|told| (told.asked_seconds, told.granted_seconds)),
            "object": rig.likeness(kind, ours).await,
        });
        compare(&expected, &actual).map_err(context)?;
        if let Some(told) = told.filter(|told| !explains(&told.reason.code, rule, case)) {
            return Err(context(format!("the reason {} does not explain the grace", told.reason.code)));
        }
        rules.push(rule);
        if rule == Rule::Missing {
            break;
        }
    }
    Ok(rules)
}

fn explains(code: &str, rule: Rule, case: &Case) -> bool {
    match rule {
        _ if case.is_mirror => code == "mirror",
        Rule::Missing => false,
        Rule::NotGraceful => code == "not-graceful",
        Rule::NothingToStop => matches!(code, "finished" | "unscheduled"),
        Rule::OwnGrace => code == "own-grace",
        Rule::AskedGrace => matches!(code, "asked-grace" | "least-grace" | "forced"),
        Rule::OnlyFinalizersRemain | Rule::NeverExtended => code == "already-terminating",
        Rule::Shortened | Rule::ShortenedIntoThePast => code == "shortened",
        Rule::ShortenedToNothing => code == "forced",
    }
}

/// The grace that the server gives, or None if there is no such object.
async fn by_server(lab: &Lab, kind: Kind, key: &str, step: &Step, grace: Option<u32>) -> Option<u32> {
    let propagation = match step.cascade {
        Cascade::Foreground => "Foreground",
        Cascade::Orphan => "Orphan",
        _ => "Background",
    };
    let options = json!({
        "gracePeriodSeconds": grace,
        "propagationPolicy": propagation,
        "dryRun": step.is_dry_run.then_some(["All"]),
    });
    match lab.request(Method::DELETE, &kind.path(key), Some(options)).await {
        Ok(reply) => Some(stored_grace(&reply).unwrap_or(0)),
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        Err(error) => panic!("cannot delete {key}: {error}"),
    }
}

async fn by_bailiff(
    rig: &Rig,
    case: &Case,
    key: &str,
    step: &Step,
) -> Result<(Conclusion, Option<Grace>), String> {
    let (home, name) = key.split_once('/').expect("a twin has a namespace");
    let kind = if case.is_pod { "pod" } else { "configmap" };
    let mut delete = Delete::new([Objects::new(kind, home, Pick::names([name]))]);
    delete.grace_seconds = step.grace;
    delete.force = step.force;
    delete.cascade = step.cascade;
    delete.dry_run = if step.is_dry_run { DryRun::Server } else { DryRun::None };
    delete.wait = false;
    delete.timeout = Some(secs(60));

    let mut run = rig.cluster.delete(delete, &rig.policies);
    let mut told = None;
    while let Some(event) = run.next_event().await {
        if let Change::Grace(grace) = event.change {
            told = Some(grace);
        }
    }
    let report = run.report().await.map_err(|error| error.to_string())?;
    Ok((report.conclusion, told))
}

fn stored_grace(object: &Object) -> Option<u32> {
    object["metadata"]["deletionGracePeriodSeconds"].as_u64()?.try_into().ok()
}

/// The second of an object's first delete. Its `deletionTimestamp` is the deadline.
fn began(object: &Object) -> i64 {
    let deadline = object["metadata"]["deletionTimestamp"].as_str().expect("it is terminating");
    deadline.parse::<Timestamp>().unwrap().as_second() - i64::from(stored_grace(object).unwrap_or(0))
}
