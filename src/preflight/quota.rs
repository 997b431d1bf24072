//! Whether a namespace's quotas leave room for a trial. Pure.

use k8s_openapi::api::core::v1::ResourceQuota;
use kube::ResourceExt;

use super::{
    device_classes::QUOTA_SUFFIX,
    findings::{CheckResult, Outcome},
    resources::{Amounts, PodGroup, format_amount},
};

const TRIALS: &str = "count/inferencetrials.gpusweep.dev";

/// `trials` is how many the sweep has, since they are all made at once.
pub fn fit(groups: &[PodGroup], trials: usize, quota: &ResourceQuota) -> CheckResult {
    let (name, spec) = (quota.name_any(), quota.spec.clone().unwrap_or_default());
    if spec.scopes.is_some() || spec.scope_selector.is_some() {
        return (
            Outcome::Unchecked,
            format!("quota {name} has scopes, which may or may not cover these pods"),
        );
    }
    let (mut requests, mut limits) = (Amounts::default(), Amounts::default());
    for group in groups {
        requests.add(&Amounts::requests(&group.spec), group.count.into());
        limits.add(&Amounts::limits(&group.spec), group.count.into());
    }
    let needed = |key: &str| match key.split_once('.') {
        _ if key == TRIALS => trials as u64 * 1000,
        _ if key.ends_with(QUOTA_SUFFIX) => requests.get(key),
        _ if key == "count/pods" => requests.get("pods"),
        Some(("requests", resource)) => requests.get(resource),
        // A quota counts an extended resource only under `requests.`.
        _ if key.contains('/') => 0,
        Some(("limits", resource)) => limits.get(resource),
        _ => requests.get(key),
    };
    let hard = Amounts::of(spec.hard.as_ref());
    let mut left = hard.clone();
    left.subtract(&Amounts::of(quota.status.as_ref().and_then(|status| status.used.as_ref())), 1);
    let short = |room: &Amounts| {
        let over = hard.0.keys().filter(|key| needed(key) > room.get(key));
        let listed: Vec<String> = over
            .map(|key| {
                format!(
                    "{} of {key} where {} is needed",
                    format_amount(key, room.get(key)),
                    format_amount(key, needed(key))
                )
            })
            .collect();
        Some(listed.join(", and ")).filter(|text| !text.is_empty())
    };
    match (short(&hard), short(&left)) {
        (Some(what), _) => (Outcome::Failed, format!("quota {name} allows {what}")),
        (_, Some(what)) => {
            (Outcome::Warning, format!("it would wait: quota {name} now leaves {what}"))
        }
        _ => (Outcome::Ok, format!("quota {name} has room")),
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::resources::tests::{group, parsed},
        *,
    };

    #[test]
    fn a_quota_is_checked_against_the_whole_trial() {
        let trial = [
            group("server", 4, "{a.b/gpu: '2', memory: 1Gi}", ""),
            group("client", 4, "{memory: 2Gi}", ""),
        ];
        for (hard, used, outcome) in [
            (
                "{requests.a.b/gpu: '8', limits.memory: 12Gi, pods: '8', services: '0'}",
                "{}",
                Outcome::Ok,
            ),
            ("{requests.a.b/gpu: '7'}", "{}", Outcome::Failed),
            ("{requests.a.b/gpu: '8'}", "{requests.a.b/gpu: '1'}", Outcome::Warning),
            ("{limits.a.b/gpu: '1'}", "{}", Outcome::Ok),
            ("{memory: 11Gi}", "{}", Outcome::Failed),
            ("{count/pods: '7'}", "{}", Outcome::Failed),
            ("{count/inferencetrials.gpusweep.dev: '2'}", "{}", Outcome::Failed),
            ("{pods: '1'}, scopes: [BestEffort]", "{}", Outcome::Unchecked),
        ] {
            let quota = parsed(&format!(
                "{{metadata: {{name: q}}, spec: {{hard: {hard}}}, status: {{used: {used}}}}}"
            ));
            assert_eq!(fit(&trial, 3, &quota).0, outcome, "{hard}");
        }
    }
}
