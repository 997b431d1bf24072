//! Scrapes an engine's own Prometheus metrics before, during and after a point.

mod counts;
mod routed;
mod scrape;

use std::time::{Duration, Instant};

pub use counts::EngineCounts;
pub use routed::behind_router;
use scrape::Scrape;

use super::connection::Connection;
use crate::api::status::{EngineFigures, MeanAndPeak, rounded};

/// The first scrapes come sooner, so that a short point has some.
const INITIAL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(1);

/// A gauge over time.
#[derive(Default)]
struct GaugeStatistics {
    seconds: f64,
    sum: f64,
    peak: f64,
}

impl GaugeStatistics {
    fn add(&mut self, value: Option<f64>, interval: Duration) {
        if let Some(value) = value {
            *self = Self {
                seconds: self.seconds + interval.as_secs_f64(),
                sum: self.sum + value * interval.as_secs_f64(),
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
    queue: GaugeStatistics,
    running: GaugeStatistics,
    /// Of 1 while a request runs, and 0 otherwise.
    busy: GaugeStatistics,
    kv_usage: GaugeStatistics,
    acceptance_rate: GaugeStatistics,
}

impl Scraper {
    /// First waits for the server's queue to empty, for as long as it shrinks once per `timeout`:
    /// an idle engine may leave its gauge as it was.
    ///
    /// None if the server has none of the metrics that we know.
    pub async fn begin(connection: Connection, route: &str, timeout: Duration) -> Option<Self> {
        let mut scraper = Self {
            connection,
            route: route.into(),
            before: Scrape::default(),
            queue: GaugeStatistics::default(),
            running: GaugeStatistics::default(),
            busy: GaugeStatistics::default(),
            kv_usage: GaugeStatistics::default(),
            acceptance_rate: GaugeStatistics::default(),
        };
        scraper.before = scraper.scrape().await;
        let (mut shortest, mut shrank) = (scraper.before.queue, Instant::now());
        while scraper.before.queue >= Some(1.0) && shrank.elapsed() < timeout {
            tokio::time::sleep(INITIAL_INTERVAL).await;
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
        let mut interval = INITIAL_INTERVAL;
        loop {
            tokio::time::sleep(interval).await;
            let scrape = self.scrape().await;
            self.queue.add(scrape.queue, interval);
            self.running.add(scrape.running, interval);
            self.busy.add(scrape.running.map(|running| running.min(1.0)), interval);
            self.kv_usage.add(scrape.kv_usage, interval);
            self.acceptance_rate.add(scrape.acceptance_rate, interval);
            interval = MAX_INTERVAL.min(interval * 2);
        }
    }

    pub async fn end(mut self) -> (EngineFigures, EngineCounts) {
        let after = self.scrape().await;
        // A counter has no series until it is first counted, and goes back if the engine restarts.
        let exact_growth = |counter: fn(&Scrape) -> Option<f64>| {
            Some(counter(&after)? - counter(&self.before).unwrap_or(0.0))
                .filter(|growth| *growth >= 0.0)
        };
        let growth = |counter| exact_growth(counter).map(|growth| growth as u64);
        let served = EngineCounts {
            requests: growth(|scrape| scrape.requests),
            failed: growth(|scrape| scrape.failed).unwrap_or(0),
            request_seconds: exact_growth(|scrape| scrape.request_seconds).map(rounded),
            input_tokens: growth(|scrape| scrape.input_tokens),
            output_tokens: growth(|scrape| scrape.output_tokens),
        };
        let drafted = exact_growth(|scrape| scrape.draft_tokens).filter(|drafted| *drafted > 0.0);
        let accepted = exact_growth(|scrape| scrape.accepted_tokens).unwrap_or(0.0);
        let by_gauge = self.acceptance_rate.figure().map(|rate| rate.mean);
        let figures = EngineFigures {
            queue_depth: self.queue.figure(),
            running_requests: self.running.figure(),
            busy_share: self.busy.figure().map(|busy| busy.mean),
            requests: None,
            request_seconds: None,
            kv_cache_usage: self.kv_usage.figure(),
            preemptions: growth(|scrape| scrape.preemptions),
            prefix_cache_hits: growth(|scrape| scrape.cache_hits),
            prefix_cache_queries: growth(|scrape| scrape.cache_queries),
            draft_acceptance_rate: drafted.map(|drafted| rounded(accepted / drafted)).or(by_gauge),
        };
        (figures, served)
    }
}
