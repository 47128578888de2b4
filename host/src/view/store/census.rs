//! Counts of a group of pods, kept up as they change, so that a change costs the same in a group of any size.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Stored;
use crate::view::Selector;
use crate::view::filing::{self, Heading, heading};
use crate::wit::Meta;

/// The pods that a census is of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Group {
    /// By the controller's UID.
    Controlled(String),
    Selected {
        namespace: String,
        selector: Selector,
    },
}

impl Group {
    pub fn selected(namespace: &str, selector: &Selector) -> Self {
        Self::Selected { namespace: namespace.to_owned(), selector: selector.clone() }
    }

    fn headings(&self) -> Vec<Heading> {
        match self {
            Self::Controlled(uid) => vec![heading(uid.as_str())],
            Self::Selected { namespace, selector } => filing::required(namespace, selector),
        }
    }

    fn has(&self, pod: &Meta) -> bool {
        match self {
            Self::Controlled(uid) => pod.controller_uid() == Some(uid),
            Self::Selected { namespace, selector } => pod.namespace == *namespace && selector.matches(pod),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub pods: usize,
    pub healthy: usize,
    pub active: usize,
    pub at_rest: usize,
    /// By node: those that are not terminating. It is kept only for a controller's pods.
    staying: Option<HashMap<Heading, usize>>,
    /// By UID: how many pods each has, and one that it has or had.
    controllers: BTreeMap<String, (usize, Arc<Stored>)>,
}

impl Census {
    /// For the pods of a controller: how many on the node are not terminating.
    pub fn staying_on(&self, node: &str) -> usize {
        self.staying.as_ref().and_then(|staying| staying.get(&heading(node))).copied().unwrap_or(0)
    }

    /// For each controller of any of the pods, a pod that names it.
    pub fn one_of_each_controller(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.controllers.values().filter(|(pods, _)| *pods > 0).map(|(_, pod)| pod)
    }

    /// `step` is 1 for a pod that comes, and -1 for one that goes.
    fn count(&mut self, pod: &Arc<Stored>, step: isize) {
        let add = |count: &mut usize| *count = count.strict_add_signed(step);
        add(&mut self.pods);
        if pod.is_healthy() {
            add(&mut self.healthy);
        }
        if pod.is_active() {
            add(&mut self.active);
        }
        if pod.is_at_rest() {
            add(&mut self.at_rest);
        }
        if let Some(staying) = &mut self.staying
            && let Some(node) = pod.node_name().filter(|_| !pod.is_terminating())
        {
            add(staying.entry(heading(node)).or_default());
        }
        if let Some(uid) = pod.common_meta().controller_uid() {
            match self.controllers.get_mut(uid) {
                Some((pods, _)) => add(pods),
                None => drop(self.controllers.insert(uid.to_owned(), (1, pod.clone()))),
            }
        }
    }
}

type Filed = HashMap<Heading, Vec<(Group, Arc<Census>)>>;

/// Those that have been asked for. Copies keep their own, and take a shared one over when its first pod changes.
#[derive(Clone, Debug, Default)]
pub struct Censuses {
    own: Filed,
    shared: Arc<Filed>,
}

fn find<'a>(filed: &'a Filed, headings: &[Heading], group: &Group) -> Option<&'a Arc<Census>> {
    let mut near = headings.iter().filter_map(|heading| filed.get(heading)).flatten();
    near.find(|(other, _)| other == group).map(|(_, census)| census)
}

impl Censuses {
    pub fn get<'a>(
        &mut self,
        group: Group,
        pods: impl FnOnce(&Group) -> Vec<&'a Arc<Stored>>,
    ) -> Arc<Census> {
        let headings = group.headings();
        if let Some(census) = [&self.own, &*self.shared].iter().find_map(|it| find(it, &headings, &group)) {
            return census.clone();
        }
        let staying = matches!(group, Group::Controlled(_)).then(HashMap::default);
        let mut census = Census { staying, ..Census::default() };
        pods(&group).into_iter().for_each(|pod| census.count(pod, 1));
        let census = Arc::new(census);
        if let Some(heading) = filing::choose(&headings, |heading| !self.own.contains_key(&heading)) {
            self.own.entry(heading).or_default().push((group, census.clone()));
        }
        census
    }

    /// Makes this copy's own cheap to copy. Any that were shared before are taken anew when next asked for.
    pub fn share(&mut self) {
        self.shared = Arc::new(std::mem::take(&mut self.own));
    }

    /// `step` is 1 for an object that comes, and -1 for one that goes.
    pub fn count(&mut self, stored: &Arc<Stored>, step: isize) {
        let Some(pod) = stored.common().filter(|_| !(self.own.is_empty() && self.shared.is_empty())) else {
            return;
        };
        let pod = &pod.meta;
        for heading in filing::offered(&pod.namespace, pod).chain(pod.controller_uid().map(heading)) {
            for (group, census) in self.shared.get(&heading).into_iter().flatten() {
                if group.has(pod) && find(&self.own, &[heading], group).is_none() {
                    self.own.entry(heading).or_default().push((group.clone(), census.clone()));
                }
            }
            let filed = self.own.get_mut(&heading).into_iter().flatten();
            for (_, census) in filed.filter(|(group, _)| group.has(pod)) {
                Arc::make_mut(census).count(stored, step);
            }
        }
    }
}
