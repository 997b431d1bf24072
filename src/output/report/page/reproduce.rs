//! What is needed to run the sweep again, and to know what its figures mean.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    api::{
        spec::{Routing, SweepSpec},
        status::{GpuDevice, Results},
    },
    output::report::{
        document::{Block, name, prose},
        units,
    },
    plan::file::to_yaml,
};

pub fn section(results: &Results) -> Vec<Block> {
    let replicas = results.trials.iter().flat_map(|trial| &trial.status.replicas);
    let devices = replicas.clone().flat_map(|replica| &replica.devices);
    let points = results.trials.iter().flat_map(|trial| &trial.status.points);
    let routing = |routing: Routing| match routing {
        Routing::EqualShares => "an equal share to each replica".to_owned(),
        Routing::LeastOpen => "to the replica with the fewest open requests".to_owned(),
    };
    let engines = results.trials.iter().filter_map(|trial| trial.status.engine.as_ref());
    let variables = engines.clone().flat_map(|engine| &engine.variables);
    let inputs = results.trials.iter().filter_map(|trial| trial.status.inputs.as_ref());
    let digests = inputs.flat_map(|inputs| &inputs.digests);
    let images: BTreeSet<String> =
        replicas.clone().filter_map(|replica| replica.image_id.clone()).collect();
    // The kubelet names the image of every server that it has run.
    let ran_without_image = images.is_empty() && replicas.clone().next().is_some();
    let none = ran_without_image.then(|| "none: one machine runs the engine that it has".into());
    let facts: [(&str, BTreeSet<String>); 10] = [
        ("gpusweep", results.gpusweep_version.iter().cloned().collect()),
        ("Engine version", engines.filter_map(|engine| engine.version.clone()).collect()),
        ("Engine variables", variables.map(|(name, value)| format!("{name}={value}")).collect()),
        ("Files", digests.map(|(path, digest)| format!("{path} {digest}")).collect()),
        ("Images", images.into_iter().chain(none).collect()),
        ("GPUs", devices.clone().filter_map(model).collect()),
        ("Driver", devices.filter_map(|device| device.driver.clone()).collect()),
        ("Nodes", replicas.filter_map(|replica| replica.node.clone()).collect()),
        ("Seed", results.spec.iter().flat_map(seeds).map(|seed| seed.to_string()).collect()),
        ("Routing", points.map(|point| routing(point.routing)).collect()),
    ];
    let mut blocks = Vec::from_iter(Block::table(facts.map(|(what, values)| {
        let values = Vec::from_iter(values).join("; ");
        [
            name("", what.to_owned()),
            prose("", if values.is_empty() { "not recorded".into() } else { values }),
        ]
    })));

    blocks.push(Block::Heading("The sweep".into()));
    match &results.spec {
        _ if let Some(url) = &results.url => blocks.push(Block::Text(format!(
            "gpusweep bench measured the server that was running at {url}. The spec in results.json says what it was sent."
        ))),
        Some(spec) => {
            let file = to_yaml(&json!({
                "apiVersion": "gpusweep.dev/v1alpha1",
                "kind": "InferenceSweep",
                "metadata": {"name": results.sweep},
                "spec": spec,
            }));
            let secrets = if file.contains("[secret") { " Fill in each [secret] first." } else { "" };
            let image = if ran_without_image && file.contains(" image: ") {
                " Its image was not used: the engine that ran is the one above."
            } else {
                ""
            };
            let text = format!("Save this for gpusweep run or kubectl apply.{secrets}{image}");
            // Not `Block::code`, which would cut a long prompt short.
            let lines = file.lines().skip(1).map(|line| line.replace(char::is_control, " "));
            blocks.extend([Block::Text(text), Block::Code(lines.collect())]);
        }
        None => blocks.push(Block::Text(
            "These results do not hold their spec. Running the sweep into the same folder adds it, and measures nothing again.".into(),
        )),
    }
    blocks.push(Block::Heading("Definitions".into()));
    blocks.extend(definitions(results));
    blocks
}

fn model(device: &GpuDevice) -> Option<String> {
    let memory = device.memory_bytes.map(|bytes| format!(", {}", units::gibibytes(bytes as f64)));
    let power = device.power_limit_watts.map(|watts| format!(", limited to {watts:.0} W"));
    Some([device.model.clone()?, memory.unwrap_or_default(), power.unwrap_or_default()].concat())
}

fn seeds(spec: &SweepSpec) -> Vec<u32> {
    let overlays = spec.variants.iter().map(|variant| variant.workload.clone().unwrap_or_default());
    let overlays = overlays.chain(spec.variants.is_empty().then(Default::default));
    let seeds = overlays.map(|overlay| spec.workload.overlaid(&overlay)).flat_map(|workload| {
        let seeds = workload.scenarios.iter().map(|scenario| scenario.traffic.seed);
        let seeds = seeds.chain(workload.scenarios.is_empty().then_some(None));
        seeds.map(|seed| seed.or(workload.traffic.seed).unwrap_or(0)).collect::<Vec<_>>()
    });
    seeds.collect()
}

fn definitions(results: &Results) -> Option<Block> {
    let points = results.trials.iter().flat_map(|trial| &trial.status.points);
    let text = points.clone().any(|point| point.api.descriptor().streams_tokens);
    let slo = points.clone().any(|point| point.slo.is_some());
    let energy = points.clone().any(|point| point.energy_joules.is_some());
    let all = [
        (
            true,
            "Candidate",
            "A variant in one layout, with one value of each matrix axis. Layout tp4x2 is two replicas at tensor-parallel size 4.",
        ),
        (
            results.tuning.is_some(),
            "Stage",
            "Screen and refine trials have few replicas and short points, and only choose the finalists. A confirm trial measures a finalist at full size, and only it is ranked.",
        ),
        (
            true,
            "Throughput",
            "Successful requests, or for text their output tokens and for embeddings their inputs, over the time from the first request to the last reply.",
        ),
        (
            slo,
            "Goodput",
            "Requests per second that met every limit of the SLO; a failed request is a miss. Under a search, the highest arrival rate that met the SLO, times the share of requests within it.",
        ),
        (
            text,
            "TTFT",
            "Time to first token: until the first chunk with text, reasoning or a tool call.",
        ),
        (
            text,
            "TPOT",
            "Time per output token: (last chunk − first chunk) / (tokens − 1), one sample for each request.",
        ),
        (
            true,
            "Latency",
            "Until a reply's last chunk; for video, until the poll that shows the job completed.",
        ),
        (
            energy,
            "Energy",
            "What the trial's GPUs drew during a point, by NVML. The host is not included.",
        ),
        (
            true,
            "95% interval",
            "Across restarts, it comes from repeats on freshly started servers. Within the run, it comes from one start, and leaves out how much starts differ. In a ranking it is a share of the best candidate's score.",
        ),
        (
            true,
            "Tied",
            "The data cannot separate the candidate from the best, or it is within objective.tieMargin of it.",
        ),
        (
            true,
            "Valid",
            "The load was delivered as asked and its figures can be trusted. Only valid points of trials that succeeded are ranked.",
        ),
    ];
    let rows = all.into_iter().filter(|(applies, ..)| *applies);
    Block::table(
        rows.map(|(_, term, meaning)| [name("", term.to_owned()), prose("", meaning.to_owned())]),
    )
}
