//! The commented sweep file that `gpusweep init` writes.
//!
//! In it, `# ` starts prose, and a bare `#` starts a setting that works once the `#` is removed.

use serde_json::json;

use super::{emit::to_yaml, expert_layouts, tuning_space};
use crate::{
    api::spec::{DeviceRequest, Engine, SweepSpec, WorkUnit},
    engines::Preset,
};

const USUAL_GPUS_PER_NODE: u32 = 8;
const OBJECTIVE: &str =
    "  # Count only the requests that meet these limits. To find the highest rate that meets them,
  # add `search: {}` beside `slo`, and leave `concurrency` out.
  #objective:
  #  slo: {ttft: 500ms, tpot: 50ms}
";
const TUNED_OBJECTIVE: &str = "  objective:
    # Screens candidates on one replica, and measures this many of the best at full size.
    tune: {finalists: 2}
    # Count only the requests that meet these limits. Without them, large batches win at any latency.
    #slo: {ttft: 500ms, tpot: 50ms}
";

pub struct Starter {
    pub engine: Engine,
    pub model: Option<String>,
    /// From the model's config. Where that is not known, the model's name decides.
    pub has_experts: Option<bool>,
    pub gpus: u32,
    pub resource: String,
    /// By default, the engine's own.
    pub image: Option<String>,
    /// By default, made from the model's.
    pub name: Option<String>,
    /// Whether to write a space to search, in place of a few layouts to run.
    pub tune: bool,
}

/// Quotes the text if YAML needs that.
fn scalar(text: &str) -> String {
    let plain = to_yaml(&text).trim_start_matches("---").trim().to_owned();
    let is_safe = text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.:@".contains(c));
    if is_safe { plain } else { json!(text).to_string() }
}

fn name_from(model: &str) -> Option<String> {
    let last = model.trim_end_matches('/').rsplit('/').next()?.trim_end_matches(".gguf");
    let words: Vec<&str> =
        last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-").to_lowercase();
    Some(name[..name.len().min(40)].trim_end_matches('-').to_owned())
        .filter(|name| !name.is_empty())
}

impl Starter {
    fn on_cores(&self) -> bool {
        DeviceRequest::of_resource(&self.resource).is_cores()
    }

    pub fn text(&self) -> String {
        let name = self.name.clone().or_else(|| name_from(self.model.as_deref()?));
        let name = scalar(&name.unwrap_or(self.engine.to_string()));
        let gpus = self.gpus;
        let resource = match self.resource.as_str() {
            SweepSpec::DEFAULT_RESOURCE => String::new(),
            other => format!("  resource: {}\n", scalar(other)),
        };
        let unit = if self.on_cores() { "cores" } else { "GPUs" };
        let layouts = self.layouts();
        let (axes, server, workload) = (self.axes(&layouts), self.server(), self.workload());
        format!(
            "\
# Check it:        gpusweep plan FILE --check
# On this machine: gpusweep run FILE --out results
# On a cluster:    kubectl apply -f FILE && gpusweep watch {name}
# To use a setting that is commented out, remove its `#`.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: {name}
spec:
  # The {unit} that each trial divides among replicas.
  gpus: {gpus}
{resource}  # The ways to divide them. Remove those in which the model does not fit.
  layouts:
{layouts}{axes}  server:
{server}  workload:
{workload}  # Fresh server starts per candidate. Three or more show how much the figures vary.
  #repeats: 3
  # The most that the sweep may spend.
  #budget: {{gpuHours: {hours}}}
",
            hours = gpus * 4
        )
    }

    fn layouts(&self) -> String {
        let gpus = self.gpus;
        let several_nodes = gpus > USUAL_GPUS_PER_NODE && !self.on_cores();
        let mut text: String = (0..=gpus.trailing_zeros())
            .rev()
            .filter(|power| !several_nodes || 1 << power <= USUAL_GPUS_PER_NODE)
            .map(|power| format!("    - {{tp: {}, replicas: {}}}\n", 1 << power, gpus >> power))
            .collect();
        let can_span = self.engine.descriptor().preset.as_ref().is_none_or(Preset::spans_nodes);
        if several_nodes && can_span && gpus.is_multiple_of(2 * USUAL_GPUS_PER_NODE) {
            let tp = 2 * USUAL_GPUS_PER_NODE;
            text += &format!("    # Each replica over two nodes.\n    #- {{tp: {tp}, nodes: 2}}\n");
        }
        let by_name = || self.model.as_deref().is_some_and(expert_layouts::is_known_by_name);
        if let Some(preset) = &self.engine.descriptor().preset
            && self.has_experts.unwrap_or_else(by_name)
            && !self.on_cores()
        {
            text += &expert_layouts::text(preset, gpus, USUAL_GPUS_PER_NODE);
        }
        if several_nodes {
            text += &format!(
                "  # The replicas are spread over nodes. Give the node size if the cluster has no such node yet.
  #placement: {{gpusPerNode: {USUAL_GPUS_PER_NODE}}}
"
            );
        }
        text
    }

    fn axes(&self, layouts: &str) -> String {
        let about = match self.tune {
            true => {
                "Versions of the model to search. FP8 changes its answers, which `quality` can check."
            }
            false => "Versions of the model to compare. Each is tried in every layout.",
        };
        let variants = format!(
            "  # {about}
  #variants:
  #  - name: BF16
  #  - {{name: FP8, args: [--quantization, fp8]}}
"
        );
        let template = &self.engine.descriptor().init;
        let variants = if template.suggests_fp8 { variants } else { String::new() };
        if self.tune {
            let count = layouts.lines().filter(|line| line.starts_with("    - ")).count();
            return variants + &tuning_space::text(&template.tuning, count, self.on_cores());
        }
        let Some((flag, values)) = template.batch_axis else { return String::new() };
        format!(
            "{variants}  # Settings to try. Each value is tried with every layout and variant.\n  #matrix:\n  #  - {{flag: {flag}, values: {values:?}}}\n"
        )
    }

    fn server(&self) -> String {
        let mut text = format!("    engine: {}\n", self.engine);
        text.extend(self.model.iter().map(|model| format!("    model: {}\n", scalar(model))));
        let descriptor = self.engine.descriptor();
        let template = &descriptor.init;
        let about_image = "    # A cluster needs the image. `gpusweep run` uses the engine that is installed locally.\n";
        let vendor =
            (!self.on_cores()).then(|| DeviceRequest::of_resource(&self.resource).vendor());
        match self.image.as_deref().or((template.image)(vendor)) {
            Some(image) => text += &format!("{about_image}    image: {}\n", scalar(image)),
            None if descriptor.is_simulated => {}
            None => text += &format!("{about_image}    #image: {}\n", template.image_example),
        }
        if descriptor.is_simulated {
            return text;
        }
        let for_tuning =
            if self.tune { (template.tuning.server_lines)(self.on_cores()) } else { &[] };
        let lines = template.server_lines.iter().chain(for_tuning);
        text.extend(lines.map(|line| format!("    {line}\n")));
        text += "    # For a gated model. `gpusweep run` reads HF_TOKEN from its own environment.
    #env:
    #  - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hugging-face, key: token}}}
    # How long a server may take to start, download included.
    health: {timeout: 1h}
";
        if !self.on_cores() {
            text += &format!(
                "    # On a cluster: each pod's share of its node, so that layouts compete fairly.
    #resourcesPerGpu: {{cpu: 8, memory: 64Gi}}
    # Merged into each server's pod. Mount a volume for the weights, or every pod downloads them.
    podTemplate:
      spec:
        tolerations:
          - {{key: {}, operator: Exists, effect: NoSchedule}}
",
                scalar(&self.resource)
            );
        }
        text
    }

    fn workload(&self) -> String {
        if self.engine.descriptor().default_api.descriptor().unit == WorkUnit::Clip {
            return format!(
                "    api: video
    # Clips per point, over all replicas.
    requests: {}
    # Merged into each request. Add what your model needs.
    body:
      prompt: A red kite rises over a beach at dawn.
  # Count only the clips that finish in time.
  #objective:
  #  slo: {{latency: 10m}}
",
                self.gpus * 4
            );
        }
        let (input, output) = if self.on_cores() || self.engine.descriptor().is_simulated {
            (128, 32)
        } else {
            (1024, 256)
        };
        let objective = if self.tune { TUNED_OBJECTIVE } else { OBJECTIVE };
        format!(
            "    api: chat
    # Make these like your traffic: a number, {{min, max}} or {{mean, stddev}}.
    inputTokens: {input}
    outputTokens: {output}
    # Requests in flight over all replicas. Without this, they double until throughput stops growing.
    #concurrency: [{}, {}]
{objective}",
            self.gpus * 4,
            self.gpus * 16
        )
    }
}
