//! Talks to `scripts/tpe.py`, which runs Optuna's TPE.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use super::choice::Axes;

pub struct Optuna {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Optuna {
    pub fn start() -> Self {
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts");
        let tools = Command::new(scripts.join("tools"))
            .arg("optuna")
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(tools.status.success(), "`scripts/tools optuna` failed");
        let folder = String::from_utf8(tools.stdout).unwrap();
        let mut process = Command::new(Path::new(folder.trim()).join("bin/python"))
            .arg(scripts.join("tpe.py"))
            // The study already has a thread on each core.
            .env("OMP_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Starts a search, and returns the first candidate's place on each axis.
    pub fn search(&mut self, axes: &Axes, seed: u64) -> Vec<usize> {
        let axis = |(size, ordered)| json!({"size": size, "ordered": ordered});
        let axes = Vec::from_iter(axes.sizes().into_iter().zip(axes.ordered()).map(axis));
        self.ask(&json!({"seed": seed, "axes": axes}))
    }

    /// Gives the last candidate's score, and returns the next.
    pub fn tell(&mut self, score: f64) -> Vec<usize> {
        self.ask(&json!({"score": score}))
    }

    fn ask(&mut self, message: &Value) -> Vec<usize> {
        let mut line = String::new();
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("scripts/tpe.py answers each line")
    }
}

impl Drop for Optuna {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        drop(self.process.wait());
    }
}
