//! Compares the WIT with each release's copy.
//!
//! Types must match in the names, order and number of their members, so even an added optional field
//! breaks a compiled policy. So does a function or an export that it cannot have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use wit_parser::{Function, InterfaceId, Resolve, SourceMap, Type, TypeDefKind, TypeOwner, WorldItem};

use super::releases;
use crate::release::{checkout, entries, has_extension, read};

#[test]
fn the_wit_breaks_no_compiled_policy() {
    let current = sources(&checkout());
    for release in releases() {
        let broken = breaks(&sources(&release), &current);
        assert!(broken.is_empty(), "policies built for {} would not load: {broken:#?}", release.display());
    }
}

#[test]
fn the_comparison_refuses_changes_and_accepts_additions() {
    let released = sources(&releases()[0]);
    let breaks_after = |from: &str, to: &str| {
        let edited: Vec<_> = released.iter().map(|source| source.replace(from, to)).collect();
        assert!(edited != released, "the WIT has no {from:?}");
        breaks(&released, &edited)
    };

    for (from, to, blamed) in [
        ("record reason {", "record reason { added: option<string>,", "#reason"),
        ("enum cascade {", "enum cascade { added,", "#cascade"),
        ("func(message: string)", "func(message: list<u8>)", "#log"),
        ("interface sweep {", "interface sweep { added: func();", "the functions of"),
        ("world policy {", "world policy { export added: func();", "the exports of"),
        ("bailiff:policy@0.1.", "bailiff:policy@0.2.", "is gone"),
    ] {
        let broken = breaks_after(from, to);
        assert!(broken.iter().any(|change| change.contains(blamed)), "{to:?} gave {broken:#?}");
    }
    for (from, to) in [
        ("/// ", "/// Reworded. "),
        ("interface sweep {", "interface added { ask: func(); } interface sweep {"),
        ("interface log {", "interface log { added: func();"),
        ("bailiff:policy@0.1.0", "bailiff:policy@0.1.1"),
    ] {
        let broken = breaks_after(from, to);
        assert!(broken.is_empty(), "{to:?} gave {broken:#?}");
    }
}

/// The text of each file in a folder's `wit`.
fn sources(folder: &Path) -> Vec<String> {
    let files = entries(&folder.join("wit"));
    files.iter().filter(|file| has_extension(file, "wit")).map(|file| read(file)).collect()
}

/// What has changed of all that a policy built for `released` depends on.
fn breaks(released: &[String], current: &[String]) -> Vec<String> {
    let current = Package::parse(current).shapes();
    let changes = Package::parse(released).shapes().into_iter().filter_map(|(item, was)| {
        let Some(is) = current.get(&item) else { return Some(format!("{item} is gone")) };
        (*is != was).then(|| format!("{item} was {was} and is {is}"))
    });
    changes.collect()
}

struct Package(Resolve);

impl Package {
    fn parse(sources: &[String]) -> Self {
        let mut files = SourceMap::default();
        for (number, source) in sources.iter().enumerate() {
            files.push_str(&format!("file {number}"), source.as_str());
        }
        let group = files.parse().unwrap_or_else(|(files, error)| panic!("{}", error.render(&files)));
        let mut resolve = Resolve::default();
        resolve.push_group(group).expect("the WIT does not resolve");
        Self(resolve)
    }

    /// Each thing that must not change, with its shape spelt out.
    fn shapes(&self) -> BTreeMap<String, String> {
        let mut shapes = BTreeMap::new();
        for (id, interface) in &self.0.interfaces {
            for (name, &ty) in &interface.types {
                shapes.insert(self.item(id, name), self.definition(&self.0.types[ty].kind));
            }
            for (name, function) in &interface.functions {
                shapes.insert(self.item(id, name), self.signature(function));
            }
        }
        for (_, world) in &self.0.worlds {
            let exports: BTreeSet<_> =
                world.exports.keys().map(|key| self.0.name_canonicalized_world_key(key)).collect();
            shapes.insert(format!("the exports of {}", world.name), format!("{exports:?}"));
            for export in world.exports.values() {
                if let WorldItem::Interface { id, .. } = export {
                    let functions: BTreeSet<_> = self.0.interfaces[*id].functions.keys().collect();
                    let item = format!("the functions of {}", self.interface(*id));
                    shapes.insert(item, format!("{functions:?}"));
                }
            }
        }
        shapes
    }

    /// With only the part of the version that wasmtime matches by, such as `0.1`.
    fn interface(&self, id: InterfaceId) -> String {
        self.0.canonicalized_id_of(id).expect("every interface has a name")
    }

    fn item(&self, interface: InterfaceId, name: &str) -> String {
        format!("{}#{name}", self.interface(interface))
    }

    fn signature(&self, function: &Function) -> String {
        let parameters = function.params.iter().map(|param| self.member(&param.name, Some(param.ty)));
        let members: Vec<_> = parameters.chain([self.member("returns", function.result)]).collect();
        format!("{:?}({})", function.kind, members.join(", "))
    }

    fn definition(&self, kind: &TypeDefKind) -> String {
        let members: Vec<String> = match kind {
            TypeDefKind::Record(record) => {
                record.fields.iter().map(|field| self.member(&field.name, Some(field.ty))).collect()
            }
            TypeDefKind::Variant(variant) => {
                variant.cases.iter().map(|case| self.member(&case.name, case.ty)).collect()
            }
            TypeDefKind::Enum(choice) => choice.cases.iter().map(|case| case.name.clone()).collect(),
            TypeDefKind::Flags(set) => set.flags.iter().map(|flag| flag.name.clone()).collect(),
            TypeDefKind::Tuple(tuple) => tuple.types.iter().map(|&ty| self.reference(ty)).collect(),
            TypeDefKind::Result(result) => vec![self.member("ok", result.ok), self.member("err", result.err)],
            TypeDefKind::List(ty) | TypeDefKind::Option(ty) | TypeDefKind::Type(ty) => {
                vec![self.reference(*ty)]
            }
            other => panic!("this comparison does not yet know the members of a {}", other.as_str()),
        };
        format!("{}({})", kind.as_str(), members.join(", "))
    }

    fn member(&self, name: &str, ty: Option<Type>) -> String {
        ty.map_or_else(|| name.to_owned(), |ty| format!("{name}: {}", self.reference(ty)))
    }

    /// A named type is compared where it is defined, so that a change is blamed only on it.
    fn reference(&self, ty: Type) -> String {
        let Type::Id(id) = ty else { return format!("{ty:?}") };
        let defined = &self.0.types[id];
        match (&defined.name, defined.owner) {
            (Some(name), TypeOwner::Interface(interface)) => self.item(interface, name),
            _ => self.definition(&defined.kind),
        }
    }
}
