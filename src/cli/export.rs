//! `gpusweep export`.

use std::path::{Path, PathBuf};

use super::{
    exit::BadInput,
    stdio::{print, read_sweep},
};
use crate::{
    api::spec::SweepSpec,
    backend::local::folder,
    output::{
        export::{self, Choice, Overrides},
        report,
    },
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 printed, 2 bad input or nothing to recommend.")]
pub struct Options {
    /// The output folder, or its results.json
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Export the recommendation for this variant
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Export the recommendation for this scenario
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
    /// Export this candidate, even if it did not win
    #[arg(long, value_name = "NAME", conflicts_with_all = ["variant", "scenario"])]
    candidate: Option<String>,
    /// The name of the Deployment and the Service; by default, made from the sweep's and the variant's names
    #[arg(long, value_parser = service_name)]
    name: Option<String>,
    /// The image to run; required if the sweep did not name one
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The router's image; by default, router.image or else that of the servers
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    router_image: Option<String>,
    /// The sweep file; required if the results do not contain their spec
    #[arg(long)]
    file: Option<PathBuf>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let results = folder::read_results(&options.folder)?;
    if let Some(url) = &results.url {
        let message = format!(
            "these results are of the server at {url}, which gpusweep did not start and so cannot export"
        );
        return Err(BadInput(message).into());
    }
    let choice = match &options.candidate {
        Some(name) => Choice::named(&results, name),
        None => {
            Choice::recommended(&results, options.variant.as_deref(), options.scenario.as_deref())
        }
    }
    .map_err(BadInput)?;
    let spec = match &options.file {
        Some(path) => spec_from_file(path, &choice)?,
        None => results.spec.clone(),
    };
    let spec = spec.ok_or_else(|| {
        BadInput(format!(
            "{} does not hold its sweep's spec; add --file with the sweep file",
            options.folder.display()
        ))
    })?;
    let given = Overrides {
        name: options.name.as_deref(),
        image: options.image.as_deref(),
        router_image: options.router_image.as_deref(),
    };
    print(&export::yaml(&results.sweep, &spec, &choice, &given).map_err(BadInput)?)
}

fn spec_from_file(path: &Path, choice: &Choice<'_>) -> anyhow::Result<Option<SweepSpec>> {
    let plan = read_sweep(path)?.plan;
    // A trial's name holds a hash of everything that affects its server.
    let is_chosen = |name: &String| choice.trials.iter().any(|trial| trial.name == *name);
    let mut trials = (0..plan.spec.repeats).flat_map(|repeat| plan.trials_of_repeat(repeat));
    if !trials.any(|trial| is_chosen(&trial.name)) {
        let (path, candidate) = (path.display(), choice.candidate);
        return Err(BadInput(format!("{path} is not the sweep that measured {candidate}")).into());
    }
    Ok(report::without_secrets(&plan.spec))
}

fn service_name(name: &str) -> Result<String, String> {
    (!name.is_empty() && export::dns_label(name) == name).then(|| name.into()).ok_or(
        "expected at most 63 lower-case letters, digits and single inner dashes, starting with a letter"
            .into(),
    )
}
