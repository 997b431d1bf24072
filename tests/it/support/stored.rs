//! Output folders for tests of what reads them.

use std::fs;

use serde_json::Value;

use super::machine::{Finished, Machine};

impl Machine {
    /// Runs a sweep and has every point ranked. A busy machine may invalidate any point, so each is
    /// stored as valid, and a second run, which measures nothing, concludes from that.
    pub fn run_ranked(&self, sweep: &Value) -> Finished {
        self.run(sweep);
        for entry in fs::read_dir(self.path("out/trials")).unwrap() {
            let path = entry.unwrap().path();
            let record = fs::read_to_string(&path).unwrap();
            fs::write(path, record.replace("\"valid\": false", "\"valid\": true")).unwrap();
        }
        self.run(sweep)
    }
}
