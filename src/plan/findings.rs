//! The problems and notes that planning finds in a spec.

use crate::api::spec::Problem;

/// Nobody reads more than this, and each new problem is compared with all earlier ones.
const MAX_PROBLEMS: usize = 100;

/// Collects problems and notes, so that one pass reports them all.
#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
}

impl Findings {
    pub fn problem(&mut self, field: impl Into<String>, message: impl Into<String>) {
        let problem = Problem::new(field, message);
        if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Reports each name of a list that an earlier item already has.
    pub fn unique<'a>(&mut self, list: &str, names: impl IntoIterator<Item = &'a str>) {
        let mut seen = std::collections::HashSet::new();
        for (index, name) in names.into_iter().enumerate() {
            if name.contains(char::is_control) {
                self.problem(format!("{list}[{index}]"), "a name cannot hold control characters");
            } else if !seen.insert(name) {
                self.problem(format!("{list}[{index}]"), format!("`{name}` is listed twice"));
            }
        }
    }
}
