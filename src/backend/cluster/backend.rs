//! One sweep's pods and `InferenceTrial`s, as the driver's back end.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, LogParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::DeserializeGuard,
};

use super::{
    caches::SweepKey, launched_spec, operator::Context, sightings, size, waiting::Seniority,
};
use crate::{
    api::{
        resources::{InferenceTrial, TrialResource},
        status::{Trial, Trials, shorten},
    },
    controller::{
        decide::{Launch, Note, Site, WorkerId},
        driver::{Backend, LaunchError, WorkerStatus},
    },
    manifests::{self, labels},
    plan::Plan,
    strategy,
    system::control,
};

/// The least time between writes that only bring a message up to date.
const MESSAGE_PERIOD: Duration = Duration::from_secs(5);
const CREATED_PER_PASS: usize = 20;
/// How long a watch may take to show what we wrote, before its absence there is checked.
const WATCH_LAG: Duration = Duration::from_secs(10);

/// An `InferenceTrial` as the cache keeps it.
pub struct StoredTrial {
    metadata: ObjectMeta,
    /// None if someone has written a status that cannot be read.
    trial: Option<Arc<Trial>>,
}

impl StoredTrial {
    pub fn read(object: DeserializeGuard<InferenceTrial>) -> Self {
        match object.0 {
            Ok(object) => Self::from(object),
            Err(invalid) => {
                tracing::warn!(
                    name = invalid.metadata.name,
                    error = invalid.error,
                    "cannot read a trial; delete it to run it again"
                );
                Self { metadata: invalid.metadata, trial: None }
            }
        }
    }

    /// Opaque by contract, but every API server backed by etcd makes it a growing number.
    fn version(&self) -> u128 {
        self.metadata
            .resource_version
            .as_ref()
            .and_then(|version| version.parse().ok())
            .unwrap_or(0)
    }
}

impl From<InferenceTrial> for StoredTrial {
    fn from(object: InferenceTrial) -> Self {
        let trial = Trial {
            name: object.name_any(),
            spec: object.spec.0,
            status: object.status.unwrap_or_default(),
        };
        Self {
            metadata: ObjectMeta { managed_fields: None, ..object.metadata },
            trial: Some(Arc::new(trial)),
        }
    }
}

/// The newest version of each trial that we know of, from the cache or from our own writes.
#[derive(Default)]
pub struct Ledger {
    newest: HashMap<String, Arc<StoredTrial>>,
    /// Our writes that the cache has not shown yet.
    unseen: HashMap<String, Instant>,
    /// When each trial was written, of those written within `MESSAGE_PERIOD`.
    recent_writes: HashMap<String, Instant>,
    /// The log of each pod that has ended, by its UID.
    logs: HashMap<String, Vec<String>>,
}

pub struct Cluster<'a> {
    context: &'a Context,
    sweep: OwnerReference,
    key: SweepKey,
    seniority: Seniority,
    ledger: &'a mut Ledger,
    pods: Api<Pod>,
    trials: Api<InferenceTrial>,
}

impl<'a> Cluster<'a> {
    pub fn new(
        context: &'a Context,
        sweep: OwnerReference,
        metadata: &ObjectMeta,
        ledger: &'a mut Ledger,
    ) -> Self {
        let namespace = metadata.namespace.clone().unwrap_or_default();
        let created = metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0);
        Self {
            seniority: (created, (namespace.clone(), sweep.name.clone())),
            pods: Api::namespaced(context.client.clone(), &namespace),
            trials: Api::namespaced(context.client.clone(), &namespace),
            key: (namespace, sweep.name.clone()),
            sweep: OwnerReference { controller: Some(true), ..sweep },
            context,
            ledger,
        }
    }

    /// Brings `trials` up to date with the cache, without going back on our own writes.
    pub async fn catch_up(&mut self, trials: &mut Trials) -> anyhow::Result<()> {
        let mut present = HashMap::new();
        for cached in self.context.trials.of(&self.key) {
            let name = cached.metadata.name.clone().unwrap_or_default();
            let known = self
                .ledger
                .newest
                .get(&name)
                .filter(|known| known.version() > cached.version())
                .cloned();
            if known.is_none() {
                self.ledger.unseen.remove(&name);
            }
            present.insert(name, known.unwrap_or(cached));
        }
        // If a write is never seen, its trial was deleted at once; creating it again settles that.
        self.ledger.unseen.retain(|_, written| written.elapsed() < WATCH_LAG);
        for name in self.ledger.unseen.keys() {
            present.extend(self.ledger.newest.get(name).map(|known| (name.clone(), known.clone())));
        }
        self.ledger.newest = present;

        let orphans: Vec<Arc<StoredTrial>> = self
            .ledger
            .newest
            .values()
            .filter(|stored| stored.metadata.owner_references.iter().flatten().next().is_none())
            .cloned()
            .collect();
        for orphan in orphans.iter().take(CREATED_PER_PASS) {
            self.adopt(&orphan.metadata).await?;
        }
        // Those of a deleted sweep of the same name are on their way out.
        let ours = |stored: &&Arc<StoredTrial>| {
            stored
                .metadata
                .owner_references
                .iter()
                .flatten()
                .any(|owner| owner.uid == self.sweep.uid)
        };
        let readable = self
            .ledger
            .newest
            .values()
            .filter(ours)
            .filter(|stored| stored.metadata.deletion_timestamp.is_none());
        *trials = readable
            .filter_map(|stored| stored.trial.clone())
            .map(|trial| (trial.name.clone(), trial))
            .collect();
        Ok(())
    }

    /// The plan that the running trials were launched from.
    pub fn plan_of_pods(&self) -> Option<Plan> {
        launched_spec::plan(&self.key.1, &self.context.pods.of(&self.key))
    }

    /// Lets younger sweeps know whether this one is waiting for nodes. `plan` is none if it is not running.
    pub fn keep_its_place(&self, plan: Option<&Plan>, trials: &Trials) {
        let waits = trials.values().any(|trial| trial.status.waits_for_nodes());
        let resource = plan.filter(|_| waits).map(|plan| plan.spec.resource.as_str());
        self.context.waiting.set(&self.seniority, resource);
    }

    /// Takes over a trial whose sweep was deleted with `--cascade=orphan`, or restored from a backup.
    async fn adopt(&mut self, orphan: &ObjectMeta) -> anyhow::Result<()> {
        let name = orphan.name.as_deref().unwrap_or_default();
        let patch = serde_json::json!({"metadata": {"resourceVersion": orphan.resource_version, "ownerReferences": [self.sweep]}});
        let adopted = self.trials.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        self.wrote(adopted.with_context(|| format!("cannot adopt trial {name}"))?);
        Ok(())
    }

    pub async fn create_missing(&mut self, plan: &Plan, trials: &mut Trials) -> anyhow::Result<()> {
        let wanted = strategy::wanted_trials(plan, trials);
        let missing = wanted
            .iter()
            .filter(|planned| !self.ledger.newest.contains_key(&planned.name))
            .take(CREATED_PER_PASS);
        let created = join_all(missing.map(async |planned| {
            let mut object = InferenceTrial::new(&planned.name, TrialResource(planned.spec()));
            object.metadata.labels = Some(labels::of_trial(&plan.sweep));
            object.metadata.owner_references = Some(vec![self.sweep.clone()]);
            self.trials.create(&PostParams::default(), &object).await
        }));
        for created in created.await {
            match created {
                Ok(object) => {
                    trials.extend(self.wrote(object).map(|trial| (trial.name.clone(), trial)))
                }
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                Err(error) => return Err(error).context("cannot create a trial"),
            }
        }
        Ok(())
    }

    fn wrote(&mut self, object: InferenceTrial) -> Option<Arc<Trial>> {
        let name = object.name_any();
        let stored = Arc::new(StoredTrial::from(object));
        self.ledger.unseen.insert(name.clone(), Instant::now());
        self.ledger.newest.insert(name, stored.clone());
        stored.trial.clone()
    }

    fn object(&self, trial: &Trial) -> InferenceTrial {
        let metadata = self
            .ledger
            .newest
            .get(&trial.name)
            .map(|stored| stored.metadata.clone())
            .unwrap_or_default();
        InferenceTrial { metadata, spec: TrialResource(trial.spec.clone()), status: None }
    }

    /// The end of the log of a pod's container that has ended, fetched before the pod goes.
    async fn last_words(&self, pod: &Pod) -> Option<Vec<String>> {
        let container =
            sightings::ended_container(pod.status.as_ref()?, labels::worker(pod.labels())?.role)?;
        if let Some(log) = self.ledger.logs.get(pod.metadata.uid.as_ref()?) {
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

impl Backend for Cluster<'_> {
    async fn sightings(&mut self) -> Vec<WorkerStatus> {
        let mut logs = HashMap::new();
        let mut seen = Vec::new();
        for pod in self.context.pods.of(&self.key) {
            let log = if pod.metadata.deletion_timestamp.is_none() {
                self.last_words(&pod).await
            } else {
                None
            };
            let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
            let is_ready = node.is_some_and(|node| self.context.nodes.is_ready(node));
            seen.extend(sightings::of(
                &pod,
                log.as_deref().unwrap_or_default(),
                is_ready,
                Timestamp::now(),
            ));
            logs.extend(pod.uid().zip(log));
        }
        self.ledger.logs = logs;
        seen
    }

    fn site(&self, plan: Option<&Plan>) -> Site {
        let Some(plan) = plan else { return Site::default() };
        let mut site = Site {
            nodes: self.context.nodes.eligible(plan),
            older_sweep_waiting: self
                .context
                .waiting
                .is_ahead_of(&self.seniority, &plan.spec.resource),
            ..Site::default()
        };
        self.context.pods.others(&self.key, |pod| sightings::add_rival(&mut site, pod, &plan.spec));
        site
    }

    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool> {
        self.ledger.recent_writes.retain(|_, at| at.elapsed() < MESSAGE_PERIOD);
        if message_only && self.ledger.recent_writes.contains_key(&trial.name) {
            return Ok(false);
        }
        let mut status = trial.status.clone();
        size::fit_trial(&mut status);
        // At the version that the decision was made from, or not at all.
        let object = InferenceTrial { status: Some(status), ..self.object(trial) };
        let written =
            self.trials.replace_status(&trial.name, &PostParams::default(), &object).await;
        self.wrote(written.with_context(|| format!("cannot store trial {}", trial.name))?);
        self.ledger.recent_writes.insert(trial.name.clone(), Instant::now());
        Ok(true)
    }

    async fn discard(&mut self, trial: &str) -> anyhow::Result<()> {
        self.ledger.unseen.remove(trial);
        match self.trials.delete(trial, &DeleteParams::background()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).with_context(|| format!("cannot delete trial {trial}")),
        }
    }

    fn announce(&mut self, trial: &Trial, note: Note) {
        self.context.events.publish(self.object(trial).object_ref(&()), note);
    }

    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError> {
        let (namespace, sweep) = (&self.key.0, &self.key.1);
        let mut pod =
            manifests::build(namespace, sweep, launch, &self.context.image, &control::new_token());
        launched_spec::attach(&mut pod, launch);
        let owner = self.ledger.newest.get(&launch.id.trial).map(|stored| OwnerReference {
            api_version: InferenceTrial::api_version(&()).into(),
            kind: InferenceTrial::kind(&()).into(),
            name: launch.id.trial.clone(),
            uid: stored.metadata.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        });
        pod.metadata.owner_references = Some(Vec::from_iter(owner));
        match self.pods.create(&PostParams::default(), &pod).await {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            Err(kube::Error::Api(status)) => {
                // A full quota may free up. A pod that breaks a rule will break it again.
                let breaks_a_rule = ["violates PodSecurity", "must specify"]
                    .iter()
                    .any(|rule| status.message.contains(rule));
                Err(LaunchError {
                    permanent: matches!(status.code, 400 | 422) || breaks_a_rule,
                    message: status.message,
                })
            }
            Err(error) => Err(LaunchError {
                message: format!("cannot create the pod: {error}"),
                permanent: false,
            }),
        }
    }

    /// Never by force: only the kubelet knows when a pod's GPUs are free.
    async fn remove(&self, worker: &WorkerId) {
        match self.pods.delete(&worker.to_string(), &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => {
                tracing::warn!(%worker, %error, "cannot delete a pod, and will try again")
            }
            Ok(_) => {}
        }
    }
}
