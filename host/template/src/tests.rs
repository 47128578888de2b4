use bailiff_guest::eviction::Decision;
use bailiff_guest::testing::{Scene, pod};

use super::Hold;

#[test]
fn only_busy_pods_are_held() {
    let scene = Scene::drain().pod(pod("backup").label("busy", "true")).pod(pod("web"));
    let verdicts = scene.judge(&Hold::default());
    assert_eq!(verdicts["backup"].decision, Decision::Hold);
    assert!(verdicts.get("web").is_none());
}
