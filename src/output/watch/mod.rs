//! What `gpusweep watch` prints.

mod printer;
mod view;

pub use printer::Printer;
pub use view::SweepView;
