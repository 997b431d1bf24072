//! What `gpusweep export` prints: a measured candidate's manifests, under notes on using them.

mod choice;

use std::path::Path;

pub use choice::Choice;

use crate::{
    api::{
        spec::{Slo, SweepSpec},
        status::shorten,
    },
    manifests::export::{Export, Manifests},
    plan::{
        Candidate, Plan,
        file::{plan_of_spec, to_yaml},
    },
    protocol::OWN_PROGRAM,
};

/// `name` and `image` are the user's overrides. An error is a message for the user.
pub fn yaml(
    sweep: &str,
    spec: &SweepSpec,
    choice: &Choice<'_>,
    name: Option<&str>,
    image: Option<&str>,
) -> Result<String, String> {
    let plan = plan_of_spec(sweep, serde_json::json!(spec)).map_err(|problems| {
        let lines = problems.iter().map(|problem| format!("the stored spec: {problem}"));
        lines.collect::<Vec<_>>().join("\n")
    })?;
    let candidate = plan.candidates().find(|candidate| candidate.name == choice.candidate);
    let candidate =
        candidate.ok_or_else(|| format!("the spec has no candidate {}", choice.candidate))?;

    let mut notes = choice.notes();
    let classes = candidate.variant.classes().map(|class| &class.shape);
    let own_slos = classes.filter_map(|shape| {
        let slo =
            shape.slo.filter(|slo| slo.has_limits() && shape.slo != plan.spec.objective().slo)?;
        Some(slo_note(&format!("The SLO of class {}", shape.class.as_ref()?.name), slo))
    });
    let slo = plan.spec.objective().slo.map(|slo| slo_note("The SLO", slo));
    notes.splice(1..1, slo.into_iter().chain(own_slos));
    let image = choose_image(candidate, choice, image, &mut notes)?;
    let declared = candidate.all_variables();
    let (inherited, about) =
        choice.inherited_variables(|name| declared.iter().any(|own| own.name == name));
    notes.extend(about);
    let name = name.map_or_else(|| default_name(&plan, candidate), String::from);
    let local_paths = if choice.ran_in_pods() { Vec::new() } else { local_paths(candidate) };
    let Manifests { objects, notes: more } = Export {
        candidate,
        name: &name,
        image: &image,
        inherited: &inherited,
        local_paths: &local_paths,
    }
    .manifests();
    let comments = notes.iter().chain(&more).map(|note| comment(note));
    Ok(comments.chain(objects.iter().map(to_yaml)).collect())
}

fn slo_note(whose: &str, slo: Slo) -> String {
    let limits = [("TTFT", slo.ttft), ("TPOT", slo.tpot), ("latency", slo.latency)];
    let limits =
        limits.iter().filter_map(|(name, limit)| Some(format!("{name} at most {}", (*limit)?)));
    let percent = (1e6 * slo.attainment()).round() / 1e4;
    format!("{whose} was {}, for {percent}% of requests.", Vec::from_iter(limits).join(" and "))
}

/// The model and the words of the command that are paths, by their form or because they exist here.
fn local_paths(candidate: &Candidate) -> Vec<String> {
    let looks_like_path = |word: &str| {
        ["/", "./", "../"].iter().any(|start| word.starts_with(start)) || word.ends_with(".gguf")
    };
    // A model's name has at most one slash.
    let is_local = |model: &&String| {
        looks_like_path(model) || model.matches('/').count() > 1 || Path::new(model).exists()
    };
    let mut paths = Vec::from_iter(candidate.variant.model.iter().filter(is_local).cloned());
    for word in candidate.all_commands() {
        let value = word.split_once('=').filter(|_| word.starts_with('-')).map(|(_, value)| value);
        let path = value.unwrap_or(&word).to_owned();
        if (looks_like_path(&path) || Path::new(&path).is_file()) && !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

fn choose_image(
    candidate: &Candidate,
    choice: &Choice<'_>,
    given: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<String, String> {
    if let Some(image) = given {
        notes.push("The image is that of --image, which need not be what was measured.".into());
        return Ok(image.into());
    }
    if candidate.all_commands().first().is_some_and(|program| program == OWN_PROGRAM) {
        notes.push("The image is gpusweep's own; name your copy of it with --image.".into());
        return Ok(concat!("gpusweep:", env!("CARGO_PKG_VERSION")).into());
    }
    let written = candidate
        .variant
        .image
        .as_ref()
        .ok_or("the sweep names no image; add --image with one that has its server")?;
    let (image, note) = choice.image(written);
    notes.extend(note);
    Ok(image)
}

fn default_name(plan: &Plan, candidate: &Candidate) -> String {
    let variant = if plan.spec.variants.len() > 1 { candidate.variant.name.as_str() } else { "" };
    dns_label(&format!("{} {variant}", plan.sweep))
}

/// The nearest name that a Service can have.
pub fn dns_label(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let text = Vec::from_iter(words).join("-").to_ascii_lowercase();
    let prefix = if text.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "serve-" };
    format!("{:.63}", format!("{prefix}{text}")).trim_end_matches('-').into()
}

/// YAML 1.1 also ends a line at U+2028 and U+2029, which would let a name escape its comment.
fn comment(note: &str) -> String {
    format!("# {}\n", shorten(note, 2000).replace(['\u{2028}', '\u{2029}'], " "))
}
