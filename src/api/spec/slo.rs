//! `objective.slo`: limits on each request, and on the percentiles of all of them.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Span, suggestion};

/// If none of 3/s requests is over a limit, less than a share s of all are, with 95% confidence.
const REQUESTS_OVER_TO_JUDGE: f64 = 3.0;
const MIN_REQUESTS_TO_JUDGE: u64 = 10;

/// Limits on each request, and on the percentiles of all requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)",
    "message": "set at least one of ttft, tpot, latency and percentiles",
}]))]
pub struct Slo {
    /// The longest acceptable time to the first token, such as `500ms`. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft: Option<Span>,
    /// The longest acceptable time per output token, such as `50ms`. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot: Option<Span>,
    /// The longest acceptable time for the whole request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Span>,
    /// The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub attainment: Option<f64>,
    /// Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentiles: Option<PercentileLimits>,
}

/// Limits on the mean or the percentiles of each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)",
    "message": "set at least one of ttft, tpot, itl and latency",
}]))]
pub struct PercentileLimits {
    /// For the time to the first token. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft: Option<StatisticLimits>,
    /// For the time per output token. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot: Option<StatisticLimits>,
    /// For the gaps between chunks. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub itl: Option<StatisticLimits>,
    /// For the whole request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<StatisticLimits>,
}

/// Limits on the mean or the percentiles of one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)",
    "message": "set at least one of mean, p50, p90, p95 and p99",
}]))]
pub struct StatisticLimits {
    /// The longest acceptable mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<Span>,
    /// The longest acceptable median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<Span>,
    /// The longest acceptable 90th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p90: Option<Span>,
    /// The longest acceptable 95th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95: Option<Span>,
    /// The longest acceptable 99th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Time {
    Ttft,
    Tpot,
    Itl,
    Latency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    Mean,
    P50,
    P90,
    P95,
    P99,
}

/// One limit of `slo.percentiles`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PercentileLimit {
    pub time: Time,
    pub statistic: Statistic,
    pub limit: Span,
}

impl Statistic {
    /// The share of requests that may be over its limit. The mean is taken for the median.
    pub fn share_over(self) -> f64 {
        match self {
            Self::Mean | Self::P50 => 0.5,
            Self::P90 => 0.1,
            Self::P95 => 0.05,
            Self::P99 => 0.01,
        }
    }

    /// The fewest successful requests with which a point can meet a limit on it.
    pub fn requests_to_judge(self) -> u64 {
        ((REQUESTS_OVER_TO_JUDGE / self.share_over()).round() as u64).max(MIN_REQUESTS_TO_JUDGE)
    }
}

impl PercentileLimit {
    pub fn millis(self) -> f64 {
        self.limit.0.as_nanos() as f64 / 1e6
    }
}

impl PercentileLimits {
    /// By time, and the highest percentile of each last.
    pub fn each(self) -> impl Iterator<Item = PercentileLimit> {
        use {Statistic::*, Time::*};
        let times =
            [(Ttft, self.ttft), (Tpot, self.tpot), (Itl, self.itl), (Latency, self.latency)];
        times.into_iter().flat_map(|(time, limits)| {
            let StatisticLimits { mean, p50, p90, p95, p99 } = limits.unwrap_or_default();
            let all = [(Mean, mean), (P50, p50), (P90, p90), (P95, p95), (P99, p99)];
            all.into_iter().filter_map(move |(statistic, limit)| {
                Some(PercentileLimit { time, statistic, limit: limit? })
            })
        })
    }
}

impl Slo {
    /// The share of requests that must succeed within their limits. None under percentiles alone.
    pub fn needed(&self) -> Option<f64> {
        let only_percentiles = self.percentiles.is_some() && !self.limits_each_request();
        self.attainment.or((!only_percentiles).then_some(0.99))
    }

    pub fn attainment(&self) -> f64 {
        self.needed().unwrap_or(0.0)
    }

    pub fn limits_each_request(&self) -> bool {
        self.ttft.or(self.tpot).or(self.latency).is_some()
    }

    /// False for what stands in for an SLO in a mix, where only some classes have one.
    pub fn has_limits(&self) -> bool {
        self.limits_each_request() || self.percentiles.is_some()
    }

    /// Whether any limit is on this time.
    pub fn limits(&self, time: Time) -> bool {
        let on_each = match time {
            Time::Ttft => self.ttft,
            Time::Tpot => self.tpot,
            Time::Itl => None,
            Time::Latency => self.latency,
        };
        on_each.is_some() || self.percentile_limits().any(|limit| limit.time == time)
    }

    pub fn percentile_limits(self) -> impl Iterator<Item = PercentileLimit> {
        self.percentiles.into_iter().flat_map(PercentileLimits::each)
    }

    /// The smallest share of requests that any of its limits lets be too slow.
    pub fn miss_share(&self) -> f64 {
        let shares = self.percentile_limits().map(|limit| limit.statistic.share_over());
        shares.fold(1.0 - self.attainment(), f64::min)
    }

    /// The fewest successful requests with which a point can meet its percentile limits.
    pub fn requests_to_judge(&self) -> u64 {
        self.percentile_limits().map(|limit| limit.statistic.requests_to_judge()).max().unwrap_or(0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ttft => "TTFT",
            Self::Tpot => "TPOT",
            Self::Itl => "ITL",
            Self::Latency => "latency",
        })
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for PercentileLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ≤ {}", self.statistic, self.time, self.limit)
    }
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named =
            [(Time::Ttft, self.ttft), (Time::Tpot, self.tpot), (Time::Latency, self.latency)];
        let each = named.iter().filter_map(|(time, limit)| Some(format!("{time} ≤ {}", (*limit)?)));
        let each = if self.limits_each_request() {
            Vec::from_iter(each).join(", ")
        } else {
            "success".into()
        };
        let share =
            |needed: f64| format!("{each} for {}% of requests", (1e6 * needed).round() / 1e4);
        let percentiles = self.percentile_limits().map(|limit| limit.to_string());
        f.write_str(
            &Vec::from_iter(self.needed().map(share).into_iter().chain(percentiles)).join(", "),
        )
    }
}

/// The text of `--slo`, such as `ttft=300ms,attainment=0.9,tpot.p50=30ms`.
impl FromStr for Slo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut fields = json!({});
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').ok_or_else(|| {
                format!("`{part}` is not a limit such as ttft=300ms or ttft.p99=500ms")
            })?;
            let name = name.trim().to_ascii_lowercase();
            let field = field_named(&mut fields, &name)?;
            if !field.is_null() {
                return Err(format!("{name} is given twice"));
            }
            *field = value_of(&name, value.trim()).map_err(|error| format!("{name}: {error}"))?;
        }
        let slo: Self = serde_json::from_value(fields).map_err(|error| error.to_string())?;
        match slo.has_limits() {
            true => Ok(slo),
            false => Err("expected a limit such as ttft=300ms or ttft.p99=500ms".into()),
        }
    }
}

fn field_named<'a>(fields: &'a mut Value, name: &str) -> Result<&'a mut Value, String> {
    let one_of = |word: &str, known: &[&str]| match known.contains(&word) {
        true => Ok(()),
        false => Err(format!(
            "unknown field; {} (given: `{name}`)",
            suggestion(word, known.iter().copied())
        )),
    };
    match name.strip_prefix("percentiles.").unwrap_or(name).split_once('.') {
        Some((time, statistic)) => {
            one_of(time, &["ttft", "tpot", "itl", "latency"])?;
            one_of(statistic, &["mean", "p50", "p90", "p95", "p99"])?;
            Ok(&mut fields["percentiles"][time][statistic])
        }
        None if name == "itl" => Err("itl needs a percentile, such as itl.p99=50ms".into()),
        None => {
            one_of(name, &["ttft", "tpot", "latency", "attainment"])?;
            Ok(&mut fields[name])
        }
    }
}

fn value_of(name: &str, text: &str) -> Result<Value, String> {
    if name != "attainment" {
        return Ok(json!(text.parse::<Span>()?));
    }
    let share = text.parse().ok().filter(|share: &f64| (0.0..=1.0).contains(share));
    share.map(Value::from).ok_or_else(|| format!("`{text}` is not a fraction from 0 to 1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_the_flag_is_the_slo_of_a_sweep_file() {
        let slo: Slo = "ttft=300ms, attainment=0.9, TPOT.p50=30ms,itl.p99=1s".parse().unwrap();
        let percentiles = json!({"tpot": {"p50": "30ms"}, "itl": {"p99": "1s"}});
        assert_eq!(
            json!(slo),
            json!({"ttft": "300ms", "attainment": 0.9, "percentiles": percentiles})
        );
        assert_eq!(
            slo.to_string(),
            "TTFT ≤ 300ms for 90% of requests, p50 TPOT ≤ 30ms, p99 ITL ≤ 1s"
        );
        assert_eq!((slo.miss_share(), slo.requests_to_judge()), (0.01, 300));
        assert_eq!("latency.mean=1s".parse::<Slo>().unwrap().needed(), None);
    }

    #[test]
    fn a_wrong_text_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "expected a limit"),
            ("attainment=0.9", "expected a limit"),
            ("ttft", "`ttft` is not a limit"),
            ("ttfb=1s", "did you mean `ttft`?"),
            ("ttft.p75=1s", "`ttft.p75`"),
            ("itl=1s", "needs a percentile"),
            ("ttft=300", "ttft: `300` is not a duration"),
            ("ttft=1s,ttft=2s", "given twice"),
            ("ttft=1s,attainment=99", "not a fraction"),
            ("ttft=1s,attainment=NaN", "not a fraction"),
        ] {
            let error = text.parse::<Slo>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
