//! The checks against this machine. Nothing is started.

use std::{collections::BTreeSet, net::TcpListener, path::Path};

use k8s_openapi::api::core::v1::EnvVar;

use super::{
    file_cache::FileCache,
    findings::{CheckResult, Findings, Outcome, short_list},
};
use crate::{
    api::{spec::Vendor, status::ServerRole},
    backend::local::Devices,
    fit::{GpuMemory, GpusByVariant},
    output::report,
    plan::{Network, Plan, file::SweepFile},
    protocol::{AgentConfig, OWN_PROGRAM},
    system::gpu::{self, ListedGpu},
};

pub fn check(
    file: &SweepFile,
    requested: Option<Vec<String>>,
    files: &mut FileCache,
) -> (Findings, GpusByVariant) {
    let plan = &file.plan;
    let mut findings = Findings::new("this machine".into());
    match files.check_local(plan) {
        Ok(notes) if notes.is_empty() => {
            findings.add("spec", (Outcome::Ok, "one machine can run all of it".into()))
        }
        Ok(notes) => notes.into_iter().for_each(|note| findings.add("spec", (Outcome::Ok, note))),
        Err(problems) => file
            .error(&problems)
            .to_string()
            .lines()
            .for_each(|line| findings.add("spec", (Outcome::Failed, line.into()))),
    }
    let needed = plan.spec.gpus as usize;
    let mut memory = None;
    let result = match Devices::find(plan, requested) {
        Err(why) => (Outcome::Failed, why),
        Ok(Devices::Cores(cores)) => {
            (Outcome::Ok, format!("{needed} of {} cores are needed", cores.len()))
        }
        Ok(Devices::Unchecked(.., why)) => {
            (Outcome::Unchecked, format!("cannot check them: {why}"))
        }
        Ok(Devices::Monitored(vendor, all)) => {
            memory = GpuMemory::over(all.iter().take(needed).map(|gpu| gpu.device.memory_bytes));
            check_idle(vendor, &all[..needed.min(all.len())], plan)
        }
    };
    findings.add("devices", result);
    findings.add("ports", ports(plan));
    let mut seen = BTreeSet::new();
    for candidate in plan.candidates() {
        if !seen.insert((&candidate.variant.name, candidate.layout.is_disaggregated())) {
            continue;
        }
        let overview = report::plan(plan);
        for server in candidate.topology.first_servers() {
            let config = overview.server(candidate, server.index);
            findings.add("program", program(&config, candidate.environment(server)));
        }
        if let Some((config, router)) = overview.router(candidate).zip(candidate.router.as_ref()) {
            findings.add("router", program(&config, router.environment()));
        }
        candidate.variant.model.iter().for_each(|model| findings.add("model", model_file(model)));
    }
    let known = plan.variants().filter_map(|variant| Some((variant.name.clone(), memory?)));
    (findings, known.collect())
}

pub fn host_memory() -> Option<u64> {
    use procfs::Current;
    procfs::Meminfo::current().ok().map(|memory| memory.mem_total)
}

fn check_idle(vendor: Vendor, gpus: &[ListedGpu], plan: &Plan) -> CheckResult {
    let limit = plan.candidates().next().map_or(0, |candidate| candidate.hardware().idle_gpu_bytes);
    let source = gpu::open(vendor).ok();
    let (mut busy, mut unknown) = (Vec::new(), Vec::new());
    for ListedGpu { index, .. } in gpus {
        let reading =
            source.as_ref().and_then(|source| source.read(*index).ok()).unwrap_or_default();
        match reading.is_free(limit) {
            _ if reading.lost => {
                return (Outcome::Failed, format!("GPU {index} is lost, or needs a reset"));
            }
            Some(true) => {}
            Some(false) => busy.push(format!("GPU {index} has {}", reading.occupancy())),
            None => unknown.push(index.to_string()),
        }
    }
    if !busy.is_empty() {
        (Outcome::Failed, short_list(&busy))
    } else if !unknown.is_empty() {
        (
            Outcome::Unchecked,
            format!("the driver does not say whether GPU {} is free", short_list(&unknown)),
        )
    } else {
        (Outcome::Ok, format!("the {} GPU(s) are free", gpus.len()))
    }
}

fn ports(plan: &Plan) -> CheckResult {
    let network = Network::Shared { after: 0 };
    let mut ports = BTreeSet::new();
    for candidate in plan.candidates() {
        ports.extend(candidate.topology.servers().map(|server| candidate.port(server, network)));
        ports.extend(candidate.router.as_ref().map(|_| candidate.router_port(network)));
    }
    let named = |ports: &mut dyn Iterator<Item = &u16>| {
        short_list(&ports.map(u16::to_string).collect::<Vec<_>>())
    };
    match named(&mut ports.iter().filter(|port| TcpListener::bind(("127.0.0.1", **port)).is_err()))
    {
        taken if taken.is_empty() => (Outcome::Ok, format!("free: {}", named(&mut ports.iter()))),
        taken => (Outcome::Failed, format!("cannot listen on {taken}; choose another server.port")),
    }
}

/// Looks for a server's or a router's program where its agent will.
fn program(config: &AgentConfig, environment: Vec<EnvVar>) -> CheckResult {
    let program = config.command.first().cloned().unwrap_or_default();
    let own_path = environment
        .into_iter()
        .find(|variable| variable.name == "PATH")
        .and_then(|variable| variable.value);
    if program == OWN_PROGRAM {
        let what = if config.role == ServerRole::Router { "router" } else { "engine" };
        return (Outcome::Ok, format!("the {what} is built in"));
    } else if program.contains("$(") || own_path.as_ref().is_some_and(|path| path.contains("$(")) {
        return (Outcome::Unchecked, format!("where `{program}` is depends on a variable"));
    }
    let path = own_path.map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default();
    let mut folders = std::env::split_paths(&path).chain(config.search_also.clone());
    match folders.find_map(|folder| which::which_in(&program, Some(folder), ".").ok()) {
        Some(found) => (Outcome::Ok, format!("found {}", found.display())),
        None => {
            (Outcome::Failed, format!("`{program}` is not installed here, or is not on the PATH"))
        }
    }
}

fn model_file(model: &str) -> CheckResult {
    if Path::new(model).exists() {
        (Outcome::Ok, format!("found {model}"))
    } else if model.starts_with(['/', '.']) || model.ends_with(".gguf") {
        (Outcome::Failed, format!("there is no file or folder {model}"))
    } else {
        (Outcome::Unchecked, format!("whether {model} can be downloaded"))
    }
}
