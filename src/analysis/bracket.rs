//! The two rates of a search between which the SLO breaks.

use crate::api::status::Point;

/// The two points between which the SLO breaks, as far as they are known.
#[derive(Clone, Copy)]
pub struct Bracket<'a> {
    pub passed: Option<&'a Point>,
    pub failed: Option<&'a Point>,
}

fn by_rate(a: &&Point, b: &&Point) -> std::cmp::Ordering {
    a.load.level().total_cmp(&b.load.level())
}

impl<'a> Bracket<'a> {
    /// What a search has found. Its short points count only where no long one says anything.
    ///
    /// A point that is not valid counts as failed: nothing shows that its rate can be served.
    pub fn of(points: impl Iterator<Item = &'a Point> + Clone) -> Self {
        let rates =
            points.filter(|point| point.search.is_some() && point.load.concurrency.is_none());
        let passes = |point: &Point| point.score().is_some();
        let long = Self::by(rates.clone().filter(|point| !point.explores()), passes);
        let short = rates.filter(|point| point.explores());
        let is_below = |a: Option<&Point>, b: Option<&Point>| {
            a.zip(b).is_none_or(|(a, b)| by_rate(&a, &b).is_lt())
        };
        let lower = short.clone().filter(|point| is_below(Some(point), long.failed));
        let passed = long.passed.or(Self::by(lower, passes).passed);
        let higher = short.filter(|point| is_below(passed, Some(point)));
        Self { passed, failed: long.failed.or(Self::by(higher, passes).failed) }
    }

    pub fn by(
        points: impl Iterator<Item = &'a Point> + Clone,
        passes: impl Fn(&Point) -> bool,
    ) -> Self {
        Self {
            passed: points.clone().filter(|point| passes(point)).max_by(by_rate),
            failed: points.filter(|point| !passes(point)).min_by(by_rate),
        }
    }
}
