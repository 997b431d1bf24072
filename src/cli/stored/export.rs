//! `gpusweep export`.

use std::path::{Path, PathBuf};

use crate::{
    api::{
        spec::Slo,
        status::{Results, shorten},
    },
    backend::local::folder,
    cli::{BadInput, print, read_sweep},
    manifests::export::{Export, Manifests},
    output::report::{self, Choice},
    plan::{
        Candidate, Plan,
        file::{plan_of_spec, to_yaml},
    },
    protocol::OWN_PROGRAM,
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 printed, 2 bad input or nothing to recommend.")]
pub struct Options {
    /// The output folder, or its results.json
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Take this variant's recommendation
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Take this scenario's recommendation
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
    /// Take this candidate, whether it won or not
    #[arg(long, value_name = "NAME", conflicts_with_all = ["variant", "scenario"])]
    candidate: Option<String>,
    /// The name of the Deployment and the Service; by default that of the sweep and the variant
    #[arg(long, value_parser = service_name)]
    name: Option<String>,
    /// The image to run; needed if the sweep named none
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The sweep file, for results that do not hold their spec
    #[arg(long)]
    file: Option<PathBuf>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let results = folder::read_results(&options.folder)?;
    let choice = match &options.candidate {
        Some(name) => Choice::named(&results, name),
        None => {
            Choice::recommended(&results, options.variant.as_deref(), options.scenario.as_deref())
        }
    }
    .map_err(BadInput)?;
    let plan = plan(&results, &choice, options)?;
    let candidate = plan.candidates().find(|candidate| candidate.name == choice.candidate);
    let candidate = candidate
        .ok_or_else(|| BadInput(format!("the spec has no candidate {}", choice.candidate)))?;

    let mut notes = choice.notes();
    notes.splice(1..1, plan.spec.objective().slo.map(slo_note));
    let image = image(candidate, &choice, options, &mut notes)?;
    let declared = candidate.environment();
    let (inherited, about) =
        choice.inherited_variables(|name| declared.iter().any(|own| own.name == name));
    notes.extend(about);
    let name = options.name.clone().unwrap_or_else(|| default_name(&plan, candidate));
    let local_paths = if choice.ran_in_pods() { Vec::new() } else { paths(candidate) };
    let Manifests { objects, notes: more } = Export {
        candidate,
        name: &name,
        image: &image,
        inherited: &inherited,
        local_paths: &local_paths,
    }
    .manifests();
    let comments = notes.iter().chain(&more).map(|note| comment(note));
    print(&comments.chain(objects.iter().map(to_yaml)).collect::<String>())
}

fn slo_note(slo: Slo) -> String {
    let limits = [("TTFT", slo.ttft), ("TPOT", slo.tpot), ("latency", slo.latency)];
    let limits =
        limits.iter().filter_map(|(name, limit)| Some(format!("{name} at most {}", (*limit)?)));
    let percent = (1e6 * slo.attainment()).round() / 1e4;
    format!("The SLO was {}, for {percent}% of requests.", Vec::from_iter(limits).join(" and "))
}

/// The model and the words of the command that are paths, by their form or because they exist here.
fn paths(candidate: &Candidate) -> Vec<String> {
    let looks_like_one = |word: &str| {
        ["/", "./", "../"].iter().any(|start| word.starts_with(start)) || word.ends_with(".gguf")
    };
    // A model's name has at most one slash.
    let is_local = |model: &&String| {
        looks_like_one(model) || model.matches('/').count() > 1 || Path::new(model).exists()
    };
    let mut paths = Vec::from_iter(candidate.variant.model.iter().filter(is_local).cloned());
    for word in candidate.command(0) {
        let value = word.split_once('=').filter(|_| word.starts_with('-')).map(|(_, value)| value);
        let path = value.unwrap_or(&word).to_owned();
        if (looks_like_one(&path) || Path::new(&path).is_file()) && !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

fn plan(results: &Results, choice: &Choice<'_>, options: &Options) -> anyhow::Result<Plan> {
    let spec = match &options.file {
        Some(path) => {
            let plan = read_sweep(path)?.plan;
            // A trial's name holds a hash of all that bears on its server.
            if !choice.trials.iter().any(|trial| plan.trial(&trial.name).is_some()) {
                let (path, candidate) = (path.display(), choice.candidate);
                let message = format!("{path} is not the sweep that measured {candidate}");
                return Err(BadInput(message).into());
            }
            report::without_secrets(&plan.spec)
        }
        None => results.spec.clone(),
    };
    let spec = spec.ok_or_else(|| {
        BadInput(format!(
            "{} does not hold its sweep's spec; add --file with the sweep file",
            options.folder.display()
        ))
    })?;
    plan_of_spec(&results.sweep, serde_json::json!(spec)).map_err(|problems| {
        let lines = problems.iter().map(|problem| format!("the stored spec: {problem}"));
        BadInput(lines.collect::<Vec<_>>().join("\n")).into()
    })
}

fn image(
    candidate: &Candidate,
    choice: &Choice<'_>,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<String, BadInput> {
    if let Some(image) = &options.image {
        notes.push("The image is that of --image, which need not be what was measured.".into());
        return Ok(image.clone());
    }
    if candidate.command(0).first().is_some_and(|program| program == OWN_PROGRAM) {
        notes.push("The image is gpusweep's own; name your copy of it with --image.".into());
        return Ok(concat!("gpusweep:", env!("CARGO_PKG_VERSION")).into());
    }
    let written = candidate.variant.image.as_ref().ok_or_else(|| {
        BadInput("the sweep names no image; add --image with one that has its server".into())
    })?;
    let (image, note) = choice.image(written);
    notes.extend(note);
    Ok(image)
}

fn service_name(name: &str) -> Result<String, String> {
    (!name.is_empty() && label(name) == name).then(|| name.into()).ok_or(
        "expected at most 63 lower-case letters, digits and single inner dashes, starting with a letter"
            .into(),
    )
}

fn default_name(plan: &Plan, candidate: &Candidate) -> String {
    let variant = if plan.spec.variants.len() > 1 { candidate.variant.name.as_str() } else { "" };
    label(&format!("{} {variant}", plan.sweep))
}

/// The nearest name that a Service can have.
fn label(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let text = Vec::from_iter(words).join("-").to_ascii_lowercase();
    let prefix = if text.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "serve-" };
    format!("{:.63}", format!("{prefix}{text}")).trim_end_matches('-').into()
}

/// YAML 1.1 also ends a line at these two separators, and a name must not end its comment.
fn comment(note: &str) -> String {
    format!("# {}\n", shorten(note, 2000).replace(['\u{2028}', '\u{2029}'], " "))
}
