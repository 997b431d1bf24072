//! `gpusweep run`.

use std::path::PathBuf;

use super::{BadInput, FAILED, INTERRUPTED, print, read_sweep, tell};
use crate::{local, report, results::SweepPhase};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 Succeeded, 1 Failed, 2 bad input, 130 interrupted.")]
pub struct Options {
    /// The sweep file, or - for standard input
    file: PathBuf,
    /// The folder for results and logs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The GPUs to use, by nvidia-smi's number or UUID; or the cores, for `resource: cpu`
    #[arg(long, value_delimiter = ',', value_name = "0,1,…", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    devices: Option<Vec<String>>,
    /// Run again the trials that failed, were skipped or have no valid point
    #[arg(long)]
    retry_failed: bool,
}

pub async fn run(options: Options) -> anyhow::Result<u8> {
    let file = read_sweep(&options.file)?;
    local::check(&file.plan)
        .map_err(|problems| file.refusal(&problems))?
        .iter()
        .for_each(|note| tell("note", note));
    let devices = local::Devices::find(&file.plan, options.devices).map_err(BadInput)?;
    let results = local::run(&file.plan, &options.out, devices, options.retry_failed).await?;

    let mut text = report::ranking(&results);
    text += &format!("Results: {}\n", options.out.join("results.json").display());
    if results.phase == SweepPhase::Suspended {
        text += if file.plan.spec.suspend {
            "The file has `suspend: true`; remove that to run it.\n"
        } else {
            "Run the same command to resume.\n"
        };
    } else if results.trials.iter().any(|trial| trial.status.is_worth_retrying()) {
        text += "Add --retry-failed to run again the trials that failed or have no valid point.\n";
    }
    print(&text)?;
    Ok(match results.phase {
        SweepPhase::Succeeded => 0,
        SweepPhase::Failed => FAILED,
        _ => INTERRUPTED,
    })
}
