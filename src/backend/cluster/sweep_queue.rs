//! Which sweeps are waiting for nodes. Pods do not show that, since a trial has none between two attempts.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::caches::SweepKey;

/// A waiting sweep renews its entry in every pass, so an entry this old is of a deleted sweep.
const ENTRY_TIMEOUT: Duration = Duration::from_secs(10);

/// A sweep's creation time and name, so that older sweeps sort first.
pub type QueuePosition = (Timestamp, SweepKey);

/// Each waiting sweep, the resources that it waits for, and when it last renewed its entry.
#[derive(Default)]
pub struct SweepQueue(Mutex<BTreeMap<QueuePosition, (BTreeSet<String>, Instant)>>);

impl SweepQueue {
    /// `resources` is empty if the sweep is not waiting.
    pub fn set(&self, sweep: &QueuePosition, resources: BTreeSet<String>) {
        let mut all = self.0.lock();
        all.retain(|other, (_, renewed)| other != sweep && renewed.elapsed() < ENTRY_TIMEOUT);
        all.extend((!resources.is_empty()).then(|| (sweep.clone(), (resources, Instant::now()))));
    }

    /// Whether an older sweep is waiting for the same resource.
    pub fn has_older(&self, sweep: &QueuePosition, resource: &str) -> bool {
        self.0.lock().range(..sweep).any(|(_, (theirs, _))| theirs.contains(resource))
    }
}
