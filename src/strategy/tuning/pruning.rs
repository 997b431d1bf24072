//! The candidates that cannot run, by arithmetic on what the trials so far have read of their model and GPUs.
//!
//! The controller may have no access to the model's files, so nothing is known before a first trial.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::history::History;
use crate::{
    api::status::{ModelFiles, Pruned, shorten},
    fit,
    plan::{CandidateId, Pairing, Space},
};

/// The reasons that the status lists, those with the most candidates first.
const MAX_REASONS: usize = 32;

#[derive(Default)]
pub struct Pruning {
    pub ids: HashSet<CandidateId>,
    /// How many candidates each reason rules out, by layout and variant.
    counts: BTreeMap<String, u32>,
}

/// A variant's model, and the memory of its GPUs in bytes.
type Known<'t> = (&'t ModelFiles, Option<u64>);

pub fn of(history: &History<'_, '_>) -> Arc<Pruning> {
    let mut known: BTreeMap<&str, Known<'_>> = BTreeMap::new();
    for trial in history.entries.iter().map(|entry| entry.trial) {
        let Some(files) = &trial.status.model_files else { continue };
        let memory =
            fit::largest_gpu(trial.status.replicas.iter().flat_map(|server| &server.devices));
        let own = known.entry(&trial.spec.variant).or_insert((files, None));
        *own = (files, own.1.max(memory));
    }
    let mut inputs = DefaultHasher::new();
    serde_json::json!(known).to_string().hash(&mut inputs);
    history.plan.memo.get(inputs.finish(), || {
        let (space, mut pruning) = (&history.plan.space, Pruning::default());
        for pairing in space.pairings() {
            if let Some(known) = known.get(pairing.variant.name.as_str()) {
                pruning.add(space, pairing, *known);
            }
        }
        pruning
    })
}

impl Pruning {
    /// Checks one candidate for each combination of the axes that bear on the checks.
    fn add(&mut self, space: &Space, pairing: &Pairing, (files, memory): Known<'_>) {
        let first = vec![0; pairing.axes().len()];
        let read = |values: &[usize]| fit::settings_read(&space.with_values(pairing, values));
        let usual = read(&first);
        let bears = Vec::from_iter(pairing.axes().iter().enumerate().map(|(index, axis)| {
            let mut values = first.clone();
            (1..axis.values.len()).any(|value| {
                values[index] = value;
                read(&values) != usual
            })
        }));
        let mut reasons: HashMap<Vec<usize>, Option<String>> = HashMap::new();
        for id in pairing.ids() {
            let values = pairing.values(id);
            let key =
                values.iter().zip(&bears).map(|(value, bears)| if *bears { *value } else { 0 });
            let reason = reasons.entry(key.collect()).or_insert_with(|| {
                let candidate = space.with_values(pairing, &values);
                let why = fit::why_it_cannot_run(&candidate, files, memory)?;
                let variant = Some(&pairing.variant.name)
                    .filter(|_| !candidate.common.spec.variants.is_empty());
                let variant = variant.map(|name| format!("{name}/")).unwrap_or_default();
                Some(format!("{variant}{}: {why}", pairing.layout.name))
            });
            if let Some(reason) = reason {
                self.ids.insert(id);
                *self.counts.entry(reason.clone()).or_default() += 1;
            }
        }
    }

    pub fn reasons(&self) -> Vec<Pruned> {
        let each = self
            .counts
            .iter()
            .map(|(why, count)| Pruned { candidates: *count, message: shorten(why, 300) });
        let mut reasons = Vec::from_iter(each);
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.candidates));
        let rest: u32 =
            reasons.drain(reasons.len().min(MAX_REASONS)..).map(|it| it.candidates).sum();
        reasons.extend((rest > 0).then(|| Pruned {
            candidates: rest,
            message: "other reasons of the same kinds".into(),
        }));
        reasons
    }
}
