//! Adds up what pods ask for, as the scheduler counts it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};

use crate::api::spec::Amount;

type Amounts = BTreeMap<String, Amount>;

/// Each pod is given as our container and the rest of its spec.
pub fn total(pods: impl Iterator<Item = (Container, PodSpec)>) -> ResourceRequirements {
    let (mut all_requests, mut all_limits) = (Amounts::new(), Amounts::new());
    for (ours, rest) in pods {
        let (requests, mut limits) = (of_pod(&ours, &rest, true), of_pod(&ours, &rest, false));
        // Some containers may have a request and no limit.
        for (name, limit) in &mut limits {
            *limit = requests.get(name).copied().unwrap_or_default().max(*limit);
        }
        combine(&mut all_requests, requests, Amount::plus);
        combine(&mut all_limits, limits, Amount::plus);
    }
    let written =
        |sum: Amounts| Some(sum.into_iter().map(|(name, each)| (name, each.quantity())).collect());
    ResourceRequirements {
        requests: written(all_requests),
        limits: written(all_limits),
        claims: None,
    }
}

/// Its requests, or else its limits.
fn of_pod(ours: &Container, rest: &PodSpec, requests: bool) -> Amounts {
    let (sidecars, one_off): (Vec<&Container>, Vec<&Container>) = rest
        .init_containers
        .iter()
        .flatten()
        .partition(|container| container.restart_policy.as_deref() == Some("Always"));
    let mut sum = Amounts::new();
    for container in [ours].into_iter().chain(&rest.containers).chain(sidecars) {
        combine(&mut sum, of_container(container, requests), Amount::plus);
    }
    for container in one_off {
        combine(&mut sum, of_container(container, requests), Amount::max);
    }
    sum
}

fn of_container(container: &Container, requests: bool) -> Amounts {
    let resources = container.resources.clone().unwrap_or_default();
    // A request that is not given is the limit.
    let given = resources.limits.into_iter().chain(resources.requests.filter(|_| requests));
    let parsed =
        given.flatten().map(|(name, text)| (name, Amount::parse(&text.0).unwrap_or_default()));
    parsed.collect()
}

fn combine(sum: &mut Amounts, more: Amounts, by: fn(Amount, Amount) -> Amount) {
    for (name, amount) in more {
        sum.entry(name).and_modify(|sum| *sum = by(*sum, amount)).or_insert(amount);
    }
}
