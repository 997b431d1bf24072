//! Scores a trial's answers, and compares two trials' question by question.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::statistics::{Z, of_share};
use crate::{
    api::status::{Basis, Interval, Quality, rounded},
    protocol::Answers,
};

/// The most often that chance may make an equal model look worse. It matches a 95% interval's end.
const MAX_CHANCE: f64 = 0.025;

/// Joins the answers of a trial's clients, in their order. None if they had different questions.
pub fn of(clients: &[&Answers], settings: &str) -> Option<Quality> {
    let first = clients.first()?;
    if let Some(reported) = first.reported {
        return Some(scored(reported.score, reported.samples, settings, settings));
    } else if clients.iter().any(|client| client.questions != first.questions) {
        return None;
    }
    let mark = |index: usize| {
        clients[index % clients.len()].marks.as_bytes().get(index / clients.len()).copied()
    };
    let marks: String = (0..).map_while(mark).map(char::from).collect();
    let count = |wanted: u8| marks.bytes().filter(|mark| *mark == wanted).count() as u32;
    let samples = Some(marks.len() as u32).filter(|samples| *samples > 0)?;
    let score = f64::from(count(Quality::RIGHT)) / f64::from(samples);
    let (cut_off, failed) = (Some(count(Quality::CUT_OFF)), Some(count(Quality::FAILED)));
    let mut mistakes = Vec::from_iter(clients.iter().flat_map(|client| &client.mistakes).cloned());
    mistakes.sort_by_key(|mistake| mistake.index);
    mistakes.truncate(Quality::MAX_MISTAKES);
    let whole = scored(score, Some(samples), &first.questions, settings);
    Some(Quality { cut_off, failed, marks, mistakes, ..whole })
}

fn scored(score: f64, samples: Option<u32>, questions: &str, settings: &str) -> Quality {
    let range = samples.map(|samples| of_share(score, samples.into()));
    Quality {
        score: rounded(score),
        samples,
        interval: range.map(|range| interval(*range.start(), *range.end())),
        questions: questions.into(),
        settings: settings.into(),
        ..Quality::default()
    }
}

fn interval(low: f64, high: f64) -> Interval {
    Interval { low: rounded(low), high: rounded(high), basis: Basis::WithinRun }
}

/// A score, with how many questions it is of, and how many replies were cut off or failed.
pub fn describe(quality: &Quality) -> String {
    let of = quality.samples.map(|samples| format!(" on {samples} question(s)"));
    let lost = [(quality.cut_off, "cut off"), (quality.failed, "failed")].into_iter();
    let lost = lost.filter_map(|(count, how)| Some(format!("{} {how}", count.filter(|n| *n > 0)?)));
    let lost = Vec::from_iter(lost).join(", ");
    let lost = if lost.is_empty() { lost } else { format!(" ({lost})") };
    format!("{:.3}{}{lost}", quality.score, of.unwrap_or_default())
}

/// How much worse one trial's answers are than another's.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    /// Negative if they are better.
    pub drop: f64,
    /// None if a command did not say how many questions it asked.
    pub interval: Option<Interval>,
    /// Whether chance does not explain the drop. Without a number of questions, any drop counts.
    is_beyond_noise: bool,
}

impl Difference {
    pub fn exceeds(&self, max_drop: f64) -> bool {
        // The exact test cannot reject on five questions or fewer, however many of them are lost.
        let is_all_above = self.interval.is_some_and(|interval| interval.low > max_drop);
        (self.is_beyond_noise || is_all_above) && self.drop > max_drop
    }
}

/// None if the two answered different questions.
pub fn compare(own: &Quality, reference: &Quality) -> Option<Difference> {
    if own.questions != reference.questions || own.marks.len() != reference.marks.len() {
        return None;
    }
    Some(if own.marks.is_empty() { unpaired(own, reference) } else { paired(own, reference) })
}

/// McNemar's exact test, with Agresti and Min's interval. Only the questions that one of the two got
/// right say anything, so their difficulty adds no noise.
fn paired(own: &Quality, reference: &Quality) -> Difference {
    let only_right_in = |one: &Quality, other: &Quality| {
        let pairs = one.marks.bytes().zip(other.marks.bytes());
        pairs.filter(|(one, other)| *one == Quality::RIGHT && *other != Quality::RIGHT).count()
            as u64
    };
    let (lost, gained) = (only_right_in(reference, own), only_right_in(own, reference));
    let is_beyond_noise = lost > gained
        && Binomial::new(0.5, lost + gained).is_ok_and(|even| even.cdf(gained) <= MAX_CHANCE);
    let (net, samples) = (lost as f64 - gained as f64, own.marks.len() as f64);
    let padded = samples + 2.0;
    let half_width = Z * ((lost + gained + 1) as f64 - net * net / padded).sqrt() / padded;
    let (low, high) = (net / padded - half_width, net / padded + half_width);
    let interval = Some(interval(low.max(-1.0), high.min(1.0)));
    Difference { drop: rounded(net / samples), interval, is_beyond_noise }
}

/// Newcombe's interval, for a command, which gives only its score.
fn unpaired(own: &Quality, reference: &Quality) -> Difference {
    let drop = rounded(reference.score - own.score);
    let interval = own.interval.zip(reference.interval).map(|(ours, theirs)| {
        let below = (reference.score - theirs.low).hypot(ours.high - own.score);
        let above = (theirs.high - reference.score).hypot(own.score - ours.low);
        interval(drop - below, drop + above)
    });
    Difference { drop, interval, is_beyond_noise: interval.is_none_or(|range| range.low > 0.0) }
}

#[cfg(test)]
pub mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    pub fn marked(marks: &str) -> Quality {
        of(&[&Answers { marks: marks.into(), ..Answers::default() }], "").unwrap()
    }

    #[test]
    fn clients_answers_are_joined_in_the_order_of_the_questions() {
        let client = |marks: &str| Answers { marks: marks.into(), ..Answers::default() };
        let quality = of(&[&client("rcr"), &client("wf")], "").unwrap();
        assert_eq!(quality.marks, "rwcfr");
        assert_eq!(describe(&quality), "0.400 on 5 question(s) (1 cut off, 1 failed)");
        let other = Answers { questions: "other".into(), ..client("r") };
        assert_eq!(of(&[&client("r"), &other], ""), None);
    }

    #[test]
    fn six_lost_answers_are_beyond_noise_and_five_are_not() {
        let reference = marked(&"r".repeat(100));
        let after = |lost: usize| {
            compare(&marked(&("w".repeat(lost) + &"r".repeat(100 - lost))), &reference).unwrap()
        };
        assert!(!after(5).exceeds(0.02) && after(6).exceeds(0.02) && !after(6).exceeds(0.06));
        assert!(compare(&marked("r"), &reference).is_none());
    }

    #[test]
    fn a_commands_scores_allow_for_noise_only_if_it_gives_its_samples() {
        let exceeds = |own, samples| {
            let [own, reference] = [own, 0.93].map(|score| scored(score, samples, "", ""));
            compare(&own, &reference).unwrap().exceeds(0.02)
        };
        assert!(exceeds(0.9, None) && !exceeds(0.91, None));
        assert!(!exceeds(0.9, Some(100)) && exceeds(0.9, Some(5000)));
    }

    /// The manual advises 1 ÷ maxDrop² questions. Two models that answer independently at an
    /// accuracy of one half are the hardest to tell apart.
    #[test]
    fn the_advised_sample_keeps_an_equal_model_and_excludes_a_worse_one() {
        const RUNS: usize = 400;
        let mut random = Pcg64Mcg::seed_from_u64(15);
        for (max_drop, samples) in [(0.02, 2500), (0.05, 400)] {
            for (accuracy, shared) in [(0.55, 0.0), (0.9, 0.0), (0.75, 0.8)] {
                let mut is_excluded = |drop: f64| {
                    let (mut reference, mut own) = (String::new(), String::new());
                    for _ in 0..samples {
                        let difficulty: f64 = random.random();
                        let other =
                            if random.random_bool(shared) { difficulty } else { random.random() };
                        reference.push(if difficulty < accuracy { 'r' } else { 'w' });
                        own.push(if other < accuracy - drop { 'r' } else { 'w' });
                    }
                    let [own, reference] =
                        [own, reference].map(|marks| Quality { marks, ..Quality::default() });
                    compare(&own, &reference).unwrap().exceeds(max_drop)
                };
                let [equal, worse] = [0.0, 3.0 * max_drop]
                    .map(|drop| (0..RUNS).filter(|_| is_excluded(drop)).count());
                let case = format!("maxDrop {max_drop}, accuracy {accuracy}, shared {shared}");
                println!("{case}: excluded {equal} equal and {worse} worse of {RUNS}");
                assert!(equal * 100 <= 5 * RUNS && worse * 100 >= 95 * RUNS, "{case}");
            }
        }
    }
}
