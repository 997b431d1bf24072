//! What one data-parallel rank keeps between steps: its batch, its queue and its counters.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use tokio::{sync::mpsc::UnboundedSender, time::Instant};

use super::{costs::Work, options::Options};

#[derive(Default)]
pub struct Counters {
    /// Requests that the rank has taken and not yet ended.
    pub open: AtomicUsize,
    /// Those that the last step had no room for.
    pub waiting: AtomicUsize,
    /// Those whose KV cache has not yet come from a prefill server.
    pub transferring: AtomicUsize,
    pub running: AtomicUsize,
    /// Totals since the start.
    pub finished: AtomicUsize,
    /// From the arrival of each finished request to its end.
    pub request_micros: AtomicUsize,
    pub output_tokens: AtomicUsize,
    pub draft_tokens: AtomicUsize,
    pub accepted_tokens: AtomicUsize,
    /// Prompt tokens, by where their KV cache came from.
    pub computed_tokens: AtomicUsize,
    pub cached_tokens: AtomicUsize,
    pub transferred_tokens: AtomicUsize,
}

impl Counters {
    /// Drafts one step of one request. Returns as many accepted tokens as keep to the share.
    fn draft(&self, options: &Options) -> u32 {
        let drafts = options.draft_tokens as usize;
        let all = self.draft_tokens.fetch_add(drafts, Relaxed) + drafts;
        let accepted = (all as f64 * options.draft_acceptance) as usize;
        accepted.saturating_sub(self.accepted_tokens.swap(accepted, Relaxed)) as u32
    }
}

/// Where the KV cache of a prompt's tokens comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PromptSources {
    pub computed: u32,
    pub cached: u32,
    pub transferred: u32,
}

pub struct Sequence {
    pub arrived: Instant,
    /// None once the prompt has been counted.
    pub sources: Option<PromptSources>,
    pub prefill_left: u32,
    pub output_left: u32,
    pub tokens: UnboundedSender<()>,
}

pub struct Rank {
    pub counters: Arc<Counters>,
    pub waiting: VecDeque<Sequence>,
    batch: Vec<Sequence>,
}

impl Rank {
    pub fn new(counters: Arc<Counters>) -> Self {
        Self { counters, waiting: VecDeque::new(), batch: Vec::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.batch.is_empty() && self.waiting.is_empty()
    }

    /// Fills the batch from the queue, and takes as much of its prompts as a step has room for.
    pub fn begin_step(&mut self, options: &Options) -> Work {
        let limit = options.prefill_limit();
        let mut prompt_tokens = 0;
        for index in 0..options.batch_limit() {
            if index == self.batch.len() && prompt_tokens < limit {
                self.batch.extend(self.waiting.pop_front());
            }
            let Some(sequence) = self.batch.get_mut(index) else { break };
            let chunk = sequence.prefill_left.min(limit - prompt_tokens);
            sequence.prefill_left -= chunk;
            prompt_tokens += chunk;
        }
        self.counters.waiting.store(self.waiting.len(), Relaxed);
        self.counters.running.store(self.batch.len(), Relaxed);
        Work { requests: self.batch.len(), prompt_tokens }
    }

    /// Gives a token, and its accepted drafts, to each request whose prompt has been read.
    pub fn end_step(&mut self, options: &Options) {
        let counters = &self.counters;
        let before = self.batch.len();
        self.batch.retain_mut(|sequence| {
            if sequence.prefill_left > 0 {
                return !sequence.tokens.is_closed();
            }
            // The first token comes from the prefill.
            let accepted = if sequence.sources.is_none() { counters.draft(options) } else { 0 };
            if let Some(sources) = sequence.sources.take() {
                counters.computed_tokens.fetch_add(sources.computed as usize, Relaxed);
                counters.cached_tokens.fetch_add(sources.cached as usize, Relaxed);
                counters.transferred_tokens.fetch_add(sources.transferred as usize, Relaxed);
            }
            let made = sequence.output_left.min(1 + accepted);
            sequence.output_left -= made;
            counters.output_tokens.fetch_add(made as usize, Relaxed);
            if sequence.output_left == 0 {
                counters.finished.fetch_add(1, Relaxed);
                let took = sequence.arrived.elapsed();
                counters.request_micros.fetch_add(took.as_micros() as usize, Relaxed);
            }
            (0..made).all(|_| sequence.tokens.send(()).is_ok()) && sequence.output_left > 0
        });
        counters.open.fetch_sub(before - self.batch.len(), Relaxed);
        counters.running.store(self.batch.len(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;
    use crate::sim::options::tests::options;

    #[test]
    fn long_prompts_are_read_in_chunks_while_the_others_decode_or_wait() {
        let options = options("--max-batch 2 --max-prefill-tokens 100");
        let mut rank = Rank::new(Arc::default());
        let replies = [(50, 4), (200, 1), (10, 1)].map(|(prefill_left, output_left)| {
            let (tokens, reply) = unbounded_channel();
            rank.waiting.push_back(Sequence {
                arrived: Instant::now(),
                sources: None,
                prefill_left,
                output_left,
                tokens,
            });
            reply
        });
        let mut steps = Vec::new();
        while !rank.is_idle() {
            let work = rank.begin_step(&options);
            rank.end_step(&options);
            let received = replies.each_ref().map(|reply| reply.len());
            steps.push((work.prompt_tokens, rank.counters.waiting.load(Relaxed), received));
        }
        assert_eq!(
            steps,
            [(100, 1, [1, 0, 0]), (100, 1, [2, 0, 0]), (50, 1, [3, 1, 0]), (10, 0, [4, 1, 1])]
        );
    }
}
