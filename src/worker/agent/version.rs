//! Asks a server for its engine's version.

use std::{env, time::Duration};

use serde_json::Value;

use crate::{engines, secrets::KEY_COPY_PREFIX, system::network};

const VERSION_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 4 << 20;

/// None if the server does not say in time.
pub async fn ask(http: &reqwest::Client, port: u16) -> Option<String> {
    let search = async {
        for (route, field) in engines::of_any(|engine| engine.version_routes) {
            let reply = get_json(http, &format!("http://{}{route}", network::loopback(port))).await;
            if let Some(version) = reply.as_ref().and_then(|reply| reply[field].as_str()) {
                return Some(version.to_owned());
            }
        }
        None
    };
    tokio::time::timeout(VERSION_TIMEOUT, search).await.ok().flatten()
}

async fn get_json(http: &reqwest::Client, url: &str) -> Option<Value> {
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
