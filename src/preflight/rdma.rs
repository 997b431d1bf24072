//! Whether the servers of a disaggregated layout can send KV caches by RDMA. Pure.

use k8s_openapi::api::core::v1::PodSpec;

use super::{
    findings::{CheckResult, Outcome},
    resources::Amounts,
};

/// Words in the names under which device plugins offer such network adapters.
const ADAPTER_WORDS: [&str; 9] =
    ["ib", "infiniband", "roce", "efa", "hca", "mlnx", "mlnxnics", "sriov", "hostdev"];

fn is_adapter(resource: &str) -> bool {
    let name = resource.to_lowercase();
    name.contains("rdma")
        || name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| ADAPTER_WORDS.contains(&word))
}

pub fn check(server: &PodSpec) -> CheckResult {
    let requests = Amounts::requests(server);
    if let Some((name, _)) =
        requests.0.iter().find(|(name, amount)| **amount > 0 && is_adapter(name))
    {
        return (Outcome::Ok, format!("the servers request {name}"));
    }
    let mut host_paths = server.volumes.iter().flatten().flat_map(|volume| &volume.host_path);
    let mut contexts = server.containers.iter().flat_map(|container| &container.security_context);
    if server.resource_claims.is_some()
        || host_paths.any(|volume| volume.path.starts_with("/dev/infiniband"))
        || contexts.any(|context| context.privileged == Some(true))
    {
        let message = "the servers request no RDMA resource, but may get an adapter by a claim or from the host";
        return (Outcome::Unchecked, message.into());
    }
    (Outcome::Warning, "the servers request no RDMA resource, so KV caches may go over TCP, even within a node, and make this layout look slow; add one such as rdma/ib to the limits in server.podTemplate".into())
}

#[cfg(test)]
mod tests {
    use super::{super::resources::tests::group, *};

    #[test]
    fn only_a_network_adapter_counts() {
        for (limits, more, outcome) in [
            ("{nvidia.com/gpu: '1', example.com/library: '1'}", "", Outcome::Warning),
            ("{rdma/ib: '0'}", "", Outcome::Warning),
            ("{rdma/hca_shared_devices_a: '1'}", "", Outcome::Ok),
            ("{vpc.amazonaws.com/efa: '4'}", "", Outcome::Ok),
            ("{}", "volumes: [{name: v, hostPath: {path: /dev/infiniband}}]", Outcome::Unchecked),
        ] {
            assert_eq!(check(&group("server", 1, limits, more).spec).0, outcome, "{limits}");
        }
    }
}
