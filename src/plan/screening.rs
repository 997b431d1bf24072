//! The small form of a candidate that a tuned sweep screens: few replicas, with their share of the load.

use std::sync::Arc;

use super::{Candidate, Levels, Pairing, Scenario, VariantPlan};
use crate::{
    api::status::{Layout, Shape},
    protocol::Length,
};

/// A router's policy has no effect on fewer replicas.
const MIN_ROUTED_REPLICAS: u32 = 2;
/// The rounds that are left of a number of requests that the user chose, if it had that many.
const MIN_ROUNDS_LEFT: u32 = 2;

impl Pairing {
    pub fn screening_layout(&self) -> Layout {
        screening_layout(&self.layout, &self.variant)
    }
}

fn screening_layout(layout: &Layout, variant: &VariantPlan) -> Layout {
    // A share of a trace is a slower replay, which takes as much GPU time as the whole.
    if variant.scenarios.iter().any(|scenario| scenario.shape.is_trace) {
        return layout.clone();
    }
    let Some((prefill, decode)) = layout.prefill.zip(layout.decode) else {
        let replicas = if layout.router.is_some() { MIN_ROUTED_REPLICAS } else { 1 };
        return Layout { replicas: replicas.min(layout.replicas), ..layout.clone() };
    };
    // The sides keep their ratio.
    let divides = |by: &u32| [prefill, decode].iter().all(|side| side.replicas.is_multiple_of(*by));
    let most = prefill.replicas.max(decode.replicas) / MIN_ROUTED_REPLICAS;
    let by = (1..=most).rev().find(divides).unwrap_or(1);
    let divided = |side: Shape| Shape { replicas: side.replicas / by, ..side };
    Layout {
        router: layout.router.clone(),
        ..Layout::disaggregated(layout.name.clone(), divided(prefill), divided(decode))
    }
}

impl Candidate {
    pub(super) fn for_screening(&self) -> Self {
        let layout = screening_layout(&self.layout, &self.variant);
        let share = f64::from(layout.gpus()) / f64::from(self.layout.gpus().max(1));
        let mut variant = VariantPlan::clone(&self.variant);
        variant.scenarios.iter_mut().for_each(|scenario| scale(scenario, share));
        variant.workload.clients = variant.workload.clients.map(|clients| part(clients, share));
        Self {
            topology: layout.topology(),
            layout,
            variant: Arc::new(variant),
            screened_for: Some(self.layout.gpus()),
            setup_key: Default::default(),
            ..self.clone()
        }
    }

    pub fn is_screening(&self) -> bool {
        self.screened_for.is_some()
    }

    /// A scout reserves a node for several servers, so one server that shares its node needs none.
    /// A queue would admit a scout by itself, and then make the servers wait again.
    pub fn uses_scouts(&self) -> bool {
        let placement = &self.common.spec.placement;
        placement.scout
            && placement.queue.is_none()
            && !(self.is_screening() && self.topology.server_count() == 1)
    }
}

fn part(count: u32, share: f64) -> u32 {
    ((f64::from(count) * share).round() as u32).max(1)
}

fn scale(scenario: &mut Scenario, share: f64) {
    match &mut scenario.levels {
        Levels::Total(levels) => {
            levels.iter_mut().for_each(|level| *level = part(*level, share));
            levels.sort_unstable();
            levels.dedup();
        }
        Levels::Rates(rates) => rates.iter_mut().for_each(|rate| *rate *= share),
        // Random arrivals queue far more at one replica than at several, and take long to judge. The
        // most that a replica serves within the SLO in a closed loop is the better guide.
        Levels::Search(_) => (scenario.levels, scenario.length) = (Levels::Ladder, None),
        Levels::PerReplica(_)
        | Levels::Ladder
        | Levels::TraceSpeeds(_)
        | Levels::TraceSearch(_) => {}
    }
    let slots = match &scenario.levels {
        Levels::Total(levels) | Levels::PerReplica(levels) => levels.iter().copied().max(),
        _ => None,
    };
    if let Some(Length::Requests(requests)) = &mut scenario.length {
        let least = slots.unwrap_or(1).saturating_mul(MIN_ROUNDS_LEFT).min(*requests);
        *requests = part(*requests, share).max(least);
    }
}
