//! `api: command`: runs the user's own benchmark program against one replica.

use std::{collections::BTreeMap, path::Path, time::Duration};

use rand::RngExt;
use serde_json::Value;

use super::{engine_metrics::EngineCounts, program, random::generator, session::Session};
use crate::{
    api::status::{Failure, FailureKind, Percentiles, Reason, rounded},
    engines::diagnosis::Exit,
    protocol::{
        CommandResult, JobId, Lane, LaneResult, Length, Pace, RequestShape, Share, Window,
        variables,
    },
};

const RESULT_FILE: &str = "result.json";

pub async fn run(
    session: &Session,
    job: JobId,
    lane: &Lane,
    shape: &RequestShape,
) -> Result<LaneResult, Failure> {
    let replica = lane.replicas.first().copied().unwrap_or(0);
    let failed = |message: String| {
        Failure::new(Reason::ClientFailed, message)
            .on_replica(replica)
            .hint("Check workload.command, and read the log tail.")
    };
    let folder = tempfile::tempdir().map_err(|error| {
        failed(format!("cannot make a folder for the command's result: {error}"))
    })?;
    let result_file = folder.path().join(RESULT_FILE);
    let variables = variables_of(session, job, lane, shape, replica, &result_file)?;
    let ended = program::run(&shape.command, &variables, shape.timeout.0, &session.secrets).await;
    let program::Ended { code, window, tail } = ended.map_err(failed)?;
    match code {
        None => Err(Failure {
            reason: Reason::Stalled,
            ..failed(format!("the command did not end within workload.timeout, {}", shape.timeout))
        }
        .with_log(&tail)),
        Some(0) => match std::fs::read(&result_file) {
            Ok(bytes) => read_result(&bytes, window)
                .map_err(|why| failed(format!("the command's result file {why}")).with_log(&tail)),
            Err(_) => Ok(LaneResult {
                window: Some(window),
                assumed: Some(lane.requests().filter(|_| shape.requests_are_set).unwrap_or(0)),
                ..LaneResult::default()
            }),
        },
        Some(code) => {
            let exit = Exit { code, oom_killed: false };
            Err(exit.annotate(
                failed(format!(
                    "the command failed ({exit}): {}",
                    tail.last().map_or("no output", String::as_str)
                )),
                &tail,
            ))
        }
    }
    .map(|result| LaneResult { replica, ..result })
}

/// Gives a command that wrote no result file the engine's own counts, as far as it keeps them.
pub fn count_by_engine(result: &mut LaneResult, served: EngineCounts) {
    if result.assumed.is_none() {
        return;
    }
    if let Some(ok) = served.requests {
        (result.ok, result.assumed) = (ok, None);
        result.failed.extend((served.failed > 0).then_some((FailureKind::Reported, served.failed)));
    }
    result.input_tokens = served.input_tokens.unwrap_or(0);
    result.output_tokens = served.output_tokens.unwrap_or(0);
    result.without_usage = served.input_tokens.is_none().into();
    // Embeddings read tokens and make none.
    result.made_no_tokens = served.output_tokens == Some(0) && result.input_tokens == 0;
}

/// Within 31 bits, which every program's seed flag takes.
fn seed(shape: &RequestShape, scenario: usize, job: JobId, replica: u32) -> u32 {
    let point = match job {
        JobId::Warmup | JobId::Quality => u64::MAX,
        JobId::Point(point) => point.into(),
    };
    generator([shape.seed.into(), scenario as u64, point, replica.into()]).random_range(0..1 << 31)
}

fn variables_of(
    session: &Session,
    job: JobId,
    lane: &Lane,
    shape: &RequestShape,
    replica: u32,
    result_file: &Path,
) -> Result<BTreeMap<String, String>, Failure> {
    let server = session.server(replica, shape)?;
    let url = session
        .config
        .targets
        .iter()
        .find(|target| target.replica == replica)
        .map(|target| target.url.clone());
    let (concurrency, rate) = match (lane.pace, lane.share) {
        (Pace::Closed { slots, .. }, _) => (Some(slots.to_string()), None),
        (Pace::Rate(rate), Share::Every { of, .. }) => (None, Some((rate / of as f64).to_string())),
        _ => (None, None),
    };
    let duration = match lane.length {
        Some(Length::Duration(duration)) => Some(duration.0.as_secs_f64().to_string()),
        _ => None,
    };
    let requests = lane.requests().map(|requests| requests.to_string());
    let values = [
        url,
        Some(shape.scenario.clone()),
        requests,
        duration,
        concurrency,
        rate,
        Some(result_file.display().to_string()),
        Some(seed(shape, lane.scenario, job, replica).to_string()),
    ];
    let own = [
        (variables::HOST, server.host().into()),
        (variables::PORT, server.port().to_string()),
        (variables::REPLICA, replica.to_string()),
    ];
    let mut all = session.config.variables.clone();
    all.extend(
        variables::COMMAND_NAMES
            .into_iter()
            .zip(values.map(Option::unwrap_or_default))
            .chain(own)
            .map(|(name, value)| (name.into(), value)),
    );
    Ok(all)
}

/// Reads the file of `vllm bench serve --save-result`. Its duration leaves out the program's own
/// start-up, so the window is that much of the end of the run.
fn read_result(bytes: &[u8], run: Window) -> Result<LaneResult, String> {
    let file: Value =
        serde_json::from_slice(bytes).map_err(|error| format!("is not JSON: {error}"))?;
    let count = |name: &str| {
        let whole = |count: &f64| (0.0..1e14).contains(count) && count.fract() == 0.0;
        file[name].as_f64().filter(whole).map(|count| count as u64)
    };
    let (ok, duration) = count("completed")
        .zip(
            file["duration"]
                .as_f64()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .filter(|duration| !duration.is_zero()),
        )
        .ok_or("needs `completed` and a `duration` in seconds")?;
    let times = |metric: &str| {
        let figure = |kind: &str| {
            file[format!("{kind}_{metric}_ms")].as_f64().filter(|_| ok > 0).map(rounded)
        };
        Some(Percentiles {
            mean: figure("mean")?,
            p50: figure("median"),
            p90: figure("p90"),
            p95: figure("p95"),
            p99: figure("p99"),
        })
    };
    Ok(LaneResult {
        window: Some(Window {
            from: run.to.checked_sub(duration).map_err(|_| "has an impossible `duration`")?,
            ..run
        }),
        ok,
        failed: count("failed")
            .or(count("num_prompts").map(|sent| sent.saturating_sub(ok)))
            .filter(|failed| *failed > 0)
            .map(|failed| (FailureKind::Reported, failed))
            .into_iter()
            .collect(),
        input_tokens: count("total_input_tokens").unwrap_or(0),
        output_tokens: count("total_output_tokens").unwrap_or(0),
        made_no_tokens: count("total_output_tokens").is_some_and(|tokens| tokens < ok),
        without_usage: u64::from(count("total_input_tokens").is_none()),
        command: Some(CommandResult {
            ttft: times("ttft"),
            tpot: times("tpot"),
            itl: times("itl"),
            latency: times("e2el"),
        }),
        ..LaneResult::default()
    })
}
