//! Whether a candidate is tied with the best one.

use super::score::CandidateScore;

/// A candidate that is further behind than this share is not called tied, however wide its interval.
const MAX_TIE_GAP: f64 = 0.1;

impl CandidateScore<'_> {
    /// How far below `higher` sampling error alone could put this score. The errors of two measurements add
    /// as squares, so intervals may overlap a little and still differ.
    pub fn sampling_error_to(&self, higher: &CandidateScore<'_>) -> f64 {
        let down = higher.interval.map_or(0.0, |interval| higher.score - interval.low);
        let up = self.interval.map_or(0.0, |interval| interval.high - self.score);
        down.hypot(up)
    }

    pub(super) fn compare_with(&mut self, best: &Self, margin: f64) {
        let sampling_error = self.sampling_error_to(best);
        let gap = best.score - self.score;
        self.tied = gap <= sampling_error.min(MAX_TIE_GAP * best.score).max(margin * best.score);
        self.undecided = !self.tied && gap <= sampling_error;
    }
}
