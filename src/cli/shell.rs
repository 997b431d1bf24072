//! Completion in shells, and the names under which kubectl runs us as its plugin.

use std::path::Path;

use clap::Command;
use clap_complete::Shell;

/// How the binary was invoked, going by the name of the link to it.
pub enum InvokedAs {
    Direct,
    /// `kubectl sweep …`
    Plugin,
    /// kubectl is completing `kubectl sweep …`.
    PluginCompletion,
}

impl InvokedAs {
    pub fn detect() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        match Path::new(&program).file_name().and_then(|name| name.to_str()) {
            Some("kubectl-sweep") => Self::Plugin,
            Some("kubectl_complete-sweep") => Self::PluginCompletion,
            _ => Self::Direct,
        }
    }
}

pub fn script(shell: Shell, mut command: Command) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gpusweep", &mut script);
    String::from_utf8_lossy(&script).into()
}

/// The choices for the last of `words`, one per line. With none, kubectl offers files.
pub fn choices(mut root: Command, words: &[String]) -> String {
    root.build();
    let Some((partial, before)) = words.split_last() else { return String::new() };
    let subcommand = before.iter().find_map(|word| root.find_subcommand(word));
    let flags = || subcommand.unwrap_or(&root).get_arguments().filter(|flag| !flag.is_hide_set());
    let awaiting_value = before.last().and_then(|word| {
        let is_named = |flag: &&clap::Arg| {
            flag.get_long().is_some_and(|long| *word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| *word == format!("-{short}"))
        };
        flags()
            .find(is_named)
            .filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
    });
    let all: Vec<String> = match awaiting_value {
        Some(flag) => {
            flag.get_possible_values().iter().map(|value| value.get_name().into()).collect()
        }
        None if partial.starts_with('-') => {
            flags().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect()
        }
        None if subcommand.is_none() => root
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name().into())
            .collect(),
        None => Vec::new(),
    };
    all.into_iter()
        .filter(|choice| choice.starts_with(partial))
        .map(|choice| choice + "\n")
        .collect()
}
