//! Disruption budgets, by the Eviction API and by the direct route.

use bailiff_lab::*;

/// Makes a node with `pods` bare pods under one budget, all called after `name`, in a lab with no
/// controllers. The budget needs one healthy pod and has `room` more.
pub async fn guarded_node(lab: &Lab, name: &str, pods: u32, room: u32) -> Vec<Object> {
    lab.add_nodes([name]).await;
    let mut created = Vec::new();
    for number in 0..pods {
        created.extend(lab.deploy(pod(&format!("{name}-{number}")).on(name).label("app", name)).await);
    }
    lab.create(budget(name).min_available(1)).await;
    lab.set_budget_status(name, 1 + room, 1).await;
    created
}

/// Bailiff's writes to the pods and budgets whose names start with `prefix`.
pub async fn writes_to(lab: &Lab, prefix: &str) -> Vec<AuditEntry> {
    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(|write| write.resource.starts_with("pod") && write.name.starts_with(prefix));
    writes
}

#[tokio::test]
async fn no_route_takes_a_workload_below_its_budget() {
    let lab = Lab::start().await;
    lab.add_nodes(["spare"]).await;
    let ways: [&[&str]; 3] = [
        &["LEFT RIGHT --max-nodes 2 --via api"],
        &["LEFT RIGHT --max-nodes 2 --via direct"],
        // Two processes know nothing of each other's evictions.
        &["LEFT --via api", "RIGHT --via direct"],
    ];

    for seed in seeds(2) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (way, commands) in ways.into_iter().enumerate() {
            let app = format!("app-{seed}-{way}");
            let [left, right] = ["left", "right"].map(|side| format!("{app}-{side}"));
            lab.add_nodes([&left, &right]).await;
            let mut delay = || millis(random.u64(..300));
            let halves = [(deployment(&left, 4), &left), (stateful_set(&right, 2), &right)];
            for (half, node) in halves {
                lab.deploy(half.on(node).label("app", &app).start_delay(delay()).stop_delay(delay())).await;
            }
            // A wider relative budget would shrink whenever both of the StatefulSet's pods were gone.
            let (limit, floor) = match random.usize(3..=6) {
                6 => (budget(&app).max_unavailable(1), 5),
                floor => (budget(&app).min_available(floor), floor),
            };
            lab.protect(limit).await;
            let witness = lab.witness().await;

            let start = |args: &&str| {
                lab.bailiff(&format!("drain {}", args.replace("LEFT", &left).replace("RIGHT", &right)))
                    .spawn()
            };
            let drains: Vec<_> = commands.iter().map(start).collect();
            for drain in drains {
                drain.wait().await.assert_success();
            }

            let selector = format!("app={app}");
            let fewest = witness.history().await.min_ready(&selector);
            assert!(fewest >= floor, "{commands:?} left {fewest} pods Ready, under a budget of {floor}");
            assert!(lab.wait_for_ready(&selector, 6).await.iter().all(|pod| pod.node() == "spare"));
        }
    }
}

#[tokio::test]
async fn a_pod_goes_as_soon_as_its_budget_opens() {
    let lab = Lab::builder().without_controllers().start().await;

    for via in ["api", "direct"] {
        let pod = guarded_node(&lab, via, 1, 0).await.remove(0);
        let mut drain = lab.bailiff(&format!("drain {via} --force --via {via}")).spawn();
        let line = drain.wait_for_line(&format!("pod {} waiting", pod.key())).await;
        assert!(line.contains(&format!("budget default/{via} needs 1 healthy pod and has 1")), "{line}");
        if via == "api" {
            let is_refused = |write: &AuditEntry| write.code == Some(429);
            wait_until("the pod has been offered", async || {
                writes_to(&lab, via).await.iter().any(is_refused)
            })
            .await;
        } else {
            assert!(writes_to(&lab, via).await.is_empty());
        }
        assert!(!lab.get(Kind::POD, pod.name()).await.is_terminating());

        lab.set_budget_status(via, 2, 1).await;

        drain.wait().await.assert_success();
        assert!(lab.pods_on(via).await.is_empty());
    }

    let evictions = writes_to(&lab, "api").await;
    let [.., refused, accepted] = evictions.as_slice() else { panic!("{evictions:#?}") };
    assert!(accepted.succeeded() && !refused.succeeded(), "{evictions:#?}");
    // Offers are ten seconds apart, so only the watch can have caused an earlier one.
    assert!(accepted.time < refused.time + secs(10), "{evictions:#?}");
}
