//! Says where a routing policy can do less than its name promises.

use super::{Candidate, Findings, RouterPlan, router};
use crate::protocol::{RequestShape, variables::POLICY};

pub fn add(candidate: &Candidate, router: &RouterPlan, findings: &mut Findings) {
    let Some(policy) = router.written.policy.as_deref() else { return };
    if router.preset().is_none()
        && !router::words(&router.written).any(|word| word.contains(POLICY))
    {
        findings.note(format!(
            "router.command does not use $({POLICY}), so the policy has an effect only if the program reads that variable"
        ));
    }
    let (groups, layout) = (candidate.topology.groups(), &candidate.layout.name);
    let chooses_ranks = candidate.ranks_to_route_to(router).is_some();
    if groups.iter().all(|group| group.replicas == 1) && !chooses_ranks {
        return findings.note(format!(
            "layout {layout} gives the router no choice of replicas, so `{policy}` changes nothing there"
        ));
    }
    if !router.preset().is_some_and(|preset| preset.affinity_policies.contains(&policy)) {
        return;
    }
    if groups.iter().any(|group| group.dp > 1) && !chooses_ranks {
        findings.note(format!(
            "in layout {layout}, `{policy}` chooses a replica but not one of its DP ranks, each of which has its own cache"
        ));
    }
    for scenario in &candidate.variant.scenarios {
        if let Some(advice) = unsuited_traffic(policy, &scenario.shape) {
            findings.note(format!("scenario {} {advice}", scenario.name));
        }
    }
}

fn unsuited_traffic(policy: &str, shape: &RequestShape) -> Option<&'static str> {
    /// The routers' default: they follow a prefix that is more than this share of a prompt.
    const FOLLOWED_SHARE: f64 = 0.3;
    let may_converse = |class: &RequestShape| class.turns.is_some() || class.prompt_file.is_some();
    let has_one_prefix = matches!(shape.classes(), [only] if only.shared_prefix > FOLLOWED_SHARE && only.shared_prefix_count.is_none());
    match policy {
        _ if shape.api.descriptor().runs_program => None,
        "consistent_hash" if !shape.classes().iter().any(may_converse) => {
            Some("has no conversations, so `consistent_hash` spreads its requests at random")
        }
        "cache_aware" if has_one_prefix => Some(
            "has one shared prefix, so `cache_aware` loads one replica before the others; set sharedPrefixCount",
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::planned;

    #[test]
    fn a_policy_that_would_not_be_in_effect_is_refused_or_noted() {
        let llama = "server: {engine: llama-cpp, model: m}";
        let (vllm, sglang) =
            ("server: {engine: vllm, model: m}", "server: {engine: sglang, model: m}");
        let (by_cache, ranks) = ("router: {kind: vllm, policy: cache_aware}", "layouts: [{dp: 2}]");
        for (spec, expected) in [
            (
                format!("{llama}, {by_cache}"),
                Err("spec.router.policy: the vllm router would not apply"),
            ),
            (format!("{sglang}, router: {{policy: power_of_two}}"), Err("chooses at random")),
            (
                format!("server: {{command: [s, $(SWEEP_PORT), $(SWEEP_TP)]}}, {by_cache}"),
                Ok("needs your server to tokenize"),
            ),
            (
                format!("{sglang}, {ranks}, router: {{policy: cache_aware}}"),
                Ok("not one of its DP ranks"),
            ),
            (
                format!("{vllm}, {ranks}, router: {{policy: consistent_hash}}"),
                Ok("no conversations"),
            ),
            (
                format!("{vllm}, {ranks}, {by_cache}, workload: {{sharedPrefix: 0.5}}"),
                Ok("one shared prefix"),
            ),
        ] {
            let said = planned(&format!("gpus: 4, {spec}")).map(|plan| plan.notes.join("\n"));
            match (&said, expected) {
                (Ok(text), Ok(part)) | (Err(text), Err(part)) if text.contains(part) => {}
                _ => panic!("{spec}: {said:?}"),
            }
        }
        let suited = format!(
            "gpus: 4, {sglang}, {ranks}, {by_cache}, workload: {{sharedPrefix: 0.5, sharedPrefixCount: 8}}"
        );
        let notes = planned(&suited).unwrap().notes.join("\n");
        assert!(!notes.contains("cache_aware"), "{notes}");

        let with_flag = |flag: &str| {
            planned(&format!(
                "gpus: 2, server: {{engine: vllm, model: m, args: [{flag}]}}, {by_cache}"
            ))
        };
        assert!(with_flag("--enable-scale-out").is_ok());
        assert!(with_flag("--no-enable-scale-out").is_err());
    }
}
