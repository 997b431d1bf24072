//! Merges a variant's router into `spec.router`, fills in its defaults, and checks it.

use k8s_openapi::api::core::v1::{EnvVar, PodTemplateSpec};

use super::{
    Findings, ROUTER_CONTAINER, templates,
    variants::{VariantPlan, check_env, check_texts, overlaid},
};
use crate::{
    api::{
        spec::{DeviceRequest, Router, RouterKind, Scalar, Span, Stop, SweepSpec, suggestion},
        status::{Layout, RouterChoice},
    },
    engines::RouterPreset,
    protocol::variables::{POLICY, ROUTER_NAMES},
};

const HEALTH_TIMEOUT: Span = Span::seconds(300);
/// The servers hold their GPUs until the router has stopped, and it has nothing to save. One
/// ignores SIGINT while it waits for a replica.
const LONGEST_GRACE: Span = Span::seconds(5);

#[derive(Debug)]
pub struct RouterPlan {
    pub choice: RouterChoice,
    /// None where it runs in gpusweep's own image, or where the sweep names no image at all.
    pub image: Option<String>,
    pub template: PodTemplateSpec,
    pub health_path: String,
    pub health_timeout: Span,
    pub stop: Stop,
    pub(super) env: Vec<EnvVar>,
    /// The variant's fields over those of `spec.router`.
    pub(super) written: Router,
}

impl RouterPlan {
    /// None where the user has written the command.
    pub fn preset(&self) -> Option<&'static RouterPreset> {
        self.choice.kind.preset().filter(|_| self.written.command.is_empty())
    }

    /// Whether it asks the servers to tokenize each prompt.
    pub(super) fn needs_tokens(&self) -> bool {
        let chosen = self.choice.kind.preset().zip(self.choice.policy.as_deref());
        chosen.is_some_and(|(preset, policy)| preset.tokenizing_policies.contains(&policy))
    }
}

/// The router of a variant's candidates, if any of them has one.
pub fn resolve(
    spec: &SweepSpec,
    variant: &VariantPlan,
    layouts: &[Layout],
    findings: &mut Findings,
) -> Option<RouterPlan> {
    let own = variant.written(spec).and_then(|written| written.router.as_ref());
    let own_field = format!("{}.router", variant.field);
    for (layer, field) in [(spec.router.as_ref(), "spec.router"), (own, &own_field)] {
        layer
            .into_iter()
            .for_each(|layer| check_layer(layer, &variant.hardware.devices, field, findings));
    }
    let is_wanted = spec.router.is_some() || own.is_some();
    let is_excluded = |layout: &Layout| {
        spec.exclude
            .iter()
            .any(|entry| entry.matrix.is_empty() && variant.is_named_by(entry, layout))
    };
    if !layouts
        .iter()
        .any(|layout| (is_wanted || layout.is_disaggregated()) && !is_excluded(layout))
    {
        return None;
    }
    let written = merged(spec.router.clone().unwrap_or_default(), own.cloned().unwrap_or_default());
    // The layer that sets a field is the one to name.
    let field = |name: &str, is_own: fn(&Router) -> bool| match own
        .is_some_and(|own| is_own(own) || spec.router.is_none())
    {
        true => format!("{own_field}.{name}"),
        false => format!("spec.router.{name}"),
    };
    let has_command = !written.command.is_empty();
    let by_default =
        has_command.then_some(RouterKind::Custom).or(variant.engine.descriptor().router);
    let Some(kind) = written.kind.or(by_default) else {
        // A preset that has no sides says so for each layout.
        if is_wanted || variant.preset().is_none() {
            let message = format!(
                "needed, since engine `{}` has no router of its own; set vllm or sglang, or write router.command",
                variant.engine
            );
            findings.problem(field("kind", |_| true), message);
        }
        return None;
    };
    let preset = kind.preset();
    let policy_field = field("policy", |own| own.policy.is_some());
    match (preset, &written.policy) {
        (None, _) if !has_command => {
            findings.problem(
                field("command", |own| own.kind.is_some()),
                "needed for a `custom` router",
            );
        }
        (Some(preset), Some(policy)) if !has_command => {
            check_policy(kind, preset, policy, variant, &policy_field, findings);
        }
        (Some(_), Some(_)) if !words(&written).any(|word| word.contains(POLICY)) => {
            let message = format!("has no effect, since router.command does not use $({POLICY})");
            findings.problem(policy_field, message);
        }
        _ => {}
    }
    let flags = written.args.iter().map(Scalar::to_string).filter(|_| !has_command);
    for word in flags {
        let flag = word.split('=').next().unwrap_or_default();
        if RouterPreset::RESERVED_FLAGS.contains(&flag) {
            let message = format!(
                "`{flag}` would override the preset, which takes the policy from router.policy and the addresses from the layout"
            );
            findings.problem(field("args", |own| !own.args.is_empty()), message);
        }
    }

    let default_policy = preset.filter(|_| !has_command).map(|preset| preset.policies[0].into());
    let health = written.health.clone().unwrap_or_default();
    let is_own_program = kind == RouterKind::Simulated && !has_command;
    let shorter = |grace: Span| Span(grace.0.min(LONGEST_GRACE.0));
    let stop = spec.server.stop;
    Some(RouterPlan {
        choice: RouterChoice { kind, policy: written.policy.clone().or(default_policy) },
        image: written.image.clone().or(variant.image.clone().filter(|_| !is_own_program)),
        // Each layer has been checked under its own name.
        template: templates::pod_template(
            written.pod_template.as_ref(),
            ROUTER_CONTAINER,
            "",
            "",
            &mut Findings::default(),
        ),
        health_path: health.path.unwrap_or(preset.map_or("/health", |own| own.health_path).into()),
        health_timeout: health.timeout.unwrap_or(HEALTH_TIMEOUT),
        stop: Stop {
            interrupt_grace: shorter(stop.interrupt_grace),
            terminate_grace: shorter(stop.terminate_grace),
            release_timeout: Span::seconds(0),
            ..stop
        },
        env: written.env.clone(),
        written,
    })
}

pub(super) fn words(router: &Router) -> impl Iterator<Item = String> {
    router.command.iter().chain(&router.args).map(Scalar::to_string)
}

fn merged(base: Router, own: Router) -> Router {
    Router {
        kind: own.kind.or(base.kind),
        policy: own.policy.or(base.policy),
        image: own.image.or(base.image).filter(|image| !image.is_empty()),
        command: if own.command.is_empty() { base.command } else { own.command },
        args: [base.args, own.args].concat(),
        env: overlaid(&base.env, &own.env, |variable| &variable.name),
        health: own.health.or(base.health),
        pod_template: own.pod_template.or(base.pod_template),
    }
}

fn check_layer(router: &Router, devices: &DeviceRequest, field: &str, findings: &mut Findings) {
    check_texts(&router.command, &ROUTER_NAMES, &format!("{field}.command"), findings);
    check_texts(&router.args, &ROUTER_NAMES, &format!("{field}.args"), findings);
    check_env(&router.env, &ROUTER_NAMES, &format!("{field}.env"), findings);
    let template = router.pod_template.as_ref();
    let resource = if devices.is_cores() { "" } else { devices.name() };
    templates::pod_template(
        template,
        ROUTER_CONTAINER,
        resource,
        &format!("{field}.podTemplate"),
        findings,
    );
    if router.policy.as_ref().is_some_and(|policy| policy.contains(char::is_control)) {
        findings.problem(format!("{field}.policy"), "a name cannot hold control characters");
    }
    if router.health.as_ref().and_then(|health| health.timeout).is_some_and(|time| time.0.is_zero())
    {
        findings.problem(format!("{field}.health.timeout"), "must be longer than zero");
    }
}

fn check_policy(
    kind: RouterKind,
    preset: &RouterPreset,
    policy: &str,
    variant: &VariantPlan,
    field: &str,
    findings: &mut Findings,
) {
    let engine = variant.engine.descriptor();
    if let Some((_, why)) = preset.ignored_policies.iter().find(|(name, _)| *name == policy) {
        findings.problem(field, format!("the {kind} router would not apply `{policy}`: {why}"));
    } else if !preset.policies.contains(&policy) {
        let nearest = suggestion(policy, preset.policies.iter().copied());
        findings.problem(field, format!("the {kind} router has no policy `{policy}`; {nearest}"));
    } else if preset.tokenizing_policies.contains(&policy) {
        let needs = "to tokenize prompts for it as vLLM does with --enable-scale-out, and otherwise balances by load";
        if engine.preset.is_some() && !engine.tokenizes_for_routers {
            let name = variant.engine;
            findings.problem(field, format!(
                "the {kind} router would not apply `{policy}`: it needs engine {name} {needs}; use `kind: sglang`"
            ));
        } else if variant.preset().is_none() {
            findings.note(format!("for `{policy}`, the {kind} router needs your server {needs}"));
        }
    }
}
