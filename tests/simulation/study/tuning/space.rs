//! One seeded space: its candidates, their servers, its workload and its objective.

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;

use super::{
    super::truth::Truth,
    Model, Server,
    choice::{Axes, Flag, GPUS},
    families::{Design, Family, Lengths},
    plan, shape, text,
};
use crate::plan::Plan;

const REQUEST_NOISE: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Throughput,
    /// On the concurrency ladder.
    Slo,
    Search,
}

pub struct Space {
    pub seed: u64,
    pub family: &'static str,
    pub goal: Goal,
    pub axes: Axes,
    /// By index.
    pub servers: Vec<Server>,
    workload: String,
    /// The fields that every way of searching has.
    objective: String,
}

/// From two to five flags, each with some or all of its values.
fn draw_axes(design: &Design, random: &mut Pcg64Mcg) -> Axes {
    let mut chosen = Vec::from_iter(0..design.flags.len());
    chosen[1..].shuffle(random);
    chosen.truncate(random.random_range(2..=5));
    let mut axes = Axes {
        layouts: design.layouts.clone(),
        variants: design.variants.clone(),
        matrix: Vec::new(),
        fixed: Vec::new(),
    };
    for (place, flag) in design.flags.iter().enumerate() {
        let mut flag = flag.clone();
        if !chosen.contains(&place) {
            axes.fixed.push(flag);
            continue;
        }
        for _ in 0..random.random_range(0..=flag.values.len().saturating_sub(3)) {
            flag.values.remove(random.random_range(0..flag.values.len()));
        }
        axes.matrix.push(flag);
    }
    axes
}

impl Space {
    /// With 100 to `largest` candidates, evenly on a logarithmic scale.
    pub fn draw(family: &Family, goal: Goal, seed: u64, largest: usize) -> Self {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let size = 100.0 * (largest as f64 / 100.0).powf(random.random());
        let lengths = Lengths {
            input: random.random_range(400..2500),
            output: random.random_range(150..600),
        };
        let restart_noise = random.random_range(0.01..0.02);
        let (axes, servers) = loop {
            let design = (family.draw)(random, lengths);
            let axes = draw_axes(&design, random);
            let count = axes.count();
            if !(100..=largest).contains(&count) || (count as f64 / size).ln().abs() > 0.25 {
                continue;
            }
            let server = |index| {
                let server = (design.server)(&axes.choice(index));
                let model = Model { request_noise: REQUEST_NOISE, restart_noise, ..server.model };
                Server { model, ..server }
            };
            let servers = Vec::from_iter((0..count).map(server));
            // Nobody writes a space of which nearly all is too large.
            if 3 * servers.iter().filter(|server| server.out_of_memory.is_none()).count() >= count {
                break (axes, servers);
            }
        };
        let (Lengths { input, output }, varies) = (lengths, random.random_bool(1.0 / 3.0));
        let output = match varies {
            true => format!("{{min: {}, max: {}}}", output / 2, 2 * output - output / 2),
            false => output.to_string(),
        };
        let workload = format!("inputTokens: {input}, outputTokens: {output}, seed: {seed}");
        let objective = "acrossVariants: true".into();
        let mut space =
            Self { seed, family: family.name, goal, axes, servers, workload, objective };
        if goal != Goal::Throughput {
            space.objective += &format!(", slo: {{{}}}", space.draw_slo(input, varies, random));
        }
        if goal == Goal::Search {
            space.objective += ", search: {}";
        }
        space
    }

    /// Limits that the candidate with the most throughput breaks at its full batch.
    fn draw_slo(&self, input_tokens: u32, lengths_vary: bool, random: &mut Pcg64Mcg) -> String {
        let requests = self.requests(1000);
        let starting =
            (0..self.servers.len()).filter_map(|index| Some((index, self.full_size(index)?)));
        let all = Vec::from_iter(starting.map(|(index, model)| {
            let truth = requests.of(model);
            let replicas = self.axes.choice(index).layout.replicas();
            (truth.requests(model.max_batch) * f64::from(replicas), truth, model)
        }));
        let (_, fastest, model) = all.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let least = all.iter().map(|(_, truth, _)| truth.tpot(1)).fold(f64::INFINITY, f64::min);
        let tpot =
            (fastest.tpot(model.max_batch) * random.random_range(0.5..0.95)).max(2.0 * least);
        let ttft = model.prefill_seconds * f64::from(input_tokens) * random.random_range(8.0..20.0);
        let attainment = [0.9, 0.95, 0.99][random.random_range(0..3)];
        let limits = format!("tpot: {:.0}ms, attainment: {attainment}", 1e3 * tpot);
        // With one length, a closed loop's TTFT depends on how its slots happened to start.
        match lengths_vary || self.goal == Goal::Search {
            true => format!("ttft: {:.0}ms, {limits}", 1e3 * ttft.max(0.5)),
            false => limits,
        }
    }

    /// This many of its requests, with its SLO, for any model to serve.
    pub fn requests(&self, count: u64) -> Truth {
        Truth::new(text(1.0, 1), shape(&self.plan_of("gpus: 1", "")), count)
    }

    /// A candidate's replica beside all its others; none if it cannot start.
    pub fn full_size(&self, index: usize) -> Option<Model> {
        let (server, own) = (&self.servers[index], self.axes.choice(index).layout.gpus());
        let neighbours = f64::from(GPUS - own) / f64::from(GPUS);
        server.out_of_memory.is_none().then(|| server.serving(None, neighbours))
    }

    fn plan_of(&self, candidates: &str, objective: &str) -> Plan {
        let Self { workload, objective: common, .. } = self;
        plan(&format!(
            "{candidates}, workload: {{{workload}}}, objective: {{{common}, {objective}}}"
        ))
    }

    /// A sweep of its layouts, with these further fields at the top and in the objective.
    pub fn plan(&self, fields: &str, objective: &str) -> Plan {
        let layouts = Vec::from_iter(self.axes.layouts.iter().map(|layout| layout.written()));
        self.plan_of(
            &format!("gpus: {GPUS}, layouts: [{}], {fields}", layouts.join(", ")),
            objective,
        )
    }

    pub fn tuned_plan(&self) -> Plan {
        let variant = |name: &&str| format!("{{name: {name}, model: org/model-{name}}}");
        let axis =
            |flag: &Flag| format!("{{flag: {}, values: [{}]}}", flag.name, flag.values.join(", "));
        let variants = Vec::from_iter(self.axes.variants.iter().map(variant)).join(", ");
        let matrix = Vec::from_iter(self.axes.matrix.iter().map(axis)).join(", ");
        self.plan(&format!("variants: [{variants}], matrix: [{matrix}]"), "tune: {}")
    }
}
