//! What `gpusweep export` prints: a measured candidate's manifests, under notes on using them.

mod choice;
mod size;

use std::path::Path;

pub use choice::Choice;
use size::Size;

use crate::{
    api::{
        spec::{RouterKind, Slo, SweepSpec},
        status::shorten,
    },
    manifests::export::{Export, Manifests},
    plan::{
        Candidate, Plan,
        file::{plan_of_spec, to_yaml},
    },
    protocol::OWN_PROGRAM,
};

const OWN_IMAGE: &str = concat!("gpusweep:", env!("CARGO_PKG_VERSION"));

/// What the user has given in place of the sweep's own.
pub struct Overrides<'a> {
    pub name: Option<&'a str>,
    pub image: Option<&'a str>,
    pub router_image: Option<&'a str>,
    pub replicas: Option<u32>,
    /// The one scenario to size for.
    pub scenario: Option<&'a str>,
    pub is_ipv6: bool,
}

/// An error is a message for the user.
pub fn yaml(
    sweep: &str,
    spec: &SweepSpec,
    choice: &Choice<'_>,
    given: &Overrides<'_>,
) -> Result<String, String> {
    let plan = plan_of_spec(sweep, serde_json::json!(spec)).map_err(|problems| {
        let lines = problems.iter().map(|problem| format!("the stored spec: {problem}"));
        lines.collect::<Vec<_>>().join("\n")
    })?;
    let measured =
        choice.trials.iter().flat_map(|trial| plan.space.possible_candidates(&trial.spec));
    let candidate = measured
        .map(|id| plan.space.candidate(id))
        .find(|candidate| candidate.name == choice.candidate);
    let candidate =
        candidate.ok_or_else(|| format!("the spec has no candidate {}", choice.candidate))?;

    let size = Size::of(choice, &plan.spec.objective(), given.scenario, given.replicas)?;
    let candidate = &candidate.with_replicas(size.replicas);

    let mut notes = choice.notes(size.replicas);
    notes.splice(1..1, size.notes);
    let classes = candidate.variant.classes().map(|class| &class.shape);
    let own_slos = classes.filter_map(|shape| {
        let slo =
            shape.slo.filter(|slo| slo.has_limits() && shape.slo != plan.spec.objective().slo)?;
        Some(slo_note(&format!("The SLO of class {}", shape.class.as_ref()?.name), slo))
    });
    let slo = plan.spec.objective().slo.map(|slo| slo_note("The SLO", slo));
    notes.splice(1..1, slo.into_iter().chain(own_slos));
    let image = choose_image(candidate, choice, given.image, &mut notes)?;
    let router_image = choose_router_image(candidate, choice, given, &image, &mut notes)?;
    let declared = candidate.all_variables();
    let (inherited, about) =
        choice.inherited_variables(|name| declared.iter().any(|own| own.name == name));
    notes.extend(about);
    let name = given.name.map_or_else(|| default_name(&plan, candidate), String::from);
    let local_paths = if choice.ran_in_pods() { Vec::new() } else { local_paths(candidate) };
    let Manifests { objects, notes: more } = Export {
        candidate,
        name: &name,
        image: &image,
        router_image: &router_image,
        inherited: &inherited,
        local_paths: &local_paths,
        drain: size.drain,
        is_ipv6: given.is_ipv6,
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
    let on_each = format!("{}, for {percent}% of requests", Vec::from_iter(limits).join(" and "));
    let on_all = slo
        .percentile_limits()
        .map(|own| format!("{} {} at most {}", own.statistic, own.time, own.limit));
    let all = slo.limits_each_request().then_some(on_each).into_iter().chain(on_all);
    format!("{whose} was {}.", Vec::from_iter(all).join(", and "))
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
    for word in candidate.all_commands().into_iter().filter(|word| word != OWN_PROGRAM) {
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
    if runs_own_program(candidate) {
        notes.push("The image is gpusweep's own; name your copy of it with --image.".into());
        return Ok(OWN_IMAGE.into());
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

/// `server` is the image that the servers get. Empty if there is no router.
fn choose_router_image(
    candidate: &Candidate,
    choice: &Choice<'_>,
    given: &Overrides<'_>,
    server: &str,
    notes: &mut Vec<String>,
) -> Result<String, String> {
    let Some(router) = &candidate.router else {
        return match given.router_image {
            Some(_) => Err(format!("--router-image: {} has no router", candidate.name)),
            None => Ok(String::new()),
        };
    };
    let is_own_program = router.preset().is_some() && router.choice.kind == RouterKind::Simulated;
    let of_its_own =
        router.image.as_ref().filter(|own| Some(*own) != candidate.variant.image.as_ref());
    let (image, note) = match (given.router_image, of_its_own) {
        (Some(image), _) => (
            image.into(),
            Some(
                "The image is that of --router-image, which need not be what was measured.".into(),
            ),
        ),
        (None, Some(written)) => choice.router_image(written),
        (None, None) if is_own_program && !runs_own_program(candidate) => (
            OWN_IMAGE.into(),
            Some("The image is gpusweep's own; name your copy of it with --router-image.".into()),
        ),
        (None, None) => {
            let is_unproven = !is_own_program && !choice.ran_in_pods();
            let note = "The image is that of the servers. Check that it has the router, or add --router-image.";
            (server.into(), is_unproven.then(|| note.into()))
        }
    };
    notes.extend(note.map(|note| format!("Router: {note}")));
    Ok(image)
}

fn runs_own_program(candidate: &Candidate) -> bool {
    candidate.all_commands().first().is_some_and(|program| program == OWN_PROGRAM)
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
