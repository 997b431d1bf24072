//! The report, its other formats, comparing two sweeps, and `export`.

use std::{collections::HashMap, fs};

use serde::Deserialize;
use serde_json::{Value, json};

use super::releases::with_released_folder;
use crate::support::{browser::in_browser, machine::*, *};

/// The exit code, and standard output and error together.
fn gpusweep(machine: &Machine, arguments: &[&str]) -> (i32, String) {
    let output = machine.gpusweep().args(arguments).output().unwrap();
    (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
}

#[track_caller]
pub fn expect(machine: &Machine, line: &str, code: i32, parts: &[&str]) -> String {
    let (actual, output) = gpusweep(machine, &line.split(' ').collect::<Vec<_>>());
    assert_eq!(actual, code, "{line}: {output}");
    assert_mentions(&output, parts);
    output
}

fn rows(csv: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml).map(|one| Value::deserialize(one).unwrap()).collect()
}

/// Why the results do not fit the published schema, if they do not.
pub fn schema_error(results: &Value) -> Option<String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let path = repository("schemas/results.json");
    let schema = compiler.compile(path.to_str().unwrap(), &mut schemas).unwrap();
    schemas.validate(results, schema).err().map(|error| format!("{error:#}"))
}

#[test]
fn one_sweep_is_written_in_every_format_and_its_text_stays_text() {
    const NAME: &str = "=1+1<b>x</b>|*y*";
    let machine = Machine::with_gpus("");
    let mut sweep = sweep(&format!(
        r#"{{layouts: [{{tp: 2}}, {{tp: 1, args: [--step-time=12ms]}}],
            variants: [{{name: "{NAME}"}}, {{name: broken}}],
            exclude: [{{variant: broken, layout: tp1x2}}],
            server: {{image: "engine:1", env: [{{name: HF_TOKEN, value: hunter2}}]}},
            workload: {{outputTokens: 16, concurrencyPerReplica: null, concurrency: [2, 4], requests: 16,
                        headers: {{Authorization: Bearer open-sesame}}}},
            objective: {{slo: {{latency: 60s}}, pricePerGpuHour: 3.6}}}}"#
    ));
    let script =
        r#"printf '\033[31m<script>alert(1)</script> ``` <img src=x> %s\n' "$HF_TOKEN"; exit 3"#;
    sweep["spec"]["variants"][1]["command"] = json!(["sh", "-c", script]);
    let run = machine.run_ranked(&sweep);
    let winner = run.results["recommendations"][0]["candidate"].as_str().unwrap();
    let [json, csv, markdown, html] = ["results.json", "results.csv", "summary.md", "report.html"]
        .map(|name| machine.read(&format!("out/{name}")));
    let exported = expect(&machine, "export out", 0, &["# SIMULATED", "--from-literal=HF_TOKEN=…"]);
    let table = run.output.split_once("\nVariant ").unwrap().1;
    for written in [&json, &csv, &markdown, &html, &exported, table] {
        assert!(written.contains("tp2x1") || written.contains("tp1x2"), "{written}");
        for unwanted in ["hunter2", "open-sesame", "\x1b"] {
            assert!(!written.contains(unwanted), "{unwanted:?} is in {written}");
        }
    }

    assert_eq!(schema_error(&run.results), None);
    let mut wrong = run.results.clone();
    wrong["trials"][0]["points"][0]["ttftMs"]["p50"] = "fast".into();
    assert_mentions(&schema_error(&wrong).unwrap(), &["/trials/0/points/0/ttftMs"]);

    let rows = rows(&csv);
    let column = |name: &str| Vec::from_iter(rows.iter().map(|row| row[name].as_str()));
    assert_eq!(column("load.concurrency"), ["2", "4", "", "2", "4"]);
    assert_eq!(column("failure.reason"), ["", "", "ServerExited", "", ""]);
    assert_eq!(rows[0]["variant"], format!("'{NAME}"));
    let point = &run.trials()[0]["points"][1];
    assert_eq!(rows[1]["ttftMs.p99"], point["ttftMs"]["p99"].to_string());
    let per_second =
        rows[1]["costPerRequest"].parse::<f64>().unwrap() * number(&point["requestsPerSecond"]);
    assert!((per_second - 0.002).abs() < 1e-7, "two GPUs at 3.6 an hour, not {per_second}");

    assert_mentions(
        &markdown,
        &[r"Deploy =1+1\<b\>x\</b\>\|\*y\*/tp", "````text\n<script>", "(simulated"],
    );
    assert_mentions(table, &[&format!("Deploy {winner}: "), "95% INTERVAL", "ENERGY", "COST"]);

    let (page, console) = in_browser(&machine, "out/report.html");
    let page = &page["light"];
    assert!(console.len() == 1 && console[0].contains("measured"), "{console:#?}");
    assert!(page["answers"][0].as_str().unwrap().starts_with(&format!("Deploy {winner}: ")));
    assert_eq!(page["answers"][1], "Nothing can be recommended.");
    assert_eq!((&page["foreign"], &page["overflow"]), (&json!(0), &json!(0)));
    let simulated = [
        "Goodput",
        "Throughput",
        "The frontier",
        "Throughput against each user's speed",
        "Time to first token, p99",
        "Latency, p99",
        "Energy",
        "Cost",
    ];
    for title in simulated {
        assert!(
            items(&page["charts"]).contains(&json!(format!("{title} (simulated)"))),
            "{}",
            page["charts"]
        );
    }
    assert_mentions(&page["charts"], &["3 trial(s) in"]);
    assert_mentions(
        &page["text"],
        &["<script>alert(1)</script>", "SLO, 60.0 s", "GPU-test-1", "HF_TOKEN"],
    );
    assert!(!html.replace("http://www.w3.org/2000/svg", "").contains("://"), "it fetches nothing");

    let [deployment, service, _] = &documents(&exported)[..] else { panic!("{exported}") };
    assert_eq!((&deployment["kind"], &service["kind"]), (&json!("Deployment"), &json!("Service")));
    assert_eq!(service["metadata"]["name"], "test-1-1-b-x-b-y");
    let (_, slower) =
        gpusweep(&machine, &["export", "out", "--candidate", &format!("{NAME}/tp1x2")]);
    assert_mentions(&slower, &["replicas: 2", "--step-time=12ms", "A plain Service"]);
    let (_, broken) = gpusweep(&machine, &["export", "out", "--candidate", "broken/tp2x1"]);
    assert_mentions(
        &broken,
        &["not the recommendation", "It failed with ServerExited", "engine:1"],
    );
    expect(&machine, "export out --variant broken", 2, &["nothing is recommended", "--candidate"]);
    expect(&machine, "export out --variant brokem", 2, &["did you mean `broken`?"]);
    expect(&machine, "export out --name Bad_Name", 2, &["lower-case letters"]);
}

/// A stored folder whose results do not hold their spec, as `gpusweep results` writes them for a
/// sweep whose spec is no longer valid.
fn with_old_folder() -> (Machine, Value) {
    let (machine, mut results) = with_released_folder("listed");
    results.as_object_mut().unwrap().remove("spec").unwrap();
    store(&machine, "out/results.json", &results);
    (machine, results)
}

fn store(machine: &Machine, name: &str, results: &Value) {
    fs::write(machine.path(name), results.to_string()).unwrap();
}

#[test]
fn results_without_their_spec_are_reported_exported_and_resumed() {
    let (machine, old) = with_old_folder();
    assert_eq!(schema_error(&old), None);
    let before = machine.read("out/results.json");
    expect(
        &machine,
        "report out",
        0,
        &["Deploy tp2x1", "304 tokens/s", "crashes failed", "out/report.html"],
    );
    assert_eq!(
        (machine.read("out/results.json"), rows(&machine.read("out/results.csv")).len()),
        (before, 3)
    );
    let page = machine.read("out/report.html");
    assert_mentions(
        &page,
        &["Deploy tp2x1", "no-such-flag", "3 trial(s) in", "do not hold their spec"],
    );
    assert_eq!(expect(&machine, "report out/results.json --format html", 0, &[]), page);

    expect(&machine, "export out", 2, &["add --file"]);
    machine.write(&sweep("{}"));
    expect(&machine, "export out --file sweep.yaml", 2, &["not the sweep that measured tp2x1"]);
    let by_file = expect(&machine, "export out --file out/sweep.yaml", 0, &["kind: Deployment"]);

    let resumed =
        machine.spawn(machine.gpusweep().args(["run", "out/sweep.yaml", "--out", "out"])).finish();
    assert_eq!((resumed.code, resumed.trials()), (Some(0), &old["trials"]));
    assert_eq!(documents(&expect(&machine, "export out", 0, &[])), documents(&by_file));
}

#[test]
fn a_sweep_is_compared_with_an_earlier_releases_by_whole_points() {
    let (machine, old) = with_old_folder();
    let mut new = old.clone();
    for trial in new["trials"].as_array_mut().unwrap() {
        for point in trial["points"].as_array_mut().unwrap() {
            let faster = 2.0 * number(&point["outputTokensPerSecond"]);
            json_patch::merge(
                point,
                &json!({"steady": {"ranked": true, "outputTokensPerSecond": faster}}),
            );
        }
    }
    std::fs::write(machine.path("new.json"), new.to_string()).unwrap();
    expect(&machine, "report out new.json", 0, &["0 worse, 0 better", "judged by whole points"]);
}

#[test]
fn a_comparison_fails_only_on_a_loss_beyond_the_noise() {
    let (machine, old) = with_old_folder();
    // The first candidate at `share` of its throughput, give or take `margin`.
    let changed = |share: f64, margin: f64| {
        let mut results = old.clone();
        let point = &mut results["trials"][0]["points"][0];
        let rate = share * number(&point["outputTokensPerSecond"]);
        point["outputTokensPerSecond"] = rate.into();
        point["throughputInterval"] = json!({"low": rate * (1.0 - margin), "high": rate * (1.0 + margin), "basis": "withinRun"});
        results
    };
    let edited = |mut results: Value, changes: &str| {
        json_patch::merge(&mut results["trials"][0], &yaml(changes));
        results
    };
    let cut = "{cutShort: [{scenario: default, reason: Budget, message: spent}]}";
    store(&machine, "a", &changed(1.0, 0.001));
    for (later, flags, code, says) in [
        (changed(0.9, 0.01), "", 1, "-10.0%  WORSE"),
        (changed(0.9, 0.01), " --threshold 15", 0, "0 worse"),
        (changed(0.9, 0.2), "", 0, "no clear change  within the run"),
        (changed(0.99, 0.001), "", 0, "0 worse, 0 better, 2 with"),
        (changed(1.1, 0.01), "", 0, "+10.0%  better"),
        (changed(0.5, 0.01), "", 1, "the best: tp2x1, then tp1x2"),
        (edited(changed(0.9, 0.01), cut), "", 0, "cut short in B"),
        (edited(old.clone(), "{phase: Failed}"), "", 1, "WORSE: no result in B"),
        (
            Value::from_iter(
                old.as_object()
                    .unwrap()
                    .clone()
                    .into_iter()
                    .chain([("phase".into(), json!("Suspended"))]),
            ),
            "",
            2,
            "to have finished",
        ),
        (changed(0.9, 0.01), " --format markdown", 1, "| -10.0% | WORSE |"),
        (changed(0.9, 0.01), " --format html", 1, ">WORSE</td>"),
        (
            serde_json::from_str(&old.to_string().replace("\"default\"", "\"other\"")).unwrap(),
            "",
            2,
            "both sweeps",
        ),
    ] {
        store(&machine, "b", &later);
        expect(&machine, &format!("report a b --fail-on-regression{flags}"), code, &[says]);
    }
    store(&machine, "b", &changed(0.5, 0.01));
    expect(&machine, "report a b", 0, &["WORSE"]);
}

#[test]
fn a_thousand_trials_make_a_page_of_bounded_size_that_says_what_was_left_out() {
    let (machine, mut results) = with_old_folder();
    let trial = |index: usize| {
        let mut trial = results["trials"][index % 3].clone();
        (trial["name"], trial["candidate"]) =
            (json!(format!("t{index}")), json!(format!("c{index}")));
        trial
    };
    let mut trials: Vec<Value> = (0..1000).map(trial).collect();
    let skipped = "{phase: Skipped, message: the budget is spent, points: []}";
    json_patch::merge(&mut trials[999], &yaml(skipped));
    trials[997]["points"][0]["cutShort"] =
        json!({"reason": "PreciseEnough", "message": "within 1%"});
    trials[996]["cutShort"] =
        json!([{"scenario": "default", "reason": "CannotWin", "message": "far behind"}]);
    results["trials"] = trials.into();
    store(&machine, "out/results.json", &results);

    let reasons = ["the budget is spent", "within 1%", "far behind"];
    let table = expect(&machine, "report out", 0, &reasons);
    let page = machine.read("out/report.html");
    assert!(page.len() < 800_000 && table.lines().count() < 250, "{} bytes: {table}", page.len());
    assert_mentions(
        &page,
        &["And 800 more trials", "And 616 more candidates", "And 303 more failures"],
    );
    for name in ["report.html", "summary.md", "results.csv"] {
        assert_mentions(&machine.read(&format!("out/{name}")), &reasons);
    }
    assert_eq!(rows(&machine.read("out/results.csv")).len(), 1000);
}

#[test]
fn an_slo_that_nothing_meets_is_reported_even_if_the_page_cannot_be_written() {
    let machine = Machine::new();
    fs::create_dir_all(machine.path("out/report.html")).unwrap();
    let run = machine.run_ranked(&sweep("{objective: {slo: {latency: 1ms}}}"));
    assert_eq!(run.point()["slo"]["met"], false);
    assert_mentions(&run.output, &["cannot write out/report.html", "No candidate met the SLO"]);
    assert_mentions(&machine.read("out/summary.md"), &["Nearest was tp1x2"]);

    expect(&machine, "report out", 2, &["cannot write out/report.html", "--out"]);
    expect(&machine, "report out --out elsewhere", 0, &["elsewhere/report.html"]);
    assert_mentions(
        &machine.read("elsewhere/report.html"),
        &["Nearest was tp1x2", "is no recommendation", "SLO, 1.00 ms"],
    );
    fs::write(machine.path("elsewhere/results.json"), "{}").unwrap();
    expect(&machine, "report out --out elsewhere", 2, &["another sweep's results"]);
    expect(&machine, "export out", 2, &["Nearest was tp1x2", "--candidate"]);
}

#[test]
fn export_asks_which_of_several_winners_and_unreadable_results_are_bad_input() {
    let (machine, mut results) = with_old_folder();
    let mut second = results["recommendations"][0].clone();
    (second["scenario"], second["candidate"]) = (json!("long"), json!("tp1x2"));
    second["tiedWith"] = json!(["tp2x1\nkind: Namespace"]);
    results["trials"][1]["points"][0]["scenario"] = "long".into();
    results["recommendations"].as_array_mut().unwrap().push(second);
    store(&machine, "out/results.json", &results);
    expect(&machine, "export out", 2, &["several", "--scenario \"long\" for tp1x2"]);
    let line = "export out --scenario long --file out/sweep.yaml";
    let exported = expect(&machine, line, 0, &["Tied with tp2x1", "replicas: 2"]);
    assert_eq!(
        each(&documents(&exported).into(), "/kind"),
        json!(["Deployment", "Service", "PodDisruptionBudget"])
    );

    results["formatVersion"] = 99.into();
    store(&machine, "newer", &results);
    store(&machine, "other", &json!([1]));
    for command in ["report", "export"] {
        expect(&machine, &format!("{command} nowhere"), 2, &["nowhere", "No such file"]);
        expect(&machine, &format!("{command} newer"), 2, &["from a newer gpusweep"]);
        expect(&machine, &format!("{command} other"), 2, &["cannot read the results in other"]);
    }
}
