//! The controller's back end for one pass over one sweep: it launches, observes and deletes pods.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, LogParams, ObjectMeta, PostParams},
};

use super::{
    attempt_objects,
    caches::{SweepKey, sweep_key},
    context::Context,
    errors, launched_spec, nodes, pod_creation, pod_status,
    queues::WaitingGroups,
    sweep_queue::QueuePosition,
    trial_store::TrialStore,
};
use crate::{
    api::status::{Trial, Trials, shorten},
    controller::{Backend, Launch, LaunchError, Note, Role, Site, WorkerId, WorkerStatus},
    manifests::{self, labels},
    plan::Plan,
    system::control,
};

/// The end of the log of each pod that has ended, by the pod's UID.
pub type FinalLogs = HashMap<String, Vec<String>>;

pub struct ClusterBackend<'a> {
    context: &'a Context,
    key: SweepKey,
    position: QueuePosition,
    store: &'a mut TrialStore,
    final_logs: &'a mut FinalLogs,
    groups: &'a mut WaitingGroups,
    pods: Api<Pod>,
    delete_failed: AtomicBool,
}

impl<'a> ClusterBackend<'a> {
    pub fn new(
        context: &'a Context,
        sweep: &ObjectMeta,
        store: &'a mut TrialStore,
        final_logs: &'a mut FinalLogs,
        groups: &'a mut WaitingGroups,
    ) -> Self {
        let key = sweep_key(sweep);
        let created = sweep.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0);
        Self {
            position: (created, key.clone()),
            pods: Api::namespaced(context.client.clone(), &key.0),
            delete_failed: AtomicBool::new(false),
            key,
            context,
            store,
            final_logs,
            groups,
        }
    }

    /// Whether a pod could not be deleted in this pass.
    pub fn delete_failed(&self) -> bool {
        self.delete_failed.load(Ordering::Relaxed)
    }

    /// Lets younger sweeps know whether this one is waiting for nodes. `plan` is none if it is not running.
    pub fn update_queue(&self, plan: Option<&Plan>, trials: &Trials) {
        // A queue of the cluster's has an order of its own.
        let waiting = trials.values().filter(|trial| {
            trial.status.waits_for_nodes() && trial.status.progress.queue.is_none()
        });
        let resources = waiting
            .filter_map(|trial| Some(plan?.spec.devices_of(&trial.spec.variant).name().into()));
        self.context.queue.set(&self.position, resources.collect());
    }

    /// A client or a router that is pinned to the servers' node needs the tolerations that admission
    /// gave them, such as those of a Kueue flavor or a RuntimeClass.
    fn tolerate_the_servers_node(&self, pod: &mut Pod, launch: &Launch) {
        let is_pinned = launch.id.role > Role::Server && launch.candidate.common.output.is_some();
        let Some(spec) = pod.spec.as_mut().filter(|spec| is_pinned && manifests::is_pinned(spec))
        else {
            return;
        };
        let server = WorkerId { role: Role::Server, index: 0, ..launch.id.clone() }.to_string();
        let Some(server) = self.context.pods.get(&self.key, &server) else { return };
        let own = spec.tolerations.get_or_insert_default();
        for toleration in server.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten()) {
            if !own.contains(toleration) {
                own.push(toleration.clone());
            }
        }
    }

    /// The end of the log of a container that has ended, fetched before its pod is deleted.
    async fn final_log(&self, pod: &Pod) -> Option<Vec<String>> {
        let container =
            pod_status::ended_container(pod.status.as_ref()?, labels::worker(pod.labels())?.role)?;
        if let Some(log) = self.final_logs.get(pod.metadata.uid.as_ref()?) {
            return Some(log.clone());
        }
        let params = LogParams {
            container: Some(container.name.clone()),
            tail_lines: Some(2000),
            limit_bytes: Some(4 << 20),
            ..LogParams::default()
        };
        let fetched =
            tokio::time::timeout(Duration::from_secs(3), self.pods.logs(&pod.name_any(), &params))
                .await
                .ok()
                .and_then(Result::ok);
        let text =
            fetched.or_else(|| container.state.as_ref()?.terminated.as_ref()?.message.clone())?;
        Some(text.lines().map(|line| shorten(line, 400)).collect())
    }
}

impl Backend for ClusterBackend<'_> {
    async fn workers(&mut self) -> Vec<WorkerStatus> {
        let mut logs = HashMap::new();
        let mut seen = Vec::new();
        let pods = self.context.pods.of_sweep(&self.key);
        for pod in &pods {
            let log = if pod.metadata.deletion_timestamp.is_none() {
                self.final_log(pod).await
            } else {
                None
            };
            let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
            let is_ready = node.is_some_and(|node| self.context.nodes.is_ready(node));
            let status = pod_status::worker_status(
                pod,
                log.as_deref().unwrap_or_default(),
                is_ready,
                Timestamp::now(),
            );
            seen.extend(status.map(|status| (&**pod, status)));
            logs.extend(pod.uid().zip(log));
        }
        *self.final_logs = logs;
        self.groups.explain(&self.context.client, &self.key.0, &mut seen).await;
        seen.into_iter().map(|(_, status)| status).collect()
    }

    fn site(&self, plan: Option<&Plan>) -> Site {
        let Some(plan) = plan else { return Site::default() };
        Site::cluster(plan, |hardware| {
            let inventory =
                hardware.devices.class().and_then(|class| self.context.inventories.get(class));
            let mut pool =
                self.context.nodes.pool(hardware, &plan.spec.placement, inventory.as_deref());
            pool.older_sweep_waiting =
                self.context.queue.has_older(&self.position, hardware.devices.name());
            self.context.pods.visit_others(&self.key, |pod| {
                nodes::add_competing_pod(&mut pool, pod, &hardware.devices, &plan.spec.placement)
            });
            pool
        })
    }

    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool> {
        if let Some(old) = self
            .store
            .stored(&trial.name)
            .filter(|old| old.status.phase.is_active() && !trial.status.phase.is_active())
        {
            attempt_objects::delete(&self.context.client, &self.key.0, old).await?;
        }
        self.store.write_status(trial, message_only).await
    }

    async fn discard(&mut self, trial: &str) -> anyhow::Result<()> {
        self.store.delete(trial).await
    }

    fn announce(&mut self, trial: &Trial, note: Note) {
        self.context.events.publish(self.store.object(trial).object_ref(&()), note);
    }

    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError> {
        let (namespace, sweep) = (&self.key.0, &self.key.1);
        let mut pod =
            manifests::build(namespace, sweep, launch, &self.context.image, &control::new_token());
        launched_spec::attach(&mut pod, launch);
        self.tolerate_the_servers_node(&mut pod, launch);
        let owner = Vec::from_iter(self.store.owner_reference(&launch.id.trial));
        attempt_objects::create(&self.context.client, &self.key, launch, &owner).await?;
        pod.metadata.owner_references = Some(owner);
        pod_creation::outcome(
            "the pod",
            pod_creation::create(&self.pods, &PostParams::default(), pod).await,
        )
    }

    /// Never by force: only the kubelet knows when a pod's GPUs are free.
    async fn remove(&self, worker: &WorkerId) {
        match self.pods.delete(&worker.to_string(), &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => {
                self.delete_failed.store(true, Ordering::Relaxed);
                errors::log(&format!("cannot delete pod {worker}, and will try again"), &error);
            }
            Ok(_) => {}
        }
    }
}
