//! The state machine that both back ends share, and the loop that runs it.

pub mod decide;
pub mod driver;
