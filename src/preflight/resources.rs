//! What a pod asks for, as the scheduler and a quota count it. Pure.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{PodSpec, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};

use crate::api::spec::Amount;

/// Amounts by resource, in thousandths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts(pub BTreeMap<String, u64>);

/// Identical pods.
#[derive(Clone, Debug)]
pub struct PodGroup {
    /// Such as `server`, `prefill` or `client`.
    pub role: &'static str,
    pub count: u32,
    pub spec: PodSpec,
}

impl Amounts {
    pub fn of(quantities: Option<&BTreeMap<String, Quantity>>) -> Self {
        let thousandths = |text: &str| Some(Amount::parse(text).ok()?.times(1000).units());
        let read = quantities
            .into_iter()
            .flatten()
            .filter_map(|(name, amount)| Some((name.clone(), thousandths(&amount.0)?)));
        Self(read.collect())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn combine(&mut self, other: &Self, how: impl Fn(u64, u64) -> u64) {
        for (name, amount) in &other.0 {
            self.0.insert(name.clone(), how(self.get(name), *amount));
        }
    }

    pub fn add(&mut self, other: &Self, times: u64) {
        self.combine(other, |own, each| own.saturating_add(each.saturating_mul(times)));
    }

    pub fn subtract(&mut self, other: &Self, times: u64) {
        self.combine(other, |own, each| own.saturating_sub(each.saturating_mul(times)));
    }

    /// How many times `each` fits in these, and the resource that runs out first.
    pub fn room_for<'a>(&self, each: &'a Self) -> (u64, &'a str) {
        let fits = each.0.iter().filter_map(|(name, amount)| {
            Some((self.get(name).checked_div(*amount)?, name.as_str()))
        });
        fits.min().unwrap_or((u64::MAX, ""))
    }

    /// Includes one `pods`, the slot that it takes on its node.
    pub fn requests(pod: &PodSpec) -> Self {
        let mut requests = Self::total(pod, |resources| {
            // A request that is not given is the limit.
            let mut given = Self::of(resources.limits.as_ref());
            given.0.extend(Self::of(resources.requests.as_ref()).0);
            given
        });
        requests.0.insert("pods".into(), 1000);
        requests
    }

    pub fn limits(pod: &PodSpec) -> Self {
        Self::total(pod, |resources| Self::of(resources.limits.as_ref()))
    }

    /// Sidecars run beside every later container; other init containers run alone.
    fn total(pod: &PodSpec, read: fn(&ResourceRequirements) -> Self) -> Self {
        let of = |resources: &Option<ResourceRequirements>| {
            resources.as_ref().map(read).unwrap_or_default()
        };
        let (mut running, mut peak) = (Self::default(), Self::default());
        for container in pod.init_containers.iter().flatten() {
            let mut with_it = running.clone();
            with_it.add(&of(&container.resources), 1);
            peak.combine(&with_it, u64::max);
            if container.restart_policy.as_deref() == Some("Always") {
                running = with_it;
            }
        }
        pod.containers.iter().for_each(|container| running.add(&of(&container.resources), 1));
        running.combine(&peak, u64::max);
        running.0.extend(of(&pod.resources).0);
        running.add(&Self::of(pod.overhead.as_ref()), 1);
        running
    }
}

/// An amount as people write it.
pub fn format_amount(resource: &str, thousandths: u64) -> String {
    let units = thousandths as f64 / 1000.0;
    let is_bytes = ["memory", "storage", "hugepages"].iter().any(|word| resource.contains(word))
        && !resource.contains('/');
    let (size, unit) = match units {
        _ if !is_bytes => (units, ""),
        ..1_073_741_824.0 => (units / f64::from(1 << 20), "Mi"),
        _ => (units / f64::from(1 << 30), "Gi"),
    };
    format!("{}{unit}", (size * 1000.0).round() / 1000.0)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn parsed<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
        serde_json::from_value(serde_yaml::from_str(yaml).unwrap()).unwrap()
    }

    pub fn group(role: &'static str, count: u32, limits: &str, more: &str) -> PodGroup {
        PodGroup {
            role,
            count,
            spec: parsed(&format!(
                "{{containers: [{{name: c, resources: {{limits: {limits}}}}}], {more}}}"
            )),
        }
    }

    #[test]
    fn a_pod_requests_its_peak_plus_its_overhead() {
        let pod = parsed(
            "{overhead: {cpu: 250m},
              initContainers: [{name: side, restartPolicy: Always, resources: {requests: {cpu: '1', memory: 1Gi}}},
                               {name: fetch, resources: {requests: {cpu: '8', memory: 1Gi}}}],
              containers: [{name: a, resources: {requests: {cpu: '2'}, limits: {cpu: '3', memory: 4Gi}}}]}",
        );
        let requests = Amounts::requests(&pod);
        assert_eq!(
            [
                format_amount("cpu", requests.get("cpu")),
                format_amount("memory", requests.get("memory"))
            ],
            ["9.25", "5Gi"]
        );
        assert_eq!(Amounts::limits(&pod).get("cpu"), 3250);
    }
}
