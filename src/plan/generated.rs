//! Checks the fields that shape generated traffic: turns, think time, pictures and bursts.

use super::Findings;
use crate::{
    api::spec::{Arrival, Tokens, Traffic},
    protocol::{MAX_TURNS, RequestShape},
};

/// The pictures of one message then take about 50 MB, and every open request holds its own.
const MAX_MEGAPIXELS: u64 = 100;

/// Checks the fields as one overlay has them.
pub fn check(traffic: &Traffic, field: &str, findings: &mut Findings) {
    let largest = traffic.turns.map(|turns| match turns {
        Tokens::Drawn(drawn) => turns.mean().max(drawn.max.unwrap_or(0).into()),
        Tokens::Fixed(_) => turns.mean(),
    });
    if largest > Some(MAX_TURNS.into()) {
        let message = format!("a conversation can have at most {MAX_TURNS} turns");
        findings.problem(format!("{field}.turns"), message);
    }
    let pixels = traffic.images.map_or(0, |images| {
        let (width, height) = images.size();
        [images.count(), width, height].into_iter().map(u64::from).fold(1, u64::saturating_mul)
    });
    if pixels > MAX_MEGAPIXELS * 1_000_000 {
        let message = format!(
            "count × width × height is {} megapixels; the limit is {MAX_MEGAPIXELS}",
            pixels.div_ceil(1_000_000)
        );
        findings.problem(format!("{field}.images"), message);
    }
}

/// Checks them against the other fields, once the overlays are merged.
pub fn check_resolved(shape: &RequestShape, written: &Traffic, findings: &mut Findings) {
    let fixes_prompt = ["messages", "prompt"].iter().any(|name| shape.body.0.contains_key(*name));
    for (field, broken, message) in [
        (
            "turns",
            shape.turns.is_some() && fixes_prompt,
            "cannot go with `messages` or `prompt` in the body, which would replace the history",
        ),
        (
            "images",
            shape.images.is_some() && !shape.api.descriptor().uses_chat_template,
            "needs `api: chat`",
        ),
        (
            "burstiness",
            written.burstiness.is_some() && shape.arrival == Arrival::Constant,
            "cannot go with `arrival: constant`",
        ),
    ] {
        if broken {
            let message = format!("{message} (scenario {})", shape.scenario);
            findings.problem(format!("spec.workload.{field}"), message);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::{Plan, tests::planned};

    fn plan(workload: &str) -> Result<Plan, String> {
        planned(&format!("gpus: 1, server: {{engine: simulated}}, workload: {{{workload}}}"))
    }

    #[test]
    fn traffic_that_cannot_be_generated_is_refused() {
        for (workload, expected) in [
            ("turns: 1001", "workload.turns: a conversation can have at most 1000"),
            ("mix: [{name: a, turns: {min: 1, max: 5000}}]", "mix[0].turns"),
            ("turns: 2, body: {messages: []}", "would replace the history"),
            ("images: {width: 4}", "images.width"),
            ("images: {count: 2, width: 8192, height: 8192}", "135 megapixels"),
            ("images: {}, api: completions", "images: needs `api: chat`"),
            ("rate: [1], burstiness: 0", "burstiness"),
            ("rate: [1], burstiness: 0.5, arrival: constant", "cannot go with `arrival: constant`"),
        ] {
            let message = plan(workload).err().unwrap();
            assert!(message.contains(expected), "{workload}: {message}");
        }
    }

    #[test]
    fn a_scenario_can_turn_off_what_it_inherits_and_unused_fields_are_noted() {
        let inherited = "rate: [1], burstiness: 0.5, turns: 4, images: {}";
        let own = "api: completions, arrival: constant, turns: 1, images: {count: 0}";
        let plain = plan(&format!("{inherited}, scenarios: [{{name: a, {own}}}]")).unwrap();
        let shape = &plain.trial(0, 0).candidate.shapes(0)[0];
        assert_eq!((shape.turns, shape.images, shape.gap_variance()), (None, None, 0.0));

        let notes = plan("dataset: f, turns: 2, burstiness: 2").unwrap().notes.join("; ");
        assert!(notes.contains("has no use for burstiness, turns"), "{notes}");
    }
}
