//! The trials that a run starts from.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::folder::Folder;
use crate::{
    api::status::{Trial, TrialStatus, Trials},
    controller::decide,
    plan::{Candidate, Plan, TrialPlan},
    secrets::SpecSecrets,
    strategy,
    system::log::Secrets,
};

/// The stored trials, and the wanted ones that are new.
pub fn load_trials(
    plan: &Plan,
    written: &SpecSecrets,
    folder: &Folder,
    retry_failed: bool,
) -> anyhow::Result<Trials> {
    let declared = plan.candidates().flat_map(Candidate::secrets).map(|variable| &variable.name);
    let secrets = Secrets::of_variables(BTreeSet::from_iter(declared)).with_written(written);
    let mut trials: Trials =
        folder.trials()?.into_iter().map(|trial| (trial.name.clone(), Arc::new(trial))).collect();
    let wanted = strategy::wanted_trials(plan, &trials);
    for stored in trials.values_mut() {
        // An earlier release stored secrets, and an edit may have renumbered those of the matrix.
        let spec = wanted.get(&stored.name).filter(|_| !written.in_matrix.is_empty());
        let mut trial = Trial {
            name: stored.name.clone(),
            spec: written.conceal(spec.map_or_else(|| stored.spec.clone(), TrialPlan::spec)),
            status: secrets.redact_messages(stored.status.clone()),
        };
        if trial != **stored {
            folder.store(&trial)?;
        }
        if trial.status.phase.is_active() {
            trial.status = decide::abandoned(&trial.status, Timestamp::now());
            folder.store(&trial)?;
        }
        if retry_failed && trial.status.is_worth_retrying() && wanted.get(&trial.name).is_some() {
            trial.status = decide::reopened(&trial.status);
            folder.store(&trial)?;
        }
        *stored = Arc::new(trial);
    }
    create_missing(plan, written, &mut trials);
    Ok(trials)
}

pub fn create_missing(plan: &Plan, written: &SpecSecrets, trials: &mut Trials) {
    for planned in strategy::wanted_trials(plan, trials).iter() {
        let new = || {
            Arc::new(Trial {
                name: planned.name.clone(),
                spec: written.conceal(planned.spec()),
                status: TrialStatus::default(),
            })
        };
        trials.entry(planned.name.clone()).or_insert_with(new);
    }
}
