//! What a new user meets: the kubectl plugin, completions and the usual errors.

use std::os::unix::fs::symlink;
use std::path::Path;

use bailiff_lab::*;

use super::{BASH, ClosedPort};
use crate::policies::desk::{Desk, Ran, run};

/// Each reaches the cluster by a path of its own.
const COMMANDS: [&str; 7] =
    ["drain a", "roll a --run true", "delete pod/web", "plan a", "check", "why", "snapshot"];

const SERVE: &str = "serve --listen 127.0.0.1:0";

/// Completes its last argument as bash does on Tab, with whatever function the script has registered.
const PRESS_TAB: &str = r#"
    source ./completion.bash
    [[ $(complete -p bailiff) =~ -F\ ([^ ]+) ]] || exit 1
    COMP_WORDS=("$0" "$@") COMP_CWORD=$#
    "${BASH_REMATCH[1]}" "$0" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
"#;

/// Runs its arguments with their output going to a pipe whose reader has already ended.
const INTO_CLOSED_PIPE: &str = r#"exec > >(:); wait $!; exec "$0" "$@""#;

#[tokio::test]
async fn each_shell_gets_a_completion_script() {
    let desk = Desk::new();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = desk.bailiff(&format!("completion {shell}")).await;
        script.assert_code(0).assert_says("uncordon").assert_says("ignore-daemonsets");
    }
}

#[tokio::test]
async fn each_command_gets_a_manual_page() {
    let desk = Desk::new();

    desk.bailiff("man man/man1").await.assert_code(0);

    for (page, text) in
        [("bailiff", "uncordon"), ("bailiff-drain", "daemonsets"), ("bailiff-policy-test", "cases")]
    {
        assert!(super::read(&desk.path(&format!("man/man1/{page}.1"))).contains(text), "{page} lacks {text}");
    }
    desk.write("file", "");
    desk.bailiff("man file").await.assert_code(1).assert_says("cannot write the pages into file");
}

#[tokio::test]
async fn bash_completes_commands_flags_and_values() {
    let desk = Desk::new();
    desk.write("completion.bash", desk.bailiff("completion bash").await.stdout);

    for (typed, completed) in [
        ("bailiff dra", "drain"),
        ("bailiff drain node-1 --ignore-d", "--ignore-daemonsets"),
        ("bailiff drain --via di", "direct"),
        ("bailiff check --output sa", "sarif"),
        ("bailiff policy rep", "replay"),
    ] {
        let ran = run(desk.program(Path::new(BASH)).args(["-c", PRESS_TAB]).args(typed.split(' '))).await;
        assert_eq!(ran.assert_code(0).stdout.trim_end(), completed, "after `{typed}`");
    }
}

#[tokio::test]
async fn a_cluster_that_cannot_be_found_is_explained_in_one_line() {
    let (desk, closed) = (Desk::new(), ClosedPort::reserve());
    let server = format!("https://{}", closed.address());
    let kubeconfig = json!({
        "clusters": [{"name": "staging", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "staging", "context": {"cluster": "staging"}}],
        "current-context": "staging",
    });
    desk.write("config", kubeconfig.to_string());
    desk.write("broken", "users:\n- name: a\n  user: {token: hunter2\n");

    for command in COMMANDS {
        let with = async |flags: &str| desk.bailiff(&format!("{command} {flags}")).await;
        assert_explains(&with("").await, &["no kubeconfig", "--kubeconfig", "KUBECONFIG"]);
        assert_explains(&with("--kubeconfig missing").await, &["kubeconfig", "missing", "No such file"]);
        assert_explains(&with("--kubeconfig config --context prod").await, &["prod", "--context", "staging"]);
        assert_explains(&with("--kubeconfig config").await, &[server.as_str(), "refused", "check that"]);
        assert_explains(&with("--kubeconfig config --user carol").await, &["no user", "carol"]);
        let broken = with("--kubeconfig broken").await;
        assert_explains(&broken, &["broken", "not a valid kubeconfig"]);
        assert!(!broken.stderr.contains("hunter2"), "{}", broken.stderr);
    }
}

#[tokio::test]
async fn help_leaves_out_the_flags_that_mean_nothing_to_a_command() {
    let desk = Desk::new();
    for (command, has_connection, has_output) in [
        ("drain", true, true),
        ("check", true, true),
        ("snapshot", true, false),
        ("policy list", false, true),
        ("completion", false, false),
    ] {
        let help = desk.bailiff(&format!("{command} --help")).await;
        let lists = |flag| help.assert_code(0).stdout.contains(flag);
        assert_eq!((lists("--kubeconfig"), lists("--output")), (has_connection, has_output), "{command}");
    }
    desk.bailiff("--context staging policy list").await.assert_code(0);
}

#[tokio::test]
async fn the_help_of_each_command_has_an_example() {
    let desk = Desk::new();
    let mut commands = subcommands(&desk.bailiff("--help").await.stdout);
    assert!(commands.iter().any(|command| command == "drain"), "{commands:?}");

    while let Some(command) = commands.pop() {
        let ran = desk.bailiff(&format!("{command} --help")).await;

        let help = &ran.assert_code(0).stdout;
        let examples = help.split_once("\nExample").map_or("", |(_, rest)| rest);
        assert!(examples.contains(&format!("bailiff {command}")), "`{command}` has no example:\n{help}");
        commands.extend(subcommands(help).iter().map(|name| format!("{command} {name}")));
    }
}

/// Those that a help text lists, apart from `help` itself.
fn subcommands(help: &str) -> Vec<String> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    list.take_while(|line| !line.is_empty())
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
async fn a_mistake_in_a_roll_is_named_before_any_cluster_is_looked_for() {
    let desk = Desk::new();
    let pod = "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: a, command: [reboot]}]}\n";
    desk.write("pod.yaml", pod);
    desk.write("two.yaml", format!("{pod}---\n{pod}"));
    desk.write("job.json", json!({"apiVersion": "batch/v1", "kind": "Job"}).to_string());

    for (flags, complaint) in [
        ("", "needs --run or --run-pod"),
        ("--run=", "a blank command"),
        ("--run true --check=", "a blank command"),
        ("--run true --run-pod pod.yaml", "cannot be used with"),
        ("--run true --max-nodes 0%", "from 1% to 100%"),
        ("--run true --dry-run=server", "--dry-run forecasts"),
        ("--run-pod two.yaml", "two.yaml holds 2"),
        ("--run-pod job.json", "this is a Job"),
    ] {
        desk.bailiff(&format!("roll a {flags}")).await.assert_code(2).assert_says(complaint);
    }

    // These are no mistakes, and get as far as the cluster.
    for (flags, warns) in [
        ("--dry-run", false),
        ("--until rebooted", false),
        ("--run-pod missing.yaml --abort", false),
        ("--run-pod pod.yaml --until exit", false),
        ("--run-pod pod.yaml", true),
        ("--run ./ask-for-reboot", true),
    ] {
        let ran = desk.bailiff(&format!("roll a {flags}")).await;
        ran.assert_code(1).assert_says("no kubeconfig");
        assert_eq!(ran.stderr.contains("add --until rebooted"), warns, "{flags}: {}", ran.stderr);
    }
}

#[track_caller]
fn assert_explains(ran: &Ran, fragments: &[&str]) {
    ran.assert_code(1);
    assert_is_one_error(&ran.stdout, &ran.stderr, fragments);
}

/// Standard output stays empty, so that a script never takes an error for a result.
#[track_caller]
fn assert_is_one_error(stdout: &str, stderr: &str, fragments: &[&str]) {
    assert_eq!(stdout, "");
    let is_it = stderr.starts_with("error: ")
        && stderr.lines().count() == 1
        && fragments.iter().all(|&fragment| stderr.contains(fragment));
    assert!(is_it, "expected one line of error with {fragments:?}, and got:\n{stderr}");
}

#[tokio::test]
async fn the_first_steps_on_a_cluster_are_explained() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(pod("web").on("a")).await;
    lab.deploy(pod("cache").on("b")).await;

    a_token_that_is_not_accepted_is_not_repeated(&lab).await;
    a_missing_right_is_named(&lab).await;
    an_unknown_node_stops_a_drain_before_any_write(&lab).await;
    a_mistake_in_the_flags_stops_a_command_before_any_write(&lab).await;
    a_kind_that_the_server_lacks_is_not_saved_as_empty(&lab).await;
    a_closed_pipe_is_an_error_only_for_a_snapshot(&lab).await;
    a_full_disk_is_an_error(&lab).await;
    a_closed_pipe_leaves_no_node_half_drained(&lab).await;
    the_plugin_goes_by_its_name_and_keeps_its_exit_status(&lab).await;
}

#[track_caller]
fn assert_fails_with(output: &Output, fragments: &[&str]) {
    output.assert_code(1);
    assert_is_one_error(&output.stdout, &output.stderr, fragments);
}

async fn a_token_that_is_not_accepted_is_not_repeated(lab: &Lab) {
    for command in COMMANDS {
        let output = lab.bailiff(command).args(["--token", "made-up-token"]).await;
        assert_fails_with(&output, &["does not accept the credentials", "log in again"]);
        output.assert_never_says("made-up-token");
    }
    let served = lab.bailiff(SERVE).args(["--token", "made-up-token"]).await;
    served.assert_code(1).assert_stderr("log in again").assert_never_says("Status {");
}

async fn a_missing_right_is_named(lab: &Lab) {
    for command in COMMANDS.into_iter().chain([SERVE]) {
        let output = lab.bailiff(command).user(User::Alice).await;
        output.assert_code(1).assert_stderr(r#"User "alice" cannot "#).assert_stderr("ask for that right");
    }
}

async fn an_unknown_node_stops_a_drain_before_any_write(lab: &Lab) {
    for command in [
        "drain a nowhere --force",
        "cordon a nowhere",
        "plan a nowhere --force",
        "check a nowhere",
        "why a nowhere",
    ] {
        lab.bailiff(command).await.assert_code(1).assert_stderr("nowhere does not exist");
    }
    lab.bailiff("plan -l pool=none").await.assert_code(1).assert_stderr("pool=none does not exist");
    assert!(lab.writes(User::Bailiff).await.is_empty());
}

async fn a_mistake_in_the_flags_stops_a_command_before_any_write(lab: &Lab) {
    for command in ["drain", "roll --run true", "cordon", "evict", "delete pods", "plan", "check", SERVE] {
        lab.bailiff(command).args(["-l", "a b c"]).await.assert_code(2).assert_stderr("label selector");
    }
    lab.bailiff("drain a --pod-selector").arg("a b c").await.assert_code(2).assert_stderr("label selector");
    lab.write_file("one.yaml", "version: 1");
    lab.bailiff("drain a --config one.yaml --config one.yaml").await.assert_code(2).assert_stderr("one file");
    lab.bailiff(SERVE).arg("--terminated-threshold=5").await.assert_code(2).assert_stderr("--sweep");
    assert!(lab.writes(User::Bailiff).await.is_empty());
}

async fn a_kind_that_the_server_lacks_is_not_saved_as_empty(lab: &Lab) {
    let output = lab.bailiff("snapshot --kind v1/configmaps").await;
    output.assert_success().assert_stderr("the snapshot lacks v1/configmaps: the server has no kind");
}

async fn a_full_disk_is_an_error(lab: &Lab) {
    let into_full_disk =
        lab.program(Path::new(BASH), "-c").arg(r#"exec "$0" plan a --force -o json >/dev/full"#);
    assert_fails_with(&into_full_disk.arg(bailiff_path()).await, &["its output is incomplete", "No space"]);
}

fn into_closed_pipe<'a>(lab: &'a Lab, args: &str) -> Invocation<'a> {
    lab.program(Path::new(BASH), "-c").arg(INTO_CLOSED_PIPE).arg(bailiff_path()).args(args.split(' '))
}

/// A snapshot is a file's contents, and one that was cut short must not pass for whole.
async fn a_closed_pipe_is_an_error_only_for_a_snapshot(lab: &Lab) {
    for (command, code) in [("plan a --force", 0), ("plan a", 3), ("policy list", 0), ("completion bash", 0)]
    {
        let output = into_closed_pipe(lab, command).await;
        assert_eq!(output.assert_code(code).stderr, "", "{output}");
    }
    let snapshot = into_closed_pipe(lab, "snapshot").await;
    assert_fails_with(&snapshot, &["cannot write the snapshot", "Broken pipe"]);
}

async fn a_closed_pipe_leaves_no_node_half_drained(lab: &Lab) {
    into_closed_pipe(lab, "drain a --force").await.assert_success().assert_never_says("pipe");
    assert!(lab.pods_on("a").await.is_empty());
}

async fn the_plugin_goes_by_its_name_and_keeps_its_exit_status(lab: &Lab) {
    symlink(bailiff_path(), lab.folder().join("kubectl-bailiff")).unwrap();
    let plugin = |args: &str| lab.kubectl(&format!("bailiff {args}")).env("PATH", lab.folder());

    plugin("drain --help").await.assert_success().assert_stdout("Usage: kubectl bailiff drain");
    plugin("drain b").await.assert_code(3).assert_says("--force");
    plugin("drain b --force").await.assert_success().assert_stdout("node/b drained");
    assert!(lab.pods_on("b").await.is_empty());
}
