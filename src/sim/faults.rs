//! The faults that can be injected into the simulated engine and the simulated router.

use std::{
    collections::HashMap,
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use clap::ValueEnum;

use super::{error::ApiError, log::crash};

const ROLES: [&str; 4] = ["prefill", "decode", "both", "router"];

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// keep running after SIGINT
    IgnoreSigint,
    /// keep running after SIGTERM
    IgnoreSigterm,
    /// exit with code N while loading
    ExitLoading,
    /// report CUDA out of memory while loading, and exit
    CudaOom,
    /// fill N MiB of host memory while loading
    FillMemory,
    /// never answer the health route with 200
    NeverHealthy,
    /// answer the health route with 200 while still loading
    EarlyHealth,
    /// take N ms to answer the health route
    SlowHealth,
    /// exit after N requests
    ExitAfter,
    /// after N requests stay healthy, but answer no more
    HangAfter,
    /// after N requests answer everything with 503
    UnhealthyAfter,
    /// answer every Nth request with 503, and stay healthy
    RefuseEvery,
    /// end every Nth stream with an error event, or fail every Nth video, image or batch of embeddings
    ErrorEvery,
    /// cut off every Nth stream or clip, or leave a vector out of every Nth batch
    CutEvery,
    /// answer every Nth poll of a video job with 502
    FailPollEvery,
    /// send no usage
    NoUsage,
    /// have no /tokenize route
    NoTokenize,
    /// count a word of more than N letters as two tokens
    SplitWords,
    /// end every reply after at most N tokens
    ShortReplies,
    /// say that every prompt came from the prefix cache
    CacheHits,
    /// work N times slower
    Slow,
    /// in the router, use the CPU for N ms on each request
    BurnCpu,
}

#[derive(Clone, Debug)]
pub struct Fault {
    kind: Kind,
    value: u64,
    replica: Option<u32>,
    rank: Option<u32>,
    tp: Option<u32>,
    role: Option<&'static str>,
}

/// The process that faults are selected for.
#[derive(Clone, Copy)]
pub struct Subject {
    pub role: &'static str,
    pub rank: u32,
    pub tp: u32,
}

pub fn help() -> String {
    let kinds = Kind::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let lines: String = kinds
        .map(|kind| {
            format!("\n  {:<17}{}", kind.get_name(), kind.get_help().cloned().unwrap_or_default())
        })
        .collect();
    format!(
        "Faults (N is 1 unless given; role=, replica=, rank= and tp= limit a fault to such servers):{lines}"
    )
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number =
            |text: &str| text.parse::<u32>().map_err(|_| format!("`{text}` is not a whole number"));
        let mut parts = text.split(',').map(|part| part.split_once('=').unwrap_or((part, "1")));
        let (kind, value) = parts.next().unwrap_or_default();
        let kind = Kind::from_str(kind, false)
            .map_err(|_| format!("unknown fault `{kind}`; see `gpusweep simulate --help`"))?;
        let mut fault = Self {
            kind,
            value: number(value)?.into(),
            replica: None,
            rank: None,
            tp: None,
            role: None,
        };
        for (filter, value) in parts {
            match filter {
                "role" => {
                    let known = ROLES.into_iter().find(|role| *role == value);
                    let unknown =
                        || format!("unknown role `{value}`; expected one of {}", ROLES.join(", "));
                    fault.role = Some(known.ok_or_else(unknown)?);
                }
                "replica" => fault.replica = Some(number(value)?),
                "rank" => fault.rank = Some(number(value)?),
                "tp" => fault.tp = Some(number(value)?),
                _ => {
                    return Err(format!(
                        "unknown filter `{filter}`; expected role, replica, rank or tp"
                    ));
                }
            }
        }
        Ok(fault)
    }
}

/// The faults that apply to this process, and its count of requests, which some depend on.
pub struct Faults {
    values: HashMap<Kind, u64>,
    requests: AtomicU64,
}

impl Faults {
    pub fn select(faults: &[Fault], Subject { role, rank, tp }: Subject) -> Self {
        let replica =
            std::env::var("SWEEP_REPLICA").ok().and_then(|index| index.parse().ok()).unwrap_or(0);
        let applies = |fault: &&Fault| {
            fault.replica.is_none_or(|only| only == replica)
                && fault.rank.is_none_or(|only| only == rank)
                && fault.tp.is_none_or(|only| only == tp)
                && fault.role.is_none_or(|only| only == role)
        };
        let values = faults.iter().filter(applies).map(|fault| (fault.kind, fault.value));
        Self { values: values.collect(), requests: AtomicU64::new(0) }
    }

    pub fn value(&self, kind: Kind) -> Option<u64> {
        self.values.get(&kind).copied()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.values.contains_key(&kind)
    }

    /// Whether an "every Nth" fault hits this number.
    pub fn hits(&self, kind: Kind, number: u64) -> bool {
        self.value(kind).is_some_and(|every| number.is_multiple_of(every))
    }

    /// Whether more requests have come than the fault's value.
    pub fn is_past(&self, kind: Kind) -> bool {
        self.value(kind).is_some_and(|limit| self.requests.load(Relaxed) > limit)
    }

    /// Returns the request's number, from 1.
    pub fn count_request(&self) -> u64 {
        let number = self.requests.fetch_add(1, Relaxed) + 1;
        if self.is_past(Kind::ExitAfter) {
            crash("simulated crash while serving", 1);
        }
        number
    }

    pub async fn hang_if_due(&self) {
        if self.is_past(Kind::HangAfter) {
            std::future::pending::<()>().await;
        }
    }

    /// The answer of the health route.
    pub async fn health(&self, is_ready: bool) -> Result<(), ApiError> {
        if let Some(millis) = self.value(Kind::SlowHealth) {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
        let is_healthy = (is_ready || self.has(Kind::EarlyHealth))
            && !self.has(Kind::NeverHealthy)
            && !self.is_past(Kind::UnhealthyAfter);
        is_healthy.then_some(()).ok_or_else(ApiError::unavailable)
    }

    pub fn inject_while_loading(&self) {
        if let Some(code) = self.value(Kind::ExitLoading) {
            crash("simulated crash while loading", code as i32);
        }
        if self.has(Kind::CudaOom) {
            crash("OutOfMemoryError: CUDA out of memory (simulated)", 1);
        }
        for _ in 0..self.value(Kind::FillMemory).unwrap_or(0) {
            std::hint::black_box(vec![1_u8; 1 << 20].leak());
        }
    }
}
