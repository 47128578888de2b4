//! Makes one ruling of the verdicts that the policies gave for one subject.

use std::cmp::Reverse;
use std::ops::Deref;

use super::any_verdict::{AnyVerdict, RELEASE, WARN};
use super::{Author, Fault, PolicyError};
use crate::Reason;
use crate::wit::{self, deletion, drain, eviction, selection, sweep};

/// A value, and the policy that answers for it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Attributed<T> {
    pub by: Author,
    pub value: T,
}

impl<T> Deref for Attributed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Attributed<T> {
    /// Another value that the same policy answers for.
    fn attribute<U>(&self, value: U) -> Attributed<U> {
        Attributed { by: self.by.clone(), value }
    }

    pub fn explain(&self, reason: &wit::Reason) -> Reason {
        let wit::Reason { code, message, remedy } = reason.clone();
        Reason { policy: Some(self.by.name.clone()), code, message, remedy }
    }
}

impl<V: AnyVerdict> Attributed<V> {
    fn why(&self) -> Reason {
        self.explain(self.value.reason())
    }
}

/// The base's verdict for one subject, and those of the added policies that did not abstain.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Opinions<V> {
    pub base: Attributed<V>,
    pub added: Vec<Attributed<V>>,
}

impl<V: AnyVerdict> Opinions<V> {
    fn all(&self) -> impl DoubleEndedIterator<Item = &Attributed<V>> {
        std::iter::once(&self.base).chain(&self.added)
    }

    /// The verdicts that have a say in one matter, with what they say. The base has none where an added
    /// policy that speaks to the matter overrides it.
    fn opinions_on<'a, T>(&'a self, matter: impl Fn(&'a V) -> Option<T>) -> Vec<(&'a Attributed<V>, T)> {
        let is_overridden = self.added.iter().any(|added| added.overrides_base() && matter(added).is_some());
        let counted = self.all().skip(usize::from(is_overridden));
        counted.filter_map(|opinion| Some((opinion, matter(opinion)?))).collect()
    }

    /// The strictest of those. A tie goes to the base, then to the first by name.
    fn strictest<'a, T: Ord + Copy>(
        &'a self,
        matter: impl Fn(&'a V) -> Option<T>,
    ) -> Option<(&'a Attributed<V>, T)> {
        self.opinions_on(matter).into_iter().rev().max_by_key(|(_, value)| *value)
    }

    fn deciding(&self, strictness: impl Fn(&V) -> u8) -> &Attributed<V> {
        self.strictest(|verdict| Some(strictness(verdict))).map_or(&self.base, |(opinion, _)| opinion)
    }

    /// The one value that all who have a say agree on.
    fn agreed<'a, T: PartialEq + Clone + 'a>(
        &'a self,
        subject: &wit::Meta,
        what: &str,
        matter: impl Fn(&'a V) -> Option<&'a T>,
    ) -> Result<Option<Attributed<T>>, PolicyError> {
        let opinions = self.opinions_on(matter);
        let Some((first, value)) = opinions.first() else { return Ok(None) };
        match opinions.iter().find(|(_, other)| other != value) {
            None => Ok(Some(first.attribute((*value).clone()))),
            Some((second, _)) => {
                let Author { name, digest } = &first.by;
                let conflict =
                    format!("it and policy {name} ({digest}) ask for different {what} for {subject}");
                Err(second.by.fail(Fault::Nonsense(conflict)))
            }
        }
    }

    fn earliest(&self, until: impl Fn(&V) -> Option<i64>) -> Option<i64> {
        self.all().filter_map(|opinion| until(opinion)).min()
    }
}

/// A decision, with the reason and the wake time that go with it.
#[derive(Clone, Debug)]
pub struct Ruling<D> {
    pub decision: Attributed<D>,
    pub reason: Reason,
    pub until: Option<i64>,
}

macro_rules! ruling {
    ($opinions:expr) => {{
        let deciding = $opinions.deciding(|verdict| verdict.decision as u8);
        let until = $opinions.earliest(|verdict| verdict.until);
        Ruling { decision: deciding.attribute(deciding.decision), reason: deciding.why(), until }
    }};
}

#[derive(Clone, Debug)]
pub struct EvictionRuling {
    pub ruling: Ruling<eviction::Decision>,
    pub rank: i32,
    pub claims: Vec<Attributed<eviction::Claim>>,
    pub preparation: Option<Attributed<eviction::Preparation>>,
    /// How many seconds its replacement gets, if it is to be released first.
    pub release: Option<Attributed<u32>>,
    /// The policy that has the pod deleted past its budgets, and why.
    pub bypass: Option<Attributed<Reason>>,
    pub warnings: Vec<Reason>,
}

impl Opinions<eviction::Verdict> {
    fn release(&self, subject: &wit::Meta) -> Result<Option<Attributed<u32>>, PolicyError> {
        let wish = self
            .agreed(subject, "releases", |verdict| verdict.other.iter().find(|(name, _)| name == RELEASE))?;
        let Some(Attributed { by, value: (_, seconds) }) = wish else { return Ok(None) };
        match seconds.parse() {
            Ok(value) => Ok(Some(Attributed { by, value })),
            Err(_) => {
                Err(by.fail(Fault::Nonsense(format!("its release of {subject} gives no number of seconds"))))
            }
        }
    }

    pub fn combine(&self, subject: &wit::Meta) -> Result<EvictionRuling, PolicyError> {
        let may_bypass =
            std::iter::once(&self.base).chain(self.added.iter().filter(|added| added.overrides_base));
        let bypass = may_bypass
            .into_iter()
            .find(|opinion| opinion.bypass_budget)
            .map(|opinion| opinion.attribute(opinion.why()));
        let claims = self
            .all()
            .flat_map(|opinion| opinion.claims.iter().map(|claim| opinion.attribute(claim.clone())));
        let is_waived =
            |claim: &eviction::Claim| bypass.is_some() && matches!(claim.usage, eviction::Usage::Budget(_));
        let preparation = self.agreed(subject, "preparations", |verdict| verdict.preparation.as_ref())?;
        let release = self.release(subject)?;
        if let (Some(_), Some(release)) = (&preparation, &release) {
            let conflict = format!("it asks for the release of {subject}, for which a scale-up is asked too");
            return Err(release.by.fail(Fault::Nonsense(conflict)));
        }
        Ok(EvictionRuling {
            ruling: ruling!(self),
            rank: self.strictest(|verdict| verdict.rank).map_or(0, |(_, rank)| rank),
            claims: claims.filter(|claim| !is_waived(claim)).collect(),
            preparation,
            release,
            bypass,
            warnings: self
                .all()
                .filter(|it| it.other.iter().any(|(name, _)| name == WARN))
                .map(Attributed::why)
                .collect(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct DeletionRuling {
    pub refusal: Option<Reason>,
    /// None means the object's own.
    pub grace: Attributed<Option<u32>>,
    /// Why it gets that grace.
    pub reason: Reason,
    pub steps: Attributed<Vec<deletion::Step>>,
}

impl Opinions<deletion::Verdict> {
    pub fn combine(
        &self,
        subject: &wit::Meta,
        own_grace: u32,
        cascade: Option<wit::Cascade>,
    ) -> Result<DeletionRuling, PolicyError> {
        let refusing = self.deciding(|verdict| verdict.refuse.into());
        // Only from the base does no grace stand for the object's own.
        let seconds = |verdict: &deletion::Verdict| {
            verdict.grace_seconds.or_else(|| std::ptr::eq(verdict, &self.base.value).then_some(own_grace))
        };
        let granting = self.strictest(seconds).map_or(&self.base, |(opinion, _)| opinion);
        let steps =
            self.agreed(subject, "steps", |verdict| Some(&verdict.steps).filter(|steps| !steps.is_empty()))?;
        let propagation = match cascade {
            Some(wit::Cascade::Orphan) => deletion::Propagation::Orphan,
            Some(wit::Cascade::Foreground) => deletion::Propagation::Foreground,
            _ => deletion::Propagation::Background,
        };
        let plain_delete = || self.base.attribute(vec![deletion::Step::Delete(propagation)]);
        Ok(DeletionRuling {
            refusal: refusing.refuse.then(|| refusing.why()),
            grace: granting.attribute(granting.grace_seconds),
            reason: granting.why(),
            steps: steps.unwrap_or_else(plain_delete),
        })
    }
}

#[derive(Clone, Debug)]
pub struct DrainRuling {
    pub ruling: Ruling<drain::Decision>,
    pub wave: i32,
    pub warnings: Vec<Reason>,
}

impl Opinions<drain::Verdict> {
    pub fn combine(&self) -> DrainRuling {
        let ruling = ruling!(self);
        let agreeing = self.all().filter(|opinion| opinion.decision == *ruling.decision);
        // A base with no opinion means wave 0, which an added policy must not undercut by accident.
        let wave =
            |verdict: &drain::Verdict| verdict.wave.or(std::ptr::eq(verdict, &self.base.value).then_some(0));
        DrainRuling {
            wave: self.strictest(wave).map_or(0, |(_, wave)| wave),
            warnings: agreeing
                .flat_map(|opinion| opinion.warnings.iter().map(|warning| opinion.explain(warning)))
                .collect(),
            ruling,
        }
    }
}

#[derive(Clone, Debug)]
pub struct NodeRuling {
    pub ruling: Ruling<drain::NodeDecision>,
    pub start_by: Option<Attributed<i64>>,
}

impl Opinions<drain::NodeVerdict> {
    pub fn combine(&self) -> NodeRuling {
        let starts = self.all().filter_map(|opinion| Some(opinion.attribute(opinion.start_by?)));
        NodeRuling { ruling: ruling!(self), start_by: starts.min_by_key(|start| start.value) }
    }
}

#[derive(Clone, Debug)]
pub struct SweepRuling {
    pub ruling: Ruling<sweep::Decision>,
    pub mark_failed: bool,
    pub mark_disrupted: bool,
}

impl Opinions<sweep::Verdict> {
    pub fn combine(&self) -> SweepRuling {
        SweepRuling {
            ruling: ruling!(self),
            mark_failed: self.all().any(|opinion| opinion.mark_failed),
            mark_disrupted: self.all().any(|opinion| opinion.mark_disrupted),
        }
    }
}

#[derive(Clone, Debug)]
pub struct SelectionRuling {
    pub ruling: Ruling<selection::Decision>,
    /// The added policies' rank, then the base's.
    pub rank: (i32, i32),
    pub claims: Vec<Attributed<selection::Claim>>,
    /// The most urgent. One that is withheld counts only where there is no other.
    pub ask: Option<Attributed<selection::Ask>>,
}

impl Opinions<selection::Verdict> {
    pub fn combine(&self) -> SelectionRuling {
        let added_rank = self.added.iter().filter_map(|opinion| opinion.rank).max();
        let claims = self
            .all()
            .flat_map(|opinion| opinion.claims.iter().map(|claim| opinion.attribute(claim.clone())));
        let asks = self.all().filter_map(|opinion| Some(opinion.attribute(opinion.ask.clone()?)));
        SelectionRuling {
            ruling: ruling!(self),
            rank: (added_rank.unwrap_or(0), self.base.rank.unwrap_or(0)),
            claims: claims.collect(),
            ask: asks
                .min_by_key(|ask| (ask.withheld, ask.deadline.unwrap_or(i64::MAX), Reverse(ask.priority))),
        }
    }
}

#[cfg(test)]
mod tests;
