//! Asks Kueue, Volcano or KAI about a queue, and about the groups of pods that wait in it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{errors, queue_status};
use crate::{
    api::spec::{Queue, QueueKind},
    controller::{State, WorkerStatus},
    manifests::{labels, queues},
};

/// How often a group that is waiting is read again. Its pods show at once when it is admitted.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Why pods cannot be sent to a queue.
pub enum QueueProblem {
    Missing(String),
    /// The caller may not read it.
    Forbidden(String),
    NoAnswer(String),
}

pub async fn check(client: &Client, namespace: &str, queue: &Queue) -> Result<(), QueueProblem> {
    let resource = queues::queue_resource(queue.kind);
    let (api, place): (Api<DynamicObject>, _) = match queue.kind {
        QueueKind::Kueue => (
            Api::namespaced_with(client.clone(), namespace, &resource),
            format!(" in namespace {namespace}"),
        ),
        QueueKind::Volcano | QueueKind::Kai => {
            (Api::all_with(client.clone(), &resource), String::new())
        }
    };
    let status = match api.get(&queue.name).await {
        Ok(_) => return Ok(()),
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => status,
        Err(error) => return Err(QueueProblem::NoAnswer(format!("cannot read {queue}: {error}"))),
    };
    // Anyone may ask which resources there are, whereas a missing one is forbidden like any other.
    let is_installed = match client.list_api_group_resources(&resource.api_version).await {
        Ok(served) => served.resources.iter().any(|own| own.name == resource.plural),
        Err(kube::Error::Api(status)) if status.code == 404 => false,
        Err(error) => return Err(QueueProblem::NoAnswer(format!("cannot read {queue}: {error}"))),
    };
    Err(match status.code {
        _ if !is_installed => QueueProblem::Missing(format!(
            "{} is not installed: the cluster has no CRD {}.{} of version {}",
            queue.kind.title(),
            resource.plural,
            resource.group,
            resource.version
        )),
        404 => QueueProblem::Missing(format!(
            "there is no {} {}{place} (placement.queue.name)",
            resource.kind, queue.name
        )),
        _ => QueueProblem::Forbidden(status.message),
    })
}

pub fn lacks_rights(kind: QueueKind) -> String {
    format!("the operator may not use {}; add {kind} to the chart's value `queues`", kind.title())
}

pub(super) fn groups(client: &Client, namespace: &str, kind: QueueKind) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &queues::group_resource(kind))
}

/// The status of each group that is waiting, by name, and when it was read. None if there is no such object.
#[derive(Default)]
pub struct WaitingGroups(HashMap<String, (Instant, Option<Value>)>);

impl WaitingGroups {
    /// Gives each server that waits in a queue the reason that its queue has for that.
    pub(super) async fn explain(
        &mut self,
        client: &Client,
        namespace: &str,
        workers: &mut [(&Pod, WorkerStatus)],
    ) {
        let group_of = |pod: &Pod, worker: &WorkerStatus| {
            let kind = serde_json::from_value(
                pod.annotations().get(queues::KIND_ANNOTATION)?.as_str().into(),
            )
            .ok()?;
            let is_waiting = matches!(worker.reach, Err(State::Waiting(_)))
                && queue_status::is_waiting(kind, pod);
            is_waiting.then(|| (labels::attempt_name(&worker.id.trial, worker.id.attempt), kind))
        };
        let waiting: HashMap<String, QueueKind> =
            workers.iter().filter_map(|(pod, worker)| group_of(pod, worker)).collect();
        self.0.retain(|name, _| waiting.contains_key(name));
        let due = waiting.iter().filter(|(name, _)| {
            self.0.get(*name).is_none_or(|(read, _)| read.elapsed() >= POLL_INTERVAL)
        });
        let read = due
            .map(async |(name, kind)| (name, groups(client, namespace, *kind).get_opt(name).await));
        for (name, found) in join_all(read).await {
            let status = match found {
                Ok(group) => group.map(|mut group| group.data["status"].take()),
                Err(error) => {
                    errors::log(
                        &format!("cannot read the group {name}, and will try again"),
                        &error,
                    );
                    self.0.remove(name).and_then(|(_, earlier)| earlier)
                }
            };
            self.0.insert(name.clone(), (Instant::now(), status));
        }
        for (pod, worker) in workers {
            if let Some((name, kind)) = group_of(pod, worker) {
                let status = self.0.get(&name).and_then(|(_, status)| status.as_ref());
                worker.reach = Err(State::Waiting(queue_status::wait(kind, pod, status)));
            }
        }
    }
}
