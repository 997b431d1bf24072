//! How an engine's flags are spelt, and which of them the checks must know.

/// An engine's command-line syntax.
///
/// Each list has spaces between its flags, and dashes in place of their underscores.
pub struct Flags {
    /// Whether the program is known, so that the spellings that all engines share apply.
    pub is_known: bool,
    /// Whether any unique start of a flag stands for the flag, as in Python's argparse.
    pub accepts_abbreviations: bool,
    /// Each flag's spellings with `|` between them. The first is its name.
    pub aliases: &'static str,
    /// Flags that look like the abbreviation or the negation of another, and are neither.
    pub literal: &'static str,
    /// Switches that are on, or may be, when they are left out.
    pub on_by_default: &'static str,
    /// Flags whose values add up.
    pub repeatable: &'static str,
    /// Switches that take `on` or `off`, and never stand alone.
    pub on_off: &'static str,
    pub negation: Negation,
    pub key_value: KeyValue,
    /// A variable named with this prefix and a flag's name in capitals stands for that flag.
    pub variable_prefix: Option<&'static str>,
    /// Whether the file that `--config` names takes precedence over the flags.
    pub file_overrides_flags: bool,
}

impl Flags {
    pub(super) const DEFAULT: Self = Self {
        is_known: true,
        accepts_abbreviations: false,
        aliases: "",
        literal: "",
        on_by_default: "",
        repeatable: "",
        on_off: "",
        negation: Negation::OnByDefault,
        key_value: KeyValue::None,
        variable_prefix: None,
        file_overrides_flags: false,
    };
}

/// How a switch is turned off.
#[derive(Clone, Copy)]
pub enum Negation {
    /// Only those that are on by default have a `--no-` form.
    OnByDefault,
    /// Every switch has a `--no-` form, but for these.
    AllBut(&'static str),
    /// Those that are on by default take the value `false`.
    FalseValue,
}

/// How one key of a structured setting is set on the command line.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyValue {
    None,
    /// `--flag.key VALUE`, applied after the other flags.
    Dotted,
    /// This flag with `key=VALUE` sets any option, and is applied after the other flags.
    SetFlag(&'static str),
    /// `--flag key=VALUE`, given once for each key.
    AnyFlag,
}

/// The flags that bear on a check, each by its name in `Flags::aliases`.
pub struct FlagRoles {
    /// Set the context length.
    pub context_length: &'static [&'static str],
    /// With one of these, the model's files no longer say how long its context is.
    pub context_overrides: &'static [&'static str],
    /// With one of these, the server drops old tokens, so a reply may pass the context's end.
    pub context_shift: &'static [&'static str],
    /// With one of these, the chat template need not come from the model's folder.
    pub template_sources: &'static [&'static str],
    /// Sizes that multiply the GPUs that TP and PP take, beside `--data-parallel-size`.
    pub gpu_multipliers: &'static [&'static str],
    /// Environment variables that stand for `--data-parallel-size`.
    pub data_parallel_variables: &'static [&'static str],
    /// With one of these on, the data-parallel ranks share the GPUs of TP.
    pub data_parallel_within_tp: &'static [&'static str],
    /// Switches that turn on data-parallel attention, and sizes that do so above 1.
    pub dp_attention_switches: &'static [&'static str],
    pub dp_attention_sizes: &'static [&'static str],
    /// Switches that turn on expert parallelism, and sizes that do so above 1.
    pub expert_parallel: &'static [&'static str],
    /// List each GPU's share of the model, so that a zero leaves a GPU unused.
    pub gpu_shares: &'static [&'static str],
    /// Keep part of the weights in host memory.
    pub weight_offload: &'static [&'static str],
    /// Set the share of a GPU's memory that the weights and the KV cache may take together.
    pub memory_share: &'static [&'static str],
    /// With one of these, that share and the model's files no longer say how much KV cache there is.
    pub cache_overrides: &'static [&'static str],
    /// With one of these, the model that is loaded may not be the one that its folder describes.
    pub model_overrides: &'static [&'static str],
}

impl FlagRoles {
    pub(super) const NONE: Self = Self {
        context_length: &[],
        context_overrides: &[],
        context_shift: &[],
        template_sources: &[],
        gpu_multipliers: &[],
        data_parallel_variables: &[],
        data_parallel_within_tp: &[],
        dp_attention_switches: &[],
        dp_attention_sizes: &[],
        expert_parallel: &[],
        gpu_shares: &[],
        weight_offload: &[],
        memory_share: &[],
        cache_overrides: &[],
        model_overrides: &[],
    };
}

/// What a server is told, once all its arguments, variables and files are combined.
pub trait EffectiveSettings {
    /// The value that holds for the first of these names that is set and not turned off.
    fn value(&self, names: &[&str]) -> Option<&str>;

    /// Whether any of these is set, or any key inside one.
    fn has(&self, names: &[&str]) -> bool;
}
