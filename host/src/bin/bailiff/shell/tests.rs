use std::future::pending;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;

use super::*;

/// Far longer than anything takes, and shorter than the scripts' sleeps.
const PATIENCE: Duration = Duration::from_secs(30);

const AWKWARD_NAME: &str = "a b; $(echo c)";

fn start(shells: &Shells, script: &str) -> (JoinHandle<io::Result<ExitStatus>>, UnboundedReceiver<String>) {
    let (shells, script, (sender, lines)) = (shells.clone(), script.to_owned(), unbounded_channel());
    let variables = vec![("BAILIFF_NODE", AWKWARD_NAME.to_owned())];
    let print = move |line: String| drop(sender.send(line));
    (tokio::spawn(async move { shells.run(&script, variables, print).await }), lines)
}

/// The output ends only when every process that has the pipe has ended.
async fn the_rest(mut lines: UnboundedReceiver<String>) -> Vec<String> {
    let mut rest = Vec::new();
    while let Some(line) = tokio::time::timeout(PATIENCE, lines.recv()).await.expect("a process is left") {
        rest.push(line);
    }
    rest
}

#[tokio::test]
async fn a_command_has_its_variables_and_no_input_and_both_streams_are_shown() {
    let (run, lines) =
        start(&Shells::default(), r#"cat; echo "$BAILIFF_NODE"; echo two >&2; echo three; exit 7"#);
    assert_eq!(run.await.unwrap().unwrap().code(), Some(7));
    assert_eq!(the_rest(lines).await, [AWKWARD_NAME, "two", "three"]);
}

#[tokio::test]
async fn a_command_has_ended_when_its_shell_has_and_its_children_are_left_alone() {
    let (shells, folder) = (Shells::default(), tempfile::tempdir().unwrap());
    // The child also ends if the test fails, as the folder goes then.
    let script = format!("(while [ -d '{}' ]; do sleep 0.05; done; echo later) &", folder.path().display());
    let (run, lines) = start(&shells, &script);

    assert!(tokio::time::timeout(PATIENCE, run).await.unwrap().unwrap().unwrap().success());
    shells.stop_all(pending()).await;

    drop(folder);
    assert_eq!(the_rest(lines).await, ["later"]);
}

#[tokio::test]
async fn a_command_that_is_dropped_is_asked_to_stop_and_a_child_that_will_not_is_killed() {
    let script = "trap 'echo asked; exit' TERM; (trap '' TERM; echo ready; sleep 60) & wait";
    let (run, mut lines) = start(&Shells::default(), script);
    assert_eq!(lines.recv().await.unwrap(), "ready");

    run.abort();

    assert_eq!(the_rest(lines).await, ["asked"]);
}

#[tokio::test]
async fn no_command_is_left_once_all_are_stopped() {
    let shells = Shells::default();
    let (_run, mut lines) = start(&shells, "trap '' TERM; echo ready; sleep 60");
    assert_eq!(lines.recv().await.unwrap(), "ready");

    shells.stop_all(async {}).await;

    assert!(the_rest(lines).await.is_empty());
}
