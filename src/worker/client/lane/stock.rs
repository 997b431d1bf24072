//! Makes each prompt's first request before it is due, on a thread of its own.
//!
//! A long prompt or a picture takes milliseconds to make. On the job's thread that would delay
//! sends, and the timing of every token that arrived meanwhile.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::worker::client::{api::Prepared, prompts::Mix, schedule::Schedule};

/// The most that waits to be sent: enough for a burst of arrivals.
const MAX_BYTES: usize = 32 << 20;
const MAX_REQUESTS: usize = 128;

pub struct Stock {
    /// Each with the room that it takes.
    requests: mpsc::UnboundedReceiver<(Result<Prepared, String>, OwnedSemaphorePermit)>,
    /// Closed once the stock is full, or has everything.
    filling: oneshot::Receiver<()>,
}

impl Stock {
    /// `schedule` is a copy of the lane's. The clock only decides where it ends, so both give the
    /// same prompts in the same order. The first `at_once` are all needed at the start.
    pub fn start(prompts: Arc<Mix>, mut schedule: Schedule, at_once: u32) -> Self {
        let (made, requests) = mpsc::unbounded_channel();
        let (is_filling, filling) = oneshot::channel();
        std::thread::spawn(move || {
            let (room, mut is_filling) = (Arc::new(Semaphore::new(MAX_BYTES)), Some(is_filling));
            let next = || schedule.next(|number| prompts.outline(number), Duration::ZERO, None);
            for (nth, item) in (0_u64..).zip(std::iter::from_fn(next)) {
                let request = prompts.request(item.number, &[]);
                let bytes = request.as_ref().map_or(0, |request| request.payload.bytes.len());
                let bytes = bytes.clamp(MAX_BYTES / MAX_REQUESTS, MAX_BYTES);
                let bytes = if nth < at_once.into() { 0 } else { bytes };
                if room.available_permits() < bytes {
                    is_filling.take();
                }
                let taken = room.clone().acquire_many_owned(bytes as u32);
                // A lane that ends drops what it has not sent, which makes room.
                let taken = futures::executor::block_on(taken);
                if !taken.is_ok_and(|taken| made.send((request, taken)).is_ok()) {
                    break;
                }
            }
        });
        Self { requests, filling }
    }

    pub async fn fill(&mut self) {
        let _ = (&mut self.filling).await;
    }

    /// The request of the schedule's next item.
    pub async fn next(&mut self) -> Result<Prepared, String> {
        self.requests.recv().await.ok_or("the thread that makes requests has ended")?.0
    }
}
