//! From a spec to the candidates that it asks to compare. Pure.
//!
//! A `Plan` exists only for a spec that is valid, so nothing after this point checks one again.
//! `strategy` chooses which trials of its candidates to run.

mod arguments;
mod candidate;
mod candidates;
mod checks;
pub mod file;
mod findings;
mod generated;
mod hardware;
mod identity;
mod launch;
mod layout_support;
#[cfg(test)]
mod layout_tests;
mod layouts;
mod load;
mod mix;
mod node_assignment;
mod overrides;
mod points;
mod policy_notes;
mod ports;
mod quality;
mod references;
mod router;
mod router_launch;
mod scenarios;
mod server_settings;
mod setting;
mod templates;
#[cfg(test)]
pub mod tests;
mod variants;

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use candidate::Candidate;
pub use checks::Check;
use findings::Findings;
pub use hardware::Hardware;
pub use identity::quality_settings;
pub use launch::ServerSetup;
pub use mix::slo_of as slo_of_class;
pub use node_assignment::NodeAssignment;
pub use points::{LISTED_ROUNDS, MIN_ROUNDS, MIN_SEARCH_REQUESTS, NextPoint, PointSize};
pub use ports::Network;
pub use router::RouterPlan;
pub use router_launch::RouterSetup;
#[cfg(test)]
pub use scenarios::{CLASSES_PER_POINT, MAX_POINTS};
pub use scenarios::{Levels, MAX_DOUBLINGS, MAX_SEARCH_STEPS, Scenario};
pub use server_settings::Settings;
pub use templates::{CLIENT_CONTAINER, ROUTER_CONTAINER, SERVER_CONTAINER};
pub use variants::VariantPlan;

use kube::ResourceExt;

use crate::api::{
    resources::{InferenceSweep, RETRY_ANNOTATION},
    spec::{Problem, SweepSpec},
    status::TrialSpec,
};

const MIN_IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Plan {
    pub sweep: String,
    pub spec: Arc<SweepSpec>,
    candidates: Vec<Arc<Candidate>>,
    variants: Vec<Arc<VariantPlan>>,
    /// By repeat, then by candidate. Each is made when it is first asked for, and kept, since its
    /// name is a hash of much of the spec.
    trials: Vec<OnceLock<TrialPlan>>,
    /// What the user should know, though it is no error.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TrialPlan {
    pub name: String,
    pub repeat: u32,
    pub candidate: Arc<Candidate>,
}

impl Plan {
    pub fn of(sweep: &InferenceSweep) -> Result<Self, Vec<Problem>> {
        let retry = sweep.annotations().get(RETRY_ANNOTATION).map_or("", String::as_str);
        Self::new(&sweep.name_any(), &sweep.spec.0, retry)
    }

    /// A change of `retry` runs the failed trials again.
    pub fn new(sweep: &str, spec: &SweepSpec, retry: &str) -> Result<Self, Vec<Problem>> {
        let spec = Arc::new(spec.clone());
        let mut findings = Findings::default();
        identity::check_sweep_name(sweep, &mut findings);
        if spec.server.stop.idle_timeout.0 < MIN_IDLE_TIMEOUT {
            let message =
                "expected at least 5s, or servers would stop between two calls of the operator";
            findings.problem("spec.server.stop.idleTimeout", message);
        }
        let mut candidates = candidates::resolve(&spec, retry, &mut findings);
        quality::check(&spec, &Vec::from_iter(candidates.iter().map(|it| &**it)), &mut findings);
        if !findings.problems.is_empty() {
            return Err(findings.problems);
        }
        if spec.budget.is_some() {
            // If the budget runs out, it should be matrix cells that go unmeasured, and not layouts.
            let variants = |candidate: &Candidate| {
                spec.variants.iter().position(|variant| variant.name == candidate.variant.name)
            };
            candidates.sort_by_cached_key(|candidate| (candidate.cell, variants(candidate)));
        }
        if let Some(baseline) = spec.quality_baseline() {
            // The others wait for its answers.
            candidates.sort_by_key(|it| it.variant.name != baseline || it.cell > 0);
        }
        let trials = vec![OnceLock::new(); candidates.len() * spec.repeats as usize];
        let mut seen = HashSet::new();
        let variants = candidates.iter().map(|candidate| &candidate.variant);
        let variants = variants.filter(|variant| seen.insert(&variant.name)).cloned().collect();
        Ok(Self { sweep: sweep.into(), spec, variants, candidates, trials, notes: findings.notes })
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().map(|candidate| &**candidate)
    }

    /// `candidate` is an index into [`Self::candidates`], and `repeat` is below `spec.repeats`.
    pub fn trial(&self, candidate: usize, repeat: u32) -> &TrialPlan {
        let cached = &self.trials[repeat as usize * self.candidates.len() + candidate];
        let candidate = &self.candidates[candidate];
        cached.get_or_init(|| TrialPlan {
            name: identity::trial_name(&self.sweep, candidate, repeat),
            repeat,
            candidate: candidate.clone(),
        })
    }

    /// One trial for each candidate, in order.
    pub fn trials_of_repeat(&self, repeat: u32) -> impl Iterator<Item = &TrialPlan> {
        (0..self.candidates.len()).map(move |candidate| self.trial(candidate, repeat))
    }

    /// How many trials may run at once.
    pub fn parallelism(&self) -> usize {
        self.spec.parallelism.max(1) as usize
    }

    /// Each variant that has a candidate, once.
    pub fn variants(&self) -> impl Iterator<Item = &VariantPlan> {
        self.variants.iter().map(|variant| &**variant)
    }
}

impl TrialPlan {
    pub fn spec(&self) -> TrialSpec {
        let candidate = &self.candidate;
        TrialSpec {
            candidate: candidate.name.clone(),
            variant: candidate.variant.name.clone(),
            matrix: candidate.matrix.clone(),
            repeat: self.repeat,
            layout: candidate.layout.clone(),
        }
    }
}
