//! What a preflight found, and how that is printed.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
};

use serde::Serialize;

use crate::api::status::shorten;
pub use crate::fit::{CheckResult, Outcome};

const MAX_NAMED: usize = 4;
/// The checks that a tuned sweep repeats before it loads a candidate's model.
const FOUND_BEFORE_LOADING: [&str; 4] = ["heads", "weights", "experts", "context"];

#[derive(Debug, Serialize)]
struct Finding {
    check: &'static str,
    outcome: Outcome,
    message: String,
    /// Empty if it is about the whole sweep.
    candidates: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Findings {
    /// What was checked.
    against: String,
    passed: bool,
    findings: Vec<Finding>,
    #[serde(skip)]
    /// The index of each finding.
    indexes: HashMap<(&'static str, CheckResult), usize>,
}

impl Findings {
    pub(super) fn new(against: String) -> Self {
        Self { against, passed: true, findings: Vec::new(), indexes: HashMap::new() }
    }

    pub(super) fn add(&mut self, check: &'static str, result: CheckResult) {
        self.add_for([], check, result);
    }

    /// Candidates with the same result share one finding.
    pub(super) fn add_for<'a>(
        &mut self,
        candidates: impl IntoIterator<Item = &'a str>,
        check: &'static str,
        result: CheckResult,
    ) {
        self.passed &= result.0 != Outcome::Failed;
        let index = *self.indexes.entry((check, result.clone())).or_insert(self.findings.len());
        if index == self.findings.len() {
            let (outcome, message) = result;
            self.findings.push(Finding {
                check,
                outcome,
                message: shorten(&message, 1500),
                candidates: Vec::new(),
            });
        }
        let named = &mut self.findings[index].candidates;
        for candidate in candidates {
            // Both sides of a layout can have the same result.
            if named.last().is_none_or(|last| last != candidate) {
                named.push(candidate.into());
            }
        }
    }

    /// A tuned sweep leaves out what cannot run. So that is only a warning, if one of `all` can.
    pub(super) fn excuse_candidates<'a>(&mut self, mut all: impl Iterator<Item = &'a String>) {
        let failed = || self.findings.iter().filter(|own| own.outcome == Outcome::Failed);
        let doomed: HashSet<&String> = failed().flat_map(|own| &own.candidates).collect();
        if all.all(|name| doomed.contains(name)) {
            return;
        }
        for finding in &mut self.findings {
            if finding.outcome == Outcome::Failed && FOUND_BEFORE_LOADING.contains(&finding.check) {
                finding.outcome = Outcome::Warning;
                finding.message.insert_str(0, "will be left out: ");
            }
        }
        self.passed = self.findings.iter().all(|own| own.outcome != Outcome::Failed);
    }

    pub fn passed(&self) -> bool {
        self.passed
    }

    pub fn text(&self) -> String {
        let mut text = format!("Checks against {}:\n\n", shorten(&self.against, 400));
        let mut ordered: Vec<&Finding> = self.findings.iter().collect();
        ordered.sort_by_cached_key(|own| {
            self.findings.iter().position(|first| first.check == own.check)
        });
        for Finding { check, outcome, message, candidates } in ordered {
            let word = match outcome {
                Outcome::Ok => console::style("ok").green(),
                Outcome::Warning => console::style("warning").yellow(),
                Outcome::Failed => console::style("FAILED").red(),
                Outcome::Unchecked => console::style("not checked").dim(),
            };
            let about = if candidates.is_empty() {
                String::new()
            } else {
                format!("{}: ", short_list(candidates))
            };
            let _ = writeln!(
                text,
                "{word:<11}  {check:<10}  {}{message}",
                shorten(&about, 600) + if about.is_empty() { "" } else { " " }
            );
        }
        let count =
            |outcome| self.findings.iter().filter(|finding| finding.outcome == outcome).count();
        let _ = writeln!(
            text,
            "\n{} failed, {} warning(s), {} not checked, {} ok",
            count(Outcome::Failed),
            count(Outcome::Warning),
            count(Outcome::Unchecked),
            count(Outcome::Ok)
        );
        text
    }
}

/// The first few names, and a count of the rest.
pub fn short_list(names: &[impl AsRef<str>]) -> String {
    let first = names.iter().take(MAX_NAMED).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
