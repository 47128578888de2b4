//! Objects that stand in for a cluster.

pub(crate) mod details;
pub(crate) mod installation;
pub(crate) mod marker;
pub(crate) mod reach;
pub(crate) mod sizes;

use details::Details;
use jiff::Timestamp;
use marker::Marker;
use serde_json::Value;

use crate::plan::model::LazyBaseline;
use crate::policy::JobPolicies;
use crate::view::{Item, Kind, Store};
use crate::{Error, Job, Policies};

/// Kinds that hand-written objects leave out of the namespace `default`, beside those of admission.
const WITHOUT_NAMESPACE: [Kind; 5] =
    [Kind::NODE, Kind::NAMESPACE, Kind::VOLUME, Kind::ATTACHMENT, Kind::CSI_NODE];

/// Kubernetes objects that stand in for a cluster.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) store: Store,
    pub(crate) details: Details,
    /// None unless the objects are known to be all that there are.
    pub(crate) marker: Option<Marker>,
    pub(crate) baseline: LazyBaseline,
    /// The kinds whose objects keep their JSON. None for all.
    with_json: Option<Vec<Kind>>,
}

impl Snapshot {
    /// A snapshot of these objects, each as for [`Self::add`].
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Result<Self, Error> {
        let mut snapshot = Self::default();
        objects.into_iter().try_for_each(|object| snapshot.add(object))?;
        Ok(snapshot)
    }

    /// An empty snapshot that keeps only what these policies see in this job, and so serves no others. For
    /// a large cluster it takes a fraction of the memory.
    pub fn only_for(job: Job<'_>, policies: &Policies) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, job, Timestamp::UNIX_EPOCH)?;
        let with_json = (!matches!(job, Job::Delete(_))).then(|| policies.kinds_with_json().collect());
        Ok(Self { with_json, ..Self::default() })
    }

    /// An empty snapshot that no policy is to see.
    pub(crate) fn without_json() -> Self {
        Self { with_json: Some(Vec::new()), ..Self::default() }
    }

    /// Takes an object as `kubectl get -o json` prints it, or as people write it: one without a UID gets
    /// one, as does an owner reference, and one without a namespace is in `default`. It replaces any earlier
    /// one of its name.
    pub fn add(&mut self, mut object: Value) -> Result<(), Error> {
        self.baseline = LazyBaseline::default();
        let kind = object["apiVersion"].as_str().zip(object["kind"].as_str());
        let kind = kind.map(|(version, name)| Kind::new(version, name).stored_as());
        let (Some(kind), Some(name)) = (kind, object["metadata"]["name"].as_str()) else {
            let why = "it lacks its apiVersion, kind or metadata.name".to_owned();
            return Err(Error::Malformed { what: "an object".to_owned(), why });
        };
        let what = format!("{} {name}", kind.name);
        let unreadable = |why| Error::Malformed { what, why };
        if Marker::is(&kind, &object) {
            self.marker = Some(Marker::read(&object).map_err(unreadable)?);
            return Ok(());
        }
        complete(&kind, &mut object["metadata"]);
        let (metadata, known) = (&object["metadata"], &self.details.pods);
        let text = |field: &str| metadata[field].as_str().unwrap_or_default();
        let namesake = || self.store.get(&kind, text("namespace"), text("name"));
        if known.contains_key(text("uid")) && namesake().is_none_or(|pod| pod.meta().uid != text("uid")) {
            return Err(unreadable("another pod has the same UID".to_owned()));
        }
        let keeps_json = self.keeps_json(&kind);
        let item = Item::from_json(&kind, &object)
            .map(|item| if keeps_json { item.with_json(&object) } else { item })
            .and_then(|item| self.details.add(&item, &object).map(|()| item));
        let mut item = item.map_err(|error| unreadable(error.to_string()))?;
        self.details.share_template(&mut item);
        if let Some(earlier) = self.store.put_listed(item).filter(|earlier| earlier.meta().uid != text("uid"))
        {
            self.details.remove(&earlier);
        }
        Ok(())
    }

    /// Takes an object as the view keeps it. The details stay as they are.
    pub(crate) fn put(&mut self, item: Item) {
        self.baseline = LazyBaseline::default();
        self.store.put(item);
    }

    pub(crate) fn remove(&mut self, item: &Item) {
        self.baseline = LazyBaseline::default();
        self.store.remove(item);
        self.details.remove(item);
    }

    /// The kind that a user's spelling names, among those that are here.
    pub(crate) fn kind(&self, spelling: &str) -> Option<Kind> {
        let spelling = spelling.to_lowercase();
        let (name, place) = spelling.split_once('.').unwrap_or((&spelling, ""));
        // A version before the group is passed over, since some kinds are stored under another.
        let groups = [Some(place), place.split_once('.').map(|(_, group)| group)];
        let is_there = |kind: &&Kind| place.is_empty() || groups.contains(&Some(kind.group()));
        let singulars = [("", ""), ("s", ""), ("es", ""), ("ies", "y")]
            .map(|(plural, singular)| name.strip_suffix(plural).map(|stem| format!("{stem}{singular}")));
        let is_meant = |kind: &&Kind| singulars.contains(&Some(kind.name.to_lowercase()));
        self.store.kinds().filter(is_there).find(is_meant).cloned()
    }

    pub(crate) fn keeps_json(&self, kind: &Kind) -> bool {
        self.with_json.as_ref().is_none_or(|kinds| kinds.contains(kind))
    }

    /// Whether an object of this kind could exist although it is not here.
    pub(crate) fn may_lack(&self, kind: &Kind) -> bool {
        self.marker.as_ref().is_none_or(|marker| !marker.covers(kind))
    }

    /// Why the objects of this kind could not be read, when the snapshot was taken.
    pub(crate) fn why_unreadable(&self, kind: &Kind) -> Option<&str> {
        self.marker.as_ref()?.unreadable.get(kind).map(String::as_str)
    }
}

fn complete(kind: &Kind, metadata: &mut Value) {
    let has_none = WITHOUT_NAMESPACE.contains(kind) || Kind::ADMISSION.contains(kind);
    let given = metadata["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    let namespace = if has_none { "" } else { given.unwrap_or("default") }.to_owned();
    give_uid(metadata, &kind.name, &namespace);
    for owner in metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten() {
        let kind = owner["kind"].as_str().unwrap_or_default().to_owned();
        give_uid(owner, &kind, if kind == Kind::NODE.name { "" } else { &namespace });
    }
    metadata["namespace"] = namespace.into();
}

fn give_uid(named: &mut Value, kind: &str, namespace: &str) {
    if let Some(fields) =
        named.as_object_mut().filter(|fields| fields.get("uid").is_none_or(|uid| uid.is_null() || uid == ""))
    {
        let name = fields.get("name").and_then(Value::as_str).unwrap_or_default();
        fields.insert("uid".to_owned(), format!("{kind}/{namespace}/{name}").into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, uid: &str) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "uid": uid}})
    }

    #[test]
    fn a_kind_is_found_by_its_singular_or_its_plural() {
        for (kind, plural) in [("Widget", "widgets"), ("Class", "classes"), ("Policy", "policies")] {
            let snapshot = Snapshot::new([object(kind, "1")]).unwrap();

            for spelling in [kind, plural] {
                assert_eq!(snapshot.kind(spelling), Some(Kind::new("v1", kind)));
            }
            assert_eq!(snapshot.kind("pods"), None);
        }
    }

    #[test]
    fn namesakes_are_told_apart_by_their_group() {
        let widget =
            |api_version| json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "a"}});
        let snapshot = Snapshot::new(["a.example/v1", "b.example/v2"].map(widget)).unwrap();

        for (spelling, api_version) in [
            ("widgets.a.example", Some("a.example/v1")),
            ("widgets.b.example", Some("b.example/v2")),
            ("Widget.v2.b.example", Some("b.example/v2")),
            ("widgets.v1.b.example", Some("b.example/v2")),
            ("widgets.c.example", None),
        ] {
            assert_eq!(snapshot.kind(spelling), api_version.map(|it| Kind::new(it, "Widget")), "{spelling}");
        }
    }

    #[test]
    fn a_later_copy_leaves_nothing_of_an_earlier_one() {
        let (mut node, mut volume) = (object("Node", "1"), object("PersistentVolume", "2"));
        let silent = json!({"type": "Ready", "status": "Unknown"});
        node["status"] = json!({"conditions": [silent], "allocatable": {"cpu": "1"}});
        volume["metadata"]["labels"] = json!({"topology.kubernetes.io/zone": "east"});
        let counts = |Snapshot { details, .. }: &Snapshot| {
            [details.silent_nodes.len(), details.allocatable.len(), details.reaches.len()]
        };

        let mut snapshot = Snapshot::new([node, volume]).unwrap();
        assert_eq!(counts(&snapshot), [1; 3]);
        snapshot.add(object("Node", "1")).unwrap();
        snapshot.add(object("PersistentVolume", "2")).unwrap();
        assert_eq!(counts(&snapshot), [0; 3]);
    }

    #[test]
    fn a_pod_keeps_its_details_when_another_object_with_its_uid_is_replaced() {
        let objects = [object("Service", "1"), object("Pod", "1"), object("Service", "2")];

        assert!(Snapshot::new(objects).unwrap().details.pods.contains_key("1"));
    }
}
