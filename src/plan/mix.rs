//! What each class of a mix inherits, and what is wrong with a mix.

use super::Findings;
use crate::{
    api::spec::{Class, Slo, Traffic},
    protocol::RequestShape,
};

/// A rarer class would make every point many thousands of requests long.
const MIN_SHARE: f64 = 0.001;

/// The class's own fields, as an overlay.
pub fn overlay(class: &Class) -> Traffic {
    let Class {
        name: _,
        weight: _,
        slo: _,
        input_tokens,
        output_tokens,
        batch_size,
        shared_prefix,
        shared_prefix_count,
        turns,
        think_time,
        images,
        dataset,
        columns,
        reuse_prompts,
        body,
    } = class.clone();
    Traffic {
        input_tokens,
        output_tokens,
        batch_size,
        shared_prefix,
        shared_prefix_count,
        turns,
        think_time,
        images,
        dataset,
        columns,
        reuse_prompts,
        body,
        ..Traffic::default()
    }
}

/// The scenario's traffic with the class on top. Its prompts are either synthetic or from a file.
pub fn traffic_of(class: &Class, scenario: &Traffic) -> Traffic {
    let mut inherited = Traffic { mix: None, ..scenario.clone() };
    if class.dataset.is_some() {
        (inherited.input_tokens, inherited.shared_prefix, inherited.turns) = (None, None, None);
        inherited.shared_prefix_count = None;
    } else if class.input_tokens.is_some() || class.turns.is_some() {
        (inherited.dataset, inherited.columns) = (None, None);
    }
    inherited.overlaid(&overlay(class))
}

/// What the whole mix is judged by, beside each class's own SLO: nothing more, but it is under an
/// SLO, and so ranked by goodput. None if no class has one.
pub fn overall_slo(classes: &[Class], objective: Option<Slo>) -> Option<Slo> {
    let any = objective.is_some() || classes.iter().any(|class| class.slo.is_some());
    any.then_some(Slo { attainment: Some(0.0), ..Slo::default() })
}

/// None for a class that has no limits, neither its own nor the objective's.
pub fn slo_of(class: &Class, objective: Option<Slo>) -> Option<Slo> {
    let inherited = objective.and_then(|slo| slo.attainment);
    class.slo.map(|own| Slo { attainment: own.attainment.or(inherited), ..own }).or(objective)
}

/// Checks a resolved mix. `requests` is the exact length of its points, if the user gave one.
pub fn check(shape: &RequestShape, requests: Option<u32>, findings: &mut Findings) {
    let classes = shape.mix.iter().filter_map(|shape| shape.class.as_ref());
    let Some(rarest) = classes.min_by(|a, b| a.share.total_cmp(&b.share)) else { return };
    let name = &rarest.name;
    let needed = (f64::from(shape.prompts_for_every_class(1)) * shape.mean_turns()).round() as u32;
    let (field, message) = if shape.is_trace {
        ("mix", "cannot go with a trace, whose own lines give the prompts".into())
    } else if shape.api.descriptor().runs_program {
        ("mix", "cannot be sent by a command".into())
    } else if rarest.share < MIN_SHARE {
        ("mix", format!("class {name} has less than the least weight, 0.1% of the total"))
    } else if requests.is_some_and(|requests| requests < needed) {
        ("requests", format!("must be at least {needed}, for class {name} to get one"))
    } else {
        return;
    };
    let message = format!("{message} (scenario {})", shape.scenario);
    findings.problem(format!("spec.workload.{field}"), message);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        api::spec::{Span, Tokens},
        plan::{Plan, tests::planned},
    };

    fn plan(rest: &str) -> Result<Plan, String> {
        planned(&format!("gpus: 1, server: {{engine: simulated}}, {rest}"))
    }

    #[test]
    fn a_class_overlays_the_workload_and_replaces_the_objectives_limits() {
        let plan = plan(
            "objective: {slo: {ttft: 1s, attainment: 0.9}},
             workload: {dataset: f, outputTokens: 7, body: {temperature: 0}, scenarios: [{name: mixed}, {name: alone, mix: []}], mix: [
                {name: a, weight: 3, body: {model: adapter}, slo: {tpot: 2s}}, {name: b, inputTokens: 50}]}",
        );
        let plan = plan.unwrap();
        let [mixed, alone] = &plan.trial(0, 0).candidate.shapes(1)[..] else { panic!() };
        let [a, b] = &mixed.mix[..] else { panic!() };
        assert_eq!((a.share(), b.share(), mixed.prompts_for_every_class(2)), (0.75, 0.25, 8));
        assert_eq!(json!(a.body), json!({"temperature": 0, "model": "adapter"}));
        assert_eq!((a.prompt_file.is_some(), b.prompt_file.is_some()), (true, false));
        assert_eq!((b.input_tokens, b.output_tokens), (Tokens::Fixed(50), Some(Tokens::Fixed(7))));
        let limits =
            [a, b].map(|class| class.slo.map(|slo| (slo.ttft, slo.tpot, slo.attainment())));
        let [one, two] = [1, 2].map(|seconds| Some(Span::seconds(seconds)));
        assert_eq!(limits, [Some((None, two, 0.9)), Some((one, None, 0.9))]);
        assert!(a.seed == alone.seed && a.seed != 0, "a repeat's seed reaches its classes");
        assert!(alone.mix.is_empty());
    }

    #[test]
    fn a_search_needs_an_slo_in_the_objective_or_in_a_class() {
        let searched = |class: &str| {
            plan(&format!("objective: {{search: {{}}}}, workload: {{mix: [{{name: a}}, {class}]}}"))
        };
        assert!(searched("{name: b, slo: {tpot: 1s}}").is_ok());
        let message = searched("{name: b}").err().unwrap();
        assert!(message.contains("spec.objective.search: needs an slo"), "{message}");
    }

    #[test]
    fn a_mix_that_cannot_be_sent_is_refused() {
        let many = Vec::from_iter((0..16).map(|index| format!("{{name: c{index}}}"))).join(", ");
        for (workload, expected) in [
            ("mix: [{name: a}, {name: a}]", "mix[1]: `a` is listed twice"),
            ("mix: [{name: a, weight: 0}]", "mix[0].weight"),
            ("mix: [{name: a, rate: [1]}]", "mix[0].rate"),
            ("mix: [{name: a, body: {stream: false}}]", "mix[0].body.stream"),
            ("mix: [{name: a, weight: 5000}, {name: b}]", "class b has less than the least weight"),
            (
                "mix: [{name: a, weight: 9}, {name: b}], rate: [1], requests: 9",
                "at least 10, for class b",
            ),
            ("mix: [{name: a}], trace: f", "mix: cannot go with a trace"),
            ("mix: [{name: a}], api: command, command: [x]", "mix: cannot be sent by a command"),
            (
                "mix: [{name: a, slo: {ttft: 1s}}], api: video",
                "needs a latency, since the scenario has no tokens to time (scenario default, class a)",
            ),
            (
                &format!("mix: [{many}], scenarios: [{{name: a}}, {{name: b}}]"),
                "a class counts as a quarter",
            ),
        ] {
            let message = plan(&format!("workload: {{{workload}}}")).err().unwrap();
            assert!(message.contains(expected), "{workload}: {message}");
        }
    }
}
