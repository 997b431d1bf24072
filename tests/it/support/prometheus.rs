//! A real Prometheus, asked what Grafana would ask it for the chart's dashboards.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    process::{Child, Command},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{cluster::piped, eventually, items, repository, tools};

pub struct Prometheus {
    child: Child,
    address: String,
    started: jiff::Timestamp,
    _folder: TempDir,
}

pub fn fetch(url: &str) -> Option<String> {
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build();
    client.unwrap().get(url).send().ok()?.text().ok()
}

/// Checks a page with promtool, which does not see that two series collide, and the manual.
#[track_caller]
pub fn assert_well_formed(page: &str) {
    let mut promtool = Command::new(tools("prometheus").join("bin/promtool"));
    piped(promtool.args(["check", "metrics"]), page).unwrap();
    let manual = fs::read_to_string(repository("docs/monitoring.md")).unwrap();
    let mut seen = std::collections::BTreeSet::new();
    for line in page.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["#", "TYPE", name, _] => {
                assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual")
            }
            _ => assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "{line} is there twice"),
        }
    }
}

impl Prometheus {
    /// Returns once it has tried to scrape the target.
    pub fn scraping(target: &str) -> Self {
        let folder = TempDir::new().unwrap();
        // The target's labels are those that a ServiceMonitor would add.
        let config = json!({
            "global": {"scrape_interval": "250ms", "evaluation_interval": "1s"},
            "rule_files": [repository("charts/gpusweep/rules/alerts.yaml")],
            "scrape_configs": [{"job_name": "gpusweep", "honor_labels": true,
                "static_configs": [{"targets": [target], "labels": {"namespace": "monitoring"}}]}],
        });
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let child = Command::new(tools("prometheus").join("bin/prometheus"))
            .current_dir(folder.path())
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .arg("--web.listen-address=127.0.0.1:0")
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let log = folder.path().join("log");
        let started = jiff::Timestamp::now();
        let mut prometheus = Self { child, address: String::new(), started, _folder: folder };
        let listening = regex::Regex::new(r"address=(127\.0\.0\.1:[1-9][0-9]*)\s").unwrap();
        prometheus.address = eventually("Prometheus to be ready", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(prometheus.child.try_wait().unwrap().is_none(), "{log}");
            let address = listening.captures(&log)?[1].to_owned();
            log.contains("ready to receive").then_some(address)
        });
        prometheus.wait_for("up");
        prometheus
    }

    #[track_caller]
    fn ask(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let url = format!("http://{}/api/v1/{path}", self.address);
        let url = reqwest::Url::parse_with_params(&url, parameters).unwrap();
        let mut answer: Value = serde_json::from_str(&fetch(url.as_str()).unwrap()).unwrap();
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].take()
    }

    /// Each series now, as its labels and its `value`.
    #[track_caller]
    pub fn now(&self, query: &str) -> Vec<Value> {
        let flat = |series: &Value| {
            let mut flat = series["metric"].clone();
            flat["value"] = series["value"][1].as_str().unwrap().parse::<f64>().unwrap().into();
            flat
        };
        items(&self.ask("query", &[("query", query)])["result"]).iter().map(flat).collect()
    }

    /// Each series since the start, as its labels and its highest `value`.
    #[track_caller]
    pub fn peaks(&self, query: &str) -> Vec<Value> {
        // Steps count from the start. The last must fall on the end, or it misses the latest scrape.
        const STEP_MS: i64 = 200;
        let end = jiff::Timestamp::now().as_millisecond();
        let steps = (end - self.started.as_millisecond()) / STEP_MS + 1;
        let [start, end, step] =
            [end - steps * STEP_MS, end, STEP_MS].map(|ms| format!("{:.3}", ms as f64 / 1e3));
        let range = [("query", query), ("start", &start), ("end", &end), ("step", &step)];
        let flat = |series: &Value| {
            let values = items(&series["values"]).iter().map(|pair| pair[1].as_str().unwrap());
            let mut flat = series["metric"].clone();
            flat["value"] =
                values.map(|text| text.parse().unwrap()).fold(f64::NAN, f64::max).into();
            flat
        };
        items(&self.ask("query_range", &range)["result"]).iter().map(flat).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, query: &str) {
        eventually(query, || self.now(query).pop());
    }

    /// Opens a dashboard with every value of each variable chosen, but for those in `chosen`.
    pub fn dashboard(&self, name: &str, chosen: &[(&str, &str)]) -> Dashboard<'_> {
        let file = repository(&format!("charts/gpusweep/dashboards/{name}.json"));
        let model: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let mut dashboard =
            Dashboard { prometheus: self, model: model.clone(), variables: BTreeMap::new() };
        let (source, variables) = items(&model["templating"]["list"]).split_first().unwrap();
        assert_eq!([&source["name"], &source["query"]], ["datasource", "prometheus"]);
        for variable in variables {
            let (name, query) =
                (variable["name"].as_str().unwrap(), dashboard.filled(&variable["query"]));
            let arguments = query.strip_prefix("label_values(").unwrap().strip_suffix(')').unwrap();
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            let offered = self.ask(&format!("label/{label}/values"), &[("match[]", series)]);
            let mut values: Vec<&str> = items(&offered).iter().filter_map(Value::as_str).collect();
            values.retain(|value| chosen.iter().all(|(own, only)| *own != name || only == value));
            assert!(
                values.len() == 1 || (values.len() > 1 && variable["multi"] == true),
                "{name}: {offered}"
            );
            dashboard.variables.insert(name.into(), values.join("|"));
        }
        dashboard
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Dashboard<'a> {
    prometheus: &'a Prometheus,
    model: Value,
    pub variables: BTreeMap<String, String>,
}

impl Dashboard<'_> {
    fn filled(&self, query: &Value) -> String {
        let query = query.as_str().unwrap().replace("$__rate_interval", "2s");
        let fill =
            |query: String, (name, value): (_, &String)| query.replace(&format!("${name}"), value);
        let query = self.variables.iter().fold(query, fill);
        assert!(!query.contains('$'), "{query} has an unknown variable");
        query
    }

    /// What a panel's query shows: the present if it is an instant one, and else its peaks.
    #[track_caller]
    pub fn shows(&self, title: &str, query: usize) -> Vec<Value> {
        let is_it = |panel: &&Value| panel["title"] == title && panel["type"] != "row";
        let target = &items(&self.model["panels"]).iter().find(is_it).unwrap()["targets"][query];
        let query = self.filled(&target["expr"]);
        if target["instant"] == true {
            self.prometheus.now(&query)
        } else {
            self.prometheus.peaks(&query)
        }
    }

    /// Runs every query, checks its legend against its labels, and names those that never had a figure.
    pub fn empty_queries(&self) -> Vec<String> {
        let label = regex::Regex::new(r"\{\{(\w+)\}\}").unwrap();
        let mut empty = Vec::new();
        for panel in items(&self.model["panels"]) {
            for target in items(&panel["targets"]) {
                assert_eq!(target["datasource"]["uid"], "${datasource}");
                let found = self.prometheus.peaks(&self.filled(&target["expr"]));
                let Some(series) = found.iter().find(|series| series["value"].is_number()) else {
                    empty.push(format!("{} {}", panel["title"], target["refId"]).replace('"', ""));
                    continue;
                };
                let legend = target["legendFormat"].as_str().unwrap_or_default();
                // Only the bars of a candidate that missed the SLO have that label.
                for name in label.captures_iter(legend).filter(|name| &name[1] != "missed") {
                    assert!(series[&name[1]].is_string(), "{series} does not fill {legend}");
                }
            }
        }
        empty
    }
}

/// The lines of a page that follow from what is stored, and so must outlast a restart.
pub fn stored_series(page: &str) -> Vec<String> {
    let kinds = ["gpusweep_point_", "gpusweep_trial_", "gpusweep_recommendation_"];
    let is_stored = |line: &&str| kinds.iter().any(|kind| line.starts_with(kind));
    let mut lines: Vec<String> = page.lines().filter(is_stored).map(Into::into).collect();
    lines.sort();
    lines
}
