//! The operator's view of trials and pods, kept by watches and indexed by sweep.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    sync::Arc,
};

use futures::{StreamExt, channel::mpsc::UnboundedSender};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    api::ObjectMeta,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use prometheus::IntCounter;
use serde::de::DeserializeOwned;

use super::{backoff::ConstantBackoff, errors};
use crate::manifests::labels;

/// A sweep's namespace and name.
pub type SweepKey = (String, String);
type Index<V> = HashMap<SweepKey, BTreeMap<String, Arc<V>>>;

pub fn sweep_key(sweep: &ObjectMeta) -> SweepKey {
    (sweep.namespace.clone().unwrap_or_default(), sweep.name.clone().unwrap_or_default())
}

pub struct Cache<V>(Arc<Mutex<Index<V>>>);

/// What one set of watches covers: one namespace, or all if none is named.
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

impl<V: Send + Sync + 'static> Cache<V> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Watches the objects that have a sweep's label, stores `convert` of each, and sends
    /// the sweep of each that changes to `wake`. Returns once all have been listed: until then, an
    /// object that is missing from the cache may well exist.
    pub async fn watch<K>(
        &self,
        client: &kube::Client,
        error_count: IntCounter,
        scope: &Scope,
        convert: fn(K) -> V,
        wake: UnboundedSender<SweepKey>,
    ) where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let config = watcher::Config::default().labels(labels::SWEEP).page_size(100);
        let mut events = watcher(scope.api::<K>(client), config)
            .modify(|object| object.managed_fields_mut().clear())
            .backoff(ConstantBackoff)
            .boxed();
        let key = |object: &K| {
            (
                object.namespace().unwrap_or_default(),
                object.labels().get(labels::SWEEP).cloned().unwrap_or_default(),
            )
        };
        let (index, scope) = (self.0.clone(), scope.clone());
        let (filled, mut is_filled) = tokio::sync::watch::channel(false);
        tokio::spawn(async move {
            let mut relisted = Index::new();
            while let Some(event) = events.next().await {
                let mut index = index.lock();
                let changed = match event {
                    Err(error) => {
                        error_count.inc();
                        errors::log("a watch failed, and will be tried again", &error);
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
                            .insert(object.name_any(), Arc::new(convert(object)));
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
                            .insert(object.name_any(), Arc::new(convert(object)));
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

    pub fn get(&self, sweep: &SweepKey, name: &str) -> Option<Arc<V>> {
        self.0.lock().get(sweep)?.get(name).cloned()
    }

    pub fn of_sweep(&self, sweep: &SweepKey) -> Vec<Arc<V>> {
        self.0.lock().get(sweep).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Visits the objects of every other sweep.
    pub fn visit_others(&self, sweep: &SweepKey, mut visit: impl FnMut(&V)) {
        let index = self.0.lock();
        index
            .iter()
            .filter(|(key, _)| *key != sweep)
            .flat_map(|(_, objects)| objects.values())
            .for_each(|object| visit(object));
    }
}
