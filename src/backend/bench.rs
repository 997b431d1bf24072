//! `gpusweep bench`: one trial against a server that is already running, with the client in this
//! process and no controller. Its loads are chosen, cut short and judged as a sweep's are.

use std::{path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;

use crate::{
    analysis::{self, Measurement},
    api::status::{
        Failure, Layout, Phase, Point, Reason, Results, SweepStatus, Trial, TrialSpec, TrialStatus,
        Trials,
    },
    controller::{self, Intent, decide::served_nothing},
    output::report,
    plan::{Candidate, NextPoint, Plan},
    protocol::{Job, JobState, LaneResult, Window},
    strategy::{self, EarlyStopPolicy},
    worker::client::{Running, Session},
};

pub struct Bench<'a> {
    plan: &'a Plan,
    candidate: &'a Candidate,
    session: Arc<Session>,
    url: String,
    pub trial: Trial,
}

impl<'a> Bench<'a> {
    /// Checks the input files. The plan has one replica, which is everything behind `url`, and the
    /// user says that it consists of `replicas`. An error is a message for the user.
    pub fn new(
        plan: &'a Plan,
        url: &str,
        replicas: u32,
        records: Option<PathBuf>,
    ) -> Result<Self, String> {
        let planned = plan.trials_of_repeat(0).next().ok_or("there is nothing to measure")?;
        let candidate = &*planned.candidate;
        let session = Session::new(candidate.client_config(0, 0, &[url.into()], records));
        session.check().map_err(|failure| failure.message)?;
        // How the server divides its work among its GPUs is not known.
        let layout = Layout {
            name: candidate.layout.name.clone(),
            replicas,
            gpus_per_replica: candidate.layout.gpus() / replicas,
            nodes: 1,
            ..Layout::default()
        };
        let status = TrialStatus {
            phase: Phase::Measuring,
            attempt: 1,
            started_at: Some(Timestamp::now()),
            ..TrialStatus::default()
        };
        let spec = TrialSpec { layout, ..planned.spec() };
        let trial = Trial { name: planned.name.clone(), spec, status };
        Ok(Self { plan, candidate, session: Arc::new(session), url: without_secrets(url), trial })
    }

    /// How each file was read.
    pub fn file_readings(&self) -> Vec<String> {
        self.session.survey().into_iter().filter_map(|facts| facts.file_reading).collect()
    }

    /// Measures one more point, or else ends the trial. One that is dropped half-way stores nothing.
    pub async fn advance(&mut self) {
        let outcome = match strategy::next_point(self.candidate, &self.trial.status) {
            Some(next) => match self.measure(&next).await {
                Ok(()) => return,
                Err(failure) => Some(failure),
            },
            None => None,
        };
        let status = &mut self.trial.status;
        status.phase = if outcome.is_some() { Phase::Failed } else { Phase::Succeeded };
        status.message =
            outcome.as_ref().map(|failure| failure.message.clone()).unwrap_or_default();
        (status.failure, status.finished_at) = (outcome, Some(Timestamp::now()));
    }

    pub fn interrupt(&mut self) {
        let status = &mut self.trial.status;
        (status.phase, status.message) = (Phase::Pending, "interrupted".into());
    }

    /// What has been measured so far, in the form of a sweep's results.
    pub fn results(&self) -> Results {
        let trials = Trials::from([(self.trial.name.clone(), Arc::new(self.trial.clone()))]);
        // Only an interrupted trial is pending.
        let (previous, now) = (SweepStatus::default(), Timestamp::now());
        let status = controller::summarize(self.plan, &trials, Intent::Pause, &previous, now);
        let mut results = report::results(self.plan, &trials, status);
        // These only stood in for the server, so that the flags could be planned as a sweep.
        if let Some(spec) = &mut results.spec {
            spec.layouts.clear();
            spec.server.command.clear();
        }
        Results { url: Some(self.url.clone()), ..results }
    }

    async fn measure(&mut self, planned: &NextPoint) -> Result<(), Failure> {
        if self.trial.status.points.is_empty() {
            for job in self.candidate.warmup_jobs() {
                self.run_job(job, None).await?;
            }
        }
        let mut lanes = Vec::new();
        for job in self.candidate.point_jobs(planned) {
            lanes.extend(self.run_job(job, Some(planned)).await?);
        }
        let lanes: Vec<&LaneResult> = lanes.iter().collect();
        let window = Window::over(lanes.iter().copied())
            .ok_or_else(|| Failure::new(Reason::ClientFailed, "no request was sent"))?;
        let status = &mut self.trial.status;
        let point = analysis::point(&Measurement {
            candidate: self.candidate,
            planned,
            attempt: 1,
            node: None,
            earlier: status.points.last(),
            servers: &[],
            window,
            lanes: &lanes,
            usage: &[],
            router: None,
        });
        let had_valid_point = status.points.iter().any(|point: &Point| point.valid);
        status.simulated |= lanes.iter().any(|lane| lane.simulated);
        status.points.push(point);
        status.summary = analysis::summary(&status.points, status.simulated, false);
        let failure = lanes.iter().find_map(|lane| served_nothing(lane, &lanes, had_valid_point));
        failure.map_or(Ok(()), |failure| Err(Failure { replica: None, ..failure }))
    }

    /// `point` is none for the warm-up.
    async fn run_job(
        &self,
        job: Job,
        point: Option<&NextPoint>,
    ) -> Result<Vec<LaneResult>, Failure> {
        let progress =
            indicatif::ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        let others = Trials::new();
        let wanted = strategy::wanted_trials(self.plan, &others);
        let early_stop = EarlyStopPolicy::new(&wanted, &others, Timestamp::now());
        let mut running = Running::prepare(self.session.clone(), job);
        // With one client there is nobody to wait for.
        running.start(Timestamp::now());
        loop {
            let report = running.report();
            let cut = |point| early_stop.cut(&self.trial, self.candidate, point, &[&report]);
            if let Some(order) = point.and_then(cut) {
                running.cut(&order);
            }
            match report.state {
                JobState::Done(lanes) => return Ok(lanes),
                JobState::Failed(failure) if failure.reason == Reason::AccessDenied => {
                    return Err(failure.and("see --api-key-env"));
                }
                JobState::Failed(failure) => return Err(failure),
                _ => progress.set_message(format!("{} requests", report.finished)),
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// A key can be in a URL's user, password or query.
fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, place))) => format!("{scheme}://{place}"),
        (None, Some((_, place))) => place.into(),
        _ => url.into(),
    }
}
