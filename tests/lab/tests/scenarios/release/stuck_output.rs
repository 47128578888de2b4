//! Output that nobody reads, as in a pager that waits or under a log collector that has stalled.

use std::path::Path;

use bailiff_lab::*;

use super::BASH;
use crate::policies::{assert_untouched, place};

/// Runs its arguments with their output going to a pipe that is open and full.
const INTO_FULL_PIPE: &str = r#"
    mkfifo pipe-$$ && exec 3<>pipe-$$
    dd if=/dev/zero of=pipe-$$ bs=4096 oflag=nonblock 2>/dev/null
    exec "$0" "$@" >pipe-$$
"#;

#[tokio::test]
async fn output_that_nobody_reads_holds_nothing_up() {
    let lab = Lab::bare().await;
    ctrl_c_still_stops_a_drain(&lab).await;
    the_server_goes_on_working_and_can_be_stopped(&lab).await;
}

fn into_full_pipe<'a>(lab: &'a Lab, args: &str) -> Invocation<'a> {
    lab.program(Path::new(BASH), "-c").arg(INTO_FULL_PIPE).arg(bailiff_path()).args(args.split(' '))
}

async fn ctrl_c_still_stops_a_drain(lab: &Lab) {
    let held = place(lab, "a", pod("held").label("hold", "true")).await;
    let run =
        into_full_pipe(lab, "drain a --force --uncordon-on-failure --policy").arg(guest("hold")).spawn();
    let is_cordoned = async || lab.get(Kind::NODE, "a").await.is_cordoned();
    wait_until("the drain has started", is_cordoned).await;
    // Lets it get as far as printing that.
    tokio::time::sleep(millis(500)).await;

    run.interrupt();

    wait_until("the drain has stopped and undone its cordon", async || !is_cordoned().await).await;
    assert_untouched(lab, &held).await;
    // It now waits for its reader, until it is told a second time.
    run.interrupt();
    run.wait().await.assert_code(130);
}

async fn the_server_goes_on_working_and_can_be_stopped(lab: &Lab) {
    place(lab, "b", pod("free")).await;
    let run = into_full_pipe(lab, "serve --listen 127.0.0.1:0 --force").spawn();

    lab.patch(Kind::NODE, "b", json!({"metadata": {"annotations": {"bailiff/drain": "test"}}})).await;

    wait_until("the node is empty", async || lab.pods_on("b").await.is_empty()).await;
    run.terminate();
    run.wait().await.assert_success();
}
