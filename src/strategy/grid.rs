//! The grid: every candidate, `spec.repeats` times, whatever has been measured.

use std::collections::HashMap;

use crate::plan::{Plan, TrialPlan};

/// Every candidate runs once before any runs again, so that slow drift in the machines favours none.
pub fn trials(plan: &Plan) -> Vec<&TrialPlan> {
    let order = order_for_reuse(plan);
    let round = |repeat| order.iter().map(move |&candidate| plan.trial(candidate, repeat));
    (0..plan.spec.repeats).flat_map(round).collect()
}

/// The plan's order, but with the candidates of one model together, and among them those of one
/// image. Each then finds its weights in the node's page cache, and its image on the node.
///
/// The first candidate stays first, since the quality check may wait for it. With a budget, the plan
/// has ordered the candidates by what may go unmeasured, and that matters more.
fn order_for_reuse(plan: &Plan) -> Vec<usize> {
    if plan.spec.budget.is_some() {
        return (0..plan.candidates().count()).collect();
    }
    let (mut models, mut images) = (HashMap::new(), HashMap::new());
    let keys = plan.candidates().enumerate().map(|(index, candidate)| {
        let (model, image) = (&candidate.variant.model, &candidate.variant.image);
        let first_of_model = *models.entry(model).or_insert(index);
        (first_of_model, *images.entry((model, image)).or_insert(index), index)
    });
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable();
    keys.into_iter().map(|(.., index)| index).collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::planned;

    fn order(rest: &str) -> String {
        let plan = planned(&format!(
            "gpus: 2, server: {{engine: simulated}},
             variants: [{{name: a, model: m}}, {{name: b, model: other}}, {{name: c, model: m}}], {rest}"
        ))
        .unwrap();
        let names = super::trials(&plan).into_iter().map(|trial| trial.candidate.name.as_str());
        Vec::from_iter(names).join(" ")
    }

    #[test]
    fn the_trials_of_one_model_run_together_in_each_round() {
        let round = "a/tp2x1 c/tp2x1 a/tp1x2 c/tp1x2 b/tp2x1 b/tp1x2";
        assert_eq!(order("repeats: 2"), format!("{round} {round}"));
    }

    #[test]
    fn the_quality_baseline_and_the_order_of_a_budget_come_first() {
        assert_eq!(
            order("quality: {dataset: q.jsonl, baseline: c}"),
            "c/tp2x1 c/tp1x2 a/tp2x1 a/tp1x2 b/tp2x1 b/tp1x2"
        );
        assert_eq!(
            order("budget: {gpuHours: 1}"),
            "a/tp2x1 a/tp1x2 b/tp2x1 b/tp1x2 c/tp2x1 c/tp1x2"
        );
    }
}
