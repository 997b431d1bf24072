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
mod memo;
mod mix;
mod node_assignment;
mod overrides;
mod pairing;
mod points;
mod policy_notes;
mod ports;
mod quality;
mod references;
mod router;
mod router_launch;
mod scenarios;
mod screening;
mod server_settings;
mod setting;
mod space;
mod templates;
#[cfg(test)]
pub mod tests;
mod trial_plan;
mod variants;

use std::{collections::HashSet, sync::Arc, time::Duration};

pub use candidate::Candidate;
pub use checks::{Check, token_count};
use findings::Findings;
pub use hardware::Hardware;
pub use identity::quality_settings;
pub use launch::ServerSetup;
use memo::Memo;
pub use mix::slo_of as slo_of_class;
pub use node_assignment::NodeAssignment;
pub use pairing::{CandidateId, Pairing};
pub use points::{LISTED_ROUNDS, MIN_ROUNDS, MIN_SEARCH_REQUESTS, NextPoint, PointSize};
pub use ports::Network;
pub use router::RouterPlan;
pub use router_launch::RouterSetup;
#[cfg(test)]
pub use scenarios::{CLASSES_PER_POINT, MAX_POINTS};
pub use scenarios::{Levels, MAX_DOUBLINGS, MAX_SEARCH_STEPS, Scenario};
pub use server_settings::{Settings, flags_with};
pub use space::Space;
pub use templates::{CLIENT_CONTAINER, ROUTER_CONTAINER, SERVER_CONTAINER};
pub use trial_plan::TrialPlan;
pub use variants::VariantPlan;

use kube::ResourceExt;

use crate::api::{
    resources::{InferenceSweep, RETRY_ANNOTATION},
    spec::{Problem, SweepSpec},
};

const MIN_IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Plan {
    pub sweep: String,
    pub spec: Arc<SweepSpec>,
    pub space: Space,
    /// See [`Self::candidates`].
    listed: Vec<CandidateId>,
    variants: Vec<Arc<VariantPlan>>,
    pub memo: Memo,
    /// What the user should know, though it is no error.
    pub notes: Vec<String>,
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
        let (space, mut listed) = candidates::resolve(sweep, &spec, retry, &mut findings);
        let candidate = |id: &CandidateId| &**space.candidate(*id);
        quality::check(&spec, &Vec::from_iter(listed.iter().map(candidate)), &mut findings);
        if !findings.problems.is_empty() {
            return Err(findings.problems);
        }
        if spec.budget.is_some() {
            // If the budget runs out, it should be matrix cells that go unmeasured, and not layouts.
            let variants = |candidate: &Candidate| {
                spec.variants.iter().position(|variant| variant.name == candidate.variant.name)
            };
            listed.sort_by_cached_key(|id| (candidate(id).cell, variants(candidate(id))));
        }
        if let Some(baseline) = spec.quality_baseline() {
            // The others wait for its answers.
            listed
                .sort_by_key(|id| candidate(id).variant.name != baseline || candidate(id).cell > 0);
        }
        let mut seen = HashSet::new();
        let variants = listed.iter().map(|id| &candidate(id).variant);
        let variants = variants.filter(|variant| seen.insert(&variant.name)).cloned().collect();
        let (memo, notes) = (Memo::default(), findings.notes);
        Ok(Self { sweep: sweep.into(), spec, space, listed, variants, memo, notes })
    }

    /// All of a grid's. A tuned sweep may have too many, so it lists only enough of them to have every
    /// layout with every variant, and every matrix value.
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.listed.iter().map(|id| &**self.space.candidate(*id))
    }

    /// `candidate` is an index into [`Self::candidates`], and `repeat` is below `spec.repeats`.
    pub fn trial(&self, candidate: usize, repeat: u32) -> &TrialPlan {
        self.space.trial(self.listed[candidate], repeat)
    }

    /// One full-size trial for each of [`Self::candidates`], in order.
    pub fn trials_of_repeat(&self, repeat: u32) -> impl Iterator<Item = &TrialPlan> {
        (0..self.listed.len()).map(move |candidate| self.trial(candidate, repeat))
    }

    /// How many full-size trials may run at once.
    pub fn parallelism(&self) -> usize {
        self.spec.parallelism.max(1) as usize
    }

    /// Each variant that has a candidate, once.
    pub fn variants(&self) -> impl Iterator<Item = &VariantPlan> {
        self.variants.iter().map(|variant| &**variant)
    }
}
