//! The nodes from which a PersistentVolume can be used.

use serde_json::Value;

use crate::view::demands::NodeSelector;
use crate::view::part;
use crate::wit::Meta;

/// Each label by which a volume can name its zones or regions, with the label's current name.
const PLACES: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

#[derive(Clone, Debug)]
pub struct Reach {
    affinity: Option<NodeSelector>,
    /// The volume's value for each of [`PLACES`], such as `east__west`.
    places: [Option<String>; 4],
}

impl Reach {
    /// None if any node will do.
    pub fn read(volume: &Meta, spec: &Value) -> serde_json::Result<Option<Self>> {
        let affinity: Option<NodeSelector> = part(&spec["nodeAffinity"]["required"])?;
        let places = PLACES.map(|(key, _)| volume.label(key).map(str::to_owned));
        Ok((affinity.is_some() || places.iter().any(Option::is_some)).then_some(Self { affinity, places }))
    }

    /// Whether it is tied to machines by name, as a local volume is.
    pub fn names_hosts(&self) -> bool {
        self.affinity.as_ref().is_some_and(NodeSelector::names_hosts)
    }

    pub fn includes(&self, node: &Meta) -> bool {
        self.affinity.iter().all(|affinity| affinity.matches(node)) && self.is_in_place(node)
    }

    /// As the scheduler's VolumeZone filter, which passes a node that has none of the labels.
    fn is_in_place(&self, node: &Meta) -> bool {
        let is_met = |((key, current), places): (&(&str, &str), &Option<String>)| {
            let own = node.label(key).or_else(|| node.label(current));
            places.as_ref().is_none_or(|places| places.split("__").any(|place| Some(place) == own))
        };
        PLACES.iter().all(|(key, _)| node.label(key).is_none()) || PLACES.iter().zip(&self.places).all(is_met)
    }
}
