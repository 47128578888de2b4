//! Bailiff's own webhook as it is installed: the Deployment that serves it, and the policies that it runs with.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::view::demands::entries;
use crate::view::marks::OWN_LABEL;
use crate::view::{Item, Kind};
use crate::wit::Meta;
use crate::{Grant, Policies, Sandbox};

/// The flags of `serve` that bear on its reviews and take a value. None of them can hold a credential.
const FLAGS: [&str; 5] = ["--webhook", "--config", "--base", "--policy", "--allow"];
const REPORT_ONLY: &str = "--report-only";

const CONFIG_VERSION: u32 = 1;

pub fn is_own(meta: &Meta) -> bool {
    meta.label(OWN_LABEL.0) == Some(OWN_LABEL.1)
}

/// Whether it is what has the API server call Bailiff.
pub fn is_registration(item: &Item) -> bool {
    is_own(item.meta()) && item.kind() == Kind::ADMISSION[0]
}

/// The file of `--config`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    version: u32,
    base: Option<Entry>,
    policies: Option<Vec<Entry>>,
    allow: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    policy: String,
    settings: Option<Map<String, Value>>,
}

/// A Deployment of `bailiff serve --webhook`.
#[derive(Clone, Debug)]
pub struct Server {
    pub namespace: String,
    pub name: String,
    /// The ConfigMap, and the key in it, that `--config` names.
    pub config: Option<(String, String)>,
    /// Which of its containers runs Bailiff.
    place: usize,
    flags: Vec<(String, String)>,
}

impl Server {
    /// None for any other Deployment.
    pub fn read(deployment: &Value) -> Option<Self> {
        let (metadata, spec) = (&deployment["metadata"], &deployment["spec"]["template"]["spec"]);
        if metadata["labels"][OWN_LABEL.0] != OWN_LABEL.1 {
            return None;
        }
        let mut containers = entries(&spec["containers"]).map(flags).enumerate();
        let (place, flags) =
            containers.find(|(_, flags)| flags.iter().any(|(name, _)| name == "--webhook"))?;
        let file = flags.iter().find(|(name, _)| name == "--config");
        Some(Self {
            namespace: metadata["namespace"].as_str()?.to_owned(),
            name: metadata["name"].as_str()?.to_owned(),
            config: file.and_then(|(_, file)| mounted(spec, &spec["containers"][place], Path::new(file))),
            place,
            flags,
        })
    }

    /// Gives its Deployment back the flags that a plan needs, once that has been scrubbed of all arguments.
    pub fn restore_flags(&self, deployment: &mut Value) {
        let args: Vec<_> = self.flags.iter().map(|(name, value)| format!("{name}={value}")).collect();
        deployment["spec"]["template"]["spec"]["containers"][self.place]["args"] = args.into();
    }

    pub fn only_reports(&self) -> bool {
        self.values(REPORT_ONLY).last().is_some_and(|value| value.starts_with(['t', 'T', '1']))
    }

    fn values(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(name, _)| name == flag).map(|(_, value)| value.as_str())
    }
}

fn flags(container: &Value) -> Vec<(String, String)> {
    let mut words =
        entries(&container["command"]).chain(entries(&container["args"])).filter_map(Value::as_str);
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let value = match name {
            REPORT_ONLY => value.or(Some("true")),
            _ if FLAGS.contains(&name) => value.or_else(|| words.next()),
            _ => None,
        };
        flags.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    flags
}

/// The ConfigMap and the key that the container sees as this file.
fn mounted(spec: &Value, container: &Value, file: &Path) -> Option<(String, String)> {
    let holds_file = |mount: &&Value| mount["mountPath"].as_str().map(Path::new) == file.parent();
    let mount = entries(&container["volumeMounts"]).find(holds_file)?;
    let map = &entries(&spec["volumes"]).find(|volume| volume["name"] == mount["name"])?["configMap"];
    let name = map["name"].as_str().filter(|_| map["items"].is_null())?;
    Some((name.to_owned(), file.file_name()?.to_str()?.to_owned()))
}

/// What a snapshot holds of the objects with Bailiff's label. Each is by namespace and name.
#[derive(Clone, Debug, Default)]
pub struct Installation {
    servers: BTreeMap<(String, String), Server>,
    /// The data of ConfigMaps.
    maps: BTreeMap<(String, String), Value>,
    /// Whether each goes by more than a pod's namespace.
    registrations: BTreeMap<(String, String), bool>,
}

impl Installation {
    /// `item` is what the view makes of `json`.
    pub fn add(&mut self, item: &Item, json: &Value) {
        if !is_own(item.meta()) {
            return;
        }
        let key = (item.meta().namespace.clone(), item.meta().name.clone());
        if item.kind() == Kind::DEPLOYMENT {
            self.servers.remove(&key);
            self.servers.extend(Server::read(json).map(|server| (key, server)));
        } else if item.kind() == Kind::CONFIG_MAP {
            self.maps.insert(key, json["data"].clone());
        } else if is_registration(item) {
            let is_narrowed = entries(&json["webhooks"]).any(|hook| {
                hook["objectSelector"].as_object().is_some_and(|selector| !selector.is_empty())
                    || entries(&hook["matchConditions"]).next().is_some()
            });
            self.registrations.insert(key, is_narrowed);
        }
    }

    pub fn is_registered(&self) -> bool {
        !self.registrations.is_empty()
    }

    /// The error says why it is not known what answers which reviews.
    pub fn server(&self) -> Result<&Server, &'static str> {
        if self.registrations.values().any(|is_narrowed| *is_narrowed) {
            return Err("its registration has an object selector or match conditions");
        }
        let mut servers = self.servers.values();
        match (servers.next(), servers.next()) {
            (Some(server), None) => Ok(server),
            (None, _) => Err("no Deployment that serves it is among the objects that were read"),
            _ => Err("more than one Deployment serves it"),
        }
    }

    /// As `serve` loads them. Only shipped ones are loaded, so nothing that the cluster names is opened or pulled.
    pub fn policies(&self, server: &Server, sandbox: &Sandbox) -> Result<Policies, String> {
        let config = self.config(server)?;
        let load = |name: &str, entry: Option<&Entry>| {
            if Sandbox::shipped().all(|shipped| shipped != name) {
                return Err(format!("its policy {name} is not a shipped one"));
            }
            let settings = Value::Object(entry.and_then(|entry| entry.settings.clone()).unwrap_or_default());
            sandbox.load(name).and_then(|policy| policy.with_settings(&settings)).map_err(|it| it.to_string())
        };
        let written = config.base.as_ref();
        let base =
            server.values("--base").last().or(written.map(|it| it.policy.as_str())).unwrap_or("standard");
        let mut policies = Policies::new(load(base, written.filter(|entry| entry.policy == base))?);
        let added = config.policies.as_deref().unwrap_or_default();
        for entry in added {
            policies = policies.with(load(&entry.policy, Some(entry))?);
        }
        for name in server.values("--policy").filter(|name| added.iter().all(|entry| entry.policy != *name)) {
            policies = policies.with(load(name, None)?);
        }
        let flagged = server.values("--allow").flat_map(|grants| grants.split(','));
        for grant in config.allow.iter().flatten().map(String::as_str).chain(flagged) {
            policies = policies.allow(grant.parse::<Grant>().map_err(|error| error.to_string())?);
        }
        Ok(policies)
    }

    fn config(&self, server: &Server) -> Result<Config, String> {
        if server.values("--config").next().is_none() {
            return Ok(Config::default());
        }
        let (map, key) = server.config.as_ref().ok_or("its --config is not a file of a mounted ConfigMap")?;
        let what = format!("{key} of ConfigMap {}/{map}", server.namespace);
        let text =
            self.maps.get(&(server.namespace.clone(), map.clone())).and_then(|data| data[key].as_str());
        let text = text.ok_or_else(|| format!("{what} is not among the objects that were read"))?;
        let config = serde_saphyr::from_str::<Config>(text).ok().filter(|it| it.version == CONFIG_VERSION);
        config.ok_or_else(|| format!("{what} is no configuration that this release reads"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::scrubbed;

    #[test]
    fn a_saved_deployment_keeps_the_flags_of_its_reviews_and_no_others() {
        let args =
            ["serve", "--token", "hunter2", "--webhook=[::]:8443", "--policy", "pace", "--report-only"];
        let deployment = json!({
            "metadata": {"namespace": "ops", "name": "bailiff", "labels": {"app.kubernetes.io/name": "bailiff"}},
            "spec": {"template": {"spec": {"containers": [{"args": ["proxy"]}, {"args": args}]}}},
        });
        let server = Server::read(&deployment).unwrap();
        let mut saved = scrubbed(&Kind::DEPLOYMENT, deployment);
        server.restore_flags(&mut saved);

        let kept = json!([{}, {"args": ["--webhook=[::]:8443", "--policy=pace", "--report-only=true"]}]);
        assert_eq!(saved["spec"]["template"]["spec"]["containers"], kept);
        assert!(Server::read(&saved).unwrap().only_reports());
    }
}
