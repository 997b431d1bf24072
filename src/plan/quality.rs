//! Checks `spec.quality`, and shares its questions among a trial's clients.

use super::{Candidate, Findings, identity, variants::check_texts};
use crate::{
    api::spec::{Api, QualityCheck, SweepSpec, suggestion},
    protocol::{QualityShare, variables::NAMES},
};

const DEFAULT_CONCURRENCY: u32 = 16;
/// Stays within the usual limit of 1,024 open files.
const MAX_SLOTS: u32 = 512;
/// The settings share an environment variable with the workload's.
const MAX_BYTES: usize = 16 << 10;

pub fn check(spec: &SweepSpec, candidates: &[&Candidate], findings: &mut Findings) {
    let Some(quality) = &spec.quality else { return };
    match (&quality.dataset, &quality.command[..]) {
        (Some(dataset), []) => check_questions(quality, dataset, candidates, findings),
        (None, [_, ..]) => check_command(quality, candidates, findings),
        _ => findings.problem("spec.quality", "set exactly one of dataset and command"),
    }
    if quality.timeout().0.is_zero() {
        findings.problem("spec.quality.timeout", "must be longer than zero");
    }
    if serde_json::json!(quality).to_string().len() > MAX_BYTES {
        findings.problem("spec.quality", "may total 16 KiB; put long text in a file");
    }
    let Some(baseline) = spec.quality_baseline() else { return };
    let mut variants = Vec::from_iter(spec.variants.iter().map(|variant| variant.name.as_str()));
    variants.extend(variants.is_empty().then_some("default"));
    if !variants.contains(&baseline) {
        let nearest = suggestion(baseline, variants);
        findings.problem("spec.quality.baseline", format!("`{baseline}` is no variant; {nearest}"));
    } else if !candidates.is_empty() && candidates.iter().all(|it| it.variant.name != baseline) {
        let message = format!("spec.exclude leaves variant {baseline} no candidate");
        findings.problem("spec.quality.baseline", message);
    }
}

fn check_questions(
    quality: &QualityCheck,
    dataset: &str,
    candidates: &[&Candidate],
    findings: &mut Findings,
) {
    if quality.image.is_some() {
        findings.problem("spec.quality.image", "is only for quality.command");
    }
    if quality.body.as_ref().is_some_and(|body| body.0.get("stream") == Some(&true.into())) {
        findings.problem("spec.quality.body.stream", "the replies to questions are not streamed");
    }
    for variant in candidates.iter().map(|candidate| &candidate.variant) {
        let may_write_text = |api: Api| api.counts_tokens() || api.descriptor().runs_program;
        if !variant.classes().any(|class| may_write_text(class.shape.api)) {
            let message = format!(
                "variant {} is sent no chat or completions request, so it may not answer questions; use quality.command",
                variant.name
            );
            findings.problem("spec.quality.dataset", message);
        }
        let mut files = variant.scenarios.iter().flat_map(|scenario| scenario.files());
        if files.any(|file| file.as_os_str() == dataset) {
            findings.note(format!(
                "{dataset} has both the questions and the workload's prompts, so a prefix cache may already hold a point's prompts; use two files"
            ));
        }
    }
}

fn check_command(quality: &QualityCheck, candidates: &[&Candidate], findings: &mut Findings) {
    let known = [&NAMES[..], &["SWEEP_URL", "SWEEP_RESULT_FILE"]].concat();
    check_texts(&quality.command, &known, "spec.quality.command", findings);
    for (field, is_set) in [
        ("columns", quality.columns.is_some()),
        ("match", quality.matching.is_some()),
        ("samples", quality.samples.is_some()),
        ("seed", quality.seed.is_some()),
        ("instruction", quality.instruction.is_some()),
        ("maxTokens", quality.max_tokens.is_some()),
        ("body", quality.body.is_some()),
        ("concurrency", quality.concurrency.is_some()),
    ] {
        if is_set {
            findings.problem(format!("spec.quality.{field}"), "is only for quality.dataset");
        }
    }
    let mut classes = candidates.iter().flat_map(|candidate| candidate.variant.classes());
    if quality.image.is_some() && classes.any(|class| class.shape.api.descriptor().runs_program) {
        let message = "one pod runs this command and the workload's; set workload.image instead";
        findings.problem("spec.quality.image", message);
    }
}

impl Candidate {
    /// Each client asks its own replicas, so that every replica answers some of the questions.
    pub(super) fn quality_share(&self, client: u32) -> Option<QualityShare> {
        let spec = &self.common.spec;
        let (quality, clients) = (spec.quality.as_ref()?, self.clients());
        let each = quality.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        let slots = each.saturating_mul(self.topology.serving_replicas()).div_ceil(clients);
        Some(QualityShare {
            check: quality.without_limits(),
            settings: identity::quality_settings(spec)?,
            nth: client,
            of: clients,
            replicas: self.replicas_of(client),
            slots: slots.min(MAX_SLOTS),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::planned;

    const SWEEP: &str = "gpus: 2, server: {engine: simulated}, variants: [{name: A}, {name: B}]";

    #[test]
    fn the_baseline_runs_first_and_no_trial_is_renamed() {
        let names = |rest: &str| {
            let plan = planned(&format!("{SWEEP}, {rest}")).unwrap();
            Vec::from_iter(plan.trials_of_repeat(0).map(|trial| trial.name.clone()))
        };
        let (plain, gated) = (names(""), names("quality: {dataset: q, baseline: B}"));
        assert_eq!(gated, [1, 3, 0, 2].map(|index| plain[index].clone()));
    }

    #[test]
    fn mistakes_name_their_field() {
        for (rest, error) in [
            ("quality: {}", "spec.quality: set exactly one"),
            ("quality: {dataset: q, command: [x]}", "spec.quality: set exactly one"),
            ("quality: {dataset: q, baseline: b}", "did you mean `B`?"),
            ("quality: {dataset: q}, exclude: [{variant: A}]", "leaves variant A no candidate"),
            ("quality: {dataset: q, maxDrop: 2}", "spec.quality.maxDrop"),
            ("quality: {dataset: q}, workload: {api: video}", "use quality.command"),
            ("quality: {command: [x], samples: 3}", "spec.quality.samples: is only for"),
            ("quality: {command: ['$(SWEEP_RATE)']}", "unknown variable $(SWEEP_RATE)"),
        ] {
            let found = planned(&format!("{SWEEP}, {rest}")).unwrap_err();
            assert!(found.contains(error), "{rest}: {found}");
        }
    }
}
