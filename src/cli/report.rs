//! `gpusweep report`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::ValueEnum;

use super::{
    exit::{BadInput, FAILED},
    stdio::print,
};
use crate::{
    analysis,
    api::{
        spec::{Objective, Slo},
        status::{Results, shorten},
    },
    backend::local::folder,
    output::report,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 a regression under --fail-on-regression, 2 bad input."
)]
pub struct Options {
    /// The output folder, or its results.json
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The output folder of a later sweep, to compare with the first
    #[arg(value_name = "LATER")]
    later: Option<PathBuf>,
    /// Print the report in this format, and write no files
    #[arg(long)]
    format: Option<Format>,
    /// Write report.html, summary.md and results.csv here instead of in DIR
    #[arg(long, value_name = "DIR", conflicts_with_all = ["later", "format"])]
    out: Option<PathBuf>,
    /// Rank by this SLO instead of the sweep's, such as ttft=300ms,tpot=40ms or ttft.p99=500ms. DIR stays as it is
    #[arg(long, value_name = "LIMITS")]
    slo: Option<Slo>,
    /// Size for this many requests per second, and rank by what that costs. DIR stays as it is
    #[arg(long, value_name = "RATE", value_parser = within(0.00001, 1e6))]
    target_rate: Option<f64>,
    /// The spare capacity to size for, as a fraction of the target rate
    #[arg(long, value_name = "FRACTION", value_parser = within(0.0, 10.0))]
    headroom: Option<f64>,
    /// Exit with 1 if LATER is significantly worse
    #[arg(long, requires = "later")]
    fail_on_regression: bool,
    /// The smallest change that counts as better or worse, in percent
    #[arg(long, requires = "later", value_name = "PERCENT", default_value = "2", value_parser = percent_as_fraction)]
    threshold: f64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Html,
    Csv,
    Json,
}

fn percent_as_fraction(percent: &str) -> Result<f64, String> {
    let percent = percent.trim_end_matches('%').parse().ok();
    let percent = percent.filter(|percent: &f64| (0.0..=100.0).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a number from 0 to 100".into())
}

fn within(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number: &f64| (least..=most).contains(number));
        number.ok_or_else(|| format!("expected a number from {least} to {most}"))
    }
}

impl Options {
    fn asks_again(&self) -> bool {
        self.slo.is_some() || self.target_rate.is_some() || self.headroom.is_some()
    }

    /// A folder's results, under the objective that the flags ask for.
    fn read(&self, folder: &Path) -> anyhow::Result<Results> {
        let stored = folder::read_results(folder)?;
        if !self.asks_again() {
            return Ok(stored);
        }
        let own = stored.spec.as_ref().map(|spec| spec.objective()).unwrap_or_default();
        let objective = Objective {
            slo: self.slo.or(own.slo),
            target_rate: self.target_rate.or(own.target_rate),
            headroom: self.headroom.or(own.headroom),
            ..own
        };
        if objective.headroom.is_some() && objective.target_rate.is_none() {
            return Err(BadInput("--headroom needs --target-rate".into()).into());
        }
        let results = analysis::rejudged(&stored, &objective);
        match analysis::cannot_answer(&results) {
            Some(why) => Err(BadInput(format!("{}: {why}", folder.display())).into()),
            None => Ok(results),
        }
    }
}

pub fn run(options: &Options) -> anyhow::Result<u8> {
    if let Some(later) = &options.later {
        return compare(later, options);
    }
    let results = options.read(&options.folder)?;
    print(&match options.format {
        Some(Format::Text) => report::ranking(&results),
        Some(Format::Markdown) => report::summary(&results),
        Some(Format::Html) => report::html(&results)?,
        Some(Format::Csv) => report::csv(&results)?,
        Some(Format::Json) => serde_json::to_string_pretty(&results)? + "\n",
        None if options.asks_again() && options.out.is_none() => report::ranking(&results),
        None => {
            let beside = options.folder.parent().filter(|_| !options.folder.is_dir());
            let beside =
                beside.map(|path| if path == Path::new("") { Path::new(".") } else { path });
            let out = options.out.as_deref().or(beside).unwrap_or(&options.folder);
            let own = fs::canonicalize(beside.unwrap_or(&options.folder).join("."));
            let is_own = own.is_ok_and(|own| fs::canonicalize(out).is_ok_and(|out| out == own));
            if options.asks_again() && is_own {
                let message = "--out must be another folder, since the sweep's own reports answer its own objective";
                return Err(BadInput(message.into()).into());
            } else if !is_own && out.join("results.json").exists() {
                let message =
                    format!("{} has another sweep's results; choose another --out", out.display());
                return Err(BadInput(message).into());
            }
            folder::write_reports(out, &results).map_err(|error| {
                BadInput(format!("{error:#}; choose another folder with --out"))
            })?;
            let page = shorten(&out.join("report.html").display().to_string(), 4096);
            format!("{}Report: {page}\n", report::ranking(&results))
        }
    })?;
    Ok(0)
}

fn compare(later: &Path, options: &Options) -> anyhow::Result<u8> {
    let (a, b) = (options.read(&options.folder)?, options.read(later)?);
    let names = [&options.folder, later].map(|path| path.display().to_string());
    let comparison = report::compare((&names[0], &a), (&names[1], &b), options.threshold);
    print(&match options.format {
        None | Some(Format::Text) => comparison.text(),
        Some(Format::Markdown) => comparison.markdown(),
        Some(Format::Html) => comparison.html()?,
        Some(Format::Csv) => return Err(BadInput("a comparison has no CSV form".into()).into()),
        Some(Format::Json) => return Err(BadInput("a comparison has no JSON form".into()).into()),
    })?;
    match comparison.lacks {
        _ if !options.fail_on_regression => Ok(0),
        _ if comparison.regressions > 0 => Ok(FAILED),
        // Passing would hide a check that has stopped checking.
        Some(needed) => Err(BadInput(format!("--fail-on-regression needs {needed}")).into()),
        None => Ok(0),
    }
}
