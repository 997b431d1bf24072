//! The server's environment variables: their values, the secrets among them, and those to record.

use std::{
    collections::{BTreeMap, HashMap},
    env,
};

use super::pod;
use crate::{
    api::{spec::Vendor, status::shorten},
    engines,
    protocol::{AgentConfig, variables},
    secrets,
    system::{log::Secrets, network, process},
};

/// How the names of the variables begin that the engines' libraries read.
const LIBRARY_PREFIXES: &str =
    "NCCL_ TORCH PYTORCH_ CUDA_ CUBLAS_ HIP_ HSA_ RCCL_ AITER_ FLASHINFER_ TRITON_ OMP_ KMP_ MKL_";
const MAX_VARIABLES: usize = 64;
const MAX_VALUE_BYTES: usize = 300;

/// Every secret that the server can print, as far as the agent can know it.
pub fn secrets_of(config: &AgentConfig) -> Secrets {
    let declared = config.declared.iter().filter(|variable| variable.secret);
    // A value that refers to other variables reaches the server only once it is expanded.
    let expanded = variables_of(config);
    let expanded = expanded.iter().flat_map(|(name, value)| secrets::in_variable(name, value));
    Secrets::of_variables(declared.map(|variable| &variable.name))
        .with_values(expanded.map(Into::into))
}

/// The variables that `$(NAME)` can refer to. As in Kubernetes these are the declared ones, not
/// those of the image or the shell, and each value sees only those declared before it.
pub fn variables_of(config: &AgentConfig) -> HashMap<String, String> {
    let mut known: HashMap<String, String> = HashMap::new();
    if config.all_declared {
        let is_from_env_from = |name: &str| {
            !process::is_workers_own(name)
                && !config.declared.iter().any(|variable| variable.name == name)
        };
        known.extend(process::environment().filter(|(name, _)| is_from_env_from(name)));
    }
    known.extend(config.variables.clone());
    for variable in &config.declared {
        let Ok(value) = env::var(&variable.name) else { continue };
        let value = if variable.literal {
            let value = variables::bracketed(
                &value,
                if network::is_ipv6() { &pod::ADDRESSES } else { &[] },
            );
            variables::expand(&value, |name| known.get(name).cloned())
        } else {
            value
        };
        known.insert(variable.name.clone(), value);
    }
    known
}

/// The variables that the engine and its libraries read, without secrets, for the results.
///
/// `declared` has the variables that the agent sets over those that the server inherits.
pub fn engine_variables(
    declared: &HashMap<String, String>,
    secrets: &Secrets,
) -> BTreeMap<String, String> {
    let all: BTreeMap<String, String> = process::environment().chain(declared.clone()).collect();
    let mut prefixes = engines::of_any(|engine| engine.variable_prefixes);
    prefixes.extend(LIBRARY_PREFIXES.split(' '));
    // Which devices a server had is recorded apart.
    let names_devices =
        |name: &str| Vendor::any_chooses_gpus_by(name) || name == "CUDA_DEVICE_ORDER";
    let is_read =
        |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix)) && !names_devices(name);
    // From the end, so that an image's many CUDA_ variables cannot crowd out an engine's.
    let read = all.into_iter().rev().filter(|(name, _)| is_read(name)).take(MAX_VARIABLES);
    read.map(|(name, value)| {
        let shown = shorten(&secrets.redact_variable(&name, &value), MAX_VALUE_BYTES);
        (name, shown)
    })
    .collect()
}
