//! Whole kinds of objects, indexed so that they answer any query as a server would.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::{Item, Kind, Pod, Query, Selector, Unreadable};
use crate::wit::Meta;

/// A namespace and a name.
type Key = Arc<(String, String)>;

/// Something that pods are looked up by.
#[derive(Hash)]
enum Index<'a> {
    Label { namespace: &'a str, key: &'a str, value: &'a str },
    Node(&'a str),
    Controller(&'a str),
}

impl Index<'_> {
    /// Only the hash is kept, so whoever looks pods up checks them again.
    fn digest(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self)
    }
}

fn digests(pod: &Pod) -> impl Iterator<Item = u64> {
    let namespace = &pod.meta.namespace;
    let labels = pod.meta.labels.iter().map(|(key, value)| Index::Label { namespace, key, value });
    labels
        .chain([Index::Node(pod.node_name.as_deref().unwrap_or_default())])
        .chain(pod.meta.controller_uid().map(Index::Controller))
        .map(|each| each.digest())
}

fn key(namespace: &str, name: &str) -> (String, String) {
    (namespace.to_owned(), name.to_owned())
}

#[derive(Clone, Debug, Default)]
pub struct Store {
    kinds: BTreeMap<Kind, BTreeMap<Key, Item>>,
    pods: BTreeMap<(u64, Key), Arc<Pod>>,
}

impl Store {
    /// Returns the object that had the name before.
    pub fn put(&mut self, item: Item) -> Option<Item> {
        let before = self.remove(&item);
        let key = Key::new(key(&item.meta().namespace, &item.meta().name));
        if let Some(pod) = item.pod() {
            self.pods.extend(digests(pod).map(|digest| ((digest, key.clone()), pod.clone())));
        }
        self.kinds.entry(item.kind()).or_default().insert(key, item);
        before
    }

    /// Takes out whatever has this object's name.
    pub fn remove(&mut self, item: &Item) -> Option<Item> {
        let Meta { namespace, name, .. } = item.meta();
        let (key, before) = self.kinds.get_mut(&item.kind())?.remove_entry(&key(namespace, name))?;
        for digest in before.pod().into_iter().flat_map(|pod| digests(pod)) {
            self.pods.remove(&(digest, key.clone()));
        }
        Some(before)
    }

    pub fn clear(&mut self, kind: &Kind) {
        self.kinds.remove(kind);
        if *kind == Kind::POD {
            self.pods.clear();
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.keys()
    }

    /// The namespace is ignored for an object that has none.
    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Option<&Item> {
        let items = self.kinds.get(kind)?;
        items.get(&key(namespace, name)).or_else(|| items.get(&key("", name)))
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

    pub fn all(&self, kind: &Kind) -> impl Iterator<Item = &Item> + use<'_> {
        self.kinds.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn in_namespace(&self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &Item> + use<'_> {
        // No namespace sorts between a name and that name with a NUL after it.
        let range = key(namespace, "")..key(&format!("{namespace}\0"), "");
        let items = self.kinds.get(kind).map(|items| items.range::<(String, String), _>(range));
        items.into_iter().flatten().map(|(_, item)| item)
    }

    /// With the empty name, those that have no node.
    pub fn pods_on<'a>(&'a self, node: &str) -> Vec<&'a Arc<Pod>> {
        let pods = self.pods_with(&Index::Node(node));
        pods.filter(|pod| pod.node_name.as_deref().unwrap_or_default() == node).collect()
    }

    pub fn pods_of<'a>(&'a self, controller: &str) -> Vec<&'a Arc<Pod>> {
        let pods = self.pods_with(&Index::Controller(controller));
        pods.filter(|pod| pod.meta.controller_uid() == Some(controller)).collect()
    }

    pub fn select<'a>(&'a self, namespace: &str, selector: &Selector) -> Vec<&'a Arc<Pod>> {
        let matches = |pod: &&Arc<Pod>| pod.meta.namespace == namespace && selector.matches(&pod.meta);
        let labels = selector.required_labels().map(|(key, value)| Index::Label { namespace, key, value });
        let lists: Vec<_> = labels.map(|label| self.pods_with(&label)).collect();
        // They are walked side by side, so that a label which every pod has costs no more than a rare one.
        let mut walks = lists.clone();
        let shortest = (0..lists.len()).cycle().find(|&place| walks[place].next().is_none());
        match shortest {
            Some(place) => lists[place].clone().filter(matches).collect(),
            None => self.in_namespace(&Kind::POD, namespace).filter_map(Item::pod).filter(matches).collect(),
        }
    }

    fn pods_with(&self, wanted: &Index<'_>) -> impl Iterator<Item = &Arc<Pod>> + Clone + use<'_> {
        let wanted = wanted.digest();
        let from_first = self.pods.range((wanted, Key::default())..);
        from_first.take_while(move |((digest, _), _)| *digest == wanted).map(|(_, pod)| pod)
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
        for _ in 0..2000 {
            let labels = json!({"app": pick(&["a", "b"]), pick(&["tier", "zone"]): pick(&["x", "y"])});
            let metadata =
                json!({"namespace": pick(&["n", "n-1"]), "name": pick(&["1", "2", "3"]), "labels": labels});
            let pod = json!({"metadata": metadata, "spec": {"nodeName": pick(&["", "k", "l"])}});
            let pod = Item::from_json(&Kind::POD, &pod).unwrap();
            if pick(&["put", "put", "remove"]) == "put" {
                store.put(pod);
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
        }
    }
}
