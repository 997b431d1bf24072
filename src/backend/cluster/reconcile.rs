//! One pass over one sweep: plan it, drive its trials, and write its status.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
    core::DeserializeGuard,
    runtime::controller::Action,
};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    backend::{ClusterBackend, FinalLogs},
    caches::sweep_key,
    context::Context,
    errors, launched_spec,
    queues::WaitingGroups,
    status_size,
    trial_store::TrialStore,
};
use crate::{
    api::{
        resources::{InferenceSweep, RETRY_ANNOTATION},
        spec::Problem,
        status::{SweepPhase, SweepStatus, Trials},
    },
    controller::{self, Intent, Note, Severity, Worker, driver::Driver},
    manifests,
    output::metrics::SweepMetrics,
    plan::{Plan, Scenario},
};

/// After a failed API call.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds a call that the API server never answers. A pass is safe to cancel at any point.
const PASS_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a sweep's status is kept while its trials do not change. Its forecast depends on the time.
const MAX_STATUS_AGE: Duration = Duration::from_secs(5);
/// Even if they do change, it is kept for this many times as long as it took to make.
const STATUS_AGE_FOR_ITS_COST: u32 = 20;

pub type Sweep = DeserializeGuard<InferenceSweep>;

#[derive(Debug, thiserror::Error)]
#[error("{}", errors::describe(.0))]
pub struct Error(#[source] anyhow::Error);

/// What is remembered of a sweep between passes. All of it can be rebuilt.
pub struct SweepState {
    driver: Driver,
    store: TrialStore,
    final_logs: FinalLogs,
    groups: WaitingGroups,
    /// The generation and retry request that `plan` and `problems` are for.
    planned_for: Option<(Option<i64>, Option<String>)>,
    /// The latest plan that was valid.
    plan: Option<Plan>,
    /// The plan that the running pods were launched from, if the spec has been invalid since the
    /// operator started.
    plan_of_pods: Option<Plan>,
    problems: Vec<Problem>,
    /// As last written.
    status: SweepStatus,
    /// When `status` was made, and from what.
    summarized: Option<(Instant, Trials, Intent)>,
    /// How long that took.
    summary_cost: Duration,
    /// The revision whose files were last checked. The status may have to wait for the check's pods to go.
    inputs_checked: Option<String>,
    metrics: SweepMetrics,
}

/// By the sweep's UID. A pass takes its entry out while it runs.
pub type SweepStates = Arc<Mutex<HashMap<String, SweepState>>>;

pub async fn sweep(
    sweep: &Sweep,
    context: &Context,
    states: &SweepStates,
) -> Result<Action, Error> {
    let owner = sweep.owner_ref(&()).context("the sweep has no UID").map_err(Error)?;
    let uid = owner.uid.clone();
    let remembered = states.lock().remove(&uid);
    // The garbage collector removes its trials and their pods.
    if sweep.meta().deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let mut state = remembered.unwrap_or_else(|| SweepState::new(sweep, owner, context));
    let outcome = tokio::time::timeout(PASS_TIMEOUT, state.pass(sweep, context)).await;
    states.lock().insert(uid, state);
    match outcome.context("the API server did not answer in time").flatten() {
        // The namespace is being deleted, and the sweep with it.
        Err(error)
            if errors::api_status(&error)
                .is_some_and(|status| status.message.contains("is being terminated")) =>
        {
            Ok(Action::await_change())
        }
        outcome => outcome.map_err(Error),
    }
}

impl SweepState {
    fn new(sweep: &Sweep, owner: OwnerReference, context: &Context) -> Self {
        let (namespace, name) = sweep_key(sweep.meta());
        let created = sweep.creation_timestamp().map_or_else(Timestamp::now, |created| created.0);
        let status: SweepStatus =
            sweep.0.as_ref().ok().and_then(|sweep| sweep.status.clone()).unwrap_or_default();
        Self {
            driver: Driver::new(Trials::new(), context.caller.clone()),
            store: TrialStore::new(Api::namespaced(context.client.clone(), &namespace), owner),
            final_logs: FinalLogs::new(),
            groups: WaitingGroups::default(),
            planned_for: None,
            plan: None,
            plan_of_pods: None,
            problems: Vec::new(),
            inputs_checked: status.inputs_checked.clone(),
            status,
            summarized: None,
            summary_cost: Duration::ZERO,
            metrics: context.exporter.register(&namespace, &name, created),
        }
    }

    fn replan(&mut self, sweep: &Sweep) {
        let version =
            Some((sweep.meta().generation, sweep.annotations().get(RETRY_ANNOTATION).cloned()));
        if self.planned_for == version {
            return;
        }
        (self.planned_for, self.summarized) = (version, None);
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
        let key = sweep_key(sweep.meta());
        self.driver.trials = self.store.refresh(context.trials.of_sweep(&key)).await?;
        if self.plan.is_none() && self.plan_of_pods.is_none() {
            self.plan_of_pods = launched_spec::plan(&key.1, &context.pods.of_sweep(&key));
        }
        // The pods' plan may lack later edits, so it is only used to finish what is running.
        let plan =
            self.plan.as_ref().or(self.plan_of_pods.as_ref().filter(|_| intent == Intent::Drain));
        let revision =
            plan.filter(|plan| intent == Intent::Run && reads_files(plan)).map(|_| revision(sweep));
        let must_check = revision.is_some() && revision != self.inputs_checked;
        let since = self.driver.input_check_since.unwrap_or_else(Instant::now);
        self.driver.input_check_since = must_check.then_some(since);
        let devices =
            plan.filter(|_| context.nodes.may_be_read).map(|plan| plan.spec.all_devices());
        for class in devices.iter().flatten().filter_map(|devices| devices.class()) {
            context.inventories.refresh(&context.client, class).await;
        }
        let mut backend = ClusterBackend::new(
            context,
            sweep.meta(),
            &mut self.store,
            &mut self.final_logs,
            &mut self.groups,
        );
        let driven = self.driver.pass(&mut backend, plan, intent).await;
        let is_checking = self.driver.input_check_since.is_some();
        backend.update_queue(
            self.plan.as_ref().filter(|_| intent == Intent::Run),
            &self.driver.trials,
        );
        // A failed delete is not an error, and would be repeated many times a second.
        let delete_failed = backend.delete_failed();
        let min_wait = if delete_failed { RETRY_INTERVAL } else { Duration::ZERO };
        let created = match self.plan.as_ref().filter(|_| valid) {
            Some(plan) => self.store.create_missing(plan, &mut self.driver.trials).await,
            None => Ok(()),
        };
        // Ranking a large sweep is slow, and most passes between two trials only follow their pods.
        if driven.is_ok() && created.is_ok() && !must_check && self.status_is_fresh(intent) {
            let (trials, workers) = (&self.driver.trials, &self.driver.workers);
            self.metrics.show(self.plan.as_ref(), trials, workers, &self.status);
            return Ok(Action::requeue(driven?.max(min_wait)));
        }

        let (now, began) = (Timestamp::now(), Instant::now());
        let mut status = match &self.plan {
            Some(plan) if valid => {
                controller::summarize(plan, &self.driver.trials, intent, &self.status, now)
            }
            _ => controller::refuse(&self.problems, &self.status, now),
        };
        self.summary_cost = began.elapsed();
        if must_check && !is_checking {
            self.inputs_checked = revision;
        }
        status.inputs_checked.clone_from(&self.inputs_checked);
        // For example a quota on trials, or a CRD older than this operator.
        if let Some(error) = driven
            .as_ref()
            .err()
            .or(created.as_ref().err())
            .filter(|error| errors::needs_the_user(error))
        {
            status.message = crate::api::status::shorten(&errors::describe(error), 1000);
        }
        if let Some(problem) =
            context.crd_problem.lock().as_ref().filter(|_| !status.phase.is_finished())
        {
            status.message = format!("{} ({problem})", status.message);
        }
        self.metrics.show(self.plan.as_ref(), &self.driver.trials, &self.driver.workers, &status);
        // `kubectl wait` must not see this generation as finished while its trials may yet be
        // reopened, by changed files or by a write that has to be retried.
        let may_reopen = is_checking
            || (valid && driven.as_ref().is_err_and(|error| !errors::needs_the_user(error)));
        // Nor while the pods of its last trial are still being deleted.
        let has_pods =
            valid && !delete_failed && !self.driver.workers.iter().all(Worker::is_overdue);
        if !((may_reopen || has_pods) && status.phase.is_finished()) {
            self.write_status(sweep, context, status).await?;
            self.summarized = Some((Instant::now(), self.driver.trials.clone(), intent));
        }
        let wait = created.and(driven)?.max(min_wait);
        let is_idle =
            self.driver.workers.is_empty() && !is_checking && !self.status.phase.is_in_progress();
        Ok(if is_idle { Action::await_change() } else { Action::requeue(wait) })
    }

    /// Whether the status of a running sweep has just been made from these same trials, or is too costly to make again yet.
    fn status_is_fresh(&self, intent: Intent) -> bool {
        let Some((at, trials, earlier_intent)) = &self.summarized else { return false };
        let mut pairs = trials.values().zip(self.driver.trials.values());
        let is_unchanged = at.elapsed() < MAX_STATUS_AGE
            && trials.len() == self.driver.trials.len()
            && pairs.all(|(old, new)| Arc::ptr_eq(old, new) || old == new);
        self.status.phase == SweepPhase::Running
            && *earlier_intent == intent
            && (is_unchanged || at.elapsed() < STATUS_AGE_FOR_ITS_COST * self.summary_cost)
    }

    async fn write_status(
        &mut self,
        sweep: &Sweep,
        context: &Context,
        mut status: SweepStatus,
    ) -> anyhow::Result<()> {
        status_size::fit_sweep(&mut status);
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
    let mut scenarios = plan.candidates().flat_map(|candidate| candidate.variant.classes());
    plan.spec.quality.as_ref().is_some_and(|quality| quality.dataset.is_some())
        || scenarios.any(|Scenario { shape, .. }| {
            shape.prompt_file.is_some() || shape.tokenizer.is_some() || !shape.files.is_empty()
        })
}
