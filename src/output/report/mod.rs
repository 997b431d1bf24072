//! Plans and results as people and programs read them. Pure.

mod classes;
mod comparison;
mod csv;
mod document;
mod issues;
mod loads;
mod page;
mod plan;
mod plan_of_tuning;
mod point;
mod prompt_files;
mod quality;
mod ranking;
mod results;
mod secrets;
mod sides;
mod sizing;
mod summary;
mod text;
mod tuning;
mod turns;
mod units;

pub use comparison::compare;
pub use loads::loads;
pub use page::html;
pub use plan::plan;
pub use point::point;
pub use prompt_files::{FileState, PromptFile};
pub use results::{results, results_schema};
pub use secrets::{with_spec, without_secrets};
pub use summary::{ranking, summary};
pub use text::table;
pub use tuning::TuningProgress;

pub use self::csv::csv;
