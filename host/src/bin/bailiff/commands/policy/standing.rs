//! Where a node of a case stands, and the marks that a roll or a server would have given it for that.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

/// An entry of a case's `nodes`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Standing {
    stage: Stage,
    /// The policy that asked for its drain. None for the annotation.
    asked_by: Option<String>,
}

/// The stages of the contract that a node's marks can put it at.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    Waiting,
    Draining,
    Drained,
    Acting,
    Recovering,
    Failed,
    Uncordoned,
}

/// The command that has begun with a node.
#[derive(Clone, Copy)]
pub enum Owner {
    Roll,
    Serve,
}

impl Standing {
    /// The node with its marks, and its cordon if the stage has one.
    pub fn mark(&self, mut node: Value, owner: Owner, now: Timestamp) -> Result<Value> {
        match owner {
            Owner::Roll => self.mark_for_roll(&mut node, now)?,
            Owner::Serve => self.mark_for_serve(&mut node, now),
        }
        if !matches!(self.stage, Stage::Waiting | Stage::Uncordoned) {
            *field(&mut node, &["spec", "unschedulable"]) = true.into();
        }
        Ok(node)
    }

    fn mark_for_roll(&self, node: &mut Value, now: Timestamp) -> Result<()> {
        ensure!(self.asked_by.is_none(), "askedBy is only for the command serve");
        let step = match self.stage {
            Stage::Waiting => "waiting",
            Stage::Draining | Stage::Failed => "draining",
            Stage::Acting => "acting",
            Stage::Recovering => "recovering",
            Stage::Drained | Stage::Uncordoned => bail!("only serve has the stages drained and uncordoned"),
        };
        let mark = json!({
            "version": 1,
            "name": "case",
            "by": "case",
            "began": now,
            "size": 1,
            "until": "exit",
            "step": step,
            "at": now,
            "failure": (self.stage == Stage::Failed).then(|| json!({"code": "failed", "message": "it has failed"})),
        });
        *annotation(node, "bailiff/rolling") = mark.to_string().into();
        Ok(())
    }

    fn mark_for_serve(&self, node: &mut Value, now: Timestamp) {
        const WHY: &str = "the case says so";
        let annotations = &node["metadata"]["annotations"];
        let is_requested =
            ["bailiff/drain", "bailiff/triggered"].iter().any(|key| annotations[*key].is_string());
        if let Some(policy) = &self.asked_by {
            let mark = json!({"version": 1, "policy": policy, "code": "asked", "message": WHY, "at": now, "priority": 0});
            *annotation(node, "bailiff/triggered") = mark.to_string().into();
        } else if !is_requested {
            *annotation(node, "bailiff/drain") = WHY.into();
        }

        let phase = match self.stage {
            Stage::Waiting => "Queued",
            Stage::Draining => "Draining",
            Stage::Drained => "Drained",
            Stage::Acting => "Acting",
            Stage::Recovering => "Recovering",
            Stage::Failed => "Failed",
            Stage::Uncordoned => "Uncordoned",
        };
        let status = if self.stage == Stage::Draining { "True" } else { "False" };
        let own = json!({"type": "DrainInProgress", "status": status, "reason": phase});
        let conditions = field(node, &["status", "conditions"]);
        // Of two conditions of one type, the first counts.
        let others = conditions.as_array().cloned().unwrap_or_default();
        *conditions = std::iter::once(own).chain(others).collect();
    }
}

fn annotation<'a>(node: &'a mut Value, key: &str) -> &'a mut Value {
    field(node, &["metadata", "annotations", key])
}

/// Makes whatever the object lacks on the way there.
fn field<'a>(object: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(object, |part, key| {
        if !part.is_object() {
            *part = json!({});
        }
        &mut part[*key]
    })
}
