//! What can be asked for.

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::time::Duration;

use bailiff_host::{
    Cascade, Cordon, Delete, Drain, DryRun, Evict, Job, Objects, Pick, Review, Sweep, Uncordon, Via,
};

implements!(
    Drain, Cordon, Uncordon, Evict, Objects, Delete, Sweep, Review
    => Clone + Debug + Send + Sync + 'static
);
implements!(Via, DryRun, Cascade => Copy + Debug + Default + Eq + Send + Sync + 'static);
implements!(Pick => Clone + Debug + Eq + Send + Sync + 'static);
implements!(Job<'static> => Copy + Debug + Send + Sync);
implements!(Sweep => Default);

variants!(Job { Drain(&Drain), Evict(&Evict), Delete(&Delete), Sweep(&Sweep), Review(&Review) });
variants!(Pick { Names(Vec<String>), Selector(String) });
variants!(Via { Api, Direct, Delete });
variants!(DryRun { None, Client, Server });
variants!(Cascade { Background, Foreground, Orphan, Reap });

fields!(Drain {
    nodes: Pick, pod_selector: Option<String>, via: Via, force: bool, ignore_daemonsets: bool,
    delete_emptydir_data: bool, grace_seconds: Option<u32>, skip_wait_seconds: Option<u32>,
    timeout: Option<Duration>, deadline: Option<Duration>, max_nodes: NonZeroUsize, wait_for_detach: bool,
    load_balancer_hold: Option<Duration>, uncordon_on_failure: bool, dry_run: DryRun,
});
fields!(Cordon { nodes: Pick, dry_run: DryRun });
fields!(Uncordon { nodes: Pick, if_ours: bool, dry_run: DryRun });
fields!(Evict {
    namespace: String, pods: Pick, via: Via, grace_seconds: Option<u32>, wait: bool,
    timeout: Option<Duration>, dry_run: DryRun,
});
fields!(Objects { r#type: String, namespace: Option<String>, pick: Pick, field_selector: Option<String> });
fields!(Delete {
    objects: Vec<Objects>, grace_seconds: Option<u32>, force: bool, cascade: Cascade,
    remove_finalizers: Vec<String>, ignore_not_found: bool, wait: bool, timeout: Option<Duration>,
    dry_run: DryRun,
});
fields!(Sweep {
    namespace: Option<String>, node: Option<String>, terminated_threshold: Option<u32>,
    max_grace: Option<Duration>, timeout: Option<Duration>, dry_run: DryRun,
});
fields!(Review {
    namespace: String, name: String, uid: Option<String>, grace_seconds: Option<u32>, dry_run: bool,
});

const _: u32 = Sweep::DEFAULT_THRESHOLD;
const _: fn(Pick) -> Drain = Drain::new;
const _: fn(Pick) -> Cordon = Cordon::new;
const _: fn(Pick) -> Uncordon = Uncordon::new;

fn constructors<S: Into<String>>(
    text: fn() -> S,
    names: impl IntoIterator<Item = S>,
    objects: impl IntoIterator<Item = Objects>,
) {
    let pick: Pick = Pick::names(names);
    let _: Evict = Evict::new(text(), pick.clone());
    let _: Objects = Objects::new(text(), text(), pick);
    let _: Delete = Delete::new(objects);
    let _: Review = Review::new(text(), text());
}
