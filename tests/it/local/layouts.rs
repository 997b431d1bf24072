//! Data-parallel, disaggregated and routed layouts on one machine.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    machine::{Machine, signal},
    prometheus::Prometheus,
    *,
};

const SIDES: &str = "gpus: 3, layouts: [{prefill: {replicas: 2}, decode: {}}]";

#[track_caller]
fn assert_in_order(output: &str, steps: &[&str]) {
    let found = steps
        .iter()
        .map(|step| output.find(step).unwrap_or_else(|| panic!("no `{step}` in {output}")));
    assert!(Vec::from_iter(found).is_sorted(), "{steps:?} in {output}");
}

fn warnings(point: &Value) -> String {
    point["warnings"].to_string()
}

#[test]
fn a_disaggregated_layout_is_measured_at_its_router_and_shown_by_side() {
    let machine = Machine::with_gpus("");
    let address = format!("127.0.0.1:{}", machine.port + 95);
    let prometheus = Prometheus::scraping(&address);
    // Each prompt takes 300 ms to read and 20 ms to answer, so the requests queue for prefill.
    let sweep = sweep(
        "{gpus: 3, layouts: [{prefill: {args: [--prefill-time=3ms, --max-prefill-tokens=100]}, decode: {dp: 2}}],
          workload: {inputTokens: 100, outputTokens: 2, concurrencyPerReplica: [4], requests: 8}}",
    );
    let mut running = machine.start(&sweep, &["--metrics", &address, "--keep-serving"]);
    running.wait_for("still serving");
    prometheus.wait_for(r#"gpusweep_sweep_phase{phase="Succeeded"} == 1"#);
    let dashboard = prometheus.dashboard("layouts", &[]);
    assert_eq!(dashboard.empty_queries(), [""; 0]);
    let shapes = json!(dashboard.shows("Shapes", 0));
    assert_eq!(items(&shapes).iter().find(|row| row["role"] == "decode").unwrap()["dp"], "2");
    running.signal(Signal::INT);
    let run = running.finish();

    let (trial, point) = (run.trial(), run.point());
    assert_eq!(each(&trial["replicas"], "/role"), json!(["prefill", "decode"]));
    assert_eq!(each(&point["gpus"], "/replica"), json!([0, 1, 1]));
    assert_eq!(
        (&trial["router"]["gpus"], &trial["router"]["stoppedBy"]),
        (&json!([]), &json!("SIGINT"))
    );
    assert_in_order(
        &run.output,
        &[
            "decode replica 1 healthy",
            "the router healthy",
            "the router stopped",
            "prefill replica 0 stopped",
        ],
    );

    // Every request passed through both sides, and counts once, whichever rank had it.
    let sent = json!(8.0 + point["warmupRequests"].as_f64().unwrap_or(0.0));
    assert_eq!(point["requests"], json!({"ok": 8, "failed": 0}));
    let served = each(&point["replicas"], "/engine/requests");
    assert!(items(&served).iter().all(|count| number(count) == sent), "{served} is not {sent}");
    assert_eq!(
        point["engine"]["prefixCacheQueries"],
        point["replicas"][0]["engine"]["prefixCacheQueries"]
    );
    assert_eq!(each(&point["replicas"], "/requests"), json!([null, null]));
    let best = &run.results["recommendations"][0];
    assert!(
        (3.0 * number(&best["score"]) / number(&best["outputTokensPerSecond"]) - 1.0).abs() < 1e-4,
        "{best}"
    );

    assert_eq!(point["limitedBy"]["role"], "prefill", "{point}");
    for file in ["out/summary.md", "out/report.html"] {
        assert_mentions(&machine.read(file), &["How busy each side was", "prefill limited it"]);
    }
    assert_mentions(
        &machine.read("out/results.csv"),
        &["decode.dp", "limitedBy.role", "round_robin"],
    );
}

#[test]
fn a_dead_prefill_server_is_named_and_everything_else_is_stopped() {
    let machine = Machine::new();
    let mut running = machine
        .start(&sweep(&format!("{{{SIDES}, workload: {{requests: null, duration: 1h}}}}")), &[]);
    running.wait_for("measuring");
    signal(
        machine.process(&format!("--role prefill --host 127.0.0.1 --port {}", machine.port + 30)),
        Signal::KILL,
    );
    let run = running.finish();
    let (trial, failure) = (&run.trials()[0], run.failure("ServerExited"));
    assert_eq!((&failure["role"], &failure["replica"]), (&json!("prefill"), &json!(1)));
    assert_mentions(&trial["message"], &["ServerExited on prefill replica 1"]);
    assert_eq!(each(&trial["replicas"], "/stoppedBy"), json!(["SIGINT", null, "SIGINT"]));
    assert_eq!(trial["points"], json!([]));
}

#[test]
fn a_routers_failure_is_its_own_and_spares_the_candidates_without_it() {
    let machine = Machine::new();
    let run = machine.run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s]}, variants: [
            {name: crashes, router: {args: [--fault=exit-after=2]}},
            {name: hangs, router: {args: [--fault=never-healthy], health: {timeout: 1s}}},
            {name: missing, args: [--load-time=1h], router: {command: [no-such-router]}},
            {name: direct}]}",
    ));
    let trials = run.trials();
    assert_eq!(
        each(trials, "/failure/reason"),
        json!(["ServerExited", "StartupTimeout", "LaunchFailed", null])
    );
    assert_eq!(each(trials, "/failure/role"), json!(["router", "router", "router", null]));
    assert_eq!(trials[3]["phase"], "Succeeded");
    assert_mentions(&trials[0]["message"], &["ServerExited on the router"]);
    assert_mentions(
        &trials[1]["failure"]["hint"],
        &["router.health.path", "attempt-1-router-0.log"],
    );
}

#[test]
fn a_router_that_is_the_bottleneck_spoils_the_point() {
    let machine = Machine::new();
    // A proxy that takes one request at a time, and uses almost no CPU.
    let proxy = "
import http.server, sys, urllib.request
class Proxy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers()
    def do_POST(self):
        body = self.rfile.read(int(self.headers['content-length']))
        reply = urllib.request.urlopen(urllib.request.Request(sys.argv[2] + self.path, body, {'content-type': 'application/json'}))
        self.send_response(200); self.send_header('content-type', 'text/event-stream'); self.end_headers()
        self.wfile.writelines(reply)
http.server.HTTPServer.request_queue_size = 64
http.server.HTTPServer(('127.0.0.1', int(sys.argv[1])), Proxy).serve_forever()";
    std::fs::write(machine.path("proxy.py"), proxy).unwrap();
    let run = machine.run(&sweep(
        "{gpus: 1, workload: {outputTokens: 10, concurrencyPerReplica: [8], requests: 16}, variants: [
            {name: cpu, router: {args: [--fault=burn-cpu=100]}},
            {name: cap, router: {command: [python3, proxy.py, $(SWEEP_PORT), $(SWEEP_WORKERS)], env: [{name: no_proxy, value: '*'}]}}]}",
    ));
    let points = each(run.trials(), "/points/0");
    assert_eq!(each(&points, "/valid"), json!([false, false]), "{}", run.output);
    assert_mentions(&warnings(&points[0]), &["RouterBehind", "short of CPU"]);
    assert_mentions(&warnings(&points[1]), &["RouterBehind", "outside the engines"]);
}
