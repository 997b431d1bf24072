//! Linux processes: starting them, their trees and resources, and what they leave behind.

mod cpu;
pub mod leftovers;
mod resources;
mod spawn;
mod tree;

pub use cpu::CpuMonitor;
pub use resources::{listeners, oom_kills, raise_open_file_limit};
pub use spawn::{end_with_this_thread, environment, is_workers_own, shell_code, user_program};
pub use tree::{
    ProcessInfo, all, become_subreaper, descendants, kill_descendants, own_pid, signal,
    signal_group,
};
