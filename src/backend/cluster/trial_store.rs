//! One sweep's `InferenceTrial`s: creating, adopting, writing and deleting them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::DeserializeGuard,
};

use super::status_size;
use crate::{
    api::{
        resources::{InferenceTrial, TrialResource},
        status::{Trial, Trials},
    },
    manifests::labels,
    plan::Plan,
    strategy,
};

/// The minimum time between writes that change only the message.
const MIN_MESSAGE_INTERVAL: Duration = Duration::from_secs(5);
const MAX_CREATED_PER_PASS: usize = 20;
/// How long a watch may take to show what we wrote, before the trial is taken to be deleted.
const MAX_WATCH_LAG: Duration = Duration::from_secs(10);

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

    /// The resource version is opaque by contract, but every API server backed by etcd makes it a growing number.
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

/// It remembers its own writes, because the cache lags behind them.
pub struct TrialStore {
    api: Api<InferenceTrial>,
    sweep: OwnerReference,
    /// The newest known version of each trial, from the cache or from our own writes.
    newest: HashMap<String, Arc<StoredTrial>>,
    /// Our writes that the cache has not shown yet.
    unseen: HashMap<String, Instant>,
    /// When each trial was written, of those written within `MIN_MESSAGE_INTERVAL`.
    recent_writes: HashMap<String, Instant>,
}

impl TrialStore {
    pub fn new(api: Api<InferenceTrial>, sweep: OwnerReference) -> Self {
        Self {
            api,
            sweep: OwnerReference { controller: Some(true), ..sweep },
            newest: HashMap::new(),
            unseen: HashMap::new(),
            recent_writes: HashMap::new(),
        }
    }

    /// The sweep's trials, each from the cache or from our own write, whichever is newer.
    pub async fn refresh(&mut self, cache: Vec<Arc<StoredTrial>>) -> anyhow::Result<Trials> {
        let mut present = HashMap::new();
        for cached in cache {
            let name = cached.metadata.name.clone().unwrap_or_default();
            let known =
                self.newest.get(&name).filter(|known| known.version() > cached.version()).cloned();
            if known.is_none() {
                self.unseen.remove(&name);
            }
            present.insert(name, known.unwrap_or(cached));
        }
        // If a write is never seen, its trial was deleted straight away, and is created again.
        self.unseen.retain(|_, written| written.elapsed() < MAX_WATCH_LAG);
        for name in self.unseen.keys() {
            present.extend(self.newest.get(name).map(|known| (name.clone(), known.clone())));
        }
        self.newest = present;

        let orphans: Vec<Arc<StoredTrial>> = self
            .newest
            .values()
            .filter(|stored| stored.metadata.owner_references.iter().flatten().next().is_none())
            .cloned()
            .collect();
        for orphan in orphans.iter().take(MAX_CREATED_PER_PASS) {
            self.adopt(&orphan.metadata).await?;
        }
        // Trials of a deleted sweep of the same name are about to be garbage-collected.
        let ours = |stored: &&Arc<StoredTrial>| {
            stored
                .metadata
                .owner_references
                .iter()
                .flatten()
                .any(|owner| owner.uid == self.sweep.uid)
        };
        let readable = self
            .newest
            .values()
            .filter(ours)
            .filter(|stored| stored.metadata.deletion_timestamp.is_none());
        Ok(readable
            .filter_map(|stored| stored.trial.clone())
            .map(|trial| (trial.name.clone(), trial))
            .collect())
    }

    /// Takes over a trial whose sweep was deleted with `--cascade=orphan`, or restored from a backup.
    async fn adopt(&mut self, orphan: &ObjectMeta) -> anyhow::Result<()> {
        let name = orphan.name.as_deref().unwrap_or_default();
        let patch = serde_json::json!({"metadata": {"resourceVersion": orphan.resource_version, "ownerReferences": [self.sweep]}});
        let adopted = self.api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        self.record_write(adopted.with_context(|| format!("cannot adopt trial {name}"))?);
        Ok(())
    }

    pub async fn create_missing(&mut self, plan: &Plan, trials: &mut Trials) -> anyhow::Result<()> {
        let wanted = strategy::wanted_trials(plan, trials);
        let missing = wanted
            .iter()
            .filter(|planned| !self.newest.contains_key(&planned.name))
            .take(MAX_CREATED_PER_PASS);
        let created = join_all(missing.map(async |planned| {
            let mut object = InferenceTrial::new(&planned.name, TrialResource(planned.spec()));
            object.metadata.labels = Some(labels::of_trial(&plan.sweep));
            object.metadata.owner_references = Some(vec![self.sweep.clone()]);
            self.api.create(&PostParams::default(), &object).await
        }));
        for created in created.await {
            match created {
                Ok(object) => trials
                    .extend(self.record_write(object).map(|trial| (trial.name.clone(), trial))),
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                Err(error) => return Err(error).context("cannot create a trial"),
            }
        }
        Ok(())
    }

    fn record_write(&mut self, object: InferenceTrial) -> Option<Arc<Trial>> {
        let name = object.name_any();
        let stored = Arc::new(StoredTrial::from(object));
        self.unseen.insert(name.clone(), Instant::now());
        self.newest.insert(name, stored.clone());
        stored.trial.clone()
    }

    pub fn stored(&self, name: &str) -> Option<&Trial> {
        self.newest.get(name)?.trial.as_deref()
    }

    /// Without its status.
    pub fn object(&self, trial: &Trial) -> InferenceTrial {
        let metadata =
            self.newest.get(&trial.name).map(|stored| stored.metadata.clone()).unwrap_or_default();
        InferenceTrial { metadata, spec: TrialResource(trial.spec.clone()), status: None }
    }

    /// For a pod of this trial.
    pub fn owner_reference(&self, trial: &str) -> Option<OwnerReference> {
        self.newest.get(trial).map(|stored| OwnerReference {
            api_version: InferenceTrial::api_version(&()).into(),
            kind: InferenceTrial::kind(&()).into(),
            name: trial.into(),
            uid: stored.metadata.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        })
    }

    /// Returns whether it was written. A change to the message alone may be put off.
    pub async fn write_status(
        &mut self,
        trial: &Trial,
        message_only: bool,
    ) -> anyhow::Result<bool> {
        self.recent_writes.retain(|_, at| at.elapsed() < MIN_MESSAGE_INTERVAL);
        if message_only && self.recent_writes.contains_key(&trial.name) {
            return Ok(false);
        }
        let mut status = trial.status.clone();
        status_size::fit_trial(&mut status);
        // The resource version makes this fail if the trial has changed since the decision was made.
        let object = InferenceTrial { status: Some(status), ..self.object(trial) };
        let written = self.api.replace_status(&trial.name, &PostParams::default(), &object).await;
        self.record_write(written.with_context(|| format!("cannot store trial {}", trial.name))?);
        self.recent_writes.insert(trial.name.clone(), Instant::now());
        Ok(true)
    }

    pub async fn delete(&mut self, trial: &str) -> anyhow::Result<()> {
        self.unseen.remove(trial);
        match self.api.delete(trial, &DeleteParams::background()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).with_context(|| format!("cannot delete trial {trial}")),
        }
    }
}
