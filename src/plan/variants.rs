//! Merges each variant into `spec.server` and `spec.workload`, and checks what the user wrote in them.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{EnvVar, PodTemplateSpec, SecretKeySelector, Volume};

use super::{
    CLIENT_CONTAINER, Findings, Scenario,
    hardware::{self, Hardware},
    layouts,
    references::check_text,
    scenarios, templates,
};
use crate::{
    api::{
        spec::{
            ApiKey, Axis, Engine, Exclusion, QualityCheck, Scalar, SweepSpec, Variant, Vendor,
            Workload,
        },
        status::Layout,
    },
    engines::{Preset, Syntax},
    protocol::{API_KEY_VARIABLE, MAX_CONFIG_BYTES, variables::NAMES},
};

/// What all of a sweep's candidates have in common.
#[derive(Debug)]
pub struct Common {
    pub spec: Arc<SweepSpec>,
    pub output: Option<Volume>,
    pub cache: Option<Volume>,
    /// For each `spec.gpus` devices of one machine.
    pub(super) ports_per_trial: u32,
}

/// A variant with everything that it inherits.
#[derive(Clone, Debug)]
pub struct VariantPlan {
    pub name: String,
    /// Where its own settings are, for messages.
    pub field: String,
    pub engine: Engine,
    pub image: Option<String>,
    pub model: Option<String>,
    /// Variants that run on the same hardware share one value.
    pub hardware: Arc<Hardware>,
    pub scenarios: Vec<Scenario>,
    pub client_template: PodTemplateSpec,
    pub(super) command: Vec<Scalar>,
    pub(super) args: Vec<Scalar>,
    pub(super) env: Vec<EnvVar>,
    pub(super) matrix: Vec<Axis>,
    pub(super) workload: Workload,
    quality: Option<QualityCheck>,
}

impl VariantPlan {
    pub(super) fn syntax(&self) -> &'static Syntax {
        Syntax::of(self.engine, &Vec::from_iter(self.command.iter().map(Scalar::to_string)))
    }

    /// None where the user has written the command.
    pub fn preset(&self) -> Option<&'static Preset> {
        self.engine.descriptor().preset.as_ref().filter(|_| self.command.is_empty())
    }

    /// The variant without what it inherits; none for the default one.
    pub(super) fn written<'a>(&self, spec: &'a SweepSpec) -> Option<&'a Variant> {
        spec.variants.iter().find(|variant| variant.name == self.name)
    }

    /// Whether an exclusion covers those of its candidates in this layout that have the exclusion's matrix values.
    pub(super) fn is_named_by(&self, exclusion: &Exclusion, layout: &Layout) -> bool {
        exclusion.layout.as_ref().is_none_or(|name| *name == layout.name)
            && exclusion.variant.as_ref().is_none_or(|name| *name == self.name)
    }

    /// Each scenario, or in place of one with a mix, each of its classes.
    pub fn classes(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().flat_map(Scenario::classes)
    }

    /// What its preset adds if every scenario asks for embeddings.
    pub(super) fn embedding_arguments(&self) -> Vec<String> {
        let shapes = || self.classes().map(|class| &class.shape);
        if self.preset().is_none() || !shapes().all(|shape| shape.api.counts_inputs()) {
            return Vec::new();
        }
        let synthetic = shapes().filter(|shape| shape.prompt_file.is_none());
        let longest = synthetic.map(|shape| shape.input_tokens.nearly_longest()).max();
        let line = (self.engine.descriptor().embedding_arguments)(longest);
        line.split_whitespace().map(Into::into).collect()
    }

    pub fn runs_a_command(&self) -> bool {
        self.scenarios.iter().any(|scenario| scenario.shape.api.descriptor().runs_program)
            || self.quality.as_ref().is_some_and(|quality| !quality.command.is_empty())
    }

    /// The clients' image, where it is not gpusweep's own.
    pub fn client_image(&self) -> Option<String> {
        let of_quality = self.quality.as_ref().and_then(|quality| quality.image.clone());
        of_quality
            .or(self.workload.image.clone())
            .or(self.image.clone())
            .filter(|_| self.runs_a_command())
    }

    pub fn api_key_secret(&self) -> Option<&SecretKeySelector> {
        self.workload.api_key.as_ref()?.secret_key_ref.as_ref()
    }

    /// The variable in which the clients find the API key.
    pub fn api_key_variable(&self) -> Option<String> {
        self.workload
            .api_key
            .as_ref()
            .map(|ApiKey { env, .. }| env.clone().unwrap_or(API_KEY_VARIABLE.into()))
    }
}

pub fn common(spec: &Arc<SweepSpec>, findings: &mut Findings) -> Common {
    let server = &spec.server;
    check_texts(&server.command, &NAMES, "spec.server.command", findings);
    check_texts(&server.args, &NAMES, "spec.server.args", findings);
    check_env(&server.env, &NAMES, "spec.server.env", findings);
    check_matrix(&spec.matrix, "spec.matrix", findings);
    for (index, layout) in spec.layouts.iter().enumerate() {
        check_texts(&layout.args, &NAMES, &format!("spec.layouts[{index}].args"), findings);
        for (role, side) in layouts::sides(layout) {
            let field = format!("spec.layouts[{index}].{role}");
            check_texts(&side.args, &NAMES, &format!("{field}.args"), findings);
            check_env(&side.env, &NAMES, &format!("{field}.env"), findings);
        }
    }
    check_workload(&spec.workload, spec, "spec.workload", findings);
    for (field, span) in [
        ("spec.server.health.timeout", server.health.timeout),
        ("spec.placement.timeout", spec.placement.timeout),
        ("spec.placement.partialTimeout", spec.placement.partial_timeout),
    ] {
        if span.0.is_zero() {
            findings.problem(field, "must be longer than zero");
        }
    }
    Common {
        spec: spec.clone(),
        output: templates::output_volume(spec, findings),
        cache: templates::cache_volume(spec, findings),
        ports_per_trial: 0,
    }
}

pub fn resolve(spec: &SweepSpec, findings: &mut Findings) -> Vec<Arc<VariantPlan>> {
    let hardware = hardware::resolve(spec, findings);
    if spec.variants.is_empty() {
        let default = Variant { name: "default".into(), ..Variant::default() };
        return vec![Arc::new(inherit(spec, &hardware[0], &default, "spec.server", findings))];
    }
    findings.unique("spec.variants", spec.variants.iter().map(|variant| variant.name.as_str()));
    let variants = spec.variants.iter().enumerate();
    variants
        .map(|(index, variant)| {
            Arc::new(inherit(
                spec,
                &hardware[index],
                variant,
                &format!("spec.variants[{index}]"),
                findings,
            ))
        })
        .collect()
}

fn inherit(
    spec: &SweepSpec,
    hardware: &Arc<Hardware>,
    variant: &Variant,
    field: &str,
    findings: &mut Findings,
) -> VariantPlan {
    check_texts(&variant.command, &NAMES, &format!("{field}.command"), findings);
    check_texts(&variant.args, &NAMES, &format!("{field}.args"), findings);
    check_env(&variant.env, &NAMES, &format!("{field}.env"), findings);
    check_matrix(&variant.matrix, &format!("{field}.matrix"), findings);
    let overlay = variant.workload.clone().unwrap_or_default();
    check_workload(&overlay, spec, &format!("{field}.workload"), findings);

    let server = &spec.server;
    let engine = variant.engine.unwrap_or(server.engine);
    let command = if variant.command.is_empty() { &server.command } else { &variant.command };
    let model =
        variant.model.clone().or_else(|| server.model.clone()).filter(|model| !model.is_empty());
    let descriptor = engine.descriptor();
    if command.is_empty() && descriptor.preset.is_none() {
        let message = format!("needed for engine `{engine}`; or set an engine that has a preset");
        findings.problem(format!("{field}.command"), message);
    } else if command.is_empty() && descriptor.needs_model() && model.is_none() {
        findings.problem(format!("{field}.model"), format!("needed for engine `{engine}`"));
    }
    let workload = spec.workload.overlaid(&overlay);
    let scenarios = scenarios::resolve(&workload, engine, &spec.objective(), findings);
    if scenarios
        .iter()
        .map(|scenario| serde_json::json!(scenario.shape).to_string().len())
        .sum::<usize>()
        > MAX_CONFIG_BYTES
    {
        findings.problem(
            "spec.workload.body",
            "the bodies of a variant's scenarios may total 100 KiB; refer to large inputs by URI",
        );
    }
    VariantPlan {
        hardware: hardware.clone(),
        name: variant.name.clone(),
        field: field.into(),
        engine,
        image: variant
            .image
            .clone()
            .or_else(|| server.image.clone())
            .filter(|image| !image.is_empty()),
        model,
        scenarios,
        // Each layer has been checked under its own name.
        client_template: templates::pod_template(
            workload.pod_template.as_ref(),
            CLIENT_CONTAINER,
            "",
            "",
            &mut Findings::default(),
        ),
        command: command.clone(),
        args: variant.args.clone(),
        env: overlaid(&server.env, &variant.env, |variable| &variable.name),
        matrix: overlaid(&spec.matrix, &variant.matrix, Axis::key),
        workload,
        quality: spec.quality.clone(),
    }
}

/// `base` with each item of `overlay` replacing the one of the same name, or else added at the end.
pub fn overlaid<T: Clone>(base: &[T], overlay: &[T], name: fn(&T) -> &str) -> Vec<T> {
    let mut items = base.to_vec();
    for item in overlay {
        match items.iter_mut().rfind(|old| name(old) == name(item)) {
            Some(old) => *old = item.clone(),
            None => items.push(item.clone()),
        }
    }
    items
}

fn check_workload(workload: &Workload, spec: &SweepSpec, field: &str, findings: &mut Findings) {
    scenarios::check(workload, field, findings);
    templates::pod_template(
        workload.pod_template.as_ref(),
        CLIENT_CONTAINER,
        &spec.resource,
        &format!("{field}.podTemplate"),
        findings,
    );
}

fn check_matrix(matrix: &[Axis], field: &str, findings: &mut Findings) {
    findings.unique(field, matrix.iter().map(Axis::key));
    for (index, axis) in matrix.iter().enumerate() {
        let values: Vec<String> = axis.values.iter().map(Scalar::to_string).collect();
        findings.unique(&format!("{field}[{index}].values"), values.iter().map(String::as_str));
        check_texts(&axis.values, &NAMES, &format!("{field}[{index}].values"), findings);
        if let Some(name) = &axis.env {
            check_variable_name(name, &format!("{field}[{index}].env"), findings);
        }
    }
}

pub fn check_env(env: &[EnvVar], known: &[&str], field: &str, findings: &mut Findings) {
    findings.unique(field, env.iter().map(|variable| variable.name.as_str()));
    for (index, variable) in env.iter().enumerate() {
        check_variable_name(&variable.name, &format!("{field}[{index}].name"), findings);
        if let Some(value) = &variable.value {
            check_text(value, known, &format!("{field}[{index}].value"), findings);
            if value.contains(&format!("$({})", variable.name)) {
                findings.note(format!("$({0}) in the value of {0} stays as it is: as in Kubernetes, only variables declared earlier are expanded", variable.name));
            }
            if variable.value_from.is_some() {
                findings
                    .problem(format!("{field}[{index}]"), "set only one of value and valueFrom");
            }
        }
    }
}

fn check_variable_name(name: &str, field: &str, findings: &mut Findings) {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'=') {
        findings.problem(field, format!("`{name}` is not a name for a variable"));
    } else if name.starts_with("SWEEP_") {
        findings.problem(field, "gpusweep sets the SWEEP_ variables");
    } else if Vendor::any_chooses_gpus_by(name) {
        findings.problem(
            field,
            "the layout chooses each replica's GPUs; on one machine, narrow them with --devices",
        );
    }
}

pub fn check_texts(texts: &[Scalar], known: &[&str], field: &str, findings: &mut Findings) {
    for (index, text) in texts.iter().enumerate() {
        check_text(&text.to_string(), known, &format!("{field}[{index}]"), findings);
    }
}
