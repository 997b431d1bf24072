//! A client's part of the quality check: `asking` sends questions, and `command` runs a program.

mod asking;
mod command;

use parking_lot::Mutex;

use super::session::Session;
use crate::{
    api::status::{Failure, Reason},
    protocol::{Answers, JobReport, JobState},
};

/// Nothing here is timed, so it does not wait to be started together with the other clients.
pub async fn run(session: &Session, report: &Mutex<JobReport>) -> Result<Answers, Failure> {
    report.lock().state = JobState::Running;
    let config = &session.config;
    let (Some(share), Some(shape)) = (&config.quality, config.shapes.first()) else {
        return Err(Failure::new(Reason::ClientFailed, "this client has no quality check"));
    };
    match &session.inputs()?.questions {
        Some(sample) => asking::run(session, share, shape, sample, report).await,
        None if share.nth == 0 => command::run(session, share, shape).await,
        None => Ok(Answers::default()),
    }
}
