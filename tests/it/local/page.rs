//! What a reader can do on the report's page, in real Chromium.

use serde_json::{Value, json};

use crate::support::{browser::in_browser, machine::Machine, *};

#[test]
fn a_reader_can_hover_hide_a_series_and_move_the_slo_and_sees_what_the_command_says() {
    const QUICK: &str = "<img src=x onerror=alert(1)>\"'</script>";
    let machine = Machine::new();
    // One has a quarter of the other's TPOT, but a batch so small that it serves half as much.
    let mut sweep = sweep(
        "{gpus: 1, layouts: [{args: [--step-time=15ms, --max-batch=1]}, {name: wide, args: [--step-time=60ms]}],
          server: {args: [--load-time=0s, --batch-cost=0]},
          workload: {outputTokens: 6, concurrencyPerReplica: null, concurrency: [4, 8], requests: 16},
          objective: {slo: {tpot: 1s, attainment: 0.5}, targetRate: 200, pricePerGpuHour: 2}}",
    );
    sweep["spec"]["layouts"][0]["name"] = QUICK.into();
    machine.run_ranked(&sweep);
    let (seen, console) = in_browser(&machine, "out/report.html");
    assert!(console.len() == 1 && console[0].contains("measured"), "{console:#?}");
    let [light, dark, plain] = ["light", "dark", "withoutScripts"].map(|mode| &seen[mode]);
    for page in [light, dark, plain] {
        assert_eq!((&page["foreign"], &page["overflow"]), (&json!(0), &json!(0)));
        assert_mentions(&page["answers"][0], &["Deploy", "wide", "GPUs", "an hour"]);
        assert_mentions(&page["charts"], &["Cost against the target rate", "each user's speed"]);
    }
    assert_eq!(light["colors"][0], "rgb(255, 255, 255)");
    assert_eq!(dark["colors"], json!(["rgb(20, 23, 28)", "rgb(228, 232, 238)"]));

    assert_mentions(
        light["tip"].as_str().unwrap(),
        &[QUICK, "cost per hour", "50.0 target requests/s"],
    );
    assert_eq!(light["marks"], json!([24, 12, 24]));
    // Without scripts, the browser shows the same values, and a table takes the sliders' place.
    assert_eq!((&plain["titles"][0], &plain["sliders"]), (&light["tip"], &json!(0)));

    let mut winners = Vec::new();
    for moved in items(&light["moved"]) {
        let command = moved["command"].as_str().unwrap().replace("DIR", "out");
        let printed =
            succeed(machine.gpusweep().args(command.split(' ').skip(1)).arg("--format=json"));
        let results: Value = serde_json::from_str(&printed).unwrap();
        let best = results["recommendations"].get(0);
        let answer = best.unwrap_or(&results["nearestMisses"][0]);
        assert_eq!(moved["sentences"], json!([answer["message"]]), "{command}");
        winners.push(best.map_or(json!("–"), |best| best["candidate"].clone()));
    }
    assert_eq!(plain["winners"], json!(winners));
    assert!(
        winners.contains(&json!(QUICK)) && winners.last() == Some(&json!("wide")),
        "{winners:?}"
    );
}
