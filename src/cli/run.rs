//! `gpusweep run`.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;

use super::{
    exit::{self, BadInput},
    stdio::{note, print, read_sweep},
};
use crate::{
    api::status::{Results, SweepPhase, Trial},
    backend::local,
    output::{
        metrics::{self, Exporter},
        report,
    },
    plan::Plan,
    preflight,
};

/// The metrics' `namespace` label, since a local sweep has no namespace.
const NAMESPACE: &str = "local";
/// Prometheus' default scrape interval, and a little more.
const LAST_SCRAPE_TIMEOUT: Duration = Duration::from_secs(65);
/// Time to send the last scrape's response after it is rendered.
const RESPONSE_GRACE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 Succeeded, 1 Failed, 2 bad input, 130 interrupted.")]
pub struct Options {
    /// The sweep file, or - for standard input
    file: PathBuf,
    /// The folder for results and logs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The GPUs to use, by their numbers in nvidia-smi or by UUID; with `resource: cpu`, the cores
    #[arg(long, value_delimiter = ',', value_name = "0,1,…", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    devices: Option<Vec<String>>,
    /// Retry the trials that failed, were skipped or have no valid point
    #[arg(long)]
    retry_failed: bool,
    /// Print the content of results.json instead of the ranking
    #[arg(long)]
    json: bool,
    /// Serve Prometheus metrics at /metrics; without an IP address, listen on 127.0.0.1
    #[arg(long, value_name = "[IP:]PORT", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Keep serving the metrics after the sweep has ended, until interrupted
    #[arg(long, requires = "metrics")]
    keep_serving: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse::<u16>().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "expected a port such as 9464, or an address such as 0.0.0.0:9464")
}

pub async fn run(options: Options) -> anyhow::Result<u8> {
    let file = read_sweep(&options.file)?;
    let (plan, out) = (&file.plan, &options.out);
    let mut files = preflight::FileCache::new(true);
    files
        .check_local(plan)
        .map_err(|problems| file.error(&problems))?
        .iter()
        .for_each(|text| note(text));
    // If only some candidates cannot run, their trials fail before they start a server.
    if let Some(reasons) = preflight::why_nothing_can_run(plan, &mut files) {
        return Err(BadInput(reasons).into());
    }
    let devices = local::Devices::find(plan, options.devices).map_err(BadInput)?;
    let exporter = Exporter::new(metrics::DEFAULT_SERIES);
    if let Some(address) = options.metrics {
        let served = exporter.serve(address).await;
        let address = served.map_err(|error| BadInput(format!("{error:#}")))?;
        note(&format!("serving metrics at http://{address}/metrics"));
    }
    let sweep_metrics = exporter.register(NAMESPACE, &plan.sweep, jiff::Timestamp::now());
    let mut interrupts = local::Interrupts::listen()?;
    let results =
        local::run(plan, out, devices, options.retry_failed, &sweep_metrics, &mut interrupts)
            .await?;

    let next_steps = next_steps(plan, out, &results);
    if options.json {
        next_steps.lines().for_each(note);
        print(
            &std::fs::read_to_string(out.join("results.json"))
                .context("cannot read results.json")?,
        )?;
    } else {
        print(&(report::ranking(&results) + &next_steps))?;
    }
    if results.phase.is_finished() {
        tokio::select! {
            () = interrupts.next() => {}
            () = wait_for_last_scrape(&exporter, options.keep_serving) => {}
        }
    }
    Ok(exit::code_for_phase(results.phase))
}

fn next_steps(plan: &Plan, out: &Path, results: &Results) -> String {
    // A search is meant to find candidates that fail.
    let matters = |trial: &&Trial| !trial.spec.is_screening() || results.recommendations.is_empty();
    let advice = match results.phase {
        SweepPhase::Suspended if plan.spec.suspend => {
            "The file has `suspend: true`; remove that to run it.\n"
        }
        SweepPhase::Suspended => "Run the same command to resume.\n",
        _ if results
            .trials
            .iter()
            .filter(matters)
            .any(|trial| trial.status.is_worth_retrying()) =>
        {
            "Add --retry-failed to run again the trials that failed or have no valid point.\n"
        }
        _ => "",
    };
    local::folder::locations(out) + advice
}

/// Without this, Prometheus would never see the last trial's results.
async fn wait_for_last_scrape(exporter: &Exporter, keep_serving: bool) {
    if keep_serving {
        note("still serving metrics; interrupt to stop");
        std::future::pending::<()>().await;
    }
    if exporter.was_scraped() {
        note("waiting up to a minute for the last scrape; interrupt to skip that");
        let _ = tokio::time::timeout(LAST_SCRAPE_TIMEOUT, exporter.next_scrape()).await;
        tokio::time::sleep(RESPONSE_GRACE).await;
    }
}
