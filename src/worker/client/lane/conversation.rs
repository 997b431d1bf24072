//! How a lane sends the requests of one prompt: a single one, or the turns of a conversation.

use std::time::{Duration, Instant};

use super::{replica::Replica, run::LaneRun};
use crate::{
    api::status::{Failure, Reason},
    protocol::Work,
    worker::client::{api::Prepared, schedule::Item, steady::Marks},
};

/// After a shorter request, the next turn's takes less time to make than to hand to a thread.
const MIN_BYTES_FOR_THREAD: usize = 32 << 10;

impl LaneRun {
    /// Sends them one after another to one replica, which has their history cached.
    pub(super) async fn send_conversation(
        &self,
        item: Item,
        mut request: Prepared,
        mut due: Option<Instant>,
    ) -> Result<(), Failure> {
        let (replica, began) = (self.route(), Instant::now());
        if item.is_measured() {
            self.last_taken.set(Some(item.number));
            self.sent.update(|sent| sent + 1);
            self.mark(Marks::sent, due.unwrap_or(began));
        }
        if item.turns > 1 {
            self.mark(Marks::conversation_began, began);
        }
        let (mut replies, mut work) = (Vec::new(), Work::default());
        loop {
            let (served, reply) = match item.is_measured() {
                true => self.send_measured(replica, &request, due.take(), item.number).await?,
                false => {
                    (Work::default(), self.send_unmeasured(replica, &request, item.number).await)
                }
            };
            work = [work, served].into_iter().sum();
            if request.turn + 1 >= item.turns {
                break;
            }
            replies.push(reply);
            // Boxed, so that each of thousands of single requests does not carry room for it.
            let Some(next) = Box::pin(self.think(item, replica, request, &replies)).await? else {
                break;
            };
            request = next;
        }
        if item.turns > 1 {
            self.mark(Marks::conversation_ended, Instant::now());
        }
        if item.is_measured() {
            self.measured_open.update(|open| open - 1);
            self.record_round(began.elapsed(), work);
        }
        Ok(())
    }

    /// Waits for the next turn and makes its request; none if the lane ends first.
    async fn think(
        &self,
        item: Item,
        replica: &Replica,
        previous: Prepared,
        replies: &[String],
    ) -> Result<Option<Prepared>, Failure> {
        let (due, bytes) = (Instant::now() + item.think, previous.payload.bytes.len());
        drop(previous);
        let counts = [&replica.thinking, &self.thinking];
        counts.iter().for_each(|count| count.update(|count| count + 1));
        let next = match bytes < MIN_BYTES_FOR_THREAD {
            true => self.request(item.number, replies),
            false => self.request_on_thread(item.number, replies.into()).await,
        };
        let is_wanted = self.wait_until(due, item).await;
        counts.iter().for_each(|count| count.update(|count| count - 1));
        Ok(is_wanted.then_some(next?))
    }

    /// The request that follows these replies.
    pub(super) fn request(&self, number: u64, replies: &[String]) -> Result<Prepared, Failure> {
        self.prompts.request(number, replies).map_err(client_failure)
    }

    pub(super) async fn request_on_thread(
        &self,
        number: u64,
        replies: Vec<String>,
    ) -> Result<Prepared, Failure> {
        let prompts = self.prompts.clone();
        let make = move || prompts.request(number, &replies);
        let made = tokio::task::spawn_blocking(make).await.map_err(|error| error.to_string());
        made.flatten().map_err(client_failure)
    }

    /// A conversation is one sample, since its turns differ. It holds its slot while its user
    /// thinks, as a clip does while it is downloaded.
    fn record_round(&self, held: Duration, served: Work) {
        if let Some(rounds) = self.context.report.lock().rounds.get_mut(&self.index) {
            let Work { ok, good, tokens, .. } = served;
            rounds.record(Work { ok, good, tokens, ..Work::request(held.as_secs_f64(), None) });
        }
    }
}

pub(super) fn client_failure(message: String) -> Failure {
    Failure::new(Reason::ClientFailed, message)
}
