//! The list of engines, and questions that are put to all of them.

use super::{
    custom, descriptor::Descriptor, llama_cpp, sglang, sglang_diffusion, simulated, trtllm, vllm,
};
use crate::api::spec::Engine;

/// In the order of `Engine`.
pub static ALL: &[&Descriptor] = &[
    &vllm::DESCRIPTOR,
    &sglang::DESCRIPTOR,
    &sglang_diffusion::DESCRIPTOR,
    &trtllm::DESCRIPTOR,
    &llama_cpp::DESCRIPTOR,
    &simulated::DESCRIPTOR,
    &custom::DESCRIPTOR,
];

impl Engine {
    pub fn descriptor(self) -> &'static Descriptor {
        ALL[self as usize]
    }
}

/// One list of every engine, joined and without repeats.
///
/// A custom command may start any engine, so flags, metrics and log lines are recognised by the
/// names of all.
pub fn of_any<T: Copy + PartialEq + 'static>(
    list: impl Fn(&'static Descriptor) -> &'static [T],
) -> Vec<T> {
    let mut joined = Vec::new();
    for item in ALL.iter().flat_map(|engine| list(engine)) {
        if !joined.contains(item) {
            joined.push(*item);
        }
    }
    joined
}

/// The engine whose program a command names before its first flag.
pub fn started_by(command: &[String]) -> Option<&'static Descriptor> {
    command.iter().take_while(|word| !word.starts_with("--")).find_map(|word| {
        let program = word.rsplit('/').next()?;
        ALL.iter().copied().find(|engine| engine.programs.contains(&program))
    })
}

/// Whether some engine reads this environment variable in place of a flag.
pub fn stands_for_a_flag(variable: &str) -> bool {
    ALL.iter().any(|engine| {
        engine.roles.data_parallel_variables.contains(&variable)
            || engine.flags.variable_prefix.is_some_and(|prefix| variable.starts_with(prefix))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_engine_is_listed_in_order() {
        let listed = Vec::from_iter(ALL.iter().map(|descriptor| descriptor.engine));
        assert_eq!(schemars::schema_for!(Engine).get("enum"), Some(&json!(listed)));
    }
}
