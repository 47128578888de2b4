//! `policy replay`.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bailiff_host::{Conclusion, Difference, Policies, RecordedPolicy, Recording};
use serde_json::{Value, json};

use super::{fields, key, plain};
use crate::output::{self, Format};
use crate::policies::{Loader, PolicyFlags};

const HELP: &str = "\
Example:
  bailiff policy replay drain.jsonl --policy mine.wasm

With no policy flags it loads the recorded policies again. Otherwise the flags replace them, and a \
policy keeps the recorded settings of its namesake unless --config gives others.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Replay {
    /// A file made with --record
    recording: PathBuf,
    /// Exit with 1 if any verdict would change
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    policies: PolicyFlags,
}

impl Replay {
    pub async fn run(&self, format: Format) -> Result<Conclusion> {
        let failure = || format!("cannot replay {}", self.recording.display());
        let file = File::open(&self.recording).with_context(failure)?;
        let recording = Recording::open(BufReader::new(crate::yaml::decoded(file))).with_context(failure)?;
        let (loader, recorded) = (Loader::new(), recording.policies());
        let policies = if self.policies.names_a_policy() {
            let settings = |name: &str| {
                recorded.iter().find(|policy| policy.name == name).map(|policy| policy.settings.clone())
            };
            self.policies.load_with(&loader, None, settings).await?
        } else {
            reload(&loader, recorded, format)
                .await
                .context("cannot load the recorded policies again; name them with --policy")?
        };

        let replay = recording.replay(&policies).with_context(failure)?;
        if !replay.unrecorded_needs.is_empty() {
            let needs = replay.unrecorded_needs.join(", ");
            output::warn(
                format,
                "not-recorded",
                &format!("the recording lacks {needs}, so the policies saw that as unreadable"),
            );
        }
        if replay.is_cut_short {
            output::warn(
                format,
                "cut-short",
                "the recording breaks off in its last line, which was left out",
            );
        }
        for difference in &replay.differences {
            format.say(describe(difference), json!({"event": "difference", "recorded": difference.recorded, "replayed": difference.replayed}));
        }
        let calls = replay.calls;
        let verdicts = replay.verdicts;
        let changes = replay.differences.len();
        let ending = if changes == 0 {
            "none would change".to_owned()
        } else {
            format!("distinct changes: {changes}")
        };
        let line = format!("Replayed {verdicts} verdicts of {calls} calls; {ending}");
        format.say(
            [line],
            json!({"event": "replayed", "calls": calls, "verdicts": verdicts, "changes": changes}),
        );
        Ok(if self.exit_code && changes > 0 { Conclusion::Failed } else { Conclusion::Done })
    }
}

async fn reload(loader: &Loader, recorded: &[RecordedPolicy], format: Format) -> Result<Policies> {
    let mut policies: Option<Policies> = None;
    for each in recorded {
        let policy = loader.load(Path::new(&each.source)).await?.with_settings(&each.settings)?;
        if policy.digest() != each.digest {
            output::warn(format, "changed", &format!("policy {} has changed since the recording", each.name));
        }
        policies = Some(match policies {
            Some(policies) => policies.with(policy),
            None => Policies::new(policy),
        });
    }
    policies.context("it names none")
}

fn describe(Difference { recorded, replayed, .. }: &Difference) -> Vec<String> {
    let ((interface, after), before) =
        (fields(replayed), recorded.as_ref().map(|verdict| fields(verdict).1).unwrap_or_default());
    let value = |of: &serde_json::Map<_, _>, field| plain(of.get(field).unwrap_or(&Value::Null));
    let decision = match (value(&before, "decision"), value(&after, "decision")) {
        (before, after) if before == after => format!("still {after}"),
        (before, after) => format!("{before} -> {after}"),
    };
    let mut lines = vec![format!("{} {interface}: {decision}: {}", key(&replayed.object), replayed.reason)];
    for field in
        ["until", "startBy", "wave", "warnings", "rank", "baseRank", "claims", "graceSeconds", "steps", "ask"]
    {
        if before.get(field) != after.get(field) {
            lines.push(format!("  {field}: {} -> {}", value(&before, field), value(&after, field)));
        }
    }
    lines
}
