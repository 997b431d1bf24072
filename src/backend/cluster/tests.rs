//! The objects that an earlier release's operator stored. See `tests/releases/README.md`.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{
        resources::{InferenceSweep, InferenceTrial, schema_of},
        spec::Problem,
        status::{SweepPhase, SweepStatus, Trial, Trials},
    },
    controller::{Intent, Observed, decide},
    manifests::labels,
    plan::{Plan, file::schema},
    strategy,
};

/// Checks that each object of this kind fits the current CRD, and loses no field when it is
/// read and written again.
fn released<K>() -> Vec<K>
where
    K: kube::Resource<DynamicType = ()> + kube::CustomResourceExt + Serialize + DeserializeOwned,
{
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases/0826859/objects.json");
    let list: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let stored = list["items"].as_array().unwrap().iter();
    let read = |stored: &Value| {
        let object: K = serde_json::from_value(stored.clone()).unwrap();
        assert_holds(&json!(object), stored, "");
        let mut problems = Vec::new();
        for part in ["spec", "status"].into_iter().filter(|part| !stored[part].is_null()) {
            let schema = &schema_of::<K>()["properties"][part];
            schema::check(schema, &mut stored[part].clone(), part, &mut problems);
        }
        assert_eq!(problems, []);
        object
    };
    stored.filter(|stored| stored["kind"] == *K::kind(&())).map(read).collect()
}

/// `written` may have more fields.
fn assert_holds(written: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| {
            assert_holds(&written[name], field, &format!("{path}.{name}"));
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            assert_holds(&written[index], item, &format!("{path}[{index}]"));
        }),
        // The API server writes 1.0 as 1.
        Value::Number(number) => assert_eq!(written.as_f64(), number.as_f64(), "{path}"),
        _ => assert_eq!(written, stored, "{path}"),
    }
}

fn released_sweep(name: &str) -> (InferenceSweep, Trials) {
    let sweep = released::<InferenceSweep>().into_iter().find(|sweep| sweep.name_any() == name);
    let own =
        released::<InferenceTrial>().into_iter().filter(|it| it.labels()[labels::SWEEP] == name);
    let trial = |object: InferenceTrial| {
        let (name, status) = (object.name_any(), object.status.unwrap_or_default());
        (name.clone(), Arc::new(Trial { name, spec: object.spec.0, status }))
    };
    (sweep.unwrap(), own.map(trial).collect())
}

#[test]
fn released_objects_are_read_whole_and_nothing_runs_again() {
    for (name, intent, phase) in [
        ("earlier", Intent::Run, SweepPhase::Succeeded),
        ("suspended", Intent::Pause, SweepPhase::Suspended),
    ] {
        let (sweep, trials) = released_sweep(name);
        let plan = Plan::of(&sweep).unwrap();
        let wanted = strategy::wanted_trials(&plan, &trials);
        assert_eq!((wanted.count(), wanted.stored(&trials).len()), (trials.len(), trials.len()));

        let observed = Observed { intent, ..Observed::default() };
        let decision = decide::decide(Some(&plan), &trials, &observed, Timestamp::now());
        assert!(decision.changes.is_empty() && decision.discard.is_empty(), "{decision:?}");
        assert!(decision.actions.is_empty(), "{decision:?}");
        let old = sweep.status.unwrap();
        let new = crate::controller::summarize(&plan, &trials, intent, &old, Timestamp::now());
        assert_eq!((old.phase, new.phase, new.trials), (phase, phase, old.trials));
    }
}

#[test]
fn a_released_sweep_gains_the_finished_condition_and_an_edit_clears_it() {
    let finished = |status: &SweepStatus| {
        let condition = status.conditions.iter().find(|condition| condition.type_ == "Finished");
        condition.map(|condition| format!("{} {}", condition.status, condition.reason))
    };
    let ((mut sweep, trials), now) = (released_sweep("earlier"), Timestamp::now());
    let summarize = |sweep: &InferenceSweep, previous: &SweepStatus| {
        crate::controller::summarize(&Plan::of(sweep).unwrap(), &trials, Intent::Run, previous, now)
    };
    let stored = sweep.status.clone().unwrap();
    assert_eq!(finished(&stored), None);
    let upgraded = summarize(&sweep, &stored);
    assert_eq!(finished(&upgraded).unwrap(), "True Succeeded");

    sweep.spec.0.repeats = 2;
    let reopened = summarize(&sweep, &upgraded);
    assert_eq!(finished(&reopened).unwrap(), "False Running");
    let invalid =
        crate::controller::refuse(&[Problem::new("spec.gpus", "too few")], &reopened, now);
    assert_eq!(finished(&invalid).unwrap(), "True InvalidSpec");
}
