//! What a user sees of a tuned sweep: `init --tune`, `plan`, the reports, the export and the metrics.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::reports::{expect, schema_error};
use crate::support::{
    machine::{Finished, Machine},
    prometheus::*,
    *,
};

const MARKUP: &str = "<b>*x*";

/// TP 2 serves half as much as two replicas do, so it is screened and never confirmed.
fn tuned() -> Value {
    sweep(&format!(
        "{{layouts: [{{tp: 2}}, {{tp: 1}}],
          matrix: [{{flag: --max-batch, values: [1, 2]}}, {{env: NOTE, values: ['{MARKUP}', '{MARKUP}y']}}],
          server: {{args: [--load-time=0s, --step-time=40ms, --tp-scaling=0, --batch-cost=1]}},
          workload: {{outputTokens: 3, concurrencyPerReplica: [2], requests: 8}},
          objective: {{tune: {{finalists: 1}}}}}}"
    ))
}

/// Points that a busy machine spoilt are stored as valid, after which the search may want more trials.
fn run_to_an_answer(machine: &Machine) -> Finished {
    eventually("a search with only valid points", || {
        Some(machine.run_ranked(&tuned())).filter(|run| {
            let points = each(run.trials(), "/points");
            items(&points).iter().flat_map(items).all(|point| point["valid"] == true)
        })
    })
}

fn candidates(run: &Finished, is_confirmed: bool) -> BTreeSet<&str> {
    let trials = items(run.trials()).iter();
    let own = trials.filter(|trial| (trial["stage"] == "confirm") == is_confirmed);
    own.map(|trial| trial["candidate"].as_str().unwrap()).collect()
}

fn check_reports(machine: &Machine, run: &Finished) {
    assert_eq!((run.code, schema_error(&run.results)), (Some(0), None));
    let tuning = &run.results["tuning"];
    let counts = format!("It tried {} of 8 candidates", tuning["tried"]);
    let only_screened = candidates(run, false).difference(&candidates(run, true)).count();
    let unconfirmed = format!("{only_screened} candidate(s) were only screened");
    let (page, summary) = (machine.read("out/report.html"), machine.read("out/summary.md"));
    for text in [&run.output, &summary, &page] {
        assert_mentions(text, &[&counts, &unconfirmed, "These are estimates, not measurements."]);
        assert_mentions(&text.to_lowercase(), &["screening score", "confirmed score"]);
    }
    assert_mentions(&run.output, &["Best confirmed score: ", "per GPU (simulated) after "]);
    assert_mentions(&page, &["The best so far (simulated)", "GPU-hours spent", "are not ranked"]);
    assert!(!page.contains(MARKUP) && !summary.contains(MARKUP));

    let csv = machine.read("out/results.csv");
    for row in csv::Reader::from_reader(csv.as_bytes()).deserialize() {
        let row: HashMap<String, String> = row.unwrap();
        let trial = items(run.trials()).iter().find(|own| own["name"] == row["trial"]).unwrap();
        assert_eq!(trial["stage"], row["stage"]);
        let shown = trial["summary"]["throughput"].as_str().unwrap();
        assert_eq!(shown.starts_with("screening: "), row["stage"] != "confirm");
    }

    let mut edited = run.results.clone();
    edited["tuning"]["candidates"] = json!(100);
    edited["tuning"]["pruned"] = json!([{"candidates": 7, "message": MARKUP}]);
    edited["tuning"]["untried"] = json!([{"axis": "NOTE", "count": 3, "values": [MARKUP]}]);
    fs::write(machine.path("edited.json"), edited.to_string()).unwrap();
    let untried = format!("{} candidate(s) were never tried.", 93.0 - number(&tuning["tried"]));
    for format in ["text", "markdown", "html"] {
        let parts = ["7 candidate(s) cannot run", &untried, " and 2 more"];
        let report = expect(machine, &format!("report edited.json --format {format}"), 0, &parts);
        assert_eq!(report.contains(MARKUP), format == "text");
    }
}

fn check_other_questions(machine: &Machine, run: &Finished) {
    let caveat = "Only the finalists compete, and the search chose them for another objective (no SLO; no target rate)";
    assert!(!run.output.contains("another objective"));
    for flags in ["--slo latency=1m", "--target-rate 50"] {
        let parts = [caveat, "These scores and estimates are for the search's own objective"];
        expect(machine, &format!("report out {flags}"), 0, &parts);
        let asked = expect(machine, &format!("report out {flags} --format json"), 0, &[]);
        let asked: Value = serde_json::from_str(&asked).unwrap();
        assert_eq!(asked["tuning"]["searches"], run.results["tuning"]["searches"]);
        let best = &asked["recommendations"][0];
        assert!(candidates(run, true).contains(best["candidate"].as_str().unwrap()));
        assert_mentions(&best["caveats"][0], &[caveat]);
    }

    // The winner's screening trial had one replica.
    expect(machine, "export out", 0, &["replicas: 2\n", "It is a finalist of a search"]);
    expect(machine, "export out --target-rate 50", 0, &["Only the finalists compete"]);
    let screened = *candidates(run, false).difference(&candidates(run, true)).next().unwrap();
    expect(machine, &format!("export out --candidate {screened}"), 2, &["was only screened"]);

    // A later search that screened the same candidates, and ended before it confirmed one.
    let mut later = run.results.clone();
    later["trials"].as_array_mut().unwrap().retain(|trial| trial["stage"] != "confirm");
    fs::write(machine.path("later.json"), later.to_string()).unwrap();
    let parts = ["only screened in B", "B was tuned"];
    assert!(!expect(machine, "report out later.json", 0, &parts).contains("WORSE"));
    expect(machine, "report out later.json --fail-on-regression", 2, &["both sweeps measured"]);
}

fn check_metrics(machine: &Machine, run: &Finished) {
    let address = format!("127.0.0.1:{}", machine.port + 90);
    let prometheus = Prometheus::scraping(&address);
    let mut running = machine.start(&tuned(), &["--metrics", &address, "--keep-serving"]);
    running.wait_for("still serving");
    prometheus.wait_for(r#"gpusweep_sweep_phase{phase="Succeeded"} == 1"#);
    assert_well_formed(&fetch(&format!("http://{address}/metrics")).unwrap());

    let (dashboard, tuning) = (prometheus.dashboard("tuning", &[]), &run.results["tuning"]);
    let mut empty = vec!["Stage A", "Pruned A"];
    empty.extend(tuning["untried"].is_null().then_some("Values never tried A"));
    assert_eq!(dashboard.empty_queries(), empty);
    let steps = items(&tuning["searches"][0]["progress"]);
    let columns =
        [0, 1, 2].map(|query| dashboard.shows("Best score against GPU-hours spent", query));
    for (index, step) in steps.iter().enumerate() {
        let [hours, screening, confirmed] = columns.each_ref().map(|rows| {
            let row = rows.iter().find(|row| row["step"].as_str() == Some(&index.to_string()));
            row.map(|row| number(&row["value"]))
        });
        assert!((hours.unwrap() / number(&step["gpuHours"]) - 1.0).abs() < 1e-4);
        let score = step["score"].as_f64();
        let expected = if step["stage"] == "confirm" { (None, score) } else { (score, None) };
        assert_eq!((screening, confirmed), expected);
    }
    let states = dashboard.shows("Candidates", 0);
    assert_eq!(states.iter().map(|state| number(&state["value"])).sum::<f64>(), 8.0);

    let results = prometheus.dashboard("results", &[]);
    for title in ["Every valid point", "Start-up"] {
        let rows = results.shows(title, 0);
        let shown = BTreeSet::from_iter(rows.iter().map(|row| row["candidate"].as_str().unwrap()));
        assert_eq!(shown, candidates(run, true));
    }
    let phases = prometheus.dashboard("live", &[]).shows("Phases", 0);
    let screening = phases.iter().filter(|row| row["repeat"] == "screening").count();
    assert_eq!(
        (phases.len(), screening),
        (items(run.trials()).len(), candidates(run, false).len())
    );
    running.signal(Signal::INT);
    assert_eq!(running.finish().code, Some(0));
}

#[test]
fn no_output_takes_a_screening_figure_for_a_result() {
    let machine = Machine::new();
    let run = run_to_an_answer(&machine);
    check_reports(&machine, &run);
    check_other_questions(&machine, &run);
    check_metrics(&machine, &run);
}

#[test]
fn plan_gives_the_space_the_first_round_and_an_estimate_with_its_assumptions() {
    let machine = Machine::new();
    machine.write(&tuned());
    let line = "plan sweep.yaml --startup-time 10m --measuring-time 20m";
    let parts =
        ["tunes 8 candidate(s)", "This is an estimate", "takes 10m to start", "trial for 5m;"];
    expect(&machine, line, 0, &parts);
    let plan: Value = yaml(&expect(&machine, &format!("{line} --json"), 0, &[]));
    assert_eq!(each(&plan["trials"], "/stage"), json!(["screen", "screen"]));
    assert_eq!(each(&plan["tuning"]["axes"], "/axis"), json!(["layout", "--max-batch", "NOTE"]));
    assert_eq!(
        plan["tuning"]["estimate"]["grid"],
        json!({"screeningTrials": 0, "fullSizeTrials": 8, "gpuHours": 8.0})
    );
    machine.write(&sweep("{}"));
    expect(&machine, line, 2, &["objective.tune"]);
}

#[test]
fn init_writes_a_space_worth_searching_for_each_engine_and_size() {
    let machine = Machine::new();
    let setting = regex::Regex::new(r"(?m)^( +)#(\w|  |- )").unwrap();
    let planned = |sweep: &str| {
        fs::write(machine.path("sweep.yaml"), sweep).unwrap();
        yaml(&succeed(machine.gpusweep().args(["plan", "sweep.yaml", "--json"])))
    };
    for engine in ["vllm", "sglang", "trtllm", "llama-cpp", "simulated"] {
        let [one_gpu, _] = ["--model m --gpus 1", "--model Qwen3-30B-A3B --gpus 8"].map(|flags| {
            let written =
                expect(&machine, &format!("init --tune --engine {engine} {flags}"), 0, &[]);
            let size = number(&planned(&written)["tuning"]["candidates"]);
            assert!((200.0..=2000.0).contains(&size), "{size} candidates in {written}");
            written
        });
        planned(&setting.replace_all(&one_gpu, "$1$2"));
    }
    let spec = yaml(&expect(&machine, "init --tune --model m --gpus 8", 0, &[]))["spec"].take();
    let refused = json!({"--max-num-seqs": 1024, "--max-num-batched-tokens": 512});
    assert_eq!(spec["exclude"], json!([{"matrix": refused}]));
    assert!(!spec.to_string().contains("fp8"), "that changes the answers");
    expect(&machine, "init --tune --engine custom --gpus 1", 2, &["no flags of engine custom"]);
}
