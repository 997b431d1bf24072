//! `gpusweep watch`.
//!
//! The trials come from a watch. The sweep is asked for every second, because a watch that says
//! nothing cannot be told from a cluster that has gone.

mod board;
mod display;

use std::time::{Duration, Instant};

use board::Board;
use display::Display;
use futures::StreamExt;

use super::{FAILED, INTERRUPTED, results};
use crate::{
    api::{
        spec::Span,
        status::{Results, SweepPhase},
    },
    backend::cluster::{
        access::{CallError, Target},
        remote::Remote,
    },
};

const PERIOD: Duration = Duration::from_secs(1);
/// Bounds the wait for the trials of a sweep that has ended.
const MAX_FETCHES: u32 = 10;

#[derive(clap::Args)]
#[command(after_help = "Ending this command does nothing to the sweep.\n\
    Exit codes: 0 Succeeded; 1 Failed, deleted or out of reach; 2 bad input, or no such sweep; \
    130 Suspended or interrupted.")]
pub struct Options {
    /// The sweep's name
    #[arg(value_parser = results::sweep_name)]
    name: String,
    /// Print a line of JSON for each change, and a last one with the results
    #[arg(long)]
    json: bool,
    /// How long to keep trying after the cluster stops answering
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    reconnect_for: Span,
    #[command(flatten)]
    target: Target,
}

pub async fn run(options: Options, leading: Target) -> anyhow::Result<u8> {
    let remote =
        Remote { connection: options.target.or(leading).connect().await?, name: options.name };
    let mut display = Display::new(options.json);
    let Some(results) = follow(&remote, &mut display, options.reconnect_for).await? else {
        return Ok(INTERRUPTED);
    };
    display.conclude(&results)?;
    Ok(match results.phase {
        SweepPhase::Succeeded => 0,
        SweepPhase::Failed => FAILED,
        _ => INTERRUPTED,
    })
}

/// Ends with nothing if the reader of our output goes away.
async fn follow(
    remote: &Remote,
    display: &mut Display,
    reconnect_for: Span,
) -> anyhow::Result<Option<Results>> {
    let mut sweep = remote.existing().await?;
    let mut board = Board::new(&remote.name, &sweep, remote.trials(&sweep).await?.trials);
    let mut changes = std::pin::pin!(remote.follow_trials(&sweep));
    let (mut last_answer, mut fetches) = (Instant::now(), 0);
    loop {
        if !display.show(&board)? {
            return Ok(None);
        }
        fetches = if board.is_at_rest() { fetches } else { 0 };
        if board.is_at_rest() && board.outage.is_none() {
            fetches += 1;
            match results::fetch(remote, &sweep).await {
                // A trial has been reopened since the sweep was read.
                Ok(results) if !board::is_at_rest(results.phase) && fetches < MAX_FETCHES => {}
                Ok(results) => return Ok(Some(Results { phase: board.status.phase, ..results })),
                Err(error) if is_passing(&error) && fetches < MAX_FETCHES => {}
                Err(error) => return Err(error.into()),
            }
        }
        let mut next = std::pin::pin!(async {
            tokio::time::sleep(PERIOD).await;
            remote.sweep().await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut next => break answer,
                Some(trials) = changes.next() => board.trials = trials,
            }
            display.follow(&board)?;
        };
        match answer {
            Ok(Some(newer)) if newer.uid() == sweep.uid() => {
                board.update(&newer);
                (sweep, last_answer) = (newer, Instant::now());
            }
            Ok(_) => anyhow::bail!("sweep {} has been deleted", remote.name),
            Err(error) if last_answer.elapsed() > reconnect_for.0 => {
                anyhow::bail!(
                    "{error}; gave up after {reconnect_for}, and the sweep may still be running"
                )
            }
            Err(error) => board.outage = Some(error.message),
        }
    }
}

fn is_passing(error: &CallError) -> bool {
    error.code.is_none_or(|code| code == 429 || code >= 500)
}
