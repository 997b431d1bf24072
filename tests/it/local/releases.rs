//! The output folders and trial names of an earlier release. See `tests/releases/README.md`.

use serde_json::{Value, json};

use super::reports::{expect, schema_error};
use crate::support::{machine::*, *};

const RELEASE: &str = "tests/releases/0826859";

/// A machine whose `out` is a copy of one of the release's folders, and its `results.json`.
pub fn with_released_folder(name: &str) -> (Machine, Value) {
    let machine = Machine::new();
    succeed(machine.command("cp").arg("-r").arg(repository(RELEASE).join(name)).arg("out"));
    // Stored as text, so that tools do not take it for source code.
    let _ = std::fs::rename(machine.path("out/report.html.txt"), machine.path("out/report.html"));
    let results = serde_json::from_str(&machine.read("out/results.json")).unwrap();
    (machine, results)
}

/// With the stored port, which the results hold. No server starts, so it need not be free.
fn resume_finished(machine: &Machine) -> Finished {
    machine.spawn(machine.gpusweep().args(["run", "out/sweep.yaml", "--out", "out"])).finish()
}

#[test]
fn finished_folders_are_reported_exported_and_resumed_with_nothing_lost_or_measured_again() {
    for (name, winner, says) in [
        ("listed", "tp2x1", "crashes failed"),
        ("ladder", "tp1x1", "194 tokens/s"),
        ("search", "tp1x1", "20.9 requests/s"),
    ] {
        let (machine, old) = with_released_folder(name);
        assert_eq!(schema_error(&old), None, "{name}");
        expect(&machine, "report out", 0, &[&format!("Deploy {winner}"), says]);
        expect(&machine, "export out", 0, &["kind: Deployment", "kind: Service"]);

        let new = resume_finished(&machine);
        assert_eq!(new.code, Some(0), "{}", new.output);
        for field in ["formatVersion", "sweep", "phase", "trials", "gpuHours"] {
            assert_eq!(new.results[field], old[field], "{field} of {name}");
        }
        // The spec may have gained defaults.
        let mut with_old_fields = new.results["spec"].clone();
        json_patch::merge(&mut with_old_fields, &old["spec"]);
        assert_eq!(with_old_fields, new.results["spec"], "{name}");
        assert_eq!(each(&new.results["recommendations"], "/candidate"), json!([winner]));
        assert!(!machine.path("out/logs").exists(), "{name} started a worker");
    }
}

#[test]
fn an_interrupted_folder_goes_on_from_its_last_point() {
    let (machine, old) = with_released_folder("interrupted");
    expect(&machine, "report out", 0, &["Suspended"]);
    let new = machine.run(&yaml(&machine.read("out/sweep.yaml")));
    let (old, resumed) = (items(&old["trials"]), &new.trials()[2]);
    assert_eq!((new.code, &items(new.trials())[..2]), (Some(0), &old[..2]), "{}", new.output);
    assert_eq!((&resumed["name"], &resumed["points"][0]), (&old[2]["name"], &old[2]["points"][0]));
    assert_eq!(each(&resumed["points"], "/load/concurrency"), json!([1, 2]));
    assert_eq!(each(&resumed["points"], "/attempt"), json!([1, 2]));
}

/// If this fails, an upgrade would run stored trials again. After an edit to an example, take its
/// names from the release's own `gpusweep plan --json`.
#[test]
fn the_examples_keep_their_trial_names() {
    let stored = std::fs::read_to_string(repository(RELEASE).join("trial-names.json")).unwrap();
    for (file, names) in yaml(&stored).as_object().unwrap() {
        let path = repository("manifests/examples").join(file);
        let plan = succeed(std::process::Command::new(binary()).args(["plan", "--json"]).arg(path));
        assert_eq!(&each(&yaml(&plan)["trials"], "/name"), names, "{file}");
    }
}
