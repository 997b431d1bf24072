//! Finds out which engine really runs: its version, and the variables that it was started with.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    time::Duration,
};

use serde_json::Value;

use crate::{api::status::shorten, engines, secrets::KEY_COPY_PREFIX, system::log::Secrets};

const VERSION_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 4 << 20;

/// How the names of the variables begin that the engines' libraries read.
const LIBRARY_PREFIXES: &str =
    "NCCL_ TORCH PYTORCH_ CUDA_ CUBLAS_ FLASHINFER_ TRITON_ OMP_ KMP_ MKL_";
/// These say which devices a server had, which is recorded apart.
const DEVICE_VARIABLES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];
const MAX_VARIABLES: usize = 64;
const MAX_VALUE_BYTES: usize = 300;

/// `declared` has the variables that the agent sets over those that the server inherits.
pub fn variables(
    declared: &HashMap<String, String>,
    secrets: &Secrets,
) -> BTreeMap<String, String> {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let all: BTreeMap<String, String> = inherited.chain(declared.clone()).collect();
    let mut prefixes = engines::of_any(|engine| engine.variable_prefixes);
    prefixes.extend(LIBRARY_PREFIXES.split(' '));
    let is_read = |name: &str| {
        prefixes.iter().any(|prefix| name.starts_with(prefix)) && !DEVICE_VARIABLES.contains(&name)
    };
    // From the end, so that an image's many CUDA_ variables cannot crowd out an engine's.
    let read = all.into_iter().rev().filter(|(name, _)| is_read(name)).take(MAX_VARIABLES);
    read.map(|(name, value)| {
        let shown = shorten(&secrets.redact_variable(&name, &value), MAX_VALUE_BYTES);
        (name, shown)
    })
    .collect()
}

/// None if the server does not say in time.
pub async fn version(http: &reqwest::Client, port: u16) -> Option<String> {
    let search = async {
        for (route, field) in engines::of_any(|engine| engine.version_routes) {
            let reply = ask(http, &format!("http://127.0.0.1:{port}{route}")).await;
            if let Some(version) = reply.as_ref().and_then(|reply| reply[field].as_str()) {
                return Some(version.to_owned());
            }
        }
        None
    };
    tokio::time::timeout(VERSION_TIMEOUT, search).await.ok().flatten()
}

async fn ask(http: &reqwest::Client, url: &str) -> Option<Value> {
    let is_key = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with(KEY_COPY_PREFIX);
    let key =
        env::vars_os().find(|(name, _)| is_key(name)).and_then(|(_, key)| key.into_string().ok());
    let request = key.iter().fold(http.get(url), |request, key| request.bearer_auth(key.trim()));
    let (mut response, mut body) =
        (request.send().await.ok()?.error_for_status().ok()?, Vec::new());
    while let Some(chunk) = response.chunk().await.ok().filter(|_| body.len() < MAX_REPLY_BYTES)? {
        body.extend(chunk);
    }
    serde_json::from_slice(&body).ok()
}
