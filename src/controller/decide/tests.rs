//! Placement's deadlines and its memory of nodes, one observation at a time.

use std::time::Duration;

use super::*;
use crate::{
    api::status::{Reason, SweepStatus},
    plan::tests::planned,
};

struct Scene {
    plan: Plan,
    trials: Trials,
    site: Site,
    now: Timestamp,
}

const FULL: &str = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu";

impl Scene {
    fn new(spec: &str, nodes: &[&str]) -> Self {
        let plan = planned(&format!("gpus: 8, server: {{engine: simulated}}, {spec}")).unwrap();
        let new = |planned: &crate::plan::TrialPlan| {
            let trial = Trial {
                name: planned.name.clone(),
                spec: planned.spec(),
                status: Default::default(),
            };
            (planned.name.clone(), Arc::new(trial))
        };
        let nodes = nodes
            .iter()
            .map(|name| ((*name).into(), Node { gpus: 8, ..Node::default() }))
            .collect();
        let (trials, site) = (
            strategy::wanted_trials(&plan, &Trials::new()).iter().map(new).collect(),
            Site { nodes, ..Site::default() },
        );
        let mut scene = Self { plan, trials, site, now: Timestamp::UNIX_EPOCH };
        scene.pass(0, &[]);
        scene
    }

    fn trial(&self, index: usize) -> &TrialStatus {
        &self.trials[&self.plan.trial(index, 0).name].status
    }

    /// After this many seconds, the first active trial's scouts are on these nodes, in these states.
    fn pass(&mut self, seconds: u64, scouts: &[(Option<&str>, State)]) -> Vec<Action> {
        self.now += Duration::from_secs(seconds);
        let active = self.trials.values().find(|trial| trial.status.phase.is_active());
        let worker = |(index, (node, state)): (u32, &(Option<&str>, State))| Worker {
            id: WorkerId {
                trial: active.unwrap().name.clone(),
                attempt: active.unwrap().status.attempt,
                role: Role::Scout,
                index,
            },
            node: node.map(Into::into),
            url: None,
            image_id: None,
            state: state.clone(),
        };
        let observed = Observed {
            workers: (0..).zip(scouts).map(worker).collect(),
            site: self.site.clone(),
            ..Observed::default()
        };
        let decision = decide(Some(&self.plan), &self.trials, &observed, self.now);
        self.trials.extend(
            decision.changes.into_iter().map(|change| (change.trial.name.clone(), change.trial)),
        );
        decision.actions
    }

    /// Lets a trial that is stopping end, and returns where its next attempt may go.
    fn again(&mut self) -> Option<Placement> {
        self.pass(0, &[]);
        self.pass(30, &[]).into_iter().find_map(|action| match action {
            Action::Launch(launch) => Some(launch.placement),
            _ => None,
        })
    }
}

fn waiting(node: Option<&'static str>) -> (Option<&'static str>, State) {
    (node, State::Waiting(if node.is_some() { "pulling" } else { FULL }.into()))
}

#[test]
fn a_trial_that_has_some_of_its_nodes_gives_them_all_up_on_time() {
    let mut scene =
        Scene::new("layouts: [{pp: 8, nodes: 2}], placement: {partialTimeout: 2m}", &["a", "b"]);
    let partial = [waiting(Some("a")), waiting(None)];
    // The deadline runs from the first node that it gets.
    scene.pass(500, &partial);
    assert!(scene.pass(119, &partial).is_empty());
    assert_eq!(scene.trial(0).message, format!("waiting for 1 of its 2 nodes: {FULL}"));
    let actions = scene.pass(2, &partial);
    assert!(matches!(actions[..], [Action::Remove(_), Action::Remove(_)]), "{actions:?}");
    assert!(scene.again().is_some() && scene.trial(0).attempt == 2);
}

#[test]
fn a_time_sliced_node_sets_the_size_only_if_there_is_no_other() {
    let sliced = ("sliced".into(), Node { gpus: 32, gpus_shared: true, gpu_model: None });
    let mut site = Site { nodes: [sliced].into(), ..Site::default() };
    assert_eq!(site.gpus_per_node(&Default::default()), Some(32));
    site.nodes.insert("whole".into(), Node { gpus: 8, ..Node::default() });
    assert_eq!(site.gpus_per_node(&Default::default()), Some(8));
}

#[test]
fn waiting_behind_other_sweeps_counts_only_after_two_days() {
    let mut scene = Scene::new("layouts: [{tp: 8}]", &["a"]);
    scene.site.rivals = true;
    for _ in 0..47 {
        scene.pass(3600, &[waiting(None)]);
    }
    assert_eq!(scene.trial(0).phase, Phase::Placing);
    (0..2).for_each(|_| drop(scene.pass(3600, &[waiting(None)])));
    assert_eq!(scene.trial(0).failure.as_ref().unwrap().reason, Reason::Unschedulable);
}

#[test]
fn a_node_is_offered_to_an_older_sweep_once() {
    let mut scene = Scene::new("layouts: [{tp: 8}]", &["a"]);
    scene.site.older_sweep_waiting = true;
    scene.pass(1, &[waiting(Some("a"))]);
    assert_eq!(scene.trial(0).message, "stopping: leaving a to a trial that has waited longer");
    // It had to wait, so the older sweep took that node, and this is a new chance.
    scene.again();
    scene.pass(60, &[waiting(Some("a"))]);
    assert_eq!(scene.trial(0).phase, Phase::Stopping);
    scene.again();
    scene.pass(1, &[waiting(Some("a"))]);
    scene.pass(600, &[waiting(Some("a"))]);
    assert_eq!(scene.trial(0).message, "preparing a: pulling");
}

#[test]
fn when_every_node_fails_to_set_up_the_sweep_ends_with_the_cause() {
    let mut scene = Scene::new("layouts: [{tp: 8}, {tp: 4}]", &["a", "b"]);
    let mut excluded = Vec::new();
    for node in ["a", "b", "a", "b"] {
        scene.pass(
            1,
            &[(Some(node), State::Ended(Failure::new(Reason::ImagePullFailed, "no such tag")))],
        );
        if let Some(Placement::Anywhere { excluded: nodes, .. }) = scene.again() {
            excluded.push(Vec::from_iter(nodes).join(","));
        }
    }
    // Barring both would turn the cause into "unschedulable".
    assert_eq!(excluded, ["a", "", ""]);
    let status =
        summarize(&scene.plan, &scene.trials, Intent::Run, &SweepStatus::default(), scene.now);
    assert!(
        status.phase.is_finished() && status.message.ends_with("ImagePullFailed: no such tag"),
        "{status:?}"
    );
    assert_eq!(
        (scene.trial(1).phase, status.nodes.unwrap().recently_failed.len()),
        (Phase::Skipped, 2)
    );
}

#[test]
fn a_node_that_keeps_failing_where_others_serve_is_set_aside() {
    let mut scene = Scene::new("layouts: [{tp: 8}, {tp: 4}]", &[]);
    let served = serde_json::json!({
        "phase": "Succeeded", "attempt": 1, "nodes": ["good"], "failure": null,
        "points": [{"scenario": "default", "api": "chat", "load": {}, "attempt": 1, "startedAt": scene.now,
                    "durationSeconds": 1, "requests": {"ok": 1, "failed": 0}, "valid": true}],
    });
    let first = scene.trials.get_mut(&scene.plan.trial(0, 0).name).unwrap();
    Arc::make_mut(first).status = serde_json::from_value(served).unwrap();
    scene.pass(1, &[]);
    let placements = [1, 2].map(|_| {
        scene.pass(1, &[(Some("dirty"), State::Ended(Failure::new(Reason::GpuBusy, "in use")))]);
        scene.again().unwrap()
    });
    let dirty = || ["dirty".to_string()].into();
    assert_eq!(
        placements[0],
        Placement::Anywhere { excluded: Default::default(), avoided: dirty() }
    );
    assert_eq!(placements[1], Placement::Anywhere { excluded: dirty(), avoided: dirty() });

    scene.pass(601, &[waiting(None)]);
    let message = &scene.trial(1).failure.as_ref().unwrap().message;
    assert!(
        message.starts_with("dirty was set aside after GpuBusy: in use; not placed within 10m"),
        "{message}"
    );
}

#[test]
fn a_week_without_an_operator_costs_no_retry_and_only_the_idle_timeout() {
    let mut scene = Scene::new("layouts: [{tp: 8}], budget: {gpuHours: 10}", &["a"]);
    scene.pass(1, &[waiting(Some("a"))]);
    let exit = crate::engines::diagnosis::Exit { code: 75, oom_killed: false };
    let exited = [(Some("a"), State::Ended(exit.of_agent(&[])))];
    scene.pass(7 * 24 * 3600, &exited);
    scene.pass(0, &exited);
    assert!(scene.again().is_some());
    let trial = scene.trial(0);
    assert_eq!((trial.attempt, trial.progress.retries, trial.incidents.len()), (2, 0, 0));
    // Eight GPUs for 30 minutes.
    assert_eq!(trial.gpu_hours.unwrap().total, 4.0);
}

#[test]
fn a_check_of_the_files_that_cannot_run_ends_and_says_so() {
    let mut scene = Scene::new("layouts: [{tp: 8}]", &["a"]);
    let status = &mut Arc::make_mut(scene.trials.values_mut().next().unwrap()).status;
    (status.phase, status.inputs) = (Phase::Succeeded, Some(Default::default()));
    let after = |seconds| {
        let input_check = Some(Duration::from_secs(seconds));
        let observed = Observed { input_check, ..Observed::default() };
        decide(Some(&scene.plan), &scene.trials, &observed, scene.now)
    };
    let (waiting, overdue) = (after(599), after(601));
    assert!(matches!(&waiting.actions[..], [Action::Launch(launch)] if launch.id.attempt == 0));
    assert_eq!((waiting.checks_inputs, overdue.checks_inputs), (true, false));
    let status = &overdue.changes[0].trial.status;
    assert!(status.phase == Phase::Succeeded && status.message.contains("cannot tell"));
}
