//! The operator's view of trials and pods, kept by watches and indexed by sweep.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, channel::mpsc::UnboundedSender};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::operator::Context;
use crate::manifests::labels;

/// A sweep's namespace and name.
pub type SweepKey = (String, String);
type Index<V> = HashMap<SweepKey, BTreeMap<String, Arc<V>>>;

pub struct Cache<V>(Arc<Mutex<Index<V>>>);

/// What one set of watches covers: a namespace, or else all.
#[derive(Clone)]
pub struct Scope(pub Option<String>);

impl Scope {
    pub fn api<K>(&self, client: &kube::Client) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        match &self.0 {
            Some(namespace) => Api::namespaced(client.clone(), namespace),
            None => Api::all(client.clone()),
        }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.0.as_ref().is_none_or(|own| own == namespace)
    }
}

/// Tries again soon and steadily: kube's own back-off would idle GPUs for up to a minute after an outage.
pub struct Steady;

impl Iterator for Steady {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(Duration::from_millis(rand::random_range(1000..3000)))
    }
}

impl kube::runtime::utils::Backoff for Steady {
    fn reset(&mut self) {}
}

impl<V: Send + Sync + 'static> Cache<V> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Watches the objects that have a sweep's label, keeps what `keep` makes of each, and sends
    /// the sweep of each that changes to `wake`. Returns once all have been listed: until then, an
    /// object that is missing from the cache may well exist.
    pub async fn watch<K>(
        &self,
        context: &Context,
        scope: &Scope,
        keep: fn(K) -> V,
        wake: UnboundedSender<SweepKey>,
    ) where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = watcher::Config::default().labels(labels::SWEEP).page_size(100);
        let mut events = watcher(scope.api::<K>(&context.client), config)
            .modify(|object| object.managed_fields_mut().clear())
            .backoff(Steady)
            .boxed();
        let key = |object: &K| {
            (
                object.namespace().unwrap_or_default(),
                object.labels().get(labels::SWEEP).cloned().unwrap_or_default(),
            )
        };
        let (index, scope, errors) =
            (self.0.clone(), scope.clone(), context.health.watch_errors.clone());
        let (filled, mut is_filled) = tokio::sync::watch::channel(false);
        tokio::spawn(async move {
            let mut relisted = Index::new();
            while let Some(event) = events.next().await {
                let mut index = index.lock();
                let changed = match event {
                    Err(error) => {
                        errors.inc();
                        tracing::warn!(%error, "a watch failed, and will be tried again");
                        Vec::new()
                    }
                    Ok(watcher::Event::Init) => {
                        relisted.clear();
                        Vec::new()
                    }
                    Ok(watcher::Event::InitApply(object)) => {
                        relisted
                            .entry(key(&object))
                            .or_default()
                            .insert(object.name_any(), Arc::new(keep(object)));
                        Vec::new()
                    }
                    Ok(watcher::Event::InitDone) => {
                        let replaced =
                            index.extract_if(|(namespace, _), _| scope.covers(namespace));
                        let sweeps = replaced
                            .map(|(sweep, _)| sweep)
                            .chain(relisted.keys().cloned())
                            .collect();
                        index.extend(relisted.drain());
                        filled.send_replace(true);
                        sweeps
                    }
                    Ok(watcher::Event::Apply(object)) => {
                        let sweep = key(&object);
                        index
                            .entry(sweep.clone())
                            .or_default()
                            .insert(object.name_any(), Arc::new(keep(object)));
                        vec![sweep]
                    }
                    Ok(watcher::Event::Delete(object)) => {
                        let sweep = key(&object);
                        index.get_mut(&sweep).map(|objects| objects.remove(&object.name_any()));
                        index.retain(|_, objects| !objects.is_empty());
                        vec![sweep]
                    }
                };
                changed.into_iter().for_each(|sweep| drop(wake.unbounded_send(sweep)));
            }
        });
        // A watcher's stream never ends, so the channel cannot close.
        let _ = is_filled.wait_for(|filled| *filled).await;
    }

    pub fn of(&self, sweep: &SweepKey) -> Vec<Arc<V>> {
        self.0.lock().get(sweep).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Visits the objects of every other sweep.
    pub fn others(&self, sweep: &SweepKey, mut visit: impl FnMut(&V)) {
        let index = self.0.lock();
        index
            .iter()
            .filter(|(key, _)| *key != sweep)
            .flat_map(|(_, objects)| objects.values())
            .for_each(|object| visit(object));
    }
}
