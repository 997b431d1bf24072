//! The order in which cluster tests run, and how many run at once.
//!
//! The test harness knows only alphabetical order. So `scripts/with-cluster` gives every test a
//! thread, and each waits here for its turn.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

/// With many more on two cores, workers answer the operator too slowly and every test crawls.
const MAX_RUNNING: usize = 5;

/// In the order in which they start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// No other test runs meanwhile. That leaves the cores to the local tests, which `make test`
    /// starts at the same time.
    Exclusive,
    /// Started early, so that it does not run on after all others have ended.
    Long,
    Normal,
}

type Entry = (Priority, String);

struct Queue {
    waiting: BTreeSet<Entry>,
    running: BTreeSet<Entry>,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { waiting: BTreeSet::new(), running: BTreeSet::new() });
static CHANGED: Condvar = Condvar::new();

impl Queue {
    fn may_start(&self, entry: &Entry) -> bool {
        let is_exclusive = |(priority, _): &Entry| *priority == Priority::Exclusive;
        let limit = match self.running.iter().chain([entry]).any(is_exclusive) {
            true => 1,
            false => MAX_RUNNING,
        };
        self.waiting.first() == Some(entry) && self.running.len() < limit
    }
}

/// A test's place in the queue, which it keeps while it runs.
pub struct Ticket {
    entry: Entry,
    started: Option<Instant>,
}

impl Ticket {
    pub fn new(priority: Priority, name: &str) -> Self {
        let entry = (priority, name.to_owned());
        assert!(QUEUE.lock().waiting.insert(entry.clone()), "two tests are named {name}");
        Self { entry, started: None }
    }

    pub fn wait_for_turn(&mut self) {
        // `scripts/test` keeps this file while the local tests run. They take the cores first, and
        // several sweeps on what is left would have points that are not valid.
        let busy = std::env::var_os("GPUSWEEP_TEST_BUSY").map(PathBuf::from);
        while self.entry.0 != Priority::Exclusive && busy.as_ref().is_some_and(|file| file.exists())
        {
            std::thread::sleep(Duration::from_millis(200));
        }
        let mut queue = QUEUE.lock();
        CHANGED.wait_while(&mut queue, |queue| !queue.may_start(&self.entry));
        queue.waiting.remove(&self.entry);
        queue.running.insert(self.entry.clone());
        self.started = Some(Instant::now());
        CHANGED.notify_all();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // For `--show-output`. The harness's own times include the wait.
        if let Some(started) = self.started {
            println!("{} ran for {} s", self.entry.1, started.elapsed().as_secs());
        }
        let mut queue = QUEUE.lock();
        queue.waiting.remove(&self.entry);
        queue.running.remove(&self.entry);
        CHANGED.notify_all();
    }
}
