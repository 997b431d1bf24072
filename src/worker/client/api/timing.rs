//! Works out when a reply's tokens were made, from when its chunks arrived. Pure.
//!
//! A chunk is not a token. It may hold several, or one that has no text, or none; and a proxy may
//! hold chunks back and pass them on together.

use std::time::Duration;

/// How many tokens a word of text may have, in a chunk of several words.
const MAX_TOKENS_PER_WORD: f64 = 1.5;
/// The share of its limit that a reply's text must be able to hold, to be taken as whole.
const MIN_SHARE_OF_LIMIT: f64 = 0.9;
/// An engine's step takes longer than this, so chunks that are closer were sent together.
const MIN_STEP: Duration = Duration::from_millis(1);
/// A buffered reply arrives within this share of its lifetime.
const MAX_BURST_SHARE: f64 = 0.1;
/// In a buffered reply, at least this share of the gaps are shorter than a step. The rest
/// are pauses of the proxy or the client.
const MIN_BURST_GAPS: f64 = 0.8;

/// One event of one choice. Thousands of open streams each keep one for every token.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    /// Since the request was sent.
    pub micros: u64,
    /// The server's count of the reply's tokens so far; 0 if it gave none.
    pub counted: u32,
    /// At least 1 if it has any text.
    pub words: u16,
    /// The length of its text, as far as fits: with this field, a chunk still takes 16 bytes.
    pub bytes: u8,
    /// Whether it has the finish reason.
    pub finishes: bool,
}

impl Chunk {
    pub fn at(&self) -> Duration {
        Duration::from_micros(self.micros)
    }

    /// The fewest tokens that it holds, if it holds any.
    pub fn min_tokens(&self) -> u64 {
        self.words.max(1).into()
    }

    fn max_tokens(&self) -> f64 {
        if self.words > 1 { f64::from(self.words) * MAX_TOKENS_PER_WORD } else { 1.0 }
    }

    fn only_finishes(&self) -> bool {
        self.finishes && self.words == 0
    }
}

/// Times count from when the request was sent.
#[derive(Debug, Default, PartialEq)]
pub struct Timing {
    /// The first and last chunk that held a token.
    pub span: Option<(Duration, Duration)>,
    /// None for a reply of one token, and for one that arrived all at once.
    pub tpot: Option<Duration>,
    pub gaps: Vec<Duration>,
}

/// When a chunk arrived, and how many tokens had been made by then.
type Progress = (Duration, u64);

/// The tokens of a reply without `usage`. `limit` is given if the server says it was reached.
pub fn estimate_tokens(chunks: &[Chunk], limit: Option<u64>) -> u64 {
    let held = || chunks[first_timed(chunks)..].iter().filter(|chunk| !chunk.only_finishes());
    let fewest: u64 = held().map(Chunk::min_tokens).sum();
    let most = held().map(Chunk::max_tokens).sum::<f64>() + first_timed(chunks) as f64;
    // A server also says `length` when its context is full, so the text must be long enough too.
    limit
        .filter(|limit| most >= MIN_SHARE_OF_LIMIT * *limit as f64)
        .map_or(fewest, |limit| limit.max(held().count() as u64))
}

/// `unstreamed` of the `total` tokens were made before the first chunk, and never sent.
pub fn time(chunks: &[Chunk], total: u64, unstreamed: u64) -> Timing {
    if total == 0 {
        return Timing::default();
    }
    let progress = by_counts(chunks, total)
        .unwrap_or_else(|| by_text(chunks, total.saturating_sub(unstreamed).max(1)));
    let (Some(&first), Some(&last)) = (progress.first(), progress.last()) else {
        return Timing::default();
    };
    let span = Some((first.0, last.0));
    let mut gaps: Vec<Duration> = progress.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    let Some(plain) = per_token(first, last).filter(|_| !is_buffered(first, last, &gaps)) else {
        return Timing { span, ..Timing::default() };
    };
    // Chunks that came together with the first were made before it arrived.
    let no_step = (2 * MIN_STEP).min((last.0 - first.0).div_f64(4.0 * gaps.len() as f64));
    let together = gaps.iter().take_while(|gap| **gap < no_step).count();
    let tpot = per_token(progress[together], last).unwrap_or(plain);
    // A chunk with only the finish reason, straight after the text, is not an engine step.
    if chunks.last().is_some_and(|chunk| chunk.only_finishes() && chunk.at() == last.0)
        && gaps.last().is_some_and(|gap| *gap < no_step)
    {
        gaps.pop();
    }
    Timing { span, tpot: Some(tpot), gaps }
}

fn per_token(from: Progress, to: Progress) -> Option<Duration> {
    (to.1 > from.1).then(|| (to.0 - from.0).div_f64((to.1 - from.1) as f64))
}

/// Whether a wait that could hide the engine's steps was followed by all the chunks at once.
fn is_buffered(first: Progress, last: Progress, gaps: &[Duration]) -> bool {
    let close = gaps.iter().filter(|gap| **gap < MIN_STEP).count();
    let at_once = per_token(first, last).is_some_and(|tpot| tpot < MIN_STEP)
        || close as f64 >= MIN_BURST_GAPS * gaps.len() as f64;
    at_once
        && last.0 - first.0 < last.0.mul_f64(MAX_BURST_SHARE)
        && last.0.div_f64(last.1 as f64) >= MIN_STEP
}

/// By the server's running count, if it kept one.
fn by_counts(chunks: &[Chunk], total: u64) -> Option<Vec<Progress>> {
    let (last, earlier) = chunks.split_last()?;
    if earlier.iter().any(|chunk| chunk.words > 0 && chunk.counted == 0) {
        return None;
    }
    let mut progress: Vec<Progress> = Vec::new();
    for chunk in earlier {
        if u64::from(chunk.counted) > progress.last().map_or(0, |(_, made)| *made) {
            progress.push((chunk.at(), chunk.counted.into()));
        }
    }
    let (_, made) = *progress.last().filter(|(_, made)| *made <= total)?;
    if made < total {
        progress.push((last.at(), total));
    }
    // One count that never moves is the final one, sent early.
    (progress.len() > 1).then_some(progress)
}

/// Empty chunks before the first text may only have kept the connection alive, so timing starts
/// after them, unless it would then have nothing to time.
fn first_timed(chunks: &[Chunk]) -> usize {
    let first_text = chunks.iter().position(|chunk| chunk.words > 0);
    first_text.filter(|&index| chunks[index + 1..].iter().any(|c| !c.only_finishes())).unwrap_or(0)
}

/// Whether one chunk has all the text, and so may well have all the tokens. A single word that is
/// followed by most of the wait is rather the only token with text.
fn is_one_chunk(chunks: &[Chunk], total: u64) -> bool {
    let [text, last] = chunks else { return false };
    total > 2 && last.only_finishes() && (text.words > 1 || last.at() < 2 * text.at())
}

/// By sharing the total among the chunks, in proportion to their text.
fn by_text(chunks: &[Chunk], total: u64) -> Vec<Progress> {
    let in_text: u64 = chunks.iter().map(|chunk| u64::from(chunk.words)).sum();
    let mut held = chunks.to_vec();
    if total <= in_text {
        held.retain(|chunk| chunk.words > 0);
    }
    let fewest = |chunks: &[Chunk]| chunks.iter().map(Chunk::min_tokens).sum::<u64>();
    if held.len() > 1 && (fewest(&held) > total || is_one_chunk(&held, total)) {
        held.pop_if(|chunk| chunk.only_finishes());
    }
    let per_word = total as f64 / fewest(&held) as f64;
    let first = first_timed(&held);
    let in_first = if per_word > 1.0 { first_by_length(&held[first..], total) } else { 0.0 };
    let mut made = 0.0;
    let progress = held.iter().enumerate().map(|(index, chunk)| {
        let share = per_word * chunk.min_tokens() as f64;
        made += share.clamp(1.0, chunk.max_tokens());
        if index == first {
            made = in_first.max(made);
        }
        // Each later chunk holds a token at least, and the last holds all that are left.
        let later = (held.len() - 1 - index) as u64;
        let at_most = total.saturating_sub(later).max(1);
        (chunk.at(), if later == 0 { total } else { (made.round() as u64).min(at_most) })
    });
    progress.skip(first).collect()
}

/// The tokens of the first chunk, if its text was made at the pace of a typical later chunk's.
/// Code, and other text with few spaces, has far more tokens than words.
fn first_by_length(chunks: &[Chunk], total: u64) -> f64 {
    let mut micros_per_byte: Vec<f64> = chunks
        .windows(2)
        .filter(|pair| pair[1].bytes > 0)
        .map(|pair| (pair[1].micros - pair[0].micros) as f64 / f64::from(pair[1].bytes))
        .collect();
    micros_per_byte.sort_unstable_by(f64::total_cmp);
    let median = micros_per_byte.get(micros_per_byte.len().saturating_sub(1) / 2);
    let ([first, .., last], Some(median)) = (chunks, median) else { return 0.0 };
    let before = median * f64::from(first.bytes);
    let after = (last.micros - first.micros).max(1) as f64;
    (total as f64 * before / (before + after)).min(first.bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Chunks from their time in milliseconds and their words. The last has the finish reason.
    fn chunks(arrivals: impl IntoIterator<Item = (u64, u16)>) -> Vec<Chunk> {
        let chunk = |(millis, words): (u64, u16)| Chunk {
            micros: millis * 1000,
            counted: 0,
            words,
            bytes: (5 * words).try_into().unwrap(),
            finishes: false,
        };
        let mut chunks: Vec<Chunk> = arrivals.into_iter().map(chunk).collect();
        chunks.last_mut().unwrap().finishes = true;
        chunks
    }

    /// Forty tokens, one every 20 ms, each in a chunk with this many words.
    fn paced(words: impl Fn(u64) -> u16) -> Vec<(u64, u16)> {
        (1..=40).map(|token| (20 * token, words(token))).collect()
    }

    fn tpot_ms(chunks: &[Chunk], total: u64) -> Option<f64> {
        time(chunks, total, 0).tpot.map(|tpot| (tpot.as_secs_f64() * 1e4).round() / 10.0)
    }

    #[test]
    fn a_token_takes_20_ms_however_it_is_sent() {
        let then = |first: Vec<(u64, u16)>, second: Vec<(u64, u16)>| [first, second].concat();
        for (name, arrivals) in [
            ("one in each chunk", paced(|_| 1)),
            ("no text at the end", paced(|token| (token <= 8).into())),
            ("no text at the start", paced(|token| (token > 30).into())),
            ("text only at the end", paced(|token| (token == 40).into())),
            ("no text at all", paced(|_| 0)),
            ("no chunks for the end", then(paced(|_| 1)[..8].into(), vec![(800, 0)])),
            ("a chunk for the first alone", vec![(20, 1), (800, 0)]),
            ("a late finish reason", then(paced(|_| 1), vec![(2000, 0)])),
            ("ten in each chunk", vec![(200, 10), (400, 10), (600, 10), (800, 10)]),
            ("more tokens than words", vec![(200, 8), (400, 8), (600, 8), (800, 8), (800, 0)]),
            ("one and then thirteen", vec![(20, 1), (280, 13), (540, 13), (800, 13)]),
            ("bursts of ten", (0..40).map(|token| (200 + token / 10 * 200, 1)).collect()),
            ("empty chunks while queued", then(vec![(1, 0), (2, 0), (3, 0)], paced(|_| 1))),
        ] {
            assert_eq!(tpot_ms(&chunks(arrivals), 40), Some(20.0), "{name}");
        }
    }

    #[test]
    fn text_without_spaces_is_shared_out_by_its_length() {
        for sizes in
            [vec![10; 4], vec![1, 13, 13, 13], vec![30, 10], [vec![30], vec![1; 10]].concat()]
        {
            let made = sizes.iter().scan(0, |made, size| {
                *made += u64::from(*size);
                Some(*made)
            });
            let mut chunks = chunks(made.map(|made| (20 * made, 1)));
            chunks
                .iter_mut()
                .zip(&sizes)
                .for_each(|(chunk, size): (_, &u8)| chunk.bytes = 3 * size);
            assert_eq!(tpot_ms(&chunks, 40), Some(20.0), "{sizes:?}");
        }
    }

    #[test]
    fn the_servers_running_count_takes_precedence_over_the_text() {
        let mut chunks = chunks([(5, 0), (500, 1), (600, 0), (800, 3), (900, 0)]);
        for (chunk, counted) in chunks.iter_mut().zip([0, 25, 30, 40, 40]) {
            chunk.counted = counted;
        }
        let timing = time(&chunks, 40, 0);
        assert_eq!(timing.tpot, Some(Duration::from_millis(20)));
        assert_eq!(timing.gaps, [100, 200].map(Duration::from_millis));
    }

    #[test]
    fn reasoning_that_was_never_sent_is_left_out_of_tpot() {
        assert_eq!(time(&chunks(paced(|_| 1)), 640, 600).tpot, Some(Duration::from_millis(20)));
    }

    #[test]
    fn a_reply_that_arrives_at_once_has_no_tpot() {
        for (name, arrivals) in [
            ("one chunk", vec![(800, 40)]),
            ("one chunk and a finish reason", vec![(800, 30), (900, 0)]),
            ("one long word and a finish reason", vec![(800, 1), (900, 0)]),
            ("one burst", (0..40).map(|token| (800 + token / 10, 1)).collect()),
            ("a burst with a pause", (0..40).map(|token| (800 + token / 35 * 60, 1)).collect()),
        ] {
            let timing = time(&chunks(arrivals), 40, 0);
            assert_eq!((timing.tpot, timing.gaps.len()), (None, 0), "{name}");
        }
        let after_a_long_queue = (0..40).map(|token| (60_000 + 2 * token, 1));
        assert_eq!(tpot_ms(&chunks(after_a_long_queue), 40), Some(2.0));
    }

    #[test]
    fn without_usage_a_reply_is_whole_only_if_its_text_can_hold_the_limit() {
        let in_fours = chunks((1..=40).map(|chunk| (chunk, 4)));
        assert_eq!(estimate_tokens(&in_fours, Some(200)), 200);
        assert_eq!(estimate_tokens(&in_fours, None), 160);
        assert_eq!(estimate_tokens(&chunks(paced(|_| 1)), Some(200)), 40);
        assert_eq!(estimate_tokens(&chunks(paced(|token| (token <= 8).into())), Some(40)), 40);
    }
}
