//! Continuous batching: each step gives one token to every running request, and the rest queue.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::Instant,
};

use super::{gpu_hold::GpuHold, options::Options};

struct Sequence {
    prompt_tokens: u32,
    remaining: u32,
    tokens: UnboundedSender<()>,
}

#[derive(Default)]
pub struct Gauges {
    pub waiting: AtomicUsize,
    pub running: AtomicUsize,
    /// Totals since the start.
    pub finished: AtomicUsize,
    pub prompt_tokens: AtomicUsize,
    pub output_tokens: AtomicUsize,
}

pub struct Batcher {
    queue: UnboundedSender<Sequence>,
    pub gauges: Arc<Gauges>,
}

impl Batcher {
    pub fn start(options: &Options, gpu_hold: Arc<GpuHold>) -> Self {
        let (queue, waiting) = unbounded_channel();
        let gauges = Arc::<Gauges>::default();
        tokio::spawn(run(options.clone(), waiting, gauges.clone(), gpu_hold));
        Self { queue, gauges }
    }

    /// Yields once for each token. Dropping the receiver aborts the request.
    pub fn generate(&self, prompt_tokens: u32, output_tokens: u32) -> UnboundedReceiver<()> {
        let (tokens, receiver) = unbounded_channel();
        let _ =
            self.queue.send(Sequence { prompt_tokens, remaining: output_tokens.max(1), tokens });
        receiver
    }
}

async fn run(
    options: Options,
    mut waiting: UnboundedReceiver<Sequence>,
    gauges: Arc<Gauges>,
    gpu_hold: Arc<GpuHold>,
) {
    while let Some(first) = waiting.recv().await {
        gpu_hold.set_busy(true);
        let mut batch = vec![first];
        // Steps are laid end to end, so that the timer's coarseness does not add up.
        let mut step_end = Instant::now();
        while !batch.is_empty() {
            let room = options.batch_limit().saturating_sub(batch.len());
            batch.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(room));
            gauges.waiting.store(waiting.len(), Relaxed);
            gauges.running.store(batch.len(), Relaxed);
            let prefill = batch
                .iter_mut()
                .map(|sequence| std::mem::take(&mut sequence.prompt_tokens))
                .fold(0, u32::saturating_add);
            step_end += options.step(batch.len(), prefill);
            tokio::time::sleep_until(step_end).await;
            gauges.prompt_tokens.fetch_add(prefill as usize, Relaxed);
            gauges.output_tokens.fetch_add(batch.len(), Relaxed);
            batch.retain_mut(|sequence| {
                sequence.remaining -= 1;
                gauges.finished.fetch_add((sequence.remaining == 0).into(), Relaxed);
                sequence.tokens.send(()).is_ok() && sequence.remaining > 0
            });
        }
        gauges.running.store(0, Relaxed);
        gpu_hold.set_busy(false);
    }
}
