//! Reads why a server waits in its queue, from its pod and from the status of its group. Pure.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::pod_status;
use crate::{
    api::spec::QueueKind,
    controller::{Wait, WaitReason},
    manifests::queues::KUEUE_GATE,
};

/// Kueue gives these causes only as text, with one for each flavor that it has tried.
const QUOTA_IN_USE: [&str; 1] = ["insufficient unused quota"];
const NODES_FULL: [&str; 2] = ["allows to fit", "doesn't allow to fit"];
const NO_TOPOLOGY: [&str; 2] =
    ["does not support TopologyAwareScheduling", "does not contain the requested level"];
const NEVER_ADMITTED: [&str; 6] = [
    "maximum capacity",
    "unavailable in ClusterQueue",
    "doesn't exist",
    "untolerated taint",
    "doesn't match node affinity",
    "supports only TopologyAwareScheduling",
];

/// Whether the queue has yet to admit the pod.
pub fn is_waiting(kind: QueueKind, pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| match kind {
        QueueKind::Kueue => {
            spec.scheduling_gates.iter().flatten().any(|gate| gate.name == KUEUE_GATE)
        }
        QueueKind::Volcano | QueueKind::Kai => spec.node_name.is_none(),
    })
}

/// `group` is the status of the pod's Workload or PodGroup, if that exists.
pub fn wait(kind: QueueKind, pod: &Pod, group: Option<&Value>) -> Wait {
    let list =
        |field: &str| group.and_then(|status| status[field].as_array()).into_iter().flatten();
    let text =
        |item: &Value| item["message"].as_str().filter(|text| !text.is_empty()).map(String::from);
    let reason = if kind.is_scheduler() { WaitReason::QueuedForNodes } else { WaitReason::Queued };
    let queued = |message: String| Wait { reason, message };
    // With no word from it, it may not be running, and so this time counts towards the timeout.
    let unseen = |what: &str| Wait::starting(format!("{} has not yet {what}", kind.title()));
    match kind {
        QueueKind::Kueue if group.is_none() => {
            unseen("made a Workload; it must manage this namespace, with its `pod` integration on")
        }
        QueueKind::Kueue => {
            let refusal = list("conditions")
                .find(|own| own["type"] == "QuotaReserved" && own["status"] == "False");
            let check = list("admissionChecks").find(|own| own["state"] != "Ready");
            match (refusal, check) {
                (Some(refusal), _) => {
                    let message = text(refusal).unwrap_or("no quota is reserved".into());
                    Wait { reason: kueue_reason(refusal, &message), message }
                }
                (None, Some(check)) => {
                    let [name, state] =
                        ["name", "state"].map(|field| check[field].as_str().unwrap_or_default());
                    queued(format!(
                        "admission check {name}: {}",
                        text(check).unwrap_or(state.into())
                    ))
                }
                (None, None) => queued("not admitted yet".into()),
            }
        }
        QueueKind::Volcano => {
            let of_group = list("conditions")
                .filter(|own| own["type"] == "Unschedulable")
                .filter_map(text)
                .next_back();
            pod_status::why_unscheduled(pod)
                .or(of_group)
                .map_or_else(|| unseen("considered its pods"), queued)
        }
        QueueKind::Kai => {
            let latest = list("schedulingConditions").next_back();
            let reasons = Vec::from_iter(
                latest.and_then(|own| own["reasons"].as_array()).into_iter().flatten(),
            );
            let explained = Vec::from_iter(reasons.iter().filter_map(|own| text(own))).join("; ");
            let message = Some(explained).filter(|text| !text.is_empty()).or(latest.and_then(text));
            match message.or_else(|| pod_status::why_unscheduled(pod)) {
                Some(message) if reasons.iter().any(|own| own["reason"] == "QueueDoesNotExist") => {
                    Wait { reason: WaitReason::Refused, message }
                }
                Some(message) => queued(message),
                None => unseen("considered its pods"),
            }
        }
    }
}

fn kueue_reason(condition: &Value, message: &str) -> WaitReason {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    match () {
        () if says(&QUOTA_IN_USE) => WaitReason::Queued,
        () if says(&NODES_FULL) => WaitReason::QueuedForNodes,
        () if says(&NO_TOPOLOGY) => WaitReason::NoTopology,
        () if says(&NEVER_ADMITTED) || condition["reason"] == "Misconfigured" => {
            WaitReason::Refused
        }
        () => WaitReason::Queued,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_full_queue_is_told_from_one_that_can_never_admit_the_trial() {
        use WaitReason::{NoTopology, Queued, QueuedForNodes, Refused, Starting};
        let unreserved = |message: &str| json!({"conditions": [{"type": "QuotaReserved", "status": "False", "message": message}]});
        let full = "insufficient unused quota for nvidia.com/gpu in flavor a, 8 more needed";
        let plain = r#"Flavor "b" does not support TopologyAwareScheduling"#;
        let of_kai = |reason: &str| json!({"schedulingConditions": [{"message": "old"}, {"reasons": [{"reason": reason, "message": "new"}]}]});
        for (kind, status, reason, words) in [
            (QueueKind::Kueue, Some(unreserved(full)), Queued, full),
            (QueueKind::Kueue, Some(unreserved(plain)), NoTopology, plain),
            (QueueKind::Kueue, Some(unreserved(&format!("{plain}, {full}"))), Queued, full),
            (
                QueueKind::Kueue,
                Some(unreserved("request (9) > maximum capacity (8)")),
                Refused,
                "(9)",
            ),
            (QueueKind::Kueue, Some(unreserved("ClusterQueue q is inactive")), Queued, "inactive"),
            (
                QueueKind::Kueue,
                Some(json!({"admissionChecks": [{"name": "dws", "state": "Pending"}]})),
                Queued,
                "check dws: Pending",
            ),
            (
                QueueKind::Kueue,
                Some(unreserved("doesn't allow to fit any of 2 pod(s)")),
                QueuedForNodes,
                "any of 2",
            ),
            (QueueKind::Kueue, None, Starting, "has not yet made a Workload"),
            (
                QueueKind::Volcano,
                Some(json!({"conditions": [{"type": "Unschedulable", "message": "2/2 tasks"}]})),
                QueuedForNodes,
                "2/2 tasks",
            ),
            (QueueKind::Volcano, Some(json!(null)), Starting, "Volcano has not yet"),
            (QueueKind::Kai, Some(of_kai("OverLimit")), QueuedForNodes, "new"),
            (QueueKind::Kai, Some(of_kai("QueueDoesNotExist")), Refused, "new"),
        ] {
            let found = wait(kind, &Pod::default(), status.as_ref());
            assert!(found.reason == reason && found.message.contains(words), "{found:?}");
        }
    }
}
