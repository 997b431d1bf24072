//! A sweep on a cluster, as `watch` and `results` read it. They write nothing there.

use std::sync::Arc;

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};

use super::{
    access::{CallError, Connection},
    backoff::ConstantBackoff,
};
use crate::{
    api::{
        resources::{InferenceSweep, InferenceTrial},
        spec::suggestion,
        status::{Results, SweepStatus, Trial, TrialCounts, Trials},
    },
    controller::{self, Intent},
    manifests::{self, labels},
    output::report,
    plan::Plan,
    strategy,
};

const PAGE_SIZE: u32 = 100;

/// The namespace has no sweep of that name.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoSuchSweep(String);

pub struct RemoteSweep {
    pub connection: Connection,
    pub name: String,
}

/// A sweep object. It is read untyped, so that its results can be fetched even if its spec is unreadable.
pub struct StoredSweep(DynamicObject);

impl StoredSweep {
    pub fn uid(&self) -> String {
        self.0.uid().unwrap_or_default()
    }

    pub fn generation(&self) -> Option<i64> {
        self.0.metadata.generation
    }

    /// None until the operator has seen the sweep.
    pub fn status(&self) -> Option<SweepStatus> {
        serde_json::from_value(self.0.data["status"].clone()).ok()
    }

    /// None if the operator would refuse the spec.
    pub fn plan(&self) -> Option<Plan> {
        let sweep: InferenceSweep = self.0.clone().try_parse().ok()?;
        Plan::of(&sweep).ok().filter(|plan| manifests::check(plan).is_ok())
    }

    fn results(&self, mut trials: Trials) -> Results {
        let stored = self.status().unwrap_or_default();
        let Some(plan) = self.plan() else { return self.results_without_plan(&trials, stored) };
        let wanted = strategy::wanted_trials(&plan, &trials);
        let is_current = stored.observed_generation == self.generation();
        let is_unknown = |trial: &Arc<Trial>| {
            trial.status.phase.is_finished()
                && !trial.status.superseded
                && wanted.get(&trial.name).is_none()
        };
        if is_current && trials.values().any(is_unknown) {
            // A newer operator has planned by fields that this version does not know.
            return self.results_without_plan(&trials, stored);
        }
        // The operator may not have caught up with an edit yet.
        trials.retain(|name, trial| {
            let superseded = wanted.get(name).is_none();
            if trial.status.superseded != superseded {
                Arc::make_mut(trial).status.superseded = superseded;
            }
            !superseded
                || trial.status.quality.is_some()
                || !trial.status.points.is_empty()
                || trial.status.failure.is_some()
        });
        // The stored status may be a moment older than the trials, or cut down to fit.
        let intent = if plan.spec.suspend { Intent::Pause } else { Intent::Run };
        let mut status = controller::summarize(&plan, &trials, intent, &stored, Timestamp::now());
        let counted = |status: &SweepStatus| TrialCounts { total: 0, ..status.trials };
        if plan.spec.tune().is_some()
            && is_current
            && stored.phase.is_finished()
            && counted(&status) == counted(&stored)
            && trials.values().all(|own| own.status.superseded || own.status.phase.is_finished())
        {
            // Another version of the search may want more trials than the operator's did.
            (status.phase, status.trials) = (stored.phase, stored.trials);
        }
        if status.phase == stored.phase && is_current {
            status.message = stored.message;
        }
        report::results(&plan, &trials, status)
    }

    /// What was measured, for a spec that cannot be planned here.
    fn results_without_plan(&self, trials: &Trials, status: SweepStatus) -> Results {
        let mut all: Vec<Trial> = trials.values().map(|trial| (**trial).clone()).collect();
        all.sort_by_key(|trial| trial.status.started_at.unwrap_or(Timestamp::MAX));
        let simulated = all.iter().any(|trial| trial.status.simulated);
        let (superseded_trials, trials) =
            all.into_iter().partition(|trial| trial.status.superseded);
        let results = Results {
            simulated,
            trials,
            superseded_trials,
            ..Results::from_status(self.0.name_any(), status)
        };
        // The spec is used to redact secrets from log tails. It is left out, as it was not measured.
        match serde_json::from_value(self.0.data["spec"].clone()) {
            Ok(spec) => Results { spec: None, ..report::with_spec(results, &spec) },
            Err(_) => results,
        }
    }
}

/// The trials of one sweep, and the names of those that cannot be read.
#[derive(Default)]
pub struct TrialList {
    pub trials: Trials,
    pub unreadable: Vec<String>,
}

impl TrialList {
    fn insert(&mut self, object: DeserializeGuard<InferenceTrial>, sweep_uid: &str) {
        let (name, owners) = (object.name_any(), object.owner_references());
        // An orphan is about to be adopted. Trials of a deleted sweep of this name are not ours.
        if !owners.is_empty() && !owners.iter().any(|owner| owner.uid == sweep_uid) {
            return;
        }
        match object.0 {
            Ok(InferenceTrial { spec, status, .. }) => {
                let trial =
                    Trial { name: name.clone(), spec: spec.0, status: status.unwrap_or_default() };
                self.trials.insert(name, Arc::new(trial));
            }
            Err(_) => self.unreadable.push(name),
        }
    }
}

pub struct Fetched {
    pub results: Results,
    /// The names of the trials that were left out because this version cannot read them.
    pub unreadable: Vec<String>,
}

impl Connection {
    pub fn sweeps(&self) -> Api<DynamicObject> {
        let resource = ApiResource::erase::<InferenceSweep>(&());
        Api::namespaced_with(self.client.clone(), &self.namespace, &resource)
    }
}

impl RemoteSweep {
    pub async fn sweep(&self) -> Result<Option<StoredSweep>, CallError> {
        match self.connection.call(self.connection.sweeps().get(&self.name)).await {
            // Any other 404 is about the resource itself, as from an API server that is starting.
            Err(CallError { code: Some(404), message })
                if message.contains(&format!("\"{}\"", self.name)) =>
            {
                Ok(None)
            }
            answer => answer.map(|object| Some(StoredSweep(object))),
        }
    }

    /// The sweep, or an error that suggests a similar name.
    pub async fn existing(&self) -> anyhow::Result<StoredSweep> {
        match self.sweep().await {
            Ok(Some(sweep)) => return Ok(sweep),
            Ok(None) | Err(CallError { code: Some(404), .. }) => {}
            Err(error) => return Err(error.into()),
        }
        let Connection { namespace, server, .. } = &self.connection;
        let missing = format!("there is no sweep `{}` in namespace {namespace}", self.name);
        let (api, first) = (self.connection.sweeps(), ListParams::default().limit(PAGE_SIZE));
        let message = match self.connection.call(api.list_metadata(&first)).await {
            Ok(others) if !others.items.is_empty() => {
                let names: Vec<String> = others.iter().map(ResourceExt::name_any).collect();
                format!("{missing}; {}", suggestion(&self.name, names.iter().map(String::as_str)))
            }
            Err(CallError { code: Some(404), .. }) => {
                format!("gpusweep is not installed on the cluster at {server}")
            }
            _ => format!("{missing}; choose another with -n"),
        };
        Err(NoSuchSweep(message).into())
    }

    fn trials_api(&self) -> (Api<DeserializeGuard<InferenceTrial>>, String) {
        let Connection { client, namespace, .. } = &self.connection;
        (Api::namespaced(client.clone(), namespace), format!("{}={}", labels::SWEEP, self.name))
    }

    pub async fn trials(&self, sweep: &StoredSweep) -> Result<TrialList, CallError> {
        let (api, selector) = self.trials_api();
        let params = ListParams::default().labels(&selector).limit(PAGE_SIZE);
        let (uid, mut listing) = (sweep.uid(), TrialList::default());
        self.connection.for_each(&api, params, |object| listing.insert(object, &uid)).await?;
        Ok(listing)
    }

    pub async fn results(&self, sweep: &StoredSweep) -> Result<Fetched, CallError> {
        let TrialList { trials, unreadable } = self.trials(sweep).await?;
        Ok(Fetched { results: sweep.results(trials), unreadable })
    }

    /// All of the sweep's trials, after each change. A dropped watch is always restarted.
    pub fn follow_trials(&self, sweep: &StoredSweep) -> impl Stream<Item = Trials> + use<> {
        let (api, selector) = self.trials_api();
        // The timeout is how soon a dead connection is noticed.
        let config = watcher::Config::default().labels(&selector).page_size(PAGE_SIZE).timeout(30);
        let (uid, mut current, mut relisted) =
            (sweep.uid(), TrialList::default(), TrialList::default());
        watcher(api, config).backoff(ConstantBackoff).filter_map(move |event| {
            let changed = matches!(
                event,
                Ok(watcher::Event::InitDone | watcher::Event::Apply(_) | watcher::Event::Delete(_))
            );
            match event {
                Ok(watcher::Event::Init) => relisted = TrialList::default(),
                Ok(watcher::Event::InitApply(object)) => relisted.insert(object, &uid),
                Ok(watcher::Event::InitDone) => current = std::mem::take(&mut relisted),
                Ok(watcher::Event::Apply(object)) => current.insert(object, &uid),
                Ok(watcher::Event::Delete(object)) => {
                    drop(current.trials.remove(&object.name_any()))
                }
                Err(_) => {}
            }
            std::future::ready(changed.then(|| current.trials.clone()))
        })
    }
}
