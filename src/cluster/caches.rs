//! The operator's view of trials and pods, kept by watches and indexed by sweep.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, channel::mpsc::UnboundedSender};
use kube::{
    Api, Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::labels;

/// A sweep's namespace and name.
pub type SweepKey = (String, String);
type Index<V> = HashMap<SweepKey, BTreeMap<String, Arc<V>>>;

pub struct Cache<V>(Arc<Mutex<Option<Index<V>>>>);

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
    /// Watches the objects that have a sweep's label, keeps what `keep` makes of each, and sends
    /// the sweep of each that changes to `wake`.
    pub fn watch<K>(api: Api<K>, keep: fn(K) -> V, wake: UnboundedSender<SweepKey>) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let index: Arc<Mutex<Option<Index<V>>>> = Arc::default();
        let cache = Self(index.clone());
        let config = watcher::Config::default().labels(labels::SWEEP).page_size(100);
        let mut events = watcher(api, config)
            .modify(|object| object.managed_fields_mut().clear())
            .backoff(Steady)
            .boxed();
        let key = |object: &K| {
            (
                object.namespace().unwrap_or_default(),
                object.labels().get(labels::SWEEP).cloned().unwrap_or_default(),
            )
        };
        tokio::spawn(async move {
            let mut relisted = Index::new();
            while let Some(event) = events.next().await {
                let mut index = index.lock();
                let changed = match event {
                    Err(error) => {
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
                        let sweeps = relisted
                            .keys()
                            .chain(index.iter().flat_map(HashMap::keys))
                            .cloned()
                            .collect();
                        *index = Some(std::mem::take(&mut relisted));
                        sweeps
                    }
                    Ok(watcher::Event::Apply(object)) => {
                        let sweep = key(&object);
                        index
                            .get_or_insert_default()
                            .entry(sweep.clone())
                            .or_default()
                            .insert(object.name_any(), Arc::new(keep(object)));
                        vec![sweep]
                    }
                    Ok(watcher::Event::Delete(object)) => {
                        let (sweep, index) = (key(&object), index.get_or_insert_default());
                        index.get_mut(&sweep).map(|objects| objects.remove(&object.name_any()));
                        index.retain(|_, objects| !objects.is_empty());
                        vec![sweep]
                    }
                };
                changed.into_iter().for_each(|sweep| drop(wake.unbounded_send(sweep)));
            }
        });
        cache
    }

    /// Until then, an object that is missing from the cache may well exist.
    pub async fn filled(&self) {
        while self.0.lock().is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn of(&self, sweep: &SweepKey) -> Vec<Arc<V>> {
        self.0
            .lock()
            .iter()
            .filter_map(|index| index.get(sweep))
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }

    /// Visits the objects of every other sweep.
    pub fn others(&self, sweep: &SweepKey, mut visit: impl FnMut(&V)) {
        let index = self.0.lock();
        index
            .iter()
            .flatten()
            .filter(|(key, _)| *key != sweep)
            .flat_map(|(_, objects)| objects.values())
            .for_each(|object| visit(object));
    }
}
