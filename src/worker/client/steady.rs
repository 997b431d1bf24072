//! Which part of a lane's run is steady, and when its work was done. Pure.
//!
//! Times are seconds from the lane's start.

use std::{ops::Range, time::Instant};

use super::outcome::{Detail, Reply};
use crate::protocol::{Lane, Pace, Timeline};

/// An open loop that starts with empty queues takes at least this share of its time to fill them.
const RAMP_SHARE: f64 = 0.2;

/// The moments of a run that bound its steady part.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// When the first and the latest measured prompt were due.
    sent: Option<(f64, f64)>,
    first_reply: Option<f64>,
    /// When a slot first found nothing more to send.
    drain: Option<f64>,
    has_conversations: bool,
    first_conversation_end: Option<f64>,
}

impl Marks {
    pub fn sent(&mut self, at: f64) {
        self.sent = Some((self.sent.map_or(at, |(first, _)| first), at));
    }

    pub fn replied(&mut self, at: f64) {
        self.first_reply.get_or_insert(at);
    }

    pub fn conversation_began(&mut self, _: f64) {
        self.has_conversations = true;
    }

    pub fn conversation_ended(&mut self, at: f64) {
        self.first_conversation_end.get_or_insert(at);
    }

    pub fn ran_out(&mut self, at: f64) {
        self.drain.get_or_insert(at);
    }

    pub fn is_measuring(self) -> bool {
        self.sent.is_some()
    }

    pub fn has_reply(self) -> bool {
        self.first_reply.is_some()
    }

    pub fn is_draining(self) -> bool {
        self.drain.is_some()
    }

    /// From the end of the ramp for as long as the whole load was kept up.
    ///
    /// A closed loop's ends are both moments at which a reply ended, a whole number of rounds
    /// apart. Slots that keep in step then have as much prefill in it as they have in the long run.
    pub fn steady(self, lane: &Lane) -> Option<Range<f64>> {
        let (first, last) = self.sent?;
        let is_warm = lane.warmup.overlapping > 0;
        let after_ramp = first + RAMP_SHARE * (last - first);
        Some(match lane.pace {
            Pace::Closed { slots, .. } if is_warm || slots == 1 => first..self.drain?,
            Pace::Closed { .. } => self.first_reply?..self.drain?,
            _ if is_warm => first..last,
            // Later turns reach their share of the rate only after a conversation's lifetime.
            Pace::Rate(_) if self.has_conversations => {
                self.first_conversation_end?.max(after_ramp).min(last)..last
            }
            _ => self.first_reply?.max(after_ramp)..last,
        })
    }
}

/// A reply's progress is followed in this many parts at most.
const MAX_PARTS: usize = 16;

/// The spans in which a reply was made, each with its share of the reply.
///
/// A chunk's tokens were made since the chunk before it, or for the first since `sent`. An even
/// spread over the whole reply would count the fast tokens of the drain towards the steady part.
/// `time_of` is asked for chunks in their order, counted from 1.
pub fn progress(
    sent: f64,
    chunks: usize,
    mut time_of: impl FnMut(usize) -> f64,
) -> impl Iterator<Item = (Range<f64>, f64)> {
    let mut from = (0, sent);
    let ends = (1..chunks).step_by(chunks.div_ceil(MAX_PARTS).max(1)).chain([chunks]);
    ends.map(move |nth| {
        let end = time_of(nth);
        let (before, start) = std::mem::replace(&mut from, (nth, end));
        (start..end, (nth - before) as f64 / chunks as f64)
    })
}

/// A reply whose pace could not be seen is spread over the whole time from `due`.
pub fn record_work(timeline: &mut Timeline, reply: &Reply, due: Instant, started: Instant) {
    let seconds = |instant: Instant| (instant - started).as_secs_f64();
    let lifetime = seconds(due)..seconds(reply.finished);
    let tokens = match &reply.detail {
        Detail::Text(tokens) => tokens,
        Detail::Vectors(vectors) => {
            return timeline.record_work(&lifetime, 1.0, vectors.count as f64);
        }
        _ => return timeline.record_work(&lifetime, 1.0, 0.0),
    };
    let output = tokens.output as f64;
    let Some(mut at) = tokens.generation.as_ref().map(|generation| generation.start) else {
        return timeline.record_work(&lifetime, 1.0, output);
    };
    let mut passed = 0;
    let time_of = |nth: usize| {
        at += tokens.gaps[std::mem::replace(&mut passed, nth - 1)..nth - 1].iter().sum();
        seconds(at)
    };
    for (span, share) in progress(lifetime.start, tokens.gaps.len() + 1, time_of) {
        timeline.record_work(&span, share, output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replys_parts_follow_its_chunks_and_add_up() {
        // A token a second until the 80th, and then ten a second.
        let time_of = |nth: usize| nth.min(80) as f64 + nth.saturating_sub(80) as f64 / 10.0;
        let parts: Vec<_> = progress(0.0, 100, time_of).collect();
        let by = |time: f64| -> f64 {
            parts.iter().filter(|(span, _)| span.end <= time).map(|(_, share)| share).sum()
        };
        assert!(parts.len() <= MAX_PARTS + 1 && parts[0] == (0.0..1.0, 0.01));
        assert!((by(78.0) - 0.78).abs() < 1e-9 && (by(82.0) - 1.0).abs() < 1e-9);
    }
}
