//! Follows a sweep on a cluster until it finishes or is suspended, for `gpusweep watch`.
//!
//! The trials come from a watch. The sweep is polled, because a silent watch cannot be told from a
//! cluster that is down.

use std::time::{Duration, Instant};

use futures::StreamExt;

use super::{
    access::CallError,
    remote::{Fetched, RemoteSweep, StoredSweep},
};
use crate::{
    api::spec::Span,
    output::watch::{Printer, SweepView},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds the wait for the trials of a sweep that has ended.
const MAX_FETCHES: u32 = 10;

/// Returns none if standard output is closed first.
pub async fn follow(
    remote: &RemoteSweep,
    printer: &mut Printer,
    reconnect_for: Span,
) -> anyhow::Result<Option<Fetched>> {
    let mut sweep = remote.existing().await?;
    let mut view = SweepView::new(&remote.name, remote.trials(&sweep).await?.trials);
    update(&mut view, &sweep);
    let mut changes = std::pin::pin!(remote.follow_trials(&sweep));
    let (mut last_answer, mut fetches) = (Instant::now(), 0);
    loop {
        if !printer.show(&view)? {
            return Ok(None);
        }
        if view.status.phase.is_in_progress() {
            fetches = 0;
        } else if view.outage.is_none() {
            fetches += 1;
            match remote.results(&sweep).await {
                // A trial has been reopened since the sweep was read.
                Ok(fetched) if fetched.results.phase.is_in_progress() && fetches < MAX_FETCHES => {}
                Ok(mut fetched) => {
                    fetched.results.phase = view.status.phase;
                    return Ok(Some(fetched));
                }
                Err(error) if is_transient(&error) && fetches < MAX_FETCHES => {}
                Err(error) => return Err(error.into()),
            }
        }
        let mut next = std::pin::pin!(async {
            tokio::time::sleep(POLL_INTERVAL).await;
            remote.sweep().await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut next => break answer,
                Some(trials) = changes.next() => view.trials = trials,
            }
            printer.print_trial_changes(&view)?;
        };
        match answer {
            Ok(Some(newer)) if newer.uid() == sweep.uid() => {
                update(&mut view, &newer);
                (sweep, last_answer) = (newer, Instant::now());
            }
            Ok(_) => anyhow::bail!("sweep {} has been deleted", remote.name),
            Err(error) if last_answer.elapsed() > reconnect_for.0 => {
                anyhow::bail!(
                    "{error}; gave up after {reconnect_for}, and the sweep may still be running"
                )
            }
            Err(error) => view.outage = Some(error.message),
        }
    }
}

fn is_transient(error: &CallError) -> bool {
    error.code.is_none_or(|code| code == 429 || code >= 500)
}

fn update(view: &mut SweepView, sweep: &StoredSweep) {
    view.update(sweep.generation(), sweep.status().unwrap_or_default(), || sweep.plan());
}
