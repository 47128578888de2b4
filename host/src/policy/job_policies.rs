//! The policies as one job uses them.

use jiff::Timestamp;

use super::{Fact, Policies};
use crate::view::{Detail, Item, Kind, Query, Reader};
use crate::wit::metadata::{Lookups, Needs};
use crate::{Error, Job, Reason, wit};

/// The policies, the request, and what they need to see for it.
pub struct JobPolicies {
    pub set: Policies,
    pub request: wit::Request,
    /// For the user, as the job starts.
    pub warnings: Vec<Reason>,
    pub(super) needs: Needs,
}

impl JobPolicies {
    /// Checks all that can be before the job starts.
    pub fn new(policies: &Policies, job: Job<'_>, start: Timestamp) -> Result<Self, Error> {
        job.check()?;
        let mut request = job.request(start);
        request.grants.extend(policies.grants().iter().map(ToString::to_string));
        let (needs, warnings) = policies.needs(&request)?;
        Ok(Self { needs, warnings, set: policies.clone(), request })
    }

    pub(super) fn asks_for(&self, lookups: Lookups) -> bool {
        self.needs.lookups.intersects(lookups)
    }

    /// Whether some policy may ask for drains, and so must be shown the nodes that nothing has asked for.
    pub fn sees_idle_nodes(&self) -> bool {
        self.needs.has_idle_nodes()
    }

    /// A query for objects that the policies will be asked about.
    pub fn subjects(&self, kind: Kind) -> Query {
        Query::all(kind).with_json(self.asks_for(Lookups::OBJECT_JSON))
    }

    pub fn nodes(&self) -> Query {
        Query::all(Kind::NODE).with_json(self.asks_for(Lookups::NODE_JSON))
    }

    /// The kinds whose JSON the policies see, in a job about pods.
    pub fn kinds_with_json(&self) -> impl Iterator<Item = Kind> {
        let own = [self.subjects(Kind::POD), self.nodes()].into_iter().filter(|query| query.json);
        own.map(|query| query.kind).chain(self.listed_kinds())
    }

    /// The kinds that the lookups of most pods will lead to, beyond nodes and budgets.
    pub fn likely_kinds(&self) -> impl Iterator<Item = Kind> {
        let owners = Lookups::CONTROLLER | Lookups::OWNER_CHAIN;
        let kinds = [
            (owners, Kind::REPLICA_SET),
            (owners, Kind::STATEFUL_SET),
            (Lookups::OWNER_CHAIN, Kind::DEPLOYMENT),
            (Lookups::AUTOSCALERS, Kind::AUTOSCALER),
            (Lookups::NAMESPACE, Kind::NAMESPACE),
            (Lookups::VOLUMES, Kind::VOLUME_CLAIM),
        ];
        kinds.into_iter().filter(|(lookups, _)| self.asks_for(*lookups)).map(|(_, kind)| kind)
    }

    /// The kinds that the policies have asked for by name.
    pub fn listed_kinds(&self) -> impl Iterator<Item = Kind> {
        self.needs.kinds.iter().map(|asked| Kind::new(&asked.api_version, &asked.kind))
    }

    /// The kinds that a snapshot must hold for these policies, beyond the usual ones.
    pub fn extra_kinds(&self) -> impl Iterator<Item = Kind> {
        self.listed_kinds().chain(self.facts().into_iter().flat_map(Fact::kinds))
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        self.needs.other.iter().filter_map(|need| Fact::asked_by(need)).collect()
    }

    /// None while they are being read.
    pub fn attachments(&self, view: &Reader<'_>, node: &str) -> Option<Result<Vec<wit::Attachment>, String>> {
        if !self.asks_for(Lookups::ATTACHMENTS) {
            return Some(Err("no policy asked for them".to_owned()));
        }
        let on_node = |item: &Item| match item.detail()? {
            Detail::Attachment(attachment) if attachment.node_name == node => Some(attachment.clone()),
            _ => None,
        };
        let all = view.read(&Query::all(Kind::ATTACHMENT))?;
        Some(all.map(|all| all.iter().filter_map(on_node).collect()).map_err(|why| why.message.clone()))
    }
}
