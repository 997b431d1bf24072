//! Checks that no trial which has been seen finished is ever run again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::items;

#[derive(Default)]
pub struct FinishedTrials(BTreeMap<String, Value>);

impl FinishedTrials {
    /// `trials` are all of a sweep's, as they are now.
    #[track_caller]
    pub fn check(&mut self, trials: &Value) {
        let finished = items(trials).iter().filter(|trial| !trial["finishedAt"].is_null());
        let state = |trial: &Value| json!([trial["attempt"], trial["finishedAt"], trial["points"]]);
        let now =
            BTreeMap::from_iter(finished.map(|trial| (trial["name"].to_string(), state(trial))));
        for (name, before) in &self.0 {
            assert_eq!(now.get(name), Some(before), "{name} was run again, or lost");
        }
        self.0 = now;
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}
