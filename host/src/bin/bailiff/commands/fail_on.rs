//! `--fail-on` and `--assume`: what a forecast must not show, and what it may take for granted.

use bailiff_host::Reason;
use bailiff_host::plan::{Assumption, Options, Outlook, Plan};
use clap::ValueEnum;

use crate::exit::Exit;
use crate::output::{self, Format};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Harm {
    StaysPending,
    Downtime,
    NotReplaced,
    LocalData,
    Sticks,
}

impl Harm {
    fn is_in(self, plan: &Plan) -> bool {
        let code = match self {
            Self::StaysPending => "stays-pending",
            Self::Downtime => "loses-every-replica",
            Self::NotReplaced => "not-replaced",
            Self::LocalData => "local-data",
            Self::Sticks => return plan.outlook == Outlook::Sticks,
        };
        plan.losses.iter().any(|loss| loss.reason.code == code)
    }
}

#[derive(clap::Args)]
pub struct FailOn {
    /// Exit with 3 if the plan shows any of these. A drain or a roll then touches nothing
    #[arg(long, value_enum, value_name = "CODE,…", value_delimiter = ',')]
    fail_on: Vec<Harm>,
    /// Have the plan take it that these unknowns go well, such as eviction-webhook
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    assume: Vec<Assumption>,
}

impl FailOn {
    pub fn options(&self) -> Options {
        Options::assuming(self.assume.iter().copied())
    }

    /// Shows a plan that was asked for.
    pub fn show(&self, format: Format, plan: &Plan) -> Exit {
        let failure =
            self.harm_in(plan).map(|harm| Reason::new("fail-on", format!("the plan fails on {harm}")));
        output::plan::show(format, plan, failure.as_ref());
        if failure.is_some() { Exit::Blocked } else { plan.outlook.into() }
    }

    /// Makes the plan that a job has to pass, if there is one. If it does not, shows it and says how to exit.
    pub async fn refusal(
        &self,
        format: Format,
        plan: impl Future<Output = Result<Plan, bailiff_host::Error>>,
    ) -> anyhow::Result<Option<Exit>> {
        if self.fail_on.is_empty() {
            if !self.assume.is_empty() {
                output::warn(format, "nothing-assumed", "--assume does nothing here without --fail-on");
            }
            return Ok(None);
        }
        let plan = plan.await?;
        let (exit, why) = match self.harm_in(&plan) {
            Some(harm) => (Exit::Blocked, format!("the plan fails on {harm}")),
            None if plan.outlook == Outlook::CannotTell => {
                (Exit::CannotTell, "the plan cannot tell".to_owned())
            }
            None => return Ok(None),
        };
        let failure = Reason::new("fail-on", format!("{why}, so nothing was touched"));
        output::plan::show(format, &plan, Some(&failure));
        Ok(Some(exit))
    }

    /// The codes of `--fail-on` that the plan shows.
    fn harm_in(&self, plan: &Plan) -> Option<String> {
        let found =
            Harm::value_variants().iter().filter(|harm| self.fail_on.contains(harm) && harm.is_in(plan));
        let codes: Vec<_> =
            found.filter_map(|harm| Some(harm.to_possible_value()?.get_name().to_owned())).collect();
        (!codes.is_empty()).then(|| codes.join(", "))
    }
}
