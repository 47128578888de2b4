//! Forecasts of a live cluster. They only read.

use std::time::SystemTime;

use jiff::Timestamp;

use super::task::off_thread;
use super::{Cluster, export};
use crate::plan::{Options, Plan};
use crate::policy::JobPolicies;
use crate::view::Kind;
use crate::why::{self, Answer, Question};
use crate::{Drain, Error, Job, Policies, Roll, Snapshot};

impl Cluster {
    /// Reads the cluster and says how a drain that began at `start` would end. It writes nothing.
    pub async fn plan(&self, job: Drain, policies: &Policies, start: SystemTime) -> Result<Plan, Error> {
        self.plan_with(job, policies, start, Options::default()).await
    }

    /// As [`Self::plan`], with options.
    pub async fn plan_with(
        &self,
        job: Drain,
        policies: &Policies,
        start: SystemTime,
        options: Options,
    ) -> Result<Plan, Error> {
        let (snapshot, policies) =
            (self.read_for(&job, |job| Job::Drain(job), policies, &[]).await?, policies.clone());
        off_thread(move || policies.plan_with(&job, &snapshot, start, &options)).await
    }

    /// Reads the cluster and says how a roll that began at `start` would end, as [`Policies::plan_roll`] does.
    /// It writes nothing, and runs no action.
    pub async fn plan_roll(&self, job: Roll, policies: &Policies, start: SystemTime) -> Result<Plan, Error> {
        self.plan_roll_with(job, policies, start, Options::default()).await
    }

    /// As [`Self::plan_roll`], with options.
    pub async fn plan_roll_with(
        &self,
        job: Roll,
        policies: &Policies,
        start: SystemTime,
        options: Options,
    ) -> Result<Plan, Error> {
        let (snapshot, policies) =
            (self.read_for(&job, |job| Job::Roll(job), policies, &[]).await?, policies.clone());
        off_thread(move || policies.plan_roll_with(&job, &snapshot, start, &options)).await
    }

    /// Reads the cluster and says why nodes are stuck, as [`Policies::why`] does. It writes nothing.
    pub async fn why(&self, question: Question, policies: &Policies) -> Result<Answer, Error> {
        let (job, all) = (why::drain_of(&question.nodes), question.with_karpenter(policies));
        let (snapshot, policies) =
            (self.read_for(&job, |job| Job::Drain(job), &all, &[]).await?, policies.clone());
        off_thread(move || policies.why(&question, &snapshot, SystemTime::now())).await
    }

    /// All that a plan of this job with these policies needs, and the objects of `more` kinds.
    pub(super) async fn read_for<J: Clone + Send + 'static>(
        &self,
        job: &J,
        as_job: fn(&J) -> Job<'_>,
        policies: &Policies,
        more: &'static [Kind],
    ) -> Result<Snapshot, Error> {
        let (job, policies) = (job.clone(), policies.clone());
        let (kinds, mut snapshot) = off_thread(move || {
            let needs = JobPolicies::new(&policies, as_job(&job), Timestamp::now())?;
            let kinds = needs.extra_kinds().chain(more.iter().cloned()).collect();
            Ok::<_, Error>((kinds, Snapshot::only_for(as_job(&job), &policies)?))
        })
        .await?;
        export::export(&self.api(), self.page_size, kinds, |object| snapshot.add(object)).await?;
        Ok(snapshot)
    }
}
