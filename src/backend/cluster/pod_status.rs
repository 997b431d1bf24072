//! Reads a pod's status as the state of a worker. Pure.

use std::{
    collections::HashSet,
    net::{IpAddr, SocketAddr},
    sync::LazyLock,
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodStatus,
};
use kube::ResourceExt;
use regex::Regex;

use crate::{
    api::status::{Failure, Reason},
    controller::{Role, State, Wait, WaitReason, WorkerStatus},
    engines::diagnosis::Exit,
    manifests::{self, labels},
    protocol::{self, TOKEN_VARIABLE},
    system::control::Endpoint,
};

/// How long past its grace period a pod is waited for, if its node is still ready.
const KUBELET_TIMEOUT: SignedDuration = SignedDuration::from_secs(90);
const OTHER_ARCHITECTURE: &str = "The image is for another processor than the node's (kubernetes.io/arch). Build gpusweep's for both amd64 and arm64.";
const PREPARING: &str = "pulling images, mounting volumes or running init containers";

/// `log` is the end of the log of a container that has ended.
pub fn worker_status(
    pod: &Pod,
    log: &[String],
    node_is_ready: bool,
    now: Timestamp,
) -> Option<WorkerStatus> {
    let id = labels::worker(pod.labels())?;
    // It can no longer be scheduled. Kueue's finalizer keeps it until its Workload has been deleted.
    if pod.metadata.deletion_timestamp.is_some()
        && pod.finalizers().iter().any(|name| name.starts_with("kueue."))
        && pod.spec.as_ref()?.node_name.is_none()
    {
        return None;
    }
    let status = pod.status.clone().unwrap_or_default();
    let ip: Option<IpAddr> = status.pod_ip.as_ref().and_then(|ip| ip.parse().ok());
    let port = pod.annotations().get(manifests::PORT_ANNOTATION).and_then(|port| port.parse().ok());
    let running = our_container(&status, id.role)
        .and_then(|own| own.state.as_ref()?.running.as_ref())
        .is_some();
    let reach = match (&pod.metadata.deletion_timestamp, pod_failure(&status, id.role, log)) {
        // The deletion timestamp is the end of the grace period.
        (Some(deadline), _) => {
            let allowed = if node_is_ready { KUBELET_TIMEOUT } else { SignedDuration::ZERO };
            let overdue = now.duration_since(deadline.0) > allowed;
            Err(if !overdue && has_exited(&status) {
                State::Exited
            } else {
                State::Terminating { overdue }
            })
        }
        (_, Some(failure)) => Err(State::Ended(failure)),
        _ if pod
            .annotations()
            .get(labels::PROTOCOL_ANNOTATION)
            .is_none_or(|own| own != protocol::VERSION) =>
        {
            Err(State::Ended(Failure::new(
                Reason::Evicted,
                "another release of gpusweep started its pods",
            )))
        }
        _ => endpoint(pod, id.role, ip).map_err(State::Waiting),
    };
    Some(WorkerStatus {
        node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
        url: ip.zip(port).map(|address| format!("http://{}", SocketAddr::from(address))),
        image_id: our_container(&status, id.role)
            .map(|own| own.image_id.clone())
            .filter(|id| !id.is_empty()),
        preemption: preemption(&status),
        reach,
        id,
        // The status shows a start up to a second late, so a pod is asked as soon as it has an address.
        starting: (!running).then(|| Wait::starting(PREPARING)),
    })
}

/// From this moment the scheduler and the kubelet count the pod's GPUs as free. The kubelet deletes
/// the object up to a second later.
///
/// The control plane also marks the pods of a lost node as failed, but leaves their containers running.
fn has_exited(status: &PodStatus) -> bool {
    let containers = [&status.init_container_statuses, &status.container_statuses];
    let mut states = containers.into_iter().flatten().flatten().flat_map(|own| &own.state);
    matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
        && states.all(|state| state.running.is_none())
}

fn our_container(status: &PodStatus, role: Role) -> Option<&ContainerStatus> {
    status
        .container_statuses
        .iter()
        .flatten()
        .find(|container| container.name == manifests::container_name(role))
}

fn terminated(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// The container whose log explains why the pod has failed. A sidecar's end does not count.
pub fn ended_container(status: &PodStatus, role: Role) -> Option<&ContainerStatus> {
    let failed_init = |container: &&ContainerStatus| {
        terminated(container).is_some_and(|end| end.exit_code != 0)
            && status.phase.as_deref() == Some("Failed")
    };
    our_container(status, role)
        .filter(|own| terminated(own).is_some())
        .or_else(|| status.init_container_statuses.iter().flatten().find(failed_init))
}

fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == kind && condition.status == value)
}

/// Kueue has a condition of its own, which it also sets when it takes back the quota for another reason.
fn preemption(status: &PodStatus) -> Option<String> {
    let by_scheduler = condition(status, "DisruptionTarget", "True")
        .filter(|own| own.reason.as_deref() == Some("PreemptionByScheduler"));
    let found = condition(status, "TerminationTarget", "True").or(by_scheduler)?;
    found.message.clone().or(found.reason.clone())
}

pub fn why_unscheduled(pod: &Pod) -> Option<String> {
    let found = condition(pod.status.as_ref()?, "PodScheduled", "False")?;
    Some(found.message.clone().or(found.reason.clone()).unwrap_or_default())
}

fn pod_failure(status: &PodStatus, role: Role, log: &[String]) -> Option<Failure> {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    // The kubelet gives a reason for the whole pod only when it refused or evicted it.
    if let Some(reason) =
        status.reason.as_ref().filter(|_| status.phase.as_deref() == Some("Failed"))
    {
        let kind =
            if reason == "DeadlineExceeded" { Reason::LaunchFailed } else { Reason::Evicted };
        return Some(Failure::new(kind, format!("{reason}: {}", text(&status.message))));
    }
    if let Some((container, end)) = ended_container(status, role)
        .and_then(|container| Some((container, terminated(container)?)))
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
            let mut cause = text(&waiting.message);
            if reason == Reason::ImagePullFailed {
                cause = pull_error_cause(&cause);
            }
            let (name, image) = (&container.name, &container.image);
            Some(Failure::new(reason, format!("container {name} of image {image}: {cause}")))
        })
}

/// The kubelet and the container runtime each wrap a pull error in a clause that names the image
/// again, and list it once for each credential that they tried. This keeps each cause once.
fn pull_error_cause(message: &str) -> String {
    static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
        let naming_the_image =
            r#"(Back-off pulling|failed to (pull and unpack|resolve)) \w+( "[^"]*")?"#;
        Regex::new(&format!(r"({naming_the_image}|ErrImagePull): |rpc error: code = \w+ desc = "))
            .expect("the pattern is a constant")
    });
    let unwrapped = WRAPPER.replace_all(message, "");
    let Some(list) = unwrapped.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
        return unwrapped.into();
    };
    let mut seen = HashSet::new();
    list.split(", ").filter(|cause| seen.insert(*cause)).collect::<Vec<_>>().join(", ")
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
            let failure = if cause.contains("exec format error") {
                failure.hint(OTHER_ARCHITECTURE)
            } else {
                failure
            };
            Failure { exit_code: Some(exit.code), ..failure.with_log(log) }
        }
        _ if role == Role::Client => exit.of_client(log),
        _ => exit.of_agent(log),
    }
}

/// A worker's control port, or else what the worker is waiting for.
fn endpoint(pod: &Pod, role: Role, ip: Option<IpAddr>) -> Result<Endpoint, Wait> {
    if let Some(why) = why_unscheduled(pod) {
        return Err(refused(why));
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
        Wait::starting(if scheduled { PREPARING } else { "not scheduled yet" })
    })
}

/// Why the scheduler or the API server did not take a pod. Both give the cause only as text.
pub fn refused(message: String) -> Wait {
    let signs = ["Insufficient", "exceeded quota", "anti-affinity", "cannot allocate all claims"];
    let lacks_room = signs.iter().any(|sign| message.contains(sign));
    Wait { reason: if lacks_room { WaitReason::NoRoom } else { WaitReason::Refused }, message }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reason(status: serde_json::Value) -> Option<Reason> {
        pod_failure(&serde_json::from_value(status).unwrap(), Role::Server, &[])
            .map(|failure| failure.reason)
    }

    fn with_state(name: &str, state: serde_json::Value) -> serde_json::Value {
        json!({"phase": "Running", "containerStatuses": [{"name": name, "state": state}]})
    }

    #[test]
    fn a_pod_that_the_kubelet_rejects_counts_as_evicted() {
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
    fn a_pull_error_gives_its_cause_once() {
        let containerd = r#"failed to pull and unpack image "r/a:1": failed to resolve reference "r/a:1": pull access denied"#;
        let rpc = format!("rpc error: code = Unknown desc = {containerd}");
        for message in [
            containerd,
            &rpc,
            &format!(r#"Back-off pulling image "r/a:1": ErrImagePull: {containerd}"#),
            &format!(r#"Back-off pulling image "r/a:1": ErrImagePull: [{rpc}, {rpc}]"#),
        ] {
            assert_eq!(pull_error_cause(message), "pull access denied", "{message}");
        }
        for whole in [r#"Back-off pulling image "r/a:1""#, "dial tcp [::1]:443: i/o timeout"] {
            assert_eq!(pull_error_cause(whole), whole);
        }
    }

    #[test]
    fn a_lack_of_room_is_told_from_a_pod_that_fits_no_node() {
        for (message, expected) in [
            ("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.", WaitReason::NoRoom),
            ("1 node(s) didn't match pod anti-affinity rules.", WaitReason::NoRoom),
            ("pods \"a\" is forbidden: exceeded quota: gpus", WaitReason::NoRoom),
            ("3 node(s) didn't match Pod's node affinity/selector.", WaitReason::Refused),
        ] {
            assert_eq!(refused(message.into()).reason, expected, "{message}");
        }
    }

    #[test]
    fn a_deleted_pod_has_exited_only_when_its_kubelet_says_so() {
        let state = |phase: &str, container: &str, seconds: i64| {
            let id = crate::controller::WorkerId {
                trial: "t".into(),
                attempt: 1,
                role: Role::Server,
                index: 0,
            };
            let mut status = with_state("server", json!({container: {"exitCode": 0}}));
            status["phase"] = phase.into();
            let metadata = json!({"labels": labels::of_worker("s", &id), "deletionTimestamp": Timestamp::UNIX_EPOCH});
            let pod = serde_json::from_value(json!({"metadata": metadata, "status": status}));
            let now = Timestamp::from_second(seconds).unwrap();
            worker_status(&pod.unwrap(), &[], true, now).unwrap().reach.unwrap_err()
        };
        assert!(matches!(state("Succeeded", "terminated", 0), State::Exited));
        assert!(matches!(state("Failed", "terminated", 0), State::Exited));
        // A sidecar still runs.
        assert!(matches!(state("Running", "terminated", 0), State::Terminating { overdue: false }));
        // Its node is lost.
        assert!(matches!(state("Failed", "running", 0), State::Terminating { overdue: false }));
        // A finalizer keeps it.
        assert!(matches!(state("Failed", "terminated", 91), State::Terminating { overdue: true }));
    }

    #[test]
    fn only_our_container_ends_a_worker() {
        assert_eq!(reason(with_state("istio-proxy", json!({"terminated": {"exitCode": 1}}))), None);
    }
}
