//! Starts programs that end with the worker that started them.

use std::{
    io::PipeWriter,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::Signal;

use crate::{
    protocol::{CONFIG_VARIABLE, OWN_PROGRAM, TOKEN_VARIABLE},
    secrets,
};

/// Has the kernel send the command SIGTERM when the thread that starts it ends, however it ends.
pub fn end_with_this_thread(command: &mut Command) {
    let parent = rustix::process::getpid();
    let ask = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if rustix::process::getppid() == Some(parent) {
            Ok(())
        } else {
            Err(std::io::ErrorKind::Interrupted.into())
        }
    };
    // SAFETY: the closure makes only system calls that are safe between fork and exec.
    unsafe { command.pre_exec(ask) };
}

/// Whether a variable is a worker's own, and not for the programs that it starts.
pub fn is_workers_own(name: &str) -> bool {
    [CONFIG_VARIABLE, TOKEN_VARIABLE].contains(&name) || secrets::is_for_blanking(name)
}

/// A user's program in a process group of its own, writing to `output`, without the worker's own
/// variables, and told to end if the worker is killed.
pub fn user_program(
    program: &Path,
    arguments: &[String],
    output: &PipeWriter,
) -> std::io::Result<Command> {
    let mut command = Command::new(if program == Path::new(OWN_PROGRAM) {
        Path::new("/proc/self/exe")
    } else {
        program
    });
    command.arg0(program).args(arguments);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_workers_own))
    {
        command.env_remove(name);
    }
    end_with_this_thread(&mut command);
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .process_group(0);
    Ok(command)
}

/// The exit code as a shell gives it.
pub fn shell_code(exit: Option<i32>, signal: Option<i32>) -> i32 {
    exit.or(signal.map(|signal| 128 + signal)).unwrap_or(1)
}

/// This process's environment variables, but for those that are not UTF-8.
pub fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}
