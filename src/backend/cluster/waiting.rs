//! Which sweeps are waiting for nodes. Pods alone do not say: between two tries a trial has none.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::caches::SweepKey;

/// A sweep that waits says so in every pass, so one that has been quiet this long is gone.
const LAPSE: Duration = Duration::from_secs(10);

/// Sorts older sweeps first.
pub type Seniority = (Timestamp, SweepKey);

/// With the resource that each waits for.
#[derive(Default)]
pub struct Waiting(Mutex<BTreeMap<Seniority, (String, Instant)>>);

impl Waiting {
    pub fn set(&self, sweep: &Seniority, resource: Option<&str>) {
        let mut all = self.0.lock();
        all.retain(|other, (_, said)| other != sweep && said.elapsed() < LAPSE);
        all.extend(resource.map(|resource| (sweep.clone(), (resource.into(), Instant::now()))));
    }

    pub fn is_ahead_of(&self, sweep: &Seniority, resource: &str) -> bool {
        self.0.lock().range(..sweep).any(|(_, (theirs, _))| theirs == resource)
    }
}
