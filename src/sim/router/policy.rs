//! Which worker gets a request.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::sim::prefix_cache::{PrefixCache, Tokens};

/// The share of a prompt that a worker must have seen for `cache_aware` to prefer it, and how many
/// more open requests than the least busy it may then have. Both are the real routers' defaults.
const MIN_MATCH: f64 = 0.3;
const MAX_LEAD: usize = 64;
/// How much of what it sent to each worker `cache_aware` remembers.
const REMEMBERED_TOKENS: usize = 1 << 20;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
#[value(rename_all = "snake_case")]
pub enum Policy {
    /// each in turn
    RoundRobin,
    /// any
    Random,
    /// of two at random, the one with fewer open requests
    PowerOfTwo,
    /// the one that has seen most of the prompt's beginning, or else the least busy
    CacheAware,
    /// the same one for the same x-session-id header, or else for the same body
    ConsistentHash,
}

pub struct Worker {
    pub url: String,
    open: AtomicUsize,
    seen: Mutex<PrefixCache>,
}

/// A request that is open on a worker until this is dropped.
pub struct Assignment {
    pub index: usize,
    pub worker: Arc<Worker>,
}

impl Drop for Assignment {
    fn drop(&mut self) {
        self.worker.open.fetch_sub(1, Relaxed);
    }
}

/// The workers of one side. There is at least one.
pub struct Pool {
    pub workers: Vec<Arc<Worker>>,
    policy: Policy,
    turn: AtomicUsize,
}

impl Pool {
    pub fn new(urls: &[String], policy: Policy) -> Option<Self> {
        let worker = |url: &String| {
            let seen = Mutex::new(PrefixCache::new(REMEMBERED_TOKENS));
            Arc::new(Worker { url: url.clone(), open: AtomicUsize::new(0), seen })
        };
        let workers = urls.iter().map(worker).collect();
        (!urls.is_empty()).then(|| Self { workers, policy, turn: AtomicUsize::new(0) })
    }

    pub fn assign_to(&self, index: usize) -> Option<Assignment> {
        let worker = self.workers.get(index)?.clone();
        worker.open.fetch_add(1, Relaxed);
        Some(Assignment { index, worker })
    }

    /// Only the policy that needs the prompt reads it.
    pub fn assign(&self, session: &[u8], prompt: impl FnOnce() -> Tokens) -> Option<Assignment> {
        let count = self.workers.len();
        let turn = self.turn.fetch_add(1, Relaxed) % count;
        let index = match self.policy {
            Policy::RoundRobin => turn,
            Policy::Random => rand::random_range(0..count),
            Policy::PowerOfTwo => {
                let two = rand::seq::index::sample(&mut rand::rng(), count, count.min(2));
                two.into_iter().min_by_key(|index| self.open(*index))?
            }
            Policy::CacheAware => self.by_cache(&prompt(), turn)?,
            Policy::ConsistentHash => (0..count).max_by_key(|index| {
                BuildHasherDefault::<DefaultHasher>::default().hash_one((index, session))
            })?,
        };
        self.assign_to(index)
    }

    fn open(&self, index: usize) -> usize {
        self.workers[index].open.load(Relaxed)
    }

    fn by_cache(&self, prompt: &Tokens, turn: usize) -> Option<usize> {
        let in_turn = (turn..self.workers.len()).chain(0..turn);
        let least_busy = in_turn.clone().min_by_key(|index| self.open(*index))?;
        let hits = |index: usize| self.workers[index].seen.lock().hits(prompt);
        let is_worth_it = |index: &usize| {
            f64::from(hits(*index)) > MIN_MATCH * f64::from(prompt.count())
                && self.open(*index) <= self.open(least_busy) + MAX_LEAD
        };
        let best = in_turn
            .filter(is_worth_it)
            .min_by_key(|index| (std::cmp::Reverse(hits(*index)), self.open(*index)));
        let chosen = best.unwrap_or(least_busy);
        self.workers[chosen].seen.lock().insert(prompt);
        Some(chosen)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::sim::prefix_cache::tests::tokens;

    fn pool(workers: usize, policy: Policy) -> Pool {
        Pool::new(&vec![String::new(); workers], policy).unwrap()
    }

    #[test]
    fn cache_aware_follows_a_prefix_until_its_worker_is_far_ahead() {
        let pool = pool(2, Policy::CacheAware);
        let assign = |prefix, length| {
            pool.assign(b"", || tokens(&[(prefix, length), ("z", 100 - length)])).unwrap()
        };
        let chosen = ["a", "b", "b", "b", "a", "a"].map(|prefix| assign(prefix, 64).index);
        assert_eq!(chosen, [0, 1, 1, 1, 0, 0]);

        let open: Vec<_> = (0..=MAX_LEAD).map(|_| assign("a", 64)).collect();
        assert!(open.iter().all(|assignment| assignment.index == 0));
        assert_eq!(assign("a", 64).index, 1);
        // One block of a hundred tokens is too little to follow.
        drop(open);
        let _busy = assign("b", 64);
        assert_eq!(assign("b", 20).index, 0);
    }

    #[test]
    fn the_other_policies_go_by_turn_load_or_session() {
        let chosen = |pool: &Pool, session: &[u8]| pool.assign(session, Tokens::default).unwrap();
        let in_turn = pool(3, Policy::RoundRobin);
        assert_eq!([(); 4].map(|()| chosen(&in_turn, b"").index), [0, 1, 2, 0]);

        let by_load = pool(2, Policy::PowerOfTwo);
        let _busy = by_load.assign_to(0);
        assert!((0..20).all(|_| chosen(&by_load, b"").index == 1));

        let by_session = pool(3, Policy::ConsistentHash);
        let all = || (0..50).map(|session| chosen(&by_session, &[session]).index);
        assert!(all().eq(all()) && all().collect::<BTreeSet<_>>().len() == 3);

        let any = pool(3, Policy::Random);
        assert_eq!((0..200).map(|_| chosen(&any, b"").index).collect::<BTreeSet<_>>().len(), 3);
    }
}
