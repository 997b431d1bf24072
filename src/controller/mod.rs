//! The state machine that both back ends share, and the loop that runs it.

mod action;
mod backend;
mod clock;
pub mod decide;
pub mod driver;
mod forecast;
mod node_history;
mod note;
mod observed;
mod site;
mod sweep_status;
mod worker;

pub use action::{Action, Launch, Placement};
pub use backend::{Backend, LaunchError, WorkerStatus};
pub use note::{Note, Severity};
pub use observed::{Intent, Observed, Refusal};
pub use site::{Node, NodePool, Site};
pub use sweep_status::{refuse, summarize};
pub use worker::{Report, Role, State, Wait, WaitReason, Worker, WorkerId};
