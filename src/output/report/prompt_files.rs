//! What `gpusweep plan` says of each dataset and trace.

use std::{fmt, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    analysis::{duration, number},
    api::status::shorten,
    worker::client::{Arrivals, FileSummary, Lengths},
};

pub struct PromptFile {
    pub path: PathBuf,
    pub is_trace: bool,
    pub state: FileState,
}

pub enum FileState {
    Read(Box<FileSummary>),
    /// It may be one that only the client pods can read.
    Absent,
    Refused(String),
}

impl PromptFile {
    pub fn json(&self) -> Value {
        let mut file = match &self.state {
            FileState::Read(summary) => json!(summary),
            FileState::Absent => json!({}),
            FileState::Refused(message) => json!({"error": message}),
        };
        file["path"] = self.path.display().to_string().into();
        file["kind"] = if self.is_trace { "trace" } else { "dataset" }.into();
        file["read"] = matches!(self.state, FileState::Read(_)).into();
        file
    }
}

impl fmt::Display for PromptFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_trace { "Trace" } else { "Dataset" };
        write!(f, "{kind} {}", shorten(&self.path.display().to_string(), 500))?;
        let summary = match &self.state {
            FileState::Read(summary) => summary,
            FileState::Refused(_) => return writeln!(f, " cannot be used."),
            FileState::Absent => {
                return writeln!(
                    f,
                    " is not on this machine. On a cluster, a client pod reads and checks it before a model loads."
                );
            }
        };
        writeln!(f, ": {}, {} request(s)", summary.headline, summary.requests)?;
        let figures = [
            summary
                .prompt_tokens
                .as_ref()
                .map(|tokens| format!("prompt tokens: {}", lengths(tokens))),
            summary
                .reply_tokens
                .as_ref()
                .map(|tokens| format!("reply tokens: {}", lengths(tokens))),
            summary.arrivals.as_ref().map(arrivals),
            (summary.repeated_prefix_share).map(|share| {
                format!("repeated prefixes: {:.0}% of the prompt tokens", 100.0 * share)
            }),
        ];
        let mut lines = summary.details.iter().chain(figures.iter().flatten());
        lines.try_for_each(|line| writeln!(f, "  {line}"))
    }
}

fn lengths(Lengths { p50, p90, p99, max, estimated }: &Lengths) -> String {
    let how = if *estimated { " (estimated from the text's size)" } else { "" };
    format!("p50 {p50}, p90 {p90}, p99 {p99}, max {max}{how}")
}

fn arrivals(arrivals: &Arrivals) -> String {
    let span = match arrivals.span_seconds {
        ..120.0 => duration(1e3 * arrivals.span_seconds),
        seconds @ ..7200.0 => format!("{} min", number(seconds / 60.0)),
        seconds => format!("{} h", number(seconds / 3600.0)),
    };
    format!(
        "span: {span}, with a mean rate of {} requests/s and a peak of {} over {}",
        number(arrivals.mean_rate),
        number(arrivals.peak_rate),
        duration(1e3 * arrivals.peak_window_seconds)
    )
}
