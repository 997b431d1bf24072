//! The log on standard error, and its rate limit.

use std::{
    collections::HashMap,
    fmt::Debug,
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tracing::{Event, Level, Subscriber, callsite::Identifier, field::Field};
use tracing_subscriber::{
    EnvFilter, Layer,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

const WINDOW: Duration = Duration::from_secs(60);
/// Distinct lines within the window.
const MAX_LINES_PER_CALL_SITE: usize = 10;

/// `RUST_LOG` overrides `default_filter`.
pub fn init(default_filter: &str) {
    tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::try_from_default_env().unwrap_or_else(|_| default_filter.into()),
        )
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(RateLimit::default())
        .init();
}

/// Lets the same warning or error through once a minute.
#[derive(Default)]
struct RateLimit(Mutex<HashMap<Identifier, RecentLines>>);

/// The hash of each line, and when it was logged.
#[derive(Default)]
struct RecentLines(Vec<(u64, Instant)>);

impl RecentLines {
    fn admits(&mut self, line: u64, now: Instant) -> bool {
        self.0.retain(|(_, logged)| now.duration_since(*logged) < WINDOW);
        let admitted = self.0.len() < MAX_LINES_PER_CALL_SITE
            && self.0.iter().all(|(known, _)| *known != line);
        self.0.extend(admitted.then_some((line, now)));
        admitted
    }
}

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        if *event.metadata().level() > Level::WARN {
            return true;
        }
        let mut line = DefaultHasher::new();
        event.record(&mut |_: &Field, value: &dyn Debug| format!("{value:?}").hash(&mut line));
        let mut call_sites = self.0.lock();
        call_sites
            .entry(event.metadata().callsite())
            .or_default()
            .admits(line.finish(), Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_returns_after_a_minute_and_hides_no_other() {
        let (mut recent, start) = (RecentLines::default(), Instant::now());
        let mut admits = |line, second| recent.admits(line, start + Duration::from_secs(second));
        assert_eq!(
            [admits(1, 0), admits(1, 59), admits(2, 59), admits(1, 60)],
            [true, false, true, true]
        );
        assert_eq!((100..200).filter(|line| admits(*line, 200)).count(), MAX_LINES_PER_CALL_SITE);
    }
}
