//! One pass over one sweep: plan it, drive its trials, and write its status.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use jiff::Timestamp;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
    core::DeserializeGuard,
    runtime::controller::Action,
};
use serde_json::json;

use super::{
    backend::{Cluster, Ledger},
    operator::Context,
    size,
};
use crate::{
    api::{
        resources::{InferenceSweep, RETRY_ANNOTATION},
        spec::Problem,
        status::{SweepPhase, SweepStatus, Trials},
    },
    controller::{
        decide::{self, Intent, Note, Severity},
        driver::Driver,
    },
    manifests,
    output::metrics::SweepMetrics,
    plan::{Plan, Scenario},
};

/// No call to the API server may hold a sweep up for longer. A pass is safe to cut short.
const LONGEST_PASS: Duration = Duration::from_secs(30);

pub type Sweep = DeserializeGuard<InferenceSweep>;

#[derive(Debug, thiserror::Error)]
#[error("{}", describe(.0))]
pub struct Error(anyhow::Error);

/// What is remembered of a sweep between passes. All of it can be rebuilt.
pub struct Memory {
    driver: Driver,
    ledger: Ledger,
    /// The generation and retry request that `plan` and `problems` are for.
    planned: Option<(Option<i64>, Option<String>)>,
    /// The latest plan that was valid.
    plan: Option<Plan>,
    /// In its place, if the spec has been invalid since the operator started.
    plan_of_pods: Option<Plan>,
    problems: Vec<Problem>,
    /// As last written.
    status: SweepStatus,
    exhibit: SweepMetrics,
}

/// A sweep's namespace and UID.
pub fn memory_key(sweep: &Sweep) -> (String, String) {
    (sweep.namespace().unwrap_or_default(), sweep.uid().unwrap_or_default())
}

pub async fn sweep(sweep: Arc<Sweep>, context: Arc<Context>) -> Result<Action, Error> {
    let key = memory_key(&sweep);
    let remembered = context.memories.lock().remove(&key);
    // The garbage collector removes its trials and their pods.
    if sweep.meta().deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let mut memory = remembered.unwrap_or_else(|| Memory {
        driver: Driver::new(Trials::new(), context.caller.clone()),
        ledger: Ledger::default(),
        planned: None,
        plan: None,
        plan_of_pods: None,
        problems: Vec::new(),
        status: sweep.0.as_ref().ok().and_then(|sweep| sweep.status.clone()).unwrap_or_default(),
        exhibit: context.exporter.exhibit(
            &key.0,
            &sweep.name_any(),
            sweep.creation_timestamp().map_or_else(Timestamp::now, |created| created.0),
        ),
    });
    let outcome = tokio::time::timeout(LONGEST_PASS, memory.pass(&sweep, &context)).await;
    context.memories.lock().insert(key, memory);
    match outcome.context("the API server did not answer in time").flatten() {
        // The sweep is going too, and the watch will say so.
        Err(error)
            if api_status(&error)
                .is_some_and(|status| status.message.contains("is being terminated")) =>
        {
            Ok(Action::await_change())
        }
        outcome => outcome.map_err(Error),
    }
}

impl Memory {
    fn replan(&mut self, sweep: &Sweep) {
        let version =
            Some((sweep.meta().generation, sweep.annotations().get(RETRY_ANNOTATION).cloned()));
        if self.planned == version {
            return;
        }
        self.planned = version;
        let planned = match &sweep.0 {
            Ok(sweep) => Plan::of(sweep).and_then(|plan| manifests::check(&plan).map(|()| plan)),
            Err(invalid) => Err(vec![Problem::new(
                "spec",
                format!("{}; `gpusweep plan` names the field", invalid.error),
            )]),
        };
        match planned {
            Ok(plan) => {
                (self.plan, self.plan_of_pods, self.problems) = (Some(plan), None, Vec::new())
            }
            Err(problems) => self.problems = problems,
        }
    }

    async fn pass(&mut self, sweep: &Sweep, context: &Context) -> anyhow::Result<Action> {
        self.replan(sweep);
        let valid = self.problems.is_empty();
        let intent = match &sweep.0 {
            Ok(sweep) if sweep.spec.0.suspend => Intent::Pause,
            // A typo in an edit should not throw away the point that is being measured.
            _ if !valid => Intent::Drain,
            _ => Intent::Run,
        };
        let mut cluster = Cluster::new(
            context,
            sweep.owner_ref(&()).context("the sweep has no UID")?,
            sweep.meta(),
            &mut self.ledger,
        );
        cluster.catch_up(&mut self.driver.trials).await?;
        if self.plan.is_none() && self.plan_of_pods.is_none() {
            self.plan_of_pods = cluster.plan_of_pods();
        }
        // It may lack later edits, so it only serves to finish what is running.
        let plan =
            self.plan.as_ref().or(self.plan_of_pods.as_ref().filter(|_| intent == Intent::Drain));
        let revision =
            plan.filter(|plan| intent == Intent::Run && reads_files(plan)).map(|_| revision(sweep));
        let must_check = revision.is_some() && revision != self.status.inputs_checked;
        let since = self.driver.input_check_since.unwrap_or_else(Instant::now);
        self.driver.input_check_since = must_check.then_some(since);
        let driven = self.driver.pass(&mut cluster, plan, intent).await;
        let is_checking = self.driver.input_check_since.is_some();
        cluster.keep_its_place(
            self.plan.as_ref().filter(|_| intent == Intent::Run),
            &self.driver.trials,
        );
        let created = match self.plan.as_ref().filter(|_| valid) {
            Some(plan) => cluster.create_missing(plan, &mut self.driver.trials).await,
            None => Ok(()),
        };

        let now = Timestamp::now();
        let mut status = match &self.plan {
            Some(plan) if valid => {
                decide::summarize(plan, &self.driver.trials, intent, &self.status, now)
            }
            _ => decide::refuse(&self.problems, &self.status, now),
        };
        if must_check && !is_checking {
            status.inputs_checked = revision;
        }
        // A quota on trials, say, or a CRD older than this operator.
        if let Some(error) =
            driven.as_ref().err().or(created.as_ref().err()).filter(|error| is_refusal(error))
        {
            status.message = crate::api::status::shorten(&describe(error), 1000);
        }
        if let Some(outdated) =
            context.outdated.lock().as_ref().filter(|_| !status.phase.is_finished())
        {
            status.message = format!("{} ({outdated})", status.message);
        }
        self.exhibit.show(self.plan.as_ref(), &self.driver.trials, &self.driver.workers, &status);
        // Whoever waits for this generation to finish must not be given the old files' answer.
        if !(is_checking && status.phase.is_finished()) {
            self.write_status(sweep, context, status).await?;
        }
        let wait = created.and(driven)?;
        let at_rest = self.driver.workers.is_empty()
            && !is_checking
            && !matches!(self.status.phase, SweepPhase::Pending | SweepPhase::Running);
        Ok(if at_rest { Action::await_change() } else { Action::requeue(wait) })
    }

    async fn write_status(
        &mut self,
        sweep: &Sweep,
        context: &Context,
        mut status: SweepStatus,
    ) -> anyhow::Result<()> {
        size::fit_sweep(&mut status);
        status.observed_generation = sweep.meta().generation;
        status
            .conditions
            .iter_mut()
            .for_each(|condition| condition.observed_generation = status.observed_generation);
        if status == self.status {
            return Ok(());
        }
        // A merge patch keeps what it does not mention, so absent fields are cleared by name.
        let mut patch = json!(self.status);
        patch.as_object_mut().into_iter().flatten().for_each(|(_, old)| *old = json!(null));
        for (field, value) in json!(status).as_object().into_iter().flatten() {
            patch[field] = value.clone();
        }
        let api: Api<Sweep> =
            Api::namespaced(context.client.clone(), &sweep.namespace().unwrap_or_default());
        // The UID keeps this status off a new sweep of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": sweep.uid()}, "status": patch}));
        api.patch_status(&sweep.name_any(), &PatchParams::default(), &patch)
            .await
            .context("cannot write the sweep's status")?;

        let new_spec = status.observed_generation != self.status.observed_generation;
        let mut notes = Vec::new();
        if new_spec && self.problems.is_empty() {
            notes.extend(
                self.plan
                    .iter()
                    .flat_map(|plan| &plan.notes)
                    .map(|note| Note::new(Severity::Normal, "Planned", note)),
            );
        }
        if !self.problems.is_empty() && new_spec {
            notes.push(Note::new(Severity::Warning, "InvalidSpec", &status.message));
        } else if status.phase != self.status.phase {
            notes.push(Note::new(
                if status.phase == SweepPhase::Failed {
                    Severity::Warning
                } else {
                    Severity::Normal
                },
                status.phase,
                &status.message,
            ));
        }
        notes.into_iter().for_each(|note| context.events.publish(sweep.object_ref(&()), note));
        self.status = status;
        Ok(())
    }
}

/// Changes with each edit and each retry request. The UID is for a sweep restored from a backup.
fn revision(sweep: &Sweep) -> String {
    let (uid, generation) = (sweep.uid().unwrap_or_default(), sweep.meta().generation.unwrap_or(0));
    let retry = sweep.annotations().get(RETRY_ANNOTATION).map_or("", String::as_str);
    format!("{uid}/{generation}/{}", crate::api::status::shorten(retry, 200))
}

fn reads_files(plan: &Plan) -> bool {
    let mut scenarios = plan.candidates().flat_map(|candidate| &candidate.variant.scenarios);
    scenarios.any(|Scenario { shape, .. }| {
        shape.prompt_file.is_some() || shape.tokenizer.is_some() || !shape.files.is_empty()
    })
}

fn api_status(error: &anyhow::Error) -> Option<&kube::core::Status> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

/// Whether the API server refused a write for a reason that the user must see to.
fn is_refusal(error: &anyhow::Error) -> bool {
    api_status(error).is_some_and(|status| matches!(status.code, 400 | 403 | 413 | 422))
}

/// kube prints the whole of a refusal's structure, where its message says it all.
fn describe(error: &anyhow::Error) -> String {
    api_status(error).map_or(format!("{error:#}"), |status| format!("{error}: {}", status.message))
}
