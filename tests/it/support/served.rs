//! A server that is already running, and `gpusweep bench` against it.

use std::process::Command;

use serde_json::Value;

use super::{eventually, machine::Machine, text, tools};

/// The server ends with its machine.
pub struct Served {
    pub machine: Machine,
    pub url: String,
}

pub fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

pub fn json_lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// The value of each series of one metric on a page.
pub fn series(page: &str, name: &str) -> Vec<f64> {
    let lines = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

impl Served {
    /// `command` is given the machine, whose port the server must listen on.
    pub fn start(ready_route: &str, command: impl FnOnce(&Machine) -> Command) -> Self {
        let machine = Machine::new();
        machine.spawn(&mut command(&machine));
        let url = format!("http://127.0.0.1:{}", machine.port);
        eventually("the server", || {
            http().get(format!("{url}{ready_route}")).send().ok()?.error_for_status().ok()
        });
        Self { machine, url }
    }

    pub fn simulated(flags: &str) -> Self {
        Self::start("/health", |machine| {
            let mut command = machine.gpusweep();
            command
                .args([
                    "simulate",
                    "--load-time=0s",
                    "--request-log=requests",
                    "--port",
                    &machine.port.to_string(),
                ])
                .args(flags.split_whitespace());
            command
        })
    }

    pub fn llama(flags: &str) -> Self {
        Self::start("/health", |machine| {
            let mut command = machine.command(tools("llama").join("bin/llama-server"));
            command.arg("--model").arg(tools("model").join("model.gguf"));
            command
                .args([
                    "--threads",
                    "1",
                    "--temp",
                    "0",
                    "--metrics",
                    "--port",
                    &machine.port.to_string(),
                ])
                .args(flags.split_whitespace());
            command
        })
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.machine.path(name), content).unwrap();
    }

    /// A `~` in a flag stands for a space.
    pub fn bench_command(&self, flags: &str) -> Command {
        let mut command = self.machine.gpusweep();
        command
            .args(["bench", "--url", &self.url])
            .args(flags.split_whitespace().map(|flag| flag.replace('~', " ")));
        command
    }

    /// The point that `bench` measures.
    #[track_caller]
    pub fn bench(&self, flags: &str) -> Value {
        point_of(self.bench_command(flags).arg("--json"))
    }

    /// The exit code and error output of a `bench` that measures nothing.
    pub fn refused(&self, flags: &str) -> (Option<i32>, String) {
        let output = self.bench_command(flags).output().unwrap();
        (output.status.code(), text(&output.stderr))
    }

    /// What the simulated engine was sent.
    pub fn requests(&self) -> Value {
        json_lines(&self.machine.read("requests"))
    }

    pub fn series(&self, name: &str) -> Vec<f64> {
        series(&self.get("/metrics"), name)
    }

    pub fn get(&self, route: &str) -> String {
        http().get(format!("{}{route}", self.url)).send().unwrap().text().unwrap()
    }
}

#[track_caller]
pub fn point_of(command: &mut Command) -> Value {
    serde_json::from_str(&super::succeed(command)).unwrap()
}

/// The message of a point's warning, or nothing.
pub fn warning(point: &Value, reason: &str) -> String {
    let found = super::items(&point["warnings"]).iter().find(|warning| warning["reason"] == reason);
    found.map(|warning| warning["message"].to_string()).unwrap_or_default()
}
