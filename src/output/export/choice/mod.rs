//! Which candidate to export, and what whoever deploys it should know.

mod image;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis,
    api::{
        spec::{Objective, Routing, suggestion},
        status::{EngineInfo, Phase, Point, Recommendation, Replica, Results, Trial},
    },
};

pub struct Choice<'a> {
    pub results: &'a Results,
    pub candidate: &'a str,
    /// Its repeats at full size; never empty.
    pub trials: Vec<&'a Trial>,
    /// The recommendations that name it.
    wins: Vec<&'a Recommendation>,
}

impl<'a> Choice<'a> {
    pub fn named(results: &'a Results, name: &str) -> Result<Self, String> {
        let trials: Vec<&Trial> =
            results.full_size_trials().filter(|trial| trial.spec.candidate == name).collect();
        let Some(first) = trials.first() else {
            if results.trials.iter().any(|trial| trial.spec.candidate == name) {
                return Err(format!(
                    "{name} was only screened, on few replicas and with short points, so it cannot be exported; measure it in a sweep without objective.tune, or raise objective.tune.finalists"
                ));
            }
            let all = results.full_size_trials().map(|trial| trial.spec.candidate.as_str());
            let kind = if results.tuning.is_some() { "finalist" } else { "candidate" };
            return Err(unknown(kind, name, all));
        };
        let wins = results.recommendations.iter().filter(|best| best.candidate == name).collect();
        Ok(Self { results, candidate: &first.spec.candidate, trials, wins })
    }

    /// The one candidate that is recommended for this variant and scenario, or for all.
    pub fn recommended(
        results: &'a Results,
        variant: Option<&str>,
        scenario: Option<&str>,
    ) -> Result<Self, String> {
        let variants = results.trials.iter().map(|trial| trial.spec.variant.as_str());
        let points = results.trials.iter().flat_map(|trial| &trial.status.points);
        let scenarios = points.map(|point| point.scenario.as_str());
        if let Some(name) = variant.filter(|name| variants.clone().all(|known| known != *name)) {
            return Err(unknown("variant", name, variants));
        }
        if let Some(name) = scenario.filter(|name| scenarios.clone().all(|known| known != *name)) {
            return Err(unknown("scenario", name, scenarios));
        }
        let is_asked = |own_variant: &str, own_scenario: &str| {
            variant.is_none_or(|name| name == own_variant)
                && scenario.is_none_or(|name| name == own_scenario)
        };
        // A variant that lost to another in one table still has a best candidate of its own.
        let by_variant = variant.and(results.spec.as_ref()).map(|spec| {
            let apart = Objective { across_variants: Some(false), ..spec.objective() };
            analysis::conclude(&Vec::from_iter(&results.trials), &apart).0
        });
        let is_stored =
            results.recommendations.iter().any(|best| is_asked(&best.variant, &best.scenario));
        let all =
            by_variant.as_ref().filter(|_| !is_stored).unwrap_or(&results.recommendations).iter();
        let wins: Vec<_> = all.filter(|best| is_asked(&best.variant, &best.scenario)).collect();
        let Some(first) = wins.first() else {
            let mut misses = results.nearest_misses.iter();
            let why = misses
                .find(|miss| is_asked(&miss.variant, &miss.scenario))
                .map(|miss| &miss.message);
            let skipped = results.trials.iter().find(|trial| {
                variant == Some(&trial.spec.variant) && trial.status.phase == Phase::Skipped
            });
            let why =
                why.or(skipped.map(|trial| &trial.status.message)).unwrap_or(&results.message);
            return Err(format!("nothing is recommended ({why}); name one with --candidate"));
        };
        if wins.iter().any(|best| best.candidate != first.candidate) {
            let options =
                wins.iter().map(|Recommendation { variant, scenario, candidate, .. }| {
                    format!("\n  --variant {variant:?} --scenario {scenario:?} for {candidate}")
                });
            let options: String = options.take(40).collect();
            return Err(format!("several candidates are recommended; choose with{options}"));
        }
        Self::named(results, &first.candidate)
    }

    fn replicas(&self) -> impl Iterator<Item = &'a Replica> + Clone {
        self.trials.iter().flat_map(|trial| &trial.status.replicas)
    }

    fn engines(&self) -> impl Iterator<Item = &'a EngineInfo> {
        self.trials.iter().filter_map(|trial| trial.status.engine.as_ref())
    }

    fn versions(&self) -> Vec<&'a str> {
        let all = self.engines().filter_map(|engine| engine.version.as_deref());
        Vec::from_iter(BTreeSet::from_iter(all))
    }

    /// The engine's variables that came from the shell of one machine and belong in a manifest, and
    /// notes on them. An image brings its own.
    pub fn inherited_variables(
        &self,
        is_declared: impl Fn(&str) -> bool,
    ) -> (BTreeMap<String, String>, Vec<String>) {
        variables::inherited(self.engines().last().filter(|_| !self.ran_in_pods()), is_declared)
    }

    /// Only a pod records its image.
    pub fn ran_in_pods(&self) -> bool {
        self.replicas().any(|replica| replica.image_id.is_some())
    }

    /// `replicas` is how many are exported.
    pub fn notes(&self, replicas: u32) -> Vec<String> {
        let (results, layout) = (self.results, &self.trials[0].spec.layout);
        let mut notes = vec![format!("Candidate {} of sweep {}.", self.candidate, results.sweep)];
        if self.trials.iter().any(|trial| trial.status.simulated) {
            notes.push("SIMULATED: these are not measurements of a real engine.".into());
        }
        if !results.phase.is_finished() {
            notes.push(format!("The sweep is {}, so its answer may change.", results.phase));
        }
        notes.extend(results.tuning.as_ref().map(|tuning| {
            format!(
                "It is a finalist of a search that tried {} of {} candidates, and confirmed {} at full size.",
                tuning.tried, tuning.candidates, tuning.confirmed
            )
        }));
        for best in &self.wins {
            let rate = best.output_tokens_per_second.filter(|_| best.api.counts_tokens());
            let rate = rate.or(best.inputs_per_second);
            let throughput =
                analysis::throughput(best.api, rate.unwrap_or(best.requests_per_second));
            notes.push(format!(
                "Best in scenario {}: {throughput} at {}, over all replicas that were measured.",
                best.scenario, best.load
            ));
            if !best.tied_with.is_empty() {
                notes.push(format!("  Tied with {}.", best.tied_with.join(", ")));
            }
            notes.extend(best.caveats.iter().map(|caveat| format!("  {caveat}")));
        }
        if self.wins.is_empty() {
            notes.push("It is not the recommendation for any scenario.".into());
        }
        let variant = &self.trials[0].spec.variant;
        notes.extend(
            (results.nearest_misses.iter().filter(|miss| miss.variant == *variant))
                .map(|miss| format!("Scenario {}: {}", miss.scenario, miss.message)),
        );
        let failure = self.trials.iter().find_map(|trial| trial.status.failure.as_ref());
        notes.extend(failure.map(|failure| format!("It failed with {failure}")));
        let skipped = self.trials.iter().find(|trial| trial.status.phase == Phase::Skipped);
        notes.extend(skipped.map(|trial| format!("It was skipped: {}", trial.status.message)));
        if self.trials.iter().all(|trial| trial.status.phase != Phase::Succeeded) {
            notes.push("None of its trials succeeded.".into());
        }

        let devices = self.replicas().flat_map(|replica| &replica.devices);
        let models: BTreeSet<&str> = devices.filter_map(|device| device.model.as_deref()).collect();
        if !models.is_empty() {
            notes.push(format!("Measured on {}.", Vec::from_iter(models).join(" and ")));
        }
        let versions = self.versions().join(" and ");
        notes.extend((!versions.is_empty()).then(|| format!("Engine version {versions}.")));
        if replicas > 1 && layout.router.is_none() {
            notes.extend(self.routing());
        }
        notes
    }

    fn routing(&self) -> Option<String> {
        let points = || self.trials.iter().flat_map(|trial| &trial.status.points);
        let routed = |routing| points().any(|point: &Point| point.routing == routing);
        let measured = if routed(Routing::LeastOpen) {
            "sent each request to the replica with the fewest open"
        } else {
            routed(Routing::EqualShares)
                .then_some("gave each replica an equal share of the load")?
        };
        Some(format!(
            "The measurement {measured}. A plain Service picks a replica for each connection, whatever its load, so expect longer tails unless a least-request proxy or gateway is in front."
        ))
    }

    /// The image by the digest that was measured, or else as written with a note of why.
    pub fn image(&self, written: &str) -> (String, Option<String>) {
        let ran: BTreeSet<&str> = self.replicas().filter_map(|r| r.image_id.as_deref()).collect();
        match self.versions()[..] {
            [version] if ran.is_empty() => {
                let (image, note) = image::image_of(version, written);
                (image, Some(note))
            }
            _ => image::pinned(written, &Vec::from_iter(ran)),
        }
    }

    /// The same for a router that has an image of its own.
    pub fn router_image(&self, written: &str) -> (String, Option<String>) {
        let routers = self.trials.iter().filter_map(|trial| trial.status.router.as_ref());
        let ran: BTreeSet<&str> = routers.filter_map(|router| router.image_id.as_deref()).collect();
        image::pinned(written, &Vec::from_iter(ran))
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!("there is no {kind} `{name}`; {}", suggestion(name, known.collect::<BTreeSet<_>>()))
}
