//! Checks the `$(SWEEP_…)` references in an argument or a variable's value.

use super::Findings;
use crate::{api::spec::suggestion, protocol::variables};

pub fn check_text(text: &str, known: &[&str], field: &str, findings: &mut Findings) {
    if text.contains('\0') {
        findings.problem(field, "a process cannot be given a NUL character");
    }
    variables::expand(text, |name| {
        if name.starts_with("SWEEP_") && !known.contains(&name) {
            findings.problem(
                field,
                format!("unknown variable $({name}); {}", suggestion(name, known.iter().copied())),
            );
        }
        None
    });
}
