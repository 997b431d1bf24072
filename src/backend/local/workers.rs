//! Agents and clients as child processes.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    net::{Ipv4Addr, TcpListener},
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Context;
use k8s_openapi::api::core::v1::EnvVar;
use rustix::process::{Pid, Signal, WaitOptions};

use super::Devices;
use crate::{
    api::status::{Failure, shorten},
    controller::{Launch, Role, State, WorkerId, WorkerStatus},
    engines::diagnosis::Exit,
    plan::{Network, RouterSetup, ServerSetup},
    protocol::{AgentConfig, CONFIG_VARIABLE, TOKEN_VARIABLE},
    secrets::{KEY_COPY_PREFIX, SpecSecrets, WRITTEN_VARIABLE},
    system::{
        control::{self, Endpoint},
        gpu::Confinement,
        process::{self, leftovers},
    },
};

const LOOPBACK: &str = "127.0.0.1";
/// Within the output folder, where each agent records what its server would leave behind.
const LEFTOVERS: &str = ".servers";
/// How long to wait for a killed server of an earlier run. After that, it shows as a busy GPU.
const KILL_TIMEOUT: Duration = Duration::from_secs(60);
/// How much of the log of a worker that has died is searched for the cause.
const MAX_LOG_BYTES: u64 = 1 << 20;

struct Child {
    pid: i32,
    endpoint: Endpoint,
    url: Option<String>,
    log: PathBuf,
    grace: Duration,
    oom_kills_before: Option<u64>,
    /// When it was told to terminate.
    removed: Option<Instant>,
    ended: Option<Failure>,
}

pub struct Workers {
    machine: String,
    devices: Devices,
    out: PathBuf,
    children: RefCell<BTreeMap<WorkerId, Child>>,
    /// Children that we had before launching any, such as the `tee` of a shell's redirection.
    inherited: Vec<i32>,
    /// Logs that were locked when this run began.
    earlier_logs: Vec<File>,
    /// When the last worker of an earlier run was seen to be gone.
    earlier_workers_gone_at: Option<Instant>,
}

impl Workers {
    pub fn new(machine: String, devices: Devices, out: PathBuf) -> anyhow::Result<Self> {
        // The server of an agent that is killed then becomes our child, and can be stopped.
        process::become_subreaper().context("cannot become a subreaper")?;
        let inherited = process::descendants(process::own_pid(), &process::all())
            .iter()
            .map(|member| member.pid)
            .collect();
        let earlier_logs = entries(&out.join("logs"))
            .flat_map(|trial| entries(&trial))
            .filter_map(|log| File::open(log).ok())
            .filter(is_locked)
            .collect();
        Ok(Self {
            machine,
            devices,
            out,
            children: RefCell::default(),
            inherited,
            earlier_logs,
            earlier_workers_gone_at: None,
        })
    }

    /// Each worker holds a lock on its log for as long as it lives. Its stop sequence bounds that.
    /// The servers of agents that were killed are killed here.
    pub fn earlier_run_is_alive(&mut self) -> bool {
        self.earlier_logs.iter().any(is_locked)
            || (self.clear_leftovers()
                && self.earlier_workers_gone_at.get_or_insert_with(Instant::now).elapsed()
                    < KILL_TIMEOUT)
    }

    fn leftovers_of(&self, id: &WorkerId) -> PathBuf {
        self.out.join(LEFTOVERS).join(format!("{id}.json"))
    }

    /// Cleans up after every agent that is gone. Returns whether a process was left.
    fn clear_leftovers(&self) -> bool {
        // Agents of an earlier run that are still stopping their servers clean up by themselves.
        if self.earlier_logs.iter().any(is_locked) {
            return false;
        }
        let children = self.children.borrow();
        let alive = children.iter().filter(|(_, child)| child.ended.is_none());
        let in_use: Vec<PathBuf> = alive.map(|(id, _)| self.leftovers_of(id)).collect();
        entries(&self.out.join(LEFTOVERS))
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .filter(|record| !in_use.contains(record) && leftovers::clear(record))
            .count()
            > 0
    }

    pub fn launch(&self, launch: &Launch) -> anyhow::Result<()> {
        let Launch { id, candidate, urls, .. } = launch;
        let network = Network::Shared { after: launch.first_device };
        // This binary, even if its file has been replaced since.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("gpusweep");
        let config = if id.role == Role::Client {
            command.arg("client");
            control::encode_config(&candidate.client_config(
                launch.repeat,
                id.index,
                urls,
                Some(self.out.join(id.records_file())),
            ))
        } else {
            let (config, environment, confinement) = self.agent_setup(launch, network);
            let literal = environment.iter().filter(|variable| variable.value_from.is_none());
            command
                .args(["agent", "--leftovers"])
                .arg(self.leftovers_of(id))
                .envs(literal.map(|variable| {
                    (&variable.name, variable.value.as_deref().unwrap_or_default())
                }))
                .envs(confinement);
            let key = candidate.variant.api_key_variable().and_then(std::env::var_os);
            command.envs(key.map(|key| (format!("{KEY_COPY_PREFIX}0"), key)));
            control::encode_config(&config)
        };

        let log = self.out.join(id.log_file());
        let open_log = || -> std::io::Result<File> {
            log.parent().map_or(Ok(()), fs::create_dir_all)?;
            let file = File::options().create(true).append(true).open(&log)?;
            // Any earlier content is from a trial whose record has been deleted.
            file.set_len(0)?;
            file.lock_shared()?;
            Ok(file)
        };
        let output = open_log().with_context(|| format!("cannot write {}", log.display()))?;
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a control port")?;
        let endpoint = Endpoint { address: listener.local_addr()?, token: control::new_token() };
        command.env(CONFIG_VARIABLE, config).env(TOKEN_VARIABLE, &endpoint.token);
        let written = SpecSecrets::in_spec(&candidate.common.spec);
        command.env(WRITTEN_VARIABLE, control::encode_config(&written));
        // A group of its own keeps the terminal's Ctrl-C away from it.
        command
            .stdin(OwnedFd::from(listener))
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0);
        // Workers are launched from the main thread, so they end when `gpusweep run` does.
        process::end_with_this_thread(&mut command);

        let oom_kills_before = process::oom_kills();
        let pid = command
            .spawn()
            .with_context(|| format!("cannot start {} {}", id.role.name(), id.index))?
            .id() as i32;
        let port = match id.role {
            Role::Server => Some(candidate.port(launch.server(), network)),
            Role::Router => Some(candidate.router_port(network)),
            Role::Scout | Role::Client => None,
        };
        let url = port.map(|port| format!("http://{LOOPBACK}:{port}"));
        let grace = candidate.common.spec.server.stop.longest();
        self.children.borrow_mut().insert(
            id.clone(),
            Child { pid, endpoint, url, log, grace, oom_kills_before, removed: None, ended: None },
        );
        Ok(())
    }

    /// The configuration of a server's or router's agent, its variables, and those that confine it.
    fn agent_setup(
        &self,
        launch: &Launch,
        network: Network,
    ) -> (AgentConfig, Vec<EnvVar>, Confinement) {
        let Launch { id, candidate, urls, .. } = launch;
        let (host, log_file) = (LOOPBACK, None);
        if let Some(router) = candidate.router.as_ref().filter(|_| id.role == Role::Router) {
            let setup = RouterSetup { host, network, servers_network: network, urls, log_file };
            let environment = router.environment();
            let (_, no_devices) = self.devices.assign(0, 0..0);
            return (candidate.router_config(router, setup, &environment), environment, no_devices);
        }
        let (server, first) = (launch.server(), launch.first_device);
        let (gpus, confinement) = self.devices.assign(first, candidate.topology.gpu_range(server));
        let setup = ServerSetup { server, host, network, gpus, log_file };
        let environment = candidate.environment(server);
        let config = AgentConfig {
            vendor: self.devices.vendor(),
            ..candidate.agent_config(setup, &environment)
        };
        (config, environment, confinement)
    }

    pub fn remove(&self, id: &WorkerId) {
        if let Some(child) = self.children.borrow_mut().get_mut(id) {
            child.removed.get_or_insert_with(Instant::now);
            if child.ended.is_none() {
                process::signal(child.pid, Signal::TERM);
            }
        }
    }

    pub fn statuses(&mut self) -> Vec<WorkerStatus> {
        let children = self.children.get_mut();
        for (id, child) in children.iter_mut().filter(|(_, child)| child.ended.is_none()) {
            if child.removed.is_some_and(|at| at.elapsed() > child.grace) {
                process::signal(child.pid, Signal::KILL);
            }
            child.ended = reap(child.pid).map(|code| child.failure(id.role, code));
        }
        let orphans_remain = children.values().any(|child| child.ended.is_some())
            && (self.kill_orphans() || self.clear_leftovers());
        let children = self.children.get_mut();
        let overdue = |child: &Child| {
            child.removed.is_some_and(|at| at.elapsed() > child.grace + Duration::from_secs(10))
        };
        children.retain(|_, child| {
            child.removed.is_none() || child.ended.is_none() || (orphans_remain && !overdue(child))
        });

        let status = |(id, child): (&WorkerId, &Child)| WorkerStatus {
            id: id.clone(),
            node: Some(self.machine.clone()),
            url: child.url.clone(),
            image_id: None,
            preemption: None,
            starting: None,
            reach: match (child.removed, &child.ended) {
                (Some(_), _) => Err(State::Terminating { overdue: overdue(child) }),
                (_, Some(failure)) => Err(State::Ended(failure.clone())),
                _ => Ok(child.endpoint.clone()),
            },
        };
        children.iter().map(status).collect()
    }

    /// Kills what a dead agent left behind. Returns whether there was anything.
    fn kill_orphans(&self) -> bool {
        let (own, all, children) = (process::own_pid(), process::all(), self.children.borrow());
        let known = |pid: i32| {
            self.inherited.contains(&pid)
                || children.values().any(|child| child.pid == pid && child.ended.is_none())
        };
        let orphans: Vec<i32> = all
            .iter()
            .filter(|member| member.parent == own && !known(member.pid))
            .map(|member| member.pid)
            .collect();
        for &orphan in &orphans {
            process::kill_descendants(orphan);
            process::signal(orphan, Signal::KILL);
            reap(orphan);
        }
        !orphans.is_empty()
    }

    /// Stops whatever is left, as when an error ends the run.
    pub async fn stop_all(&mut self) {
        let ids: Vec<WorkerId> = self.children.borrow().keys().cloned().collect();
        ids.iter().for_each(|id| self.remove(id));
        while self
            .statuses()
            .iter()
            .any(|status| !matches!(status.reach, Err(State::Terminating { overdue: true })))
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        // Only if it is empty.
        let _ = fs::remove_dir(self.out.join(LEFTOVERS));
    }
}

impl Child {
    fn failure(&self, role: Role, code: i32) -> Failure {
        let exit = Exit { code, oom_killed: process::oom_kills() > self.oom_kills_before };
        let log = last_lines(&self.log).unwrap_or_default();
        if role == Role::Client { exit.of_client(&log) } else { exit.of_agent(&log) }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_locked(log: &File) -> bool {
    let locked = matches!(log.try_lock(), Err(fs::TryLockError::WouldBlock));
    let _ = log.unlock();
    locked
}

/// The exit code of a child that has ended.
fn reap(pid: i32) -> Option<i32> {
    let (_, status) =
        rustix::process::waitpid(Some(Pid::from_raw(pid)?), WaitOptions::NOHANG).ok()??;
    Some(process::shell_code(status.exit_status(), status.terminating_signal()))
}

fn last_lines(log: &Path) -> std::io::Result<Vec<String>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_LOG_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).lines().map(|line| shorten(line, 400)).collect())
}
