//! Reads a pod's status as the state of a worker. Pure.

use std::net::{IpAddr, SocketAddr};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodStatus,
};
use kube::ResourceExt;

use crate::{
    api::{
        spec::SweepSpec,
        status::{Failure, Reason},
    },
    controller::{
        decide::{Role, Site, State},
        driver::WorkerStatus,
    },
    engines::diagnosis::Exit,
    manifests::{self, labels},
    protocol::TOKEN_VARIABLE,
    system::control::Endpoint,
};

/// How long past its grace period a pod is waited for, on a node that is still there.
const SLOW_KUBELET: SignedDuration = SignedDuration::from_secs(90);
const PREPARING: &str = "pulling images, mounting volumes or running init containers";

/// `log` is the end of the log of a container that has ended.
pub fn of(pod: &Pod, log: &[String], node_is_ready: bool, now: Timestamp) -> Option<WorkerStatus> {
    let id = labels::worker(pod.labels())?;
    let status = pod.status.clone().unwrap_or_default();
    let ip: Option<IpAddr> = status.pod_ip.as_ref().and_then(|ip| ip.parse().ok());
    let port = pod.annotations().get(manifests::PORT_ANNOTATION).and_then(|port| port.parse().ok());
    let running =
        own_status(&status, id.role).and_then(|own| own.state.as_ref()?.running.as_ref()).is_some();
    let reach = match (&pod.metadata.deletion_timestamp, trouble(&status, id.role, log)) {
        // The deletion timestamp is the end of the grace period.
        (Some(deadline), _) => {
            let allowed = if node_is_ready { SLOW_KUBELET } else { SignedDuration::ZERO };
            Err(State::Leaving { overdue: now.duration_since(deadline.0) > allowed })
        }
        (_, Some(failure)) => Err(State::Ended(failure)),
        _ => endpoint(pod, &status, id.role, ip).map_err(State::Waiting),
    };
    Some(WorkerStatus {
        node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
        url: ip.zip(port).map(|address| format!("http://{}", SocketAddr::from(address))),
        image_id: own_status(&status, id.role)
            .map(|own| own.image_id.clone())
            .filter(|id| !id.is_empty()),
        reach,
        id,
        // The status shows a start up to a second late, so a pod is asked as soon as it has an address.
        starting: (!running).then(|| PREPARING.into()),
    })
}

/// Takes note of another sweep's pod, if it competes with `spec`.
pub fn add_rival(site: &mut Site, pod: &Pod, spec: &SweepSpec) {
    let noted = |annotation: &str| pod.annotations().get(annotation);
    let Some(resource) =
        noted(manifests::RESOURCE_ANNOTATION).filter(|_| pod.metadata.deletion_timestamp.is_none())
    else {
        return;
    };
    let same_gpus = *resource == spec.resource;
    match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
        // A scout is not one: two sweeps that can each get only some nodes would wait for ever.
        Some(_) => {
            site.rivals |= (same_gpus || !spec.placement.share_nodes)
                && noted(manifests::PORT_ANNOTATION).is_some()
        }
        None => {
            site.claimed.extend(noted(manifests::NODE_ANNOTATION).filter(|_| same_gpus).cloned())
        }
    }
}

fn own_status(status: &PodStatus, role: Role) -> Option<&ContainerStatus> {
    status
        .container_statuses
        .iter()
        .flatten()
        .find(|container| container.name == manifests::container_name(role))
}

fn ended(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// The container whose log explains why the pod is of no more use. A sidecar's end does not count.
pub fn ended_container(status: &PodStatus, role: Role) -> Option<&ContainerStatus> {
    let failed_init = |container: &&ContainerStatus| {
        ended(container).is_some_and(|end| end.exit_code != 0)
            && status.phase.as_deref() == Some("Failed")
    };
    own_status(status, role)
        .filter(|own| ended(own).is_some())
        .or_else(|| status.init_container_statuses.iter().flatten().find(failed_init))
}

fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == kind && condition.status == value)
}

fn trouble(status: &PodStatus, role: Role, log: &[String]) -> Option<Failure> {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    // The kubelet gives a reason for the whole pod only when it refused or evicted it.
    if let Some(reason) =
        status.reason.as_ref().filter(|_| status.phase.as_deref() == Some("Failed"))
    {
        let kind =
            if reason == "DeadlineExceeded" { Reason::LaunchFailed } else { Reason::Evicted };
        return Some(Failure::new(kind, format!("{reason}: {}", text(&status.message))));
    }
    if let Some((container, end)) =
        ended_container(status, role).and_then(|container| Some((container, ended(container)?)))
    {
        if let Some(disruption) = condition(status, "DisruptionTarget", "True") {
            return Some(Failure::new(
                Reason::Evicted,
                format!("{}: {}", text(&disruption.reason), text(&disruption.message)),
            ));
        }
        return Some(exit_failure(container, end, role, log));
    }
    let containers = status
        .init_container_statuses
        .iter()
        .flatten()
        .chain(status.container_statuses.iter().flatten());
    containers
        .filter_map(|container| Some((container, container.state.as_ref()?.waiting.as_ref()?)))
        .find_map(|(container, waiting)| {
            let reason = match waiting.reason.as_deref()? {
                "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
                    Reason::ImagePullFailed
                }
                "CreateContainerConfigError" => Reason::LaunchFailed,
                _ => return None,
            };
            Some(Failure::new(
                reason,
                format!(
                    "container {} of image {}: {}",
                    container.name,
                    container.image,
                    text(&waiting.message)
                ),
            ))
        })
}

fn exit_failure(
    container: &ContainerStatus,
    end: &ContainerStateTerminated,
    role: Role,
    log: &[String],
) -> Failure {
    let exit = Exit { code: end.exit_code, oom_killed: end.reason.as_deref() == Some("OOMKilled") };
    // What the runtime says when the image has no loader for the agent.
    let cannot_exec = log
        .first()
        .is_some_and(|line| line.starts_with("exec /gpusweep/") || line.contains("GLIBC_"));
    match end.reason.as_deref() {
        Some("ContainerStatusUnknown" | "Unknown") => {
            Failure::new(Reason::NodeLost, "the node restarted, or lost track of the pod")
        }
        reason
            if reason == Some("StartError")
                || cannot_exec
                || container.name != manifests::container_name(role) =>
        {
            let cause = log.last().or(end.message.as_ref()).cloned().unwrap_or_default();
            let failure = Failure::new(
                Reason::LaunchFailed,
                format!("container {} failed ({exit}): {cause}", container.name),
            );
            Failure { exit_code: Some(exit.code), ..failure.with_log(log) }
        }
        _ if role == Role::Client => exit.of_client(log),
        _ => exit.of_agent(log),
    }
}

/// Where a worker answers, or else what it is waiting for.
fn endpoint(
    pod: &Pod,
    status: &PodStatus,
    role: Role,
    ip: Option<IpAddr>,
) -> Result<Endpoint, String> {
    if let Some(unscheduled) = condition(status, "PodScheduled", "False") {
        return Err(unscheduled.message.clone().or(unscheduled.reason.clone()).unwrap_or_default());
    }
    let found = || {
        let container = pod
            .spec
            .as_ref()?
            .containers
            .iter()
            .find(|container| container.name == manifests::container_name(role))?;
        let port = container
            .ports
            .iter()
            .flatten()
            .find(|port| port.name.as_deref() == Some(manifests::CONTROL_PORT_NAME))?;
        let token = container
            .env
            .iter()
            .flatten()
            .find(|variable| variable.name == TOKEN_VARIABLE)?
            .value
            .clone()?;
        Some(Endpoint { address: (ip?, u16::try_from(port.container_port).ok()?).into(), token })
    };
    found().ok_or_else(|| {
        let scheduled = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
        if scheduled { PREPARING } else { "not scheduled yet" }.into()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reason(status: serde_json::Value) -> Option<Reason> {
        trouble(&serde_json::from_value(status).unwrap(), Role::Server, &[])
            .map(|failure| failure.reason)
    }

    fn with_state(name: &str, state: serde_json::Value) -> serde_json::Value {
        json!({"phase": "Running", "containerStatuses": [{"name": name, "state": state}]})
    }

    #[test]
    fn the_kubelets_refusals_are_faults_of_the_infrastructure() {
        for refusal in ["UnexpectedAdmissionError", "Evicted", "OutOfnvidia.com/gpu", "Terminated"]
        {
            assert_eq!(
                reason(json!({"phase": "Failed", "reason": refusal})),
                Some(Reason::Evicted)
            );
        }
    }

    #[test]
    fn an_agent_killed_with_its_server_still_shows_the_cause() {
        let killed = |why: &str| {
            reason(with_state("server", json!({"terminated": {"exitCode": 137, "reason": why}})))
        };
        assert_eq!(killed("OOMKilled"), Some(Reason::OutOfMemory));
        assert_eq!(killed("Error"), Some(Reason::ServerExited));
        assert_eq!(killed("ContainerStatusUnknown"), Some(Reason::NodeLost));
    }

    #[test]
    fn only_our_container_ends_a_worker() {
        assert_eq!(reason(with_state("istio-proxy", json!({"terminated": {"exitCode": 1}}))), None);
    }
}
