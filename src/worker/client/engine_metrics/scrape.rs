//! Reads one page of an engine's Prometheus metrics. Pure.
//!
//! This runs on the thread that times requests, so it reads the labels of only the few series that
//! it needs. A general parser, such as `prometheus-parse`, would build every histogram on the page.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use crate::engines::{self, Metrics};

/// The values of an outcome label for a request that was not served.
const FAILED_OUTCOMES: &[&str] = &["abort", "aborted", "cancelled", "error", "failed", "timeout"];

static LABEL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(\w+)="((?:[^"\\]|\\.)*)""#).ok());

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scrape {
    pub queue: Option<f64>,
    pub running: Option<f64>,
    pub kv_usage: Option<f64>,
    pub preemptions: Option<f64>,
    pub cache_hits: Option<f64>,
    pub cache_queries: Option<f64>,
    pub requests: Option<f64>,
    pub failed: Option<f64>,
    pub request_seconds: Option<f64>,
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub draft_tokens: Option<f64>,
    pub accepted_tokens: Option<f64>,
    pub acceptance_rate: Option<f64>,
}

type Names = fn(&Metrics) -> &'static [&'static str];

/// The metrics or labels of every engine, since a custom command may start any.
fn named(names: Names) -> Vec<&'static str> {
    engines::of_any(|engine| names(&engine.metrics))
}

struct Series<'a> {
    labels: Vec<(&'a str, &'a str)>,
    value: f64,
}

impl<'a> Series<'a> {
    /// `rest` is the line after the metric's name.
    fn parse(rest: &'a str) -> Option<Self> {
        let (labels, after) = rest.rsplit_once('}').unwrap_or(("", rest));
        let value: f64 = after.split_whitespace().next()?.parse().ok()?;
        let labels = LABEL.as_ref()?.captures_iter(labels).map(|label| {
            let (_, [name, value]) = label.extract();
            (name, value)
        });
        (value.abs() < 1e30).then(|| Self { labels: labels.collect(), value })
    }

    fn has_failed(&self, outcome_labels: &[&str]) -> bool {
        self.labels
            .iter()
            .any(|(name, value)| outcome_labels.contains(name) && FAILED_OUTCOMES.contains(value))
    }
}

/// Adds series up, but takes only the largest of those that differ in nothing but `repeating`.
fn total(series: Vec<Series<'_>>, repeating: &[&str]) -> Option<f64> {
    let mut distinct = BTreeMap::new();
    for Series { mut labels, value } in series {
        labels.retain(|(name, _)| !repeating.contains(name));
        labels.sort_unstable();
        let largest = distinct.entry(labels).or_insert(value);
        *largest = value.max(*largest);
    }
    distinct.into_values().reduce(|a, b| a + b)
}

impl Scrape {
    /// A metric has one series for each of an engine's data-parallel ranks.
    pub fn parse(text: &str) -> Self {
        let lines: Vec<(&str, &str)> = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| Some(line.split_at(line.find(['{', ' '])?)))
            .collect();
        let series_of = |names: &[&str]| -> Vec<Series<'_>> {
            let wanted = lines.iter().filter(|(name, _)| names.contains(name));
            wanted.filter_map(|(_, rest)| Series::parse(rest)).collect()
        };
        let series = |names: Names| series_of(&named(names));
        let ranks = named(|metrics| metrics.rank_labels);
        let outcomes = named(|metrics| metrics.outcome_labels);
        let queue_parts = [ranks.clone(), named(|metrics| metrics.queue_breakdown_labels)].concat();
        let counter = |names: Names| total(series(names), &ranks);
        let requests = series(|metrics| metrics.requests).into_iter();
        let (failed, served): (Vec<_>, Vec<_>) =
            requests.partition(|series| series.has_failed(&outcomes));
        let failed = total(failed, &ranks);
        let gauge = |names: Names| total(series(names), &queue_parts);
        let transfer_queues = named(|metrics| metrics.transfer_queues).into_iter();
        let in_transfer: f64 =
            transfer_queues.filter_map(|name| total(series_of(&[name]), &queue_parts)).sum();
        let kv_usage = series(|metrics| metrics.kv_usage);
        let rates = series(|metrics| metrics.acceptance_rate).into_iter();
        let rates = Vec::from_iter(rates.map(|series| series.value).filter(|rate| *rate > 0.0));
        Self {
            queue: gauge(|metrics| metrics.queue).map(|queue| queue + in_transfer),
            running: gauge(|metrics| metrics.running),
            kv_usage: kv_usage.iter().map(|series| series.value).reduce(f64::max),
            preemptions: counter(|metrics| metrics.preemptions),
            cache_hits: counter(|metrics| metrics.cache_hits),
            cache_queries: counter(|metrics| metrics.cache_queries),
            requests: total(served, &ranks).or(failed.map(|_| 0.0)),
            failed,
            request_seconds: counter(|metrics| metrics.request_seconds),
            input_tokens: counter(|metrics| metrics.input_tokens),
            output_tokens: counter(|metrics| metrics.output_tokens),
            draft_tokens: counter(|metrics| metrics.draft_tokens),
            accepted_tokens: counter(|metrics| metrics.accepted_tokens),
            acceptance_rate: (!rates.is_empty())
                .then(|| rates.iter().sum::<f64>() / rates.len() as f64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_combined_and_anything_else_is_passed_over() {
        let text = "# HELP vllm:num_requests_waiting 9\n\
            vllm:num_requests_waiting{engine=\"0\",model_name=\"a} b\"} 3.0\n\
            vllm:num_requests_waiting{engine=\"1\"} 4 1700000000\n\
            vllm:num_requests_waiting_by_reason{reason=\"x\"} 100\n\
            vllm:kv_cache_usage_perc 0.5\nvllm:kv_cache_usage_perc 2.5e-1\n\
            vllm:num_preemptions_total NaN\n\n{\"json\": true}\n";
        assert_eq!(
            Scrape::parse(text),
            Scrape { queue: Some(7.0), kv_usage: Some(0.5), ..Scrape::default() }
        );
    }

    #[test]
    fn a_real_vllms_names_are_read() {
        let expected = Scrape {
            queue: Some(0.0),
            running: Some(0.0),
            kv_usage: Some(0.0),
            preemptions: Some(0.0),
            cache_hits: Some(0.0),
            cache_queries: Some(83.0),
            requests: Some(9.0),
            failed: Some(0.0),
            request_seconds: None,
            input_tokens: Some(83.0),
            output_tokens: Some(325.0),
            ..Scrape::default()
        };
        assert_eq!(
            Scrape::parse(include_str!("../../../../tests/streams/vllm-metrics.txt")),
            expected
        );
    }

    #[test]
    fn sglangs_requests_count_once_whatever_its_stages_and_priorities() {
        let text = r#"
sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="",tp_rank="0"} 5
sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="1",tp_rank="0"} 2
sglang:num_queue_reqs{dp_rank="0",pp_rank="0",priority="2",tp_rank="0"} 3
sglang:num_queue_reqs{dp_rank="0",pp_rank="1",priority="",tp_rank="0"} 5
sglang:num_queue_reqs{dp_rank="0",pp_rank="1",priority="",tp_rank="1"} 5
sglang:num_queue_reqs{dp_rank="1",pp_rank="0",priority="",tp_rank="2"} 4
sglang:num_prefill_bootstrap_queue_reqs{dp_rank="0",tp_rank="0"} 2
sglang:num_prefill_inflight_queue_reqs{dp_rank="0",tp_rank="0"} 1
sglang:num_retracted_requests_total{pp_rank="0"} 6
sglang:num_retracted_requests_total{pp_rank="1"} 6
sglang:num_requests_total{priority="1"} 10
sglang:num_requests_total{priority="2"} 20"#;
        let scrape = Scrape::parse(text);
        assert_eq!(
            [scrape.queue, scrape.preemptions, scrape.requests],
            [12.0, 6.0, 30.0].map(Some)
        );
    }

    #[test]
    fn each_engines_speculative_decoding_is_read() {
        let vllm = r#"
vllm:spec_decode_num_draft_tokens_total{engine="0"} 30
vllm:spec_decode_num_accepted_tokens_total{engine="0"} 18
vllm:spec_decode_num_accepted_tokens_per_pos_total{engine="0",position="0"} 9"#;
        let trtllm = r#"
trtllm_spec_decode_drafted_tokens_total{token_position="0"} 15
trtllm_spec_decode_drafted_tokens_total{token_position="1"} 15
trtllm_spec_decode_accepted_tokens_total{token_position="0"} 12
trtllm_spec_decode_accepted_tokens_total{token_position="1"} 6"#;
        for scrape in [vllm, trtllm].map(Scrape::parse) {
            assert_eq!(scrape.draft_tokens.zip(scrape.accepted_tokens), Some((30.0, 18.0)));
        }
        let sglang = |rates: &[f64]| {
            let line =
                |(rank, rate)| format!("sglang:spec_accept_rate{{dp_rank=\"{rank}\"}} {rate}\n");
            Scrape::parse(&String::from_iter(rates.iter().enumerate().map(line))).acceptance_rate
        };
        assert_eq!((sglang(&[0.5, 0.0, 0.75]), sglang(&[0.0])), (Some(0.625), None));
    }

    #[test]
    fn tensorrt_llms_names_are_read() {
        let text = r#"
trtllm_num_requests_waiting{dp_rank="0",engine_type="pytorch",model_name="m"} 2.0
trtllm_num_requests_waiting{dp_rank="1",engine_type="pytorch",model_name="m"} 1.0
trtllm_kv_cache_utilization{dp_rank="0",engine_type="pytorch",model_name="m"} 0.25
trtllm_prompt_cached_tokens_total{engine_type="pytorch",model_name="m"} 64.0
trtllm_prompt_tokens_total{engine_type="pytorch",model_name="m"} 900.0
trtllm_generation_tokens_total{engine_type="pytorch",model_name="m"} 70.0
trtllm_request_success_total{engine_type="pytorch",finished_reason="length",model_name="m"} 7.0
trtllm_request_success_total{engine_type="pytorch",finished_reason="cancelled",model_name="m"} 2.0"#;
        let expected = Scrape {
            queue: Some(3.0),
            running: None,
            kv_usage: Some(0.25),
            preemptions: None,
            cache_hits: Some(64.0),
            cache_queries: Some(900.0),
            requests: Some(7.0),
            failed: Some(2.0),
            request_seconds: None,
            input_tokens: Some(900.0),
            output_tokens: Some(70.0),
            ..Scrape::default()
        };
        assert_eq!(Scrape::parse(text), expected);
    }
}
