//! The flags that `gpusweep init --tune` proposes for an engine.

pub struct TuningTemplate {
    /// Those that matter most come first. They change an answer no more than rounding does.
    pub axes: &'static [TunedFlag],
    /// These lower the precision, so they are written only as comments.
    pub lossy_axes: &'static [TunedFlag],
    /// Lines of `spec.server` that the axes need, given whether the sweep runs on CPU cores.
    pub server_lines: fn(bool) -> &'static [&'static str],
}

impl TuningTemplate {
    pub(super) const NONE: Self = Self { axes: &[], lossy_axes: &[], server_lines: |_| &[] };
}

pub struct TunedFlag {
    pub flag: &'static str,
    /// As YAML, with a space between each two.
    values: &'static str,
    /// What it does, for a comment.
    pub about: &'static str,
    /// An earlier flag whose value must not be larger than this one's.
    pub at_least: Option<&'static str>,
    pub needs_gpus: bool,
}

impl TunedFlag {
    pub(super) const fn new(flag: &'static str, values: &'static str, about: &'static str) -> Self {
        Self { flag, values, about, at_least: None, needs_gpus: false }
    }

    pub(super) const fn no_less_than(self, flag: &'static str) -> Self {
        Self { at_least: Some(flag), ..self }
    }

    pub(super) const fn on_gpus(self) -> Self {
        Self { needs_gpus: true, ..self }
    }

    pub fn values(&self) -> Vec<&'static str> {
        self.values.split(' ').collect()
    }
}
