//! Scrapes an engine's own Prometheus metrics before, during and after a point.

mod scrape;

use std::time::{Duration, Instant};

use scrape::Scrape;

use super::connection::Connection;
use crate::api::status::{EngineFigures, MeanAndPeak, rounded};

/// The first scrapes come sooner, so that a short point has some.
const FIRST_PERIOD: Duration = Duration::from_millis(100);
const PERIOD: Duration = Duration::from_secs(1);

/// What the engine counted during a point. A figure is none where it keeps no such count.
#[derive(Clone, Copy)]
pub struct Served {
    /// Those that succeeded.
    pub requests: Option<u64>,
    pub failed: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// A gauge over time.
#[derive(Default)]
struct Level {
    seconds: f64,
    sum: f64,
    peak: f64,
}

impl Level {
    fn add(&mut self, value: Option<f64>, period: Duration) {
        if let Some(value) = value {
            *self = Self {
                seconds: self.seconds + period.as_secs_f64(),
                sum: self.sum + value * period.as_secs_f64(),
                peak: self.peak.max(value),
            };
        }
    }

    fn figure(&self) -> Option<MeanAndPeak> {
        (self.seconds > 0.0).then(|| MeanAndPeak {
            mean: rounded(self.sum / self.seconds),
            peak: rounded(self.peak),
        })
    }
}

pub struct Scraper {
    connection: Connection,
    route: String,
    before: Scrape,
    queue: Level,
    kv_usage: Level,
}

impl Scraper {
    /// First waits for the server's queue to empty, for as long as it shrinks once per `patience`:
    /// an idle engine may leave its gauge as it was.
    ///
    /// None if the server has none of the metrics that we know.
    pub async fn begin(connection: Connection, route: &str, patience: Duration) -> Option<Self> {
        let mut scraper = Self {
            connection,
            route: route.into(),
            before: Scrape::default(),
            queue: Level::default(),
            kv_usage: Level::default(),
        };
        scraper.before = scraper.scrape().await;
        let (mut shortest, mut shrank) = (scraper.before.queue, Instant::now());
        while scraper.before.queue >= Some(1.0) && shrank.elapsed() < patience {
            tokio::time::sleep(FIRST_PERIOD).await;
            scraper.before = scraper.scrape().await;
            if scraper.before.queue < shortest {
                (shortest, shrank) = (scraper.before.queue, Instant::now());
            }
        }
        (scraper.before != Scrape::default()).then_some(scraper)
    }

    async fn scrape(&mut self) -> Scrape {
        let body = self.connection.ask(&self.route, None).await.unwrap_or_default();
        // An idle connection would tie up one of llama.cpp's few HTTP threads.
        self.connection.close();
        Scrape::parse(&String::from_utf8_lossy(&body))
    }

    /// Runs until it is dropped.
    pub async fn follow(&mut self) {
        let mut period = FIRST_PERIOD;
        loop {
            tokio::time::sleep(period).await;
            let scrape = self.scrape().await;
            self.queue.add(scrape.queue, period);
            self.kv_usage.add(scrape.kv_usage, period);
            period = PERIOD.min(period * 2);
        }
    }

    pub async fn end(mut self) -> (EngineFigures, Served) {
        let after = self.scrape().await;
        // A counter has no series until it is first counted, and goes back if the engine restarts.
        let growth = |counter: fn(&Scrape) -> Option<f64>| {
            Some(counter(&after)? - counter(&self.before).unwrap_or(0.0))
                .filter(|growth| *growth >= 0.0)
                .map(|growth| growth as u64)
        };
        let served = Served {
            requests: growth(|scrape| scrape.requests),
            failed: growth(|scrape| scrape.failed).unwrap_or(0),
            input_tokens: growth(|scrape| scrape.input_tokens),
            output_tokens: growth(|scrape| scrape.output_tokens),
        };
        let figures = EngineFigures {
            queue_depth: self.queue.figure(),
            kv_cache_usage: self.kv_usage.figure(),
            preemptions: growth(|scrape| scrape.preemptions),
            prefix_cache_hits: growth(|scrape| scrape.cache_hits),
            prefix_cache_queries: growth(|scrape| scrape.cache_queries),
        };
        (figures, served)
    }
}
