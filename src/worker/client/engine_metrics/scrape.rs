//! Reads one page of an engine's Prometheus metrics. Pure.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

const QUEUE: &[&str] = &[
    "vllm:num_requests_waiting",
    "sglang:num_queue_reqs",
    "sglang:diffusion_num_queue_reqs",
    "trtllm_num_requests_waiting",
    "llamacpp:requests_deferred",
];
const KV_USAGE: &[&str] =
    &["vllm:kv_cache_usage_perc", "sglang:token_usage", "trtllm_kv_cache_utilization"];
const PREEMPTIONS: &[&str] = &["vllm:num_preemptions_total", "sglang:num_retracted_requests_total"];
const CACHE_HITS: &[&str] = &[
    "vllm:prefix_cache_hits_total",
    "sglang:cached_tokens_total",
    "trtllm_prompt_cached_tokens_total",
];
const CACHE_QUERIES: &[&str] = &[
    "vllm:prefix_cache_queries_total",
    "sglang:prompt_tokens_total",
    "trtllm_prompt_tokens_total",
];
const REQUESTS: &[&str] = &[
    "vllm:request_success_total",
    "sglang:num_requests_total",
    "sglang:diffusion_requests_total",
    "trtllm_request_success_total",
];
/// llama.cpp's counter leaves out cached tokens.
const INPUT_TOKENS: &[&str] =
    &["vllm:prompt_tokens_total", "sglang:prompt_tokens_total", "trtllm_prompt_tokens_total"];
const OUTPUT_TOKENS: &[&str] = &[
    "vllm:generation_tokens_total",
    "sglang:generation_tokens_total",
    "trtllm_generation_tokens_total",
    "llamacpp:tokens_predicted_total",
];

/// Series that differ only in these labels describe the same requests.
const RANK_LABELS: &[&str] = &["pp_rank", "tp_rank", "moe_ep_rank"];
/// SGLang gives its queue in all, and again for each value of this label.
const PRIORITY_LABEL: &str = "priority";
/// The labels that say how a request ended, and their values for one that was not served.
const OUTCOME_LABELS: &[&str] = &["finished_reason", "status"];
const FAILED_OUTCOMES: &[&str] = &["abort", "aborted", "cancelled", "error", "failed", "timeout"];

static LABEL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(\w+)="((?:[^"\\]|\\.)*)""#).ok());

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scrape {
    pub queue: Option<f64>,
    pub kv_usage: Option<f64>,
    pub preemptions: Option<f64>,
    pub cache_hits: Option<f64>,
    pub cache_queries: Option<f64>,
    pub requests: Option<f64>,
    pub failed: Option<f64>,
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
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

    fn has_failed(&self) -> bool {
        self.labels
            .iter()
            .any(|(name, value)| OUTCOME_LABELS.contains(name) && FAILED_OUTCOMES.contains(value))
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
        let series = |names: &[&str]| -> Vec<Series<'_>> {
            let named = lines.iter().filter(|(name, _)| names.contains(name));
            named.filter_map(|(_, rest)| Series::parse(rest)).collect()
        };
        let counter = |names| total(series(names), RANK_LABELS);
        let (failed, served): (Vec<_>, Vec<_>) =
            series(REQUESTS).into_iter().partition(Series::has_failed);
        let failed = total(failed, RANK_LABELS);
        Self {
            queue: total(series(QUEUE), &[RANK_LABELS, &[PRIORITY_LABEL]].concat()),
            kv_usage: series(KV_USAGE).iter().map(|series| series.value).reduce(f64::max),
            preemptions: counter(PREEMPTIONS),
            cache_hits: counter(CACHE_HITS),
            cache_queries: counter(CACHE_QUERIES),
            requests: total(served, RANK_LABELS).or(failed.map(|_| 0.0)),
            failed,
            input_tokens: counter(INPUT_TOKENS),
            output_tokens: counter(OUTPUT_TOKENS),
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
            kv_usage: Some(0.0),
            preemptions: Some(0.0),
            cache_hits: Some(0.0),
            cache_queries: Some(83.0),
            requests: Some(9.0),
            failed: Some(0.0),
            input_tokens: Some(83.0),
            output_tokens: Some(325.0),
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
sglang:num_retracted_requests_total{pp_rank="0"} 6
sglang:num_retracted_requests_total{pp_rank="1"} 6
sglang:num_requests_total{priority="1"} 10
sglang:num_requests_total{priority="2"} 20"#;
        let scrape = Scrape::parse(text);
        assert_eq!([scrape.queue, scrape.preemptions, scrape.requests], [9.0, 6.0, 30.0].map(Some));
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
            kv_usage: Some(0.25),
            preemptions: None,
            cache_hits: Some(64.0),
            cache_queries: Some(900.0),
            requests: Some(7.0),
            failed: Some(2.0),
            input_tokens: Some(900.0),
            output_tokens: Some(70.0),
        };
        assert_eq!(Scrape::parse(text), expected);
    }
}
