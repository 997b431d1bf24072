//! Fits the agent's configuration to what only its own pod can know.

use std::{env, fs, path::Path};

use rustix::fs::{Access, access};

use crate::{
    protocol::{AgentConfig, POD_IP_VARIABLE, variables},
    system::network,
};

/// The variables that hold an address of the pod network.
pub const ADDRESSES: [&str; 3] = [variables::HOST, variables::LEADER, variables::ADDRESS];

/// Changes nothing outside a pod.
pub fn adapt(config: &mut AgentConfig) {
    if env::var_os(POD_IP_VARIABLE).is_none() {
        return;
    }
    if network::is_ipv6() {
        config.variables.insert(variables::HOST.into(), network::every_address().to_string());
        config
            .variables
            .entry(variables::LEADER.into())
            .and_modify(|own| *own = network::loopback(0).ip().to_string());
        config.bracket_addresses(&ADDRESSES);
    }
    if let Some(home) = home_for_an_unknown_user() {
        config.variables.insert("HOME".into(), home);
        // PyTorch names a cache after the user, and fails for one that /etc/passwd lacks.
        config
            .variables
            .extend(env::var_os("USER").is_none().then(|| ("USER".into(), "gpusweep".into())));
    }
}

/// OpenShift runs an image as a user that it does not know, whose home is then `/`. Engines write
/// their caches under the home, so it gets one on the volume that has the agent.
fn home_for_an_unknown_user() -> Option<String> {
    let has_none = env::var_os("HOME").is_none_or(|home| Path::new(&home) == Path::new("/"));
    if !has_none || access("/", Access::WRITE_OK).is_ok() {
        return None;
    }
    let home = env::current_exe().ok()?.with_file_name("home");
    fs::create_dir_all(&home).ok()?;
    home.into_os_string().into_string().ok()
}
