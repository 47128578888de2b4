//! A pod can be resized in place, but its replacement is made from its controller's template.

use serde_json::{Value, json};

use crate::kubernetes::quantity::Resources;
use crate::view::demands::{self, entries};
use crate::wit::Meta;

/// All that can be resized.
const RESIZABLE: [&str; 2] = ["cpu", "memory"];

const CONTAINERS: [&str; 2] = ["initContainers", "containers"];

/// The vertical autoscaler's admission sizes a replacement as it has sized the pod.
const SIZED_BY_AUTOSCALER: &str = "vpaObservedContainers";

/// Whether a pod's size may differ from its replacement's.
#[derive(Clone, Debug, Default)]
pub enum Sizing {
    /// Any difference from its template is the work of admission, which will do the same again.
    #[default]
    AsAdmitted,
    /// Its spec has changed since it was made. This is the part of it that says what it requests.
    Changed(Box<Value>),
    /// It has no generation to tell by.
    Unknown,
}

impl Sizing {
    pub fn read(meta: &Meta, spec: &Value) -> Self {
        match meta.generation {
            _ if meta.annotation(SIZED_BY_AUTOSCALER).is_some() => Self::AsAdmitted,
            ..=0 => Self::Unknown,
            1 => Self::AsAdmitted,
            _ => Self::Changed(Box::new(outline(spec))),
        }
    }
}

fn outline(spec: &Value) -> Value {
    let mut outline = json!({"resources": spec["resources"], "overhead": spec["overhead"]});
    for list in CONTAINERS {
        let keep = |it: &Value| json!({"name": it["name"], "restartPolicy": it["restartPolicy"], "resources": it["resources"]});
        outline[list] = entries(&spec[list]).map(keep).collect();
    }
    outline
}

/// What a template requests of each resizable resource, in thousandths. 0 where it does not say.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizes {
    /// By name. The pod's own are under the empty one.
    containers: Vec<(String, [i64; 2])>,
    total: [i64; 2],
}

impl Sizes {
    pub fn read(spec: &Value) -> Self {
        let amounts = |read: Result<Resources, String>| {
            read.map(|resources| RESIZABLE.map(|name| resources.of(name))).unwrap_or_default()
        };
        let containers = CONTAINERS.into_iter().flat_map(|list| entries(&spec[list]));
        let containers = containers.map(|it| (name(it).to_owned(), amounts(demands::stated(it, "requests"))));
        let own = (String::new(), amounts(Resources::read(&spec["resources"]["requests"])));
        Self { containers: containers.chain([own]).collect(), total: amounts(demands::requests(spec)) }
    }

    /// What the replacement of a pod requests, if that differs from the pod's `own`.
    pub fn of_replacement(&self, sizing: &Sizing, own: &Resources) -> Option<Resources> {
        let requests = match sizing {
            Sizing::AsAdmitted => return None,
            Sizing::Changed(outline) => demands::requests(&self.applied_to(outline)).ok()?,
            // The larger of the two cannot make a drain finish that would stick.
            Sizing::Unknown => {
                let larger =
                    RESIZABLE.into_iter().zip(self.total).filter(|(name, total)| *total > own.of(name));
                let larger: Vec<_> = larger.map(|(name, total)| (name.to_owned(), total)).collect();
                if larger.is_empty() {
                    return None;
                }
                Resources(own.0.clone().into_iter().chain(larger).collect())
            }
        };
        (requests != *own).then_some(requests)
    }

    /// A container or a request that only the pod has came from admission, and so stays.
    fn applied_to(&self, outline: &Value) -> Value {
        let mut spec = outline.clone();
        for list in CONTAINERS {
            spec[list].as_array_mut().into_iter().flatten().for_each(|container| self.resize(container));
        }
        self.resize(&mut spec);
        spec
    }

    fn resize(&self, holder: &mut Value) {
        let Some((_, amounts)) = self.containers.iter().find(|(known, _)| known == name(holder)) else {
            return;
        };
        let mut requests = holder["resources"]["requests"].as_object().cloned().unwrap_or_default();
        let stated = RESIZABLE.into_iter().zip(amounts).filter(|(_, amount)| **amount > 0);
        requests.extend(stated.map(|(name, amount)| (name.to_owned(), Value::from(format!("{amount}m")))));
        holder["resources"] = json!({"requests": requests, "limits": holder["resources"]["limits"]});
    }
}

fn name(container: &Value) -> &str {
    container["name"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_gets_its_templates_size_and_what_admission_adds() {
        let asking = |name: &str, requests: Value| json!({"name": name, "resources": {"requests": requests}});
        let template = Sizes::read(&json!({"containers": [asking("main", json!({"cpu": "2"}))]}));
        let shrunk = asking("main", json!({"cpu": "100m", "memory": "1"}));
        let pod = json!({"containers": [shrunk, asking("proxy", json!({"cpu": "50m"}))]});
        let own = demands::requests(&pod).unwrap();
        let size = |sizing: Sizing| {
            template.of_replacement(&sizing, &own).map(|it| RESIZABLE.map(|name| it.of(name)))
        };

        assert_eq!(size(Sizing::Changed(Box::new(outline(&pod)))), Some([2050, 1000]));
        assert_eq!(size(Sizing::Unknown), Some([2000, 1000]));
        assert_eq!(size(Sizing::AsAdmitted), None);
    }
}
