//! What an installation of a release relies on in the chart and the kustomize components.

use bailiff_lab::*;
use serde::Deserialize;

use super::sample::keeps;
use super::{read_yaml, released};
use crate::policies::desk::{Desk, run};
use crate::release::checkout;

/// `install.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Installation {
    components: Vec<String>,
    values: Value,
    renders: Vec<Value>,
}

#[tokio::test]
async fn released_values_and_components_still_install() {
    let (desk, deploy) = (Desk::new(), checkout().join("host/deploy"));
    for file in released("install.yaml") {
        let Installation { components, values, renders } = read_yaml(&file);
        desk.write("values.json", values.to_string());
        let mut helm = desk.program(&helm_path());
        helm.args(["template", "bailiff", "-n", "bailiff", "-f", "values.json"]).arg(deploy.join("chart"));

        let ran = run(&mut helm).await;

        let objects: Vec<Value> = serde_saphyr::from_multiple(&ran.assert_code(0).stdout).unwrap();
        for promised in renders {
            let is_kept = objects.iter().any(|object| keeps(object, &promised));
            assert!(is_kept, "the chart no longer renders {promised}");
        }
        for name in components {
            assert!(deploy.join("components").join(&name).is_dir(), "the component {name} is gone");
        }
    }
}
