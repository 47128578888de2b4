//! Whole kinds of objects, indexed so that they answer any query as a server would.

mod census;
mod shelf;
mod stored;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use census::Group;
use census::{Census, Censuses};
use shelf::{IN_ORDER, Shelf};
pub use stored::Stored;

use super::filing::{self, Heading, heading};
use super::{Budget, Item, Kind, Pod, Query, Selector, Unreadable};
use crate::Subject;
use crate::wit::Meta;

/// On the shelf of a kind, each object is filed under this as well as in order.
const BY_NAME: Heading = IN_ORDER + 1;

/// Something that pods are looked up by.
#[derive(Hash)]
enum Index<'a> {
    Label { namespace: &'a str, key: &'a str, value: &'a str },
    Node(&'a str),
    Controller(&'a str),
    Claim { namespace: &'a str, name: &'a str },
}

/// A pod is filed under each of these.
fn pod_headings(pod: &Stored) -> impl Iterator<Item = Heading> {
    let meta = pod.common_meta();
    let labels =
        meta.labels.iter().map(|(key, value)| Index::Label { namespace: &meta.namespace, key, value });
    labels
        .chain([Index::Node(pod.node_name().unwrap_or_default())])
        .chain(meta.controller_uid().map(Index::Controller))
        .chain(pod.claims().map(|name| Index::Claim { namespace: &meta.namespace, name }))
        .map(heading)
}

fn file(index: &mut Shelf, stored: &Arc<Stored>) {
    if stored.common().is_some() {
        pod_headings(stored).for_each(|heading| index.insert(heading, stored));
    } else if let Some(budget) = stored.item().budget()
        && let Some(heading) =
            filing::choose(&filing::of_budget(budget), |it| index.under(it).next().is_none())
    {
        index.insert(heading, stored);
    }
}

fn unfile(index: &mut Shelf, stored: &Arc<Stored>) {
    if stored.common().is_some() {
        pod_headings(stored).for_each(|heading| index.remove(heading, stored));
    } else if let Some(budget) = stored.item().budget() {
        filing::of_budget(budget).into_iter().for_each(|heading| index.remove(heading, stored));
    }
}

/// A changed pod keeps most of its headings, and under those it only takes the place of what it was.
fn refile(index: &mut Shelf, before: &Arc<Stored>, after: &Arc<Stored>) {
    if after.common().is_some() {
        let headings: Vec<_> = pod_headings(after).collect();
        pod_headings(before).filter(|it| !headings.contains(it)).for_each(|it| index.remove(it, before));
        headings.into_iter().for_each(|heading| index.insert(heading, after));
    } else {
        unfile(index, before);
        file(index, after);
    }
}

/// By namespace and name, as a server lists them. The index has them in no such order.
fn whole<'a>(pods: impl IntoIterator<Item = &'a Arc<Stored>>) -> Vec<&'a Arc<Pod>> {
    let mut pods: Vec<_> = pods.into_iter().filter_map(|stored| stored.pod()).collect();
    pods.sort_by_key(|pod| (&pod.meta.namespace, &pod.meta.name));
    pods
}

/// A copy is cheap, and so is changing it.
#[derive(Debug, Default)]
pub struct Store {
    kinds: BTreeMap<Kind, Shelf>,
    /// Of pods and budgets. It is built when first needed, which is much quicker than object by object.
    index: OnceLock<Shelf>,
    censuses: Mutex<Censuses>,
    /// The pod that was last split.
    sibling: Option<Arc<Stored>>,
}

impl Clone for Store {
    /// Builds the index, so that not every copy has to.
    fn clone(&self) -> Self {
        let (kinds, index) = (self.kinds.clone(), self.index().clone().into());
        Self { kinds, index, censuses: Mutex::new(self.censuses().clone()), sibling: None }
    }
}

impl Store {
    /// Returns the object that had the name before.
    pub fn put(&mut self, item: Item) -> Option<Item> {
        self.shelve(item.kind(), Arc::new(Stored::Whole(item)))
    }

    /// The same, but a pod shares memory with the one before it, which in a list is mostly its sibling.
    pub fn put_listed(&mut self, item: Item) -> Option<Item> {
        let Item::Pod(pod) = item else { return self.put(item) };
        let stored = Arc::new(Stored::split(Arc::unwrap_or_clone(pod), self.sibling.as_deref()));
        self.sibling = Some(stored.clone());
        self.shelve(Kind::POD, stored)
    }

    fn shelve(&mut self, kind: Kind, stored: Arc<Stored>) -> Option<Item> {
        let shelf = self.kinds.entry(kind).or_default();
        let before = shelf.get(BY_NAME, &stored.common_meta().namespace, stored.name()).cloned();
        shelf.insert(IN_ORDER, &stored);
        shelf.insert(BY_NAME, &stored);
        if let Some(index) = self.index.get_mut() {
            match &before {
                Some(before) => refile(index, before, &stored),
                None => file(index, &stored),
            }
        }
        if let Some(before) = &before {
            self.censuses_mut().count(before, -1);
        }
        self.censuses_mut().count(&stored, 1);
        before.map(|before| before.item().clone())
    }

    /// Takes out whatever has this object's name.
    pub fn remove(&mut self, item: &Item) -> Option<Item> {
        self.unshelve(&item.kind(), &item.meta().namespace, &item.meta().name)
    }

    fn unshelve(&mut self, kind: &Kind, namespace: &str, name: &str) -> Option<Item> {
        let shelf = self.kinds.get_mut(kind)?;
        let before = shelf.get(BY_NAME, namespace, name)?.clone();
        shelf.remove(IN_ORDER, &before);
        shelf.remove(BY_NAME, &before);
        if let Some(index) = self.index.get_mut() {
            unfile(index, &before);
        }
        self.censuses_mut().count(&before, -1);
        Some(before.item().clone())
    }

    fn censuses(&self) -> MutexGuard<'_, Censuses> {
        self.censuses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn censuses_mut(&mut self) -> &mut Censuses {
        self.censuses.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&mut self, kind: &Kind) {
        *self.censuses_mut() = Censuses::default();
        if let (Some(shelf), Some(index)) = (self.kinds.remove(kind), self.index.get_mut()) {
            shelf.under(IN_ORDER).for_each(|stored| unfile(index, stored));
        }
    }

    fn index(&self) -> &Shelf {
        self.index.get_or_init(|| {
            let pods = self.stored(&Kind::POD);
            let mut index = Shelf::of(pods.flat_map(|pod| pod_headings(pod).map(move |it| (it, pod))));
            self.stored(&Kind::BUDGET).for_each(|budget| file(&mut index, budget));
            index
        })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.keys()
    }

    /// The namespace is ignored for an object that has none.
    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Option<&Item> {
        let shelf = self.kinds.get(kind)?;
        shelf
            .get(BY_NAME, namespace, name)
            .or_else(|| shelf.get(BY_NAME, "", name))
            .map(|stored| stored.item())
    }

    /// Whatever has this object's name, even with another UID.
    pub fn find(&self, object: &Subject) -> Option<&Item> {
        let namespace = object.namespace.as_deref().unwrap_or_default();
        self.get(&Kind::new(&object.api_version, &object.kind), namespace, &object.name)
    }

    /// This very pod as it is now, and not a namesake.
    pub fn current(&self, pod: &Meta) -> Option<&Arc<Pod>> {
        self.get(&Kind::POD, &pod.namespace, &pod.name)?.pod().filter(|found| found.meta.uid == pod.uid)
    }

    pub fn controller_of(&self, owned: &Meta) -> Option<&Item> {
        let owner = owned.controller.as_ref()?;
        let found = self.get(&Kind::new(&owner.api_version, &owner.kind), &owned.namespace, &owner.name);
        found.filter(|found| found.meta().uid == owner.uid)
    }

    /// For the pods of a large snapshot, [`Self::stored`] takes much less memory.
    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Item> + use<'_> {
        self.stored(kind).map(|stored| stored.item())
    }

    pub fn stored(&self, kind: &Kind) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        self.kinds.get(kind).into_iter().flat_map(|shelf| shelf.under(IN_ORDER))
    }

    pub fn in_namespace(&self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &Item> + use<'_> {
        self.stored_in(kind, namespace).map(|stored| stored.item())
    }

    fn stored_in(&self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        self.kinds.get(kind).map(|shelf| shelf.in_namespace(namespace)).into_iter().flatten()
    }

    /// With the empty name, those that have no node.
    pub fn pods_on<'a>(&'a self, node: &str) -> Vec<&'a Arc<Pod>> {
        let pods = self.index().under(heading(Index::Node(node)));
        whole(pods.filter(|pod| pod.node_name().unwrap_or_default() == node))
    }

    pub fn pods_of<'a>(&'a self, controller: &str) -> Vec<&'a Arc<Pod>> {
        whole(self.stored_of(controller))
    }

    /// In no particular order, as are those of [`Self::select_stored`] and [`Self::members`].
    pub fn stored_of<'a>(&'a self, controller: &str) -> Vec<&'a Arc<Stored>> {
        let pods = self.index().under(heading(Index::Controller(controller)));
        pods.filter(|pod| pod.common_meta().controller_uid() == Some(controller)).collect()
    }

    pub fn select<'a>(&'a self, namespace: &str, selector: &Selector) -> Vec<&'a Arc<Pod>> {
        whole(self.select_stored(namespace, selector))
    }

    pub fn pods_under(&self, budget: &Budget) -> Vec<&Arc<Pod>> {
        let select = |selector| self.select(&budget.meta.namespace, selector);
        budget.selector.as_ref().map(select).unwrap_or_default()
    }

    pub fn select_stored<'a>(&'a self, namespace: &str, selector: &Selector) -> Vec<&'a Arc<Stored>> {
        let matches = |pod: &&Arc<Stored>| {
            pod.common_meta().namespace == namespace && selector.matches(pod.common_meta())
        };
        let labels = selector.required_labels().map(|(key, value)| Index::Label { namespace, key, value });
        let lists: Vec<_> = labels.map(|label| self.index().under(heading(label))).collect();
        // They are walked side by side, so that a label which every pod has costs no more than a rare one.
        let mut walks = lists.clone();
        let shortest =
            (0..lists.len()).cycle().find(|&place| lists.len() == 1 || walks[place].next().is_none());
        match shortest {
            Some(place) => lists[place].clone().filter(matches).collect(),
            None => self.stored_in(&Kind::POD, namespace).filter(matches).collect(),
        }
    }

    /// The pods that mount this PersistentVolumeClaim.
    pub fn pods_claiming<'a>(&'a self, namespace: &str, name: &str) -> Vec<&'a Arc<Pod>> {
        let pods = self.index().under(heading(Index::Claim { namespace, name }));
        whole(
            pods.filter(|pod| pod.common_meta().namespace == namespace && pod.claims().any(|it| it == name)),
        )
    }

    pub fn members<'a>(&'a self, group: &Group) -> Vec<&'a Arc<Stored>> {
        match group {
            Group::Controlled(controller) => self.stored_of(controller),
            Group::Selected { namespace, selector } => self.select_stored(namespace, selector),
        }
    }

    pub fn pods_in<'a>(&'a self, group: &Group) -> Vec<&'a Arc<Pod>> {
        whole(self.members(group))
    }

    /// Only the first look at a group goes through its pods.
    pub fn census(&self, group: Group) -> Arc<Census> {
        self.censuses().get(group, |group| self.members(group))
    }

    /// Takes the census of these groups once, for all the copies that are made from now on.
    pub fn share_censuses(&mut self, groups: Vec<Group>) {
        groups.into_iter().for_each(|group| drop(self.census(group)));
        self.censuses_mut().share();
    }

    /// By name.
    pub fn budgets_of<'a>(&'a self, pod: &Meta) -> Vec<&'a Arc<Budget>> {
        let filed = filing::offered(&pod.namespace, pod).flat_map(|heading| self.index().under(heading));
        let mut budgets: Vec<_> =
            filed.filter_map(|stored| stored.item().budget()).filter(|budget| budget.covers(pod)).collect();
        budgets.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        budgets
    }

    pub fn answer(&self, query: &Query) -> Result<Vec<Item>, Unreadable> {
        let (kind, selector) = (&query.kind, query.selector()?);
        let pods = |pods: Vec<&Arc<Pod>>| pods.into_iter().cloned().map(Item::Pod).collect();
        let mut items: Vec<_> = match (&query.name, &query.node, &query.namespace) {
            (Some(name), _, Some(namespace)) => {
                self.get(kind, namespace, name).into_iter().cloned().collect()
            }
            (Some(name), ..) if *kind == Kind::NODE => {
                self.get(kind, "", name).into_iter().cloned().collect()
            }
            (_, Some(node), _) => pods(self.pods_on(node)),
            (_, _, Some(namespace)) if *kind == Kind::POD => pods(self.select(namespace, &selector)),
            (_, _, Some(namespace)) => {
                self.in_namespace(kind, "").chain(self.in_namespace(kind, namespace)).cloned().collect()
            }
            _ => self.all(kind).cloned().collect(),
        };
        items.retain(|item| query.covers(&selector, item));
        Ok(items.into_iter().map(|item| query.shape(item)).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_indexes_answer_as_a_scan_would_through_any_changes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pick = move |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let mut store = Store::default();
        let mut copies = Vec::new();
        let names = |store: &Store| -> Vec<_> { store.all(&Kind::POD).map(|it| it.meta().clone()).collect() };
        for step in 0..2000 {
            if step % 500 == 499 {
                store.share_censuses(vec![Group::Controlled("c".to_owned())]);
                copies.push((store.clone(), names(&store)));
            }
            let labels = json!({"app": pick(&["a", "b"]), pick(&["tier", "zone"]): pick(&["x", "y"])});
            let metadata = json!({
                "namespace": pick(&["n", "n-1"]),
                "name": pick(&["1", "2", "3"]),
                "labels": labels,
                "ownerReferences": [{"uid": pick(&["c", "d"]), "controller": true}],
            });
            let pod = json!({"metadata": metadata, "spec": {"nodeName": pick(&["", "k", "l"])}});
            let pod = Item::from_json(&Kind::POD, &pod).unwrap();
            if pick(&["put", "put", "remove"]) == "put" {
                store.put_listed(pod);
            } else {
                store.remove(&pod);
            }

            let labels = pick(&["", "app=a", "app=b,tier=x", "app in (a,b),!zone"]).to_owned();
            let query = Query::all(Kind::POD).in_namespace(pick(&["", "n"])).labelled(Some(labels));
            let query = if pick(&["any", "one"]) == "one" { query.on_node(pick(&["", "k"])) } else { query };
            let selector = query.selector().unwrap();
            let scanned = store.all(&Kind::POD).filter(|pod| query.covers(&selector, pod));
            let answered = store.answer(&query).unwrap();
            assert!(answered.iter().map(Item::meta).eq(scanned.map(Item::meta)), "{query:?}");

            let group = Group::selected("n", &selector);
            let (census, pods) = (store.census(group.clone()), store.members(&group));
            assert_eq!((census.pods, census.active), (pods.len(), pods.len()));
            let on_node = store.stored_of("c").iter().filter(|pod| pod.node_name() == Some("k")).count();
            assert_eq!(store.census(Group::Controlled("c".to_owned())).staying_on("k"), on_node);
        }
        for (copy, as_it_was) in &copies {
            assert_eq!(names(copy), *as_it_was);
        }
    }

    #[test]
    fn a_pod_has_the_budgets_that_select_it_in_a_copy_as_in_the_original() {
        let budget = |name: &str, selector: serde_json::Value| {
            let json = json!({"metadata": {"namespace": "n", "name": name}, "spec": {"selector": selector}});
            Item::from_json(&Kind::BUDGET, &json).unwrap()
        };
        let mut store = Store::default();
        store.put(budget("all", json!({})));
        store.put(budget("db", json!({"matchLabels": {"app": "db", "team": "a"}})));
        store.put(budget("none", json!(null)));
        store.put(budget("web", json!({"matchLabels": {"app": "web", "team": "a"}})));
        let mut copy = store.clone();
        copy.put(budget("db", json!({"matchLabels": {"team": "a"}})));
        copy.remove(&budget("web", json!(null)));

        let pod = json!({"metadata": {"namespace": "n", "name": "p", "labels": {"app": "web", "team": "a"}}});
        let pod = Item::from_json(&Kind::POD, &pod).unwrap();
        let names = |store: &Store| -> Vec<_> {
            store.budgets_of(pod.meta()).iter().map(|budget| budget.meta.name.clone()).collect()
        };
        assert_eq!(names(&store), ["all", "web"]);
        assert_eq!(names(&copy), ["all", "db"]);
    }
}
