//! `gpusweep export`.

use std::path::{Path, PathBuf};

use super::{
    exit::BadInput,
    stdio::{print, read_sweep},
};
use crate::{
    analysis,
    api::{spec::SweepSpec, status::Results},
    backend::local::folder,
    output::{
        export::{self, Choice, Overrides},
        report,
    },
    system::flags::within,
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
    /// Choose and size for this many requests per second, in place of objective.targetRate
    #[arg(long, value_name = "RATE", value_parser = within(0.00001, 1e6))]
    target_rate: Option<f64>,
    /// The spare capacity to size for, as a fraction of the target rate, in place of objective.headroom
    #[arg(long, value_name = "SHARE", value_parser = within(0.0, 10.0))]
    headroom: Option<f64>,
    /// How many replicas to write; by default, those of the sizing, or else those that were measured
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    replicas: Option<u32>,
    /// The name of the Deployment and the Service; by default, made from the sweep's and the variant's names
    #[arg(long, value_parser = service_name)]
    name: Option<String>,
    /// The image to run; required if the sweep did not name one
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The router's image; by default, router.image or else that of the servers
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    router_image: Option<String>,
    /// Write the manifests for a cluster whose pods have IPv6 addresses
    #[arg(long)]
    ipv6: bool,
    /// The sweep file; required if the results do not contain their spec
    #[arg(long)]
    file: Option<PathBuf>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut results = folder::read_results(&options.folder)?;
    if let Some(url) = &results.url {
        let message = format!(
            "these results are of the server at {url}, which gpusweep did not start and so cannot export"
        );
        return Err(BadInput(message).into());
    }
    if options.target_rate.or(options.headroom).is_some() {
        resize(&mut results, options)?;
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
    let mut spec = spec.ok_or_else(|| {
        BadInput(format!(
            "{} does not hold its sweep's spec; add --file with the sweep file",
            options.folder.display()
        ))
    })?;
    set_target(&mut spec, options);
    let given = Overrides {
        replicas: options.replicas,
        scenario: options.scenario.as_deref(),
        name: options.name.as_deref(),
        image: options.image.as_deref(),
        router_image: options.router_image.as_deref(),
        is_ipv6: options.ipv6,
    };
    print(&export::yaml(&results.sweep, &spec, &choice, &given).map_err(BadInput)?)
}

fn set_target(spec: &mut SweepSpec, options: &Options) {
    let objective = spec.objective.get_or_insert_default();
    objective.target_rate = options.target_rate.or(objective.target_rate);
    objective.headroom = options.headroom.or(objective.headroom);
}

/// Another target can have another winner.
fn resize(results: &mut Results, options: &Options) -> Result<(), BadInput> {
    let Some(mut spec) = results.spec.clone() else {
        let message =
            "these results do not hold their spec, so they cannot be sized again; use --replicas";
        return Err(BadInput(message.into()));
    };
    set_target(&mut spec, options);
    let objective = spec.objective();
    if objective.target_rate.is_none() {
        return Err(BadInput(
            "--headroom needs --target-rate, since the sweep has no targetRate".into(),
        ));
    }
    *results = analysis::rejudged(results, &objective);
    Ok(())
}

fn spec_from_file(path: &Path, choice: &Choice<'_>) -> anyhow::Result<Option<SweepSpec>> {
    let plan = read_sweep(path)?.plan;
    // A trial's name holds a hash of everything that affects its server.
    if choice.trials.iter().all(|trial| plan.space.locate(trial).is_none()) {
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
