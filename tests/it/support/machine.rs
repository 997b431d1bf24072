//! `gpusweep run` in a folder and on ports of its own.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

use super::{binary, eventually, test_nvml};

const MARK: &str = "GPUSWEEP_TEST_FOLDER";

pub struct Machine {
    folder: TempDir,
    pub port: u16,
    _ports: std::net::TcpListener,
    environment: Vec<(String, String)>,
}

pub struct Running<'a> {
    machine: &'a Machine,
    child: Child,
}

pub struct Finished {
    pub code: Option<i32>,
    /// Standard output and error together.
    pub output: String,
    pub results: Value,
}

pub fn signal(pid: i32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

impl Machine {
    /// A machine without NVML, whatever this one has.
    pub fn new() -> Self {
        Self::real().env("GPUSWEEP_NVML_LIBRARY", "/no/such/library")
    }

    pub fn real() -> Self {
        // Holding the last port of a hundred reserves them all, also against other test programs.
        let reserve =
            |port: u16| Some((port, std::net::TcpListener::bind(("127.0.0.1", port + 99)).ok()?));
        let (port, _ports) = (20000..30000).step_by(100).find_map(reserve).unwrap();

        Self { folder: TempDir::new().unwrap(), port, _ports, environment: Vec::new() }
    }

    /// A machine with the eight GPUs of the test NVML library.
    pub fn with_gpus(quirks: &str) -> Self {
        let machine = Self::new();
        let ledger = machine.path("gpus");
        fs::create_dir(&ledger).unwrap();
        machine.set_quirks(quirks);
        machine
            .env("GPUSWEEP_GPU_LEDGER", ledger.display())
            .env("GPUSWEEP_NVML_LIBRARY", test_nvml().display())
    }

    pub fn set_quirks(&self, quirks: &str) {
        fs::write(self.path("quirks"), quirks).unwrap();
        fs::rename(self.path("quirks"), self.path("gpus/quirks")).unwrap();
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.push((name.into(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_remove("CUDA_VISIBLE_DEVICES")
            .envs(self.environment.clone());
        command.env(MARK, self.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn gpusweep(&self) -> Command {
        self.command(binary())
    }

    pub fn write(&self, sweep: &Value) {
        let mut sweep = sweep.clone();
        sweep["spec"]["server"]["port"] = self.port.into();
        fs::write(self.path("sweep.yaml"), serde_json::to_string_pretty(&sweep).unwrap()).unwrap();
    }

    pub fn start(&self, sweep: &Value, flags: &[&str]) -> Running<'_> {
        self.write(sweep);
        self.spawn(self.gpusweep().args(["run", "sweep.yaml", "--out", "out"]).args(flags))
    }

    pub fn spawn(&self, command: &mut Command) -> Running<'_> {
        let output = File::create(self.path("output")).unwrap();
        let child = command
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .process_group(0)
            .spawn()
            .unwrap();
        Running { machine: self, child }
    }

    pub fn run(&self, sweep: &Value) -> Finished {
        self.start(sweep, &[]).finish()
    }

    /// For a first run whose points must be valid. On a busy machine gpusweep rightly rejects a
    /// point whose client or router got no CPU time, so such a run is discarded and made again.
    pub fn run_undisturbed(&self, sweep: &Value) -> Finished {
        const MAX_RUNS: usize = 4;
        for _ in 1..MAX_RUNS {
            let run = self.run(sweep);
            let trials = run.trials().to_string();
            if !trials.contains("ClientBehind") && !trials.contains("RouterBehind") {
                return run;
            }
            fs::remove_dir_all(self.path("out")).unwrap();
        }
        self.run(sweep)
    }

    /// The id and command line of each process that came from this machine's commands.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let all = procfs::process::all_processes().unwrap().flatten();
        all.filter(|process| {
            process.environ().is_ok_and(|variables| {
                variables
                    .get(std::ffi::OsStr::new(MARK))
                    .is_some_and(|mark| mark == self.folder.path())
            })
        })
        .map(|process| (process.pid, process.cmdline().unwrap_or_default().join(" ")))
        .collect()
    }

    pub fn process(&self, command: &str) -> i32 {
        eventually(command, || {
            self.processes().into_iter().find(|(_, line)| line.contains(command))
        })
        .0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for (pid, _) in self.processes() {
            let _ = rustix::process::kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);
        }
        // The next test may get these ports, and a process takes a moment to let go of them.
        eventually("the port to be free", || {
            std::net::TcpListener::bind(("127.0.0.1", self.port)).ok()
        });
        if std::thread::panicking() {
            eprintln!("{}", self.read("output"));
        }
    }
}

impl Running<'_> {
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        eventually(text, || {
            let ended = self.child.try_wait().unwrap().is_some();
            let found = self.machine.read("output").contains(text);
            assert!(found || !ended, "it ended without `{text}`");
            found.then_some(())
        });
    }

    /// Signals its process group, as a terminal does.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Waits for the end, and checks that no process is left.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let code = eventually("the run to end", || self.child.try_wait().unwrap()).code();
        assert_eq!(self.machine.processes(), []);
        Finished {
            code,
            output: self.machine.read("output"),
            results: serde_json::from_str(&self.machine.read("out/results.json"))
                .unwrap_or_default(),
        }
    }
}

impl Finished {
    pub fn trials(&self) -> &Value {
        &self.results["trials"]
    }

    /// The first trial of a sweep that succeeded.
    #[track_caller]
    pub fn trial(&self) -> &Value {
        assert_eq!(
            (self.code, &self.trials()[0]["phase"]),
            (Some(0), &"Succeeded".into()),
            "{}",
            self.output
        );
        &self.trials()[0]
    }

    #[track_caller]
    pub fn point(&self) -> &Value {
        &self.trial()["points"][0]
    }

    /// The failure of the first trial, which must have this reason.
    #[track_caller]
    pub fn failure(&self, reason: &str) -> &Value {
        let failure = &self.trials()[0]["failure"];
        assert_eq!(failure["reason"], reason, "{}", self.output);
        assert!(failure["hint"].as_str().is_some_and(|hint| !hint.is_empty()));
        failure
    }
}
