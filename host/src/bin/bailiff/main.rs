//! The `bailiff` command.

mod commands;
mod config;
mod connection;
mod exit;
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
mod lookups;
mod manifests;
mod output;
mod policies;
mod registry;
mod shell;
mod signals;
mod values;
mod yaml;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};

use crate::exit::Exit;
use crate::output::Form;

/// With glibc's, a large plan spends a quarter of its time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Drains Kubernetes nodes, and evicts and deletes pods, as sandboxed WebAssembly policies decide.
#[derive(Parser)]
#[command(name = "bailiff", version, after_help = exit::HELP, args_override_self = true, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// Print text, or one JSON event a line
    #[arg(
        short,
        long,
        global = true,
        value_parser = Form::parser(false),
        default_value = "text",
        value_name = "FORMAT",
        display_order = 100
    )]
    output: Form,

    #[command(flatten)]
    connection: connection::Connection,
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    lookups::use_no_modules();
    let cli = parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let format = cli.output.format().unwrap_or_default();
    let exit = run(cli).unwrap_or_else(|error| {
        output::error(format, &error);
        if exit::is_usage(&error) { Exit::Usage } else { Exit::Failed }
    });
    exit.into()
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    // Jobs only wait on the network, so more threads would cost memory and gain nothing.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let exit = runtime.block_on(cli.command.run(&cli.connection, cli.output));
    // A name lookup that hangs must not hold the exit up.
    runtime.shutdown_background();
    exit.and_then(|exit| output::ensure_written().map(|()| exit))
}

fn parse(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&command().try_get_matches_from(words)?)
}

fn command() -> clap::Command {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-bailiff");
    let command =
        with_switch_values(Cli::command().bin_name(if is_plugin { "kubectl bailiff" } else { "bailiff" }));
    let command = overriding(command, "check", |flag| {
        let help = "Print text, JSON, SARIF for code scanning, or Markdown for a pull request";
        (flag.get_id() == "output").then(|| flag.clone().value_parser(Form::parser(true)).help(help))
    });
    let is_connection = |flag: &Arg| flag.get_help_heading() == Some("Connection");
    let command = hiding(command, "policy", is_connection);
    let command = hiding(command, "snapshot", |flag| flag.get_id() == "output");
    let command = hiding(command, "man", |_| true);
    hiding(command, "completion", |_| true)
}

/// Keeps global flags that mean nothing to a subcommand out of its help. It still accepts them.
fn hiding(command: clap::Command, subcommand: &str, is_idle: impl Fn(&Arg) -> bool) -> clap::Command {
    overriding(command, subcommand, |flag| is_idle(flag).then(|| flag.clone().hide(true)))
}

/// Gives a subcommand its own version of some global flags.
fn overriding(command: clap::Command, subcommand: &str, own: impl Fn(&Arg) -> Option<Arg>) -> clap::Command {
    let flags: Vec<_> = command.get_arguments().filter_map(own).collect();
    command.mut_subcommands(|each| if each.get_name() == subcommand { each.args(&flags) } else { each })
}

/// Lets every switch take a value, as kubectl's do: `--force=false`.
fn with_switch_values(command: clap::Command) -> clap::Command {
    let takes_value = |arg: Arg| match arg.get_action() {
        ArgAction::SetTrue => {
            let has_default = !arg.get_default_values().is_empty();
            let arg =
                arg.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
            let arg = arg.value_parser(values::boolean).value_name("BOOL").hide_default_value(!has_default);
            if has_default { arg } else { arg.default_value("false") }
        }
        _ => arg,
    };
    command.mut_args(takes_value).mut_subcommands(with_switch_values)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_well_formed() {
        super::command().debug_assert();
    }

    #[test]
    fn only_a_roll_offers_to_wait_for_a_replacement() {
        for (name, offers) in [("roll", true), ("serve", false)] {
            let help = super::command().find_subcommand_mut(name).unwrap().render_long_help().to_string();
            assert_eq!(
                (help.contains("- rebooted:"), help.contains("- replaced:")),
                (true, offers),
                "{help}"
            );
        }
    }
}
