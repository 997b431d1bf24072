//! Continuous batching: gives each request to a data-parallel rank, and runs the ranks' steps.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use parking_lot::Mutex;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{Instant, sleep_until},
};

use super::{
    costs,
    gpu_hold::GpuHold,
    options::Options,
    prefix_cache::{PrefixCache, Tokens},
    prompt::REPLY_WORD,
    rank::{Counters, PromptSources, Rank, Sequence},
};

pub struct Request {
    pub prompt: Tokens,
    pub output_tokens: u32,
    /// The rank that a router chose, if one did.
    pub rank: Option<usize>,
    /// Whether a prefill server has the prompt's KV cache.
    pub is_prefilled: bool,
}

pub struct Generation {
    /// Yields once for each token. Dropping it aborts the request.
    pub tokens: UnboundedReceiver<()>,
    pub cached_tokens: u32,
}

/// What a request needs of a rank before it joins the queue.
struct RankHandle {
    /// Shared by the ranks that step together, each of which has its own place in the group.
    queue: UnboundedSender<(usize, Sequence)>,
    place: usize,
    counters: Arc<Counters>,
    cache: Mutex<PrefixCache>,
    /// When the last KV transfer ends. A rank receives one at a time.
    link_free: Mutex<Instant>,
}

pub struct Batcher {
    options: Options,
    ranks: Vec<RankHandle>,
    turn: AtomicUsize,
}

impl Batcher {
    pub fn start(options: &Options, gpu_hold: Arc<GpuHold>) -> Self {
        let dp = options.dp as usize;
        let together = if options.ep { dp } else { 1 };
        let mut ranks = Vec::new();
        for first in (0..dp).step_by(together) {
            let (queue, arrivals) = unbounded_channel();
            ranks.extend((0..together).map(|place| RankHandle {
                queue: queue.clone(),
                place,
                counters: Arc::default(),
                cache: Mutex::new(PrefixCache::new(options.cache_limit())),
                link_free: Mutex::new(Instant::now()),
            }));
            let group = ranks[first..].iter().map(|rank| Rank::new(rank.counters.clone()));
            let gpu_hold = gpu_hold.clone();
            let set_busy = move |busy| gpu_hold.set_ranks_busy(first..first + together, busy);
            tokio::spawn(run(options.clone(), group.collect(), arrivals, set_busy));
        }
        Self { options: options.clone(), ranks, turn: AtomicUsize::new(0) }
    }

    pub fn counters(&self) -> impl Iterator<Item = &Counters> {
        self.ranks.iter().map(|rank| &*rank.counters)
    }

    /// The rank with the fewest requests, whatever it has cached. Equal ranks take turns.
    fn least_loaded(&self) -> usize {
        let first = self.turn.fetch_add(1, Relaxed);
        let in_turn = (0..self.ranks.len()).map(|offset| (first + offset) % self.ranks.len());
        in_turn.min_by_key(|rank| self.ranks[*rank].counters.open.load(Relaxed)).unwrap_or(0)
    }

    pub fn generate(&self, request: Request) -> Generation {
        let rank = &self.ranks[request.rank.unwrap_or_else(|| self.least_loaded())];
        let (prompt_tokens, output_left) = (request.prompt.count(), request.output_tokens.max(1));
        let cached = rank.look_up_and_cache(request.prompt, output_left);
        let missing = prompt_tokens - cached;
        // The last token is computed again, to give the first of the reply.
        let computed = if request.is_prefilled { missing.min(1) } else { missing };
        let transferred = missing - computed;
        let sources = Some(PromptSources { computed, cached, transferred });
        let (sender, tokens) = unbounded_channel();
        let sequence = Sequence {
            arrived: Instant::now(),
            sources,
            prefill_left: computed,
            output_left,
            tokens: sender,
        };
        rank.counters.open.fetch_add(1, Relaxed);
        if transferred == 0 {
            let _ = rank.queue.send((rank.place, sequence));
        } else {
            rank.enqueue_after_transfer(sequence, costs::kv_transfer(&self.options, transferred));
        }
        Generation { tokens, cached_tokens: cached }
    }
}

impl RankHandle {
    /// Requests are prefilled in the order that they come, so each may count on all before it.
    fn look_up_and_cache(&self, mut tokens: Tokens, output_tokens: u32) -> u32 {
        let mut cache = self.cache.lock();
        let hits = cache.hits(&tokens);
        // A conversation's next prompt has the reply in it, whose last token has no KV cache.
        for _ in 1..cache.capacity_in_tokens().min(output_tokens as usize) {
            tokens.push(REPLY_WORD, 1);
        }
        cache.insert(&tokens);
        hits
    }

    fn enqueue_after_transfer(&self, sequence: Sequence, time: std::time::Duration) {
        let mut link_free = self.link_free.lock();
        let arrival = Instant::now().max(*link_free) + time;
        *link_free = arrival;
        let (queue, place, counters) = (self.queue.clone(), self.place, self.counters.clone());
        counters.transferring.fetch_add(1, Relaxed);
        tokio::spawn(async move {
            sleep_until(arrival).await;
            counters.transferring.fetch_sub(1, Relaxed);
            let _ = queue.send((place, sequence));
        });
    }
}

async fn run(
    options: Options,
    mut ranks: Vec<Rank>,
    mut arrivals: UnboundedReceiver<(usize, Sequence)>,
    set_busy: impl Fn(bool),
) {
    while let Some((place, first)) = arrivals.recv().await {
        set_busy(true);
        ranks[place].waiting.push_back(first);
        // Steps are laid end to end, so that the timer's coarseness does not add up.
        let mut step_end = Instant::now();
        while !ranks.iter().all(Rank::is_idle) {
            while let Ok((place, sequence)) = arrivals.try_recv() {
                ranks[place].waiting.push_back(sequence);
            }
            let work: Vec<_> = ranks.iter_mut().map(|rank| rank.begin_step(&options)).collect();
            step_end += costs::step(&options, &work);
            sleep_until(step_end).await;
            ranks.iter_mut().for_each(|rank| rank.end_step(&options));
        }
        set_busy(false);
    }
}
