//! `gpusweep bench`: one point against a server that is already running, with the client in this
//! process and no controller.

use std::{path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;

use crate::{
    analysis::{self, Measurement},
    api::status::{Point, Reason},
    plan::{Candidate, NextPoint, Plan},
    protocol::{Job, JobState, LaneResult, Window},
    strategy,
    worker::client::{Running, Session},
};

pub struct Bench<'a> {
    candidate: &'a Candidate,
    planned: NextPoint,
    session: Arc<Session>,
}

pub struct Measured {
    pub point: Point,
    /// Whether the server is the simulated engine.
    pub simulated: bool,
}

impl<'a> Bench<'a> {
    /// Takes the plan's first point, and checks its input files. An error is a message for the user.
    pub fn new(plan: &'a Plan, url: &str, records: Option<PathBuf>) -> Result<Self, String> {
        let planned = plan.candidates().next().and_then(|candidate| {
            Some((candidate, strategy::next_point(candidate, &Default::default())?))
        });
        let (candidate, planned) = planned.ok_or("there is nothing to measure")?;
        let session = Session::new(candidate.client_config(0, 0, &[url.into()], records));
        session.check().map_err(|failure| failure.message)?;
        Ok(Self { candidate, planned, session: Arc::new(session) })
    }

    /// How each file was read.
    pub fn file_readings(&self) -> Vec<String> {
        self.session.survey().into_iter().filter_map(|facts| facts.file_reading).collect()
    }

    pub async fn measure(self) -> anyhow::Result<Measured> {
        let Self { candidate, planned, session } = self;
        let mut lanes = Vec::new();
        for job in candidate.warmup_jobs().into_iter().chain(candidate.point_jobs(&planned)) {
            lanes = run_job(&session, job).await?;
        }
        let lanes: Vec<&LaneResult> = lanes.iter().collect();
        let window = Window::over(lanes.iter().copied())
            .ok_or_else(|| anyhow::anyhow!("no request was sent"))?;
        let point = analysis::point(&Measurement {
            candidate,
            planned: &planned,
            attempt: 1,
            node: None,
            earlier: None,
            servers: &[],
            window,
            lanes: &lanes,
            usage: &[],
            router: None,
        });
        let simulated = lanes.iter().any(|lane| lane.simulated);
        Ok(Measured { point, simulated })
    }
}

async fn run_job(session: &Arc<Session>, job: Job) -> anyhow::Result<Vec<LaneResult>> {
    let progress =
        indicatif::ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    let mut running = Running::prepare(session.clone(), job);
    // With one client there is nobody to wait for.
    running.start(Timestamp::now());
    loop {
        let report = running.report();
        match report.state {
            JobState::Done(lanes) => return Ok(lanes),
            JobState::Failed(failure) if failure.reason == Reason::AccessDenied => {
                anyhow::bail!("{}; see --api-key-env", failure.message)
            }
            JobState::Failed(failure) => anyhow::bail!("{}", failure.message),
            _ => progress.set_message(format!("{} requests", report.finished)),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
