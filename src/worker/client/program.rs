//! Runs one of the user's own programs to its end, and leaves none of its processes behind.

use std::{
    collections::BTreeMap,
    os::unix::process::ExitStatusExt,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    protocol::{Window, variables},
    system::{
        log::{Log, Secrets, TAIL_LINES},
        process,
    },
};

pub struct Ended {
    /// As a shell gives it. None if the program ran out of time.
    pub code: Option<i32>,
    pub window: Window,
    /// The last lines of its output.
    pub tail: Vec<String>,
}

/// Fails only if the program cannot be started.
pub async fn run(
    command: &[String],
    variables: &BTreeMap<String, String>,
    timeout: Duration,
    secrets: &Secrets,
) -> Result<Ended, String> {
    let words: Vec<String> = command
        .iter()
        .map(|word| variables::expand(word, |name| variables.get(name).cloned()))
        .collect();
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;

    let log = Arc::new(Log::new(secrets.clone()));
    let spawn = || -> anyhow::Result<_> {
        Ok(process::user_program(program.as_ref(), arguments, &log.capture(None)?)?
            .envs(variables)
            .spawn()?)
    };
    let (started, from) = (Instant::now(), Timestamp::now());
    let mut child = spawn().map_err(|error| format!("cannot start {program}: {error:#}"))?;
    let status = loop {
        match child.try_wait() {
            Ok(None) if started.elapsed() < timeout => {
                tokio::time::sleep(Duration::from_millis(5)).await
            }
            ended => break ended.ok().flatten(),
        }
    };
    let window = Window { from, to: Timestamp::now() };
    // Whatever it leaves behind would go on loading the server.
    process::signal_group(child.id() as i32, rustix::process::Signal::KILL);
    let _ = child.wait();
    log.drain().await;
    let code = status.map(|status| process::shell_code(status.code(), status.signal()));
    Ok(Ended { code, window, tail: log.tail(TAIL_LINES) })
}
