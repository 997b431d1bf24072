//! Placement's deadlines, its memory of nodes, and the step from one trial to the next, one observation at a time.

use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    api::status::{Ending, Failure, Phase, Reason, Sharing, SweepStatus, TrialStatus},
    controller::*,
    plan::tests::planned,
};

struct Fixture {
    plan: Plan,
    trials: Trials,
    site: Site,
    now: Timestamp,
}

const FULL: &str = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu";

fn site(nodes: std::collections::BTreeMap<String, Node>) -> Site {
    let pool = Arc::new(NodePool { nodes, ..NodePool::default() });
    Site { pools: [("default".into(), pool)].into(), ..Site::default() }
}

fn pool(site: &mut Site) -> &mut NodePool {
    Arc::make_mut(site.pools.get_mut("default").unwrap())
}

impl Fixture {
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
        let (trials, site) =
            (strategy::wanted_trials(&plan, &Trials::new()).iter().map(new).collect(), site(nodes));
        let mut fixture = Self { plan, trials, site, now: Timestamp::UNIX_EPOCH };
        fixture.pass(0, &[]);
        fixture
    }

    fn trial(&self, index: usize) -> &TrialStatus {
        &self.trials[&self.plan.trial(index, 0).name].status
    }

    /// After this many seconds, the first active trial's scouts, or its servers under a queue, are on these nodes, in these states.
    fn pass(&mut self, seconds: u64, scouts: &[(Option<&str>, State)]) -> Vec<Action> {
        self.now += Duration::from_secs(seconds);
        let active = self.trials.values().find(|trial| trial.status.phase.is_active());
        let worker = |(index, (node, state)): (u32, &(Option<&str>, State))| Worker {
            id: WorkerId {
                trial: active.unwrap().name.clone(),
                attempt: active.unwrap().status.attempt,
                role: if self.plan.spec.placement.queue.is_some() {
                    Role::Server
                } else {
                    Role::Scout
                },
                index,
            },
            node: node.map(Into::into),
            url: None,
            image_id: None,
            preemption: None,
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
    (
        node,
        State::Waiting(if node.is_some() {
            Wait::starting("pulling")
        } else {
            Wait { reason: WaitReason::NoRoom, message: FULL.into() }
        }),
    )
}

#[test]
fn a_trial_that_has_some_of_its_nodes_gives_them_all_up_on_time() {
    let mut fixture =
        Fixture::new("layouts: [{pp: 8, nodes: 2}], placement: {partialTimeout: 2m}", &["a", "b"]);
    let partial = [waiting(Some("a")), waiting(None)];
    // The deadline runs from the first node that it gets.
    fixture.pass(500, &partial);
    assert!(fixture.pass(119, &partial).is_empty());
    assert_eq!(fixture.trial(0).message, format!("waiting for 1 of its 2 nodes: {FULL}"));
    let actions = fixture.pass(2, &partial);
    assert!(matches!(actions[..], [Action::Remove(_), Action::Remove(_)]), "{actions:?}");
    assert!(fixture.again().is_some() && fixture.trial(0).attempt == 2);
}

#[test]
fn a_time_sliced_node_sets_the_size_only_if_there_is_no_other() {
    let sliced =
        ("sliced".into(), Node { gpus: 32, sharing: Some(Sharing::TimeSlicing), gpu_model: None });
    let mut site = site([sliced].into());
    assert_eq!(site.gpus_per_node("default", &Default::default()), Some(32));
    pool(&mut site).nodes.insert("whole".into(), Node { gpus: 8, ..Node::default() });
    assert_eq!(site.gpus_per_node("default", &Default::default()), Some(8));
}

#[test]
fn waiting_behind_other_sweeps_counts_only_after_two_days() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}]", &["a"]);
    pool(&mut fixture.site).used_by_others = true;
    for _ in 0..47 {
        fixture.pass(3600, &[waiting(None)]);
    }
    assert_eq!(fixture.trial(0).phase, Phase::Placing);
    (0..2).for_each(|_| drop(fixture.pass(3600, &[waiting(None)])));
    assert_eq!(fixture.trial(0).failure.as_ref().unwrap().reason, Reason::Unschedulable);
}

#[test]
fn a_node_is_offered_to_an_older_sweep_once() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}]", &["a"]);
    pool(&mut fixture.site).older_sweep_waiting = true;
    fixture.pass(1, &[waiting(Some("a"))]);
    assert_eq!(fixture.trial(0).message, "stopping: leaving a to a trial that has waited longer");
    // It had to wait, so the older sweep took that node, and this is a new chance.
    fixture.again();
    fixture.pass(60, &[waiting(Some("a"))]);
    assert_eq!(fixture.trial(0).phase, Phase::Stopping);
    fixture.again();
    fixture.pass(1, &[waiting(Some("a"))]);
    fixture.pass(600, &[waiting(Some("a"))]);
    assert_eq!(fixture.trial(0).message, "preparing a: pulling");
}

#[test]
fn no_other_trial_of_the_sweep_takes_a_node_that_is_offered_to_an_older_sweep() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}, {tp: 4}], parallelism: 2", &["a"]);
    let phases = |fixture: &Fixture| [0, 1].map(|index| fixture.trial(index).phase);
    pool(&mut fixture.site).older_sweep_waiting = true;
    fixture.pass(1, &[waiting(Some("a"))]);
    fixture.pass(0, &[]);
    assert!(fixture.pass(4, &[]).is_empty());
    assert_eq!(phases(&fixture), [Phase::Pending; 2]);
    // The older sweep did not take it, so the first to get it now keeps it.
    fixture.pass(1, &[]);
    fixture.pass(1, &[waiting(Some("a"))]);
    assert_eq!(phases(&fixture), [Phase::Placing; 2]);
}

#[test]
fn when_every_node_fails_to_set_up_the_sweep_ends_with_the_cause() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}, {tp: 4}]", &["a", "b"]);
    let mut excluded = Vec::new();
    for node in ["a", "b", "a", "b"] {
        fixture.pass(
            1,
            &[(Some(node), State::Ended(Failure::new(Reason::ImagePullFailed, "no such tag")))],
        );
        if let Some(Placement::Anywhere { excluded: nodes, .. }) = fixture.again() {
            excluded.push(Vec::from_iter(nodes).join(","));
        }
    }
    // Barring both would turn the cause into "unschedulable".
    assert_eq!(excluded, ["a", "", ""]);
    let status = summarize(
        &fixture.plan,
        &fixture.trials,
        Intent::Run,
        &SweepStatus::default(),
        fixture.now,
    );
    assert!(
        status.phase.is_finished() && status.message.ends_with("ImagePullFailed: no such tag"),
        "{status:?}"
    );
    assert_eq!(
        (fixture.trial(1).phase, status.nodes.unwrap().recently_failed.len()),
        (Phase::Skipped, 2)
    );
}

#[test]
fn a_node_that_keeps_failing_where_others_serve_is_set_aside() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}, {tp: 4}]", &[]);
    let served = serde_json::json!({
        "phase": "Succeeded", "attempt": 1, "nodes": ["good"], "failure": null,
        "points": [{"scenario": "default", "api": "chat", "load": {}, "attempt": 1, "startedAt": fixture.now,
                    "durationSeconds": 1, "requests": {"ok": 1, "failed": 0}, "valid": true}],
    });
    let first = fixture.trials.get_mut(&fixture.plan.trial(0, 0).name).unwrap();
    Arc::make_mut(first).status = serde_json::from_value(served).unwrap();
    fixture.pass(1, &[]);
    let placements = [1, 2].map(|_| {
        fixture.pass(1, &[(Some("dirty"), State::Ended(Failure::new(Reason::GpuBusy, "in use")))]);
        fixture.again().unwrap()
    });
    let dirty = || ["dirty".to_string()].into();
    assert_eq!(
        placements[0],
        Placement::Anywhere { excluded: Default::default(), avoided: dirty() }
    );
    assert_eq!(placements[1], Placement::Anywhere { excluded: dirty(), avoided: dirty() });

    fixture.pass(601, &[waiting(None)]);
    let message = &fixture.trial(1).failure.as_ref().unwrap().message;
    assert!(
        message.starts_with("dirty was set aside after GpuBusy: in use; not placed within 10m"),
        "{message}"
    );
}

#[test]
fn a_week_without_an_operator_costs_no_retry_and_only_the_idle_timeout() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}], budget: {gpuHours: 10}", &["a"]);
    fixture.pass(1, &[waiting(Some("a"))]);
    let exit = crate::engines::diagnosis::Exit { code: 75, oom_killed: false };
    let exited = [(Some("a"), State::Ended(exit.of_agent(&[])))];
    fixture.pass(7 * 24 * 3600, &exited);
    fixture.pass(0, &exited);
    assert!(fixture.again().is_some());
    let trial = fixture.trial(0);
    assert_eq!((trial.attempt, trial.progress.retries, trial.incidents.len()), (2, 0, 0));
    // Eight GPUs for 30 minutes.
    assert_eq!(trial.gpu_hours.unwrap().total, 4.0);
}

#[test]
fn a_check_of_the_files_that_cannot_run_ends_and_says_so() {
    let mut fixture = Fixture::new("layouts: [{tp: 8}]", &["a"]);
    let status = &mut Arc::make_mut(fixture.trials.values_mut().next().unwrap()).status;
    (status.phase, status.inputs) = (Phase::Succeeded, Some(Default::default()));
    let after = |seconds| {
        let input_check = Some(Duration::from_secs(seconds));
        let observed = Observed { input_check, ..Observed::default() };
        decide(Some(&fixture.plan), &fixture.trials, &observed, fixture.now)
    };
    let (waiting, overdue) = (after(599), after(601));
    assert!(matches!(&waiting.actions[..], [Action::Launch(launch)] if launch.id.attempt == 0));
    assert_eq!((waiting.checks_inputs, overdue.checks_inputs), (true, false));
    let status = &overdue.changes[0].trial.status;
    assert!(status.phase == Phase::Succeeded && status.message.contains("cannot tell"));
}

fn unscheduled(reason: WaitReason) -> [(Option<&'static str>, State); 1] {
    [(None, State::Waiting(Wait { reason, message: "why".into() }))]
}

const IN_KUEUE: &str = "layouts: [{tp: 8}], placement: {queue: {kind: kueue, name: q}}";

#[test]
fn time_in_a_queue_counts_towards_neither_the_timeout_nor_the_gpu_hours() {
    let mut fixture = Fixture::new(&format!("{IN_KUEUE}, budget: {{gpuHours: 1}}"), &["a"]);
    fixture.pass(3000, &unscheduled(WaitReason::Queued));
    fixture.pass(13 * 24 * 3600, &unscheduled(WaitReason::Queued));
    assert_eq!(fixture.trial(0).message, "waiting in Kueue queue q: why");
    // The 3,000 s before the queue still count.
    fixture.pass(0, &unscheduled(WaitReason::Refused));
    fixture.pass(599, &unscheduled(WaitReason::Refused));
    assert_eq!(
        (fixture.trial(0).phase, fixture.trial(0).gpu_hours.unwrap().total),
        (Phase::Placing, 0.0)
    );
    fixture.pass(2, &unscheduled(WaitReason::Refused));
    assert_eq!(fixture.trial(0).failure.as_ref().unwrap().reason, Reason::Unschedulable);
}

#[test]
fn a_trial_leaves_a_queue_that_is_edited_or_whose_scheduler_has_no_node_for_it() {
    let mut fixture = Fixture::new(IN_KUEUE, &[]);
    let edited = planned(
        "gpus: 8, server: {engine: simulated}, layouts: [{tp: 8}], placement: {queue: {kind: kai, name: q}}",
    );
    fixture.plan = edited.unwrap();
    pool(&mut fixture.site).is_known = true;
    fixture.pass(1, &unscheduled(WaitReason::Queued));
    assert!(fixture.again().is_some() && fixture.trial(0).attempt == 2);
    fixture.pass(3601, &unscheduled(WaitReason::QueuedForNodes));
    assert_eq!(fixture.trial(0).failure.as_ref().unwrap().reason, Reason::Unschedulable);
}

#[test]
fn a_queued_trial_ends_when_its_last_node_is_set_aside_or_after_two_weeks() {
    let mut fixture = Fixture::new(&IN_KUEUE.replace("{tp: 8}", "{tp: 8}, {tp: 4}"), &["a"]);
    pool(&mut fixture.site).is_known = true;
    fixture.pass(1, &[(Some("a"), State::Ended(Failure::new(Reason::GpuFault, "XID 79")))]);
    fixture.again();
    fixture.pass(601, &unscheduled(WaitReason::QueuedForNodes));
    assert!(fixture.trial(1).failure.as_ref().unwrap().message.starts_with("a was set aside"));

    let mut fixture = Fixture::new(IN_KUEUE, &["a"]);
    for seconds in [0, 15 * 24 * 3600] {
        fixture.pass(seconds, &unscheduled(WaitReason::QueuedForNodes));
    }
    assert!(fixture.trial(0).failure.as_ref().unwrap().message.contains("did not admit it within"));
}

#[test]
fn a_queue_allows_more_retries_only_for_lost_pods() {
    for (reason, attempts) in [(Reason::Evicted, 21), (Reason::ImagePullFailed, 4)] {
        let mut fixture = Fixture::new(IN_KUEUE, &["a"]);
        while fixture.trial(0).failure.is_none() {
            fixture.pass(1, &[(Some("a"), State::Ended(Failure::new(reason, "again")))]);
            fixture.again();
            fixture.pass(30, &[]);
        }
        assert_eq!(fixture.trial(0).attempt, attempts);
    }
}

#[test]
fn a_trial_that_kueue_puts_beside_another_asks_again_without_that_node() {
    let mut fixture = Fixture::new(IN_KUEUE, &["a", "b"]);
    pool(&mut fixture.site).occupied.insert("a".into());
    fixture.pass(31, &unscheduled(WaitReason::NoRoom));
    assert!(
        matches!(fixture.again(), Some(Placement::Anywhere { excluded, .. }) if excluded == ["a".into()].into())
    );
}

#[test]
fn a_faulty_gpu_moves_the_trial_and_its_node_is_named_only_while_it_is_there() {
    let faulty = |node| [(Some(node), State::Ended(Failure::new(Reason::GpuFault, "XID 79")))];
    let barred = |remove: bool| {
        let mut fixture = Fixture::new("layouts: [{tp: 8}]", &["a", "b"]);
        pool(&mut fixture.site).is_known = true;
        fixture.pass(1, &faulty("a"));
        pool(&mut fixture.site).schedulable.extend((!remove).then(|| "a".into()));
        let placement = fixture.again().unwrap();
        fixture.pass(1, &faulty("b"));
        assert_eq!(fixture.trial(0).failure.as_ref().unwrap().reason, Reason::GpuFault);
        placement != Placement::default()
    };
    assert!(barred(false) && !barred(true));
}

#[test]
fn a_queued_server_that_is_told_to_terminate_waits_a_moment_for_its_pod_to_say_why() {
    use crate::protocol::{AgentPhase, AgentReport};
    let queued = "layouts: [{tp: 8}], placement: {queue: {kind: kueue, name: team}}";
    let mut fixture = Fixture::new(queued, &["a"]);
    let report = AgentReport { phase: AgentPhase::Stopping, ..AgentReport::default() };
    let stopping = [(Some("a"), State::Answered(Report::Agent(report.into())))];
    fixture.pass(1, &stopping);
    assert!(fixture.trial(0).incidents.is_empty());
    fixture.pass(2, &stopping);
    assert_eq!(fixture.trial(0).incidents[0].reason, Reason::Evicted);
}

impl Fixture {
    /// The first of two trials is stopping on node `a`.
    fn stopping(ending: Ending) -> Self {
        let mut fixture = Self::new("layouts: [{tp: 8}, {tp: 4}]", &["a"]);
        let name = &fixture.plan.trial(0, 0).name;
        let status = &mut Arc::make_mut(fixture.trials.get_mut(name).unwrap()).status;
        status.progress.end_placement();
        (status.phase, status.progress.ending) = (Phase::Stopping, Some(ending));
        (status.nodes, status.replicas) = (vec!["a".into()], vec![Default::default()]);
        status.failure =
            (ending == Ending::Fail).then(|| Failure::new(Reason::OutOfMemory, "full"));
        fixture
    }

    /// Both trials' phases and the actions, after a pass that sees these workers of the first.
    fn see(
        &mut self,
        workers: &[(Role, State)],
        refusals: &[Refusal],
    ) -> ([Phase; 2], Vec<Action>) {
        let trial = &self.plan.trial(0, 0).name;
        let worker = |(role, state): &(Role, State)| Worker {
            id: WorkerId { trial: trial.clone(), attempt: 1, role: *role, index: 0 },
            node: Some("a".into()),
            url: None,
            image_id: None,
            preemption: None,
            state: state.clone(),
        };
        let (workers, site) = (workers.iter().map(worker).collect(), self.site.clone());
        let observed = Observed { workers, site, refusals: refusals.into(), ..Observed::default() };
        let decision = decide(Some(&self.plan), &self.trials, &observed, self.now);
        let changed = decision.changes.into_iter().map(|change| change.trial);
        self.trials.extend(changed.map(|trial| (trial.name.clone(), trial)));
        ([0, 1].map(|index| self.trial(index).phase), decision.actions)
    }
}

fn while_stopping(ending: Ending, workers: &[(Role, State)]) -> ([Phase; 2], Vec<Action>) {
    Fixture::stopping(ending).see(workers, &[])
}

const TERMINATING: State = State::Terminating { overdue: false };

#[test]
fn the_next_trial_takes_the_node_in_the_pass_that_sees_the_last_server_exit() {
    let leaving = [(Role::Server, State::Exited), (Role::Client, TERMINATING)];
    let (phases, actions) = while_stopping(Ending::Succeed, &leaving);
    assert_eq!(phases, [Phase::Succeeded, Phase::Placing]);
    let is_pinned_server = |action: &Action| {
        matches!(action, Action::Launch(launch)
            if launch.id.role == Role::Server && launch.placement == Placement::On("a".into()))
    };
    assert!(actions.len() == 2 && actions.iter().all(is_pinned_server), "{actions:?}");
    let exited = [(Role::Server, State::Exited), (Role::Client, State::Exited)];
    assert_eq!(while_stopping(Ending::Fail, &exited).0, [Phase::Failed, Phase::Placing]);
}

#[test]
fn the_next_trial_waits_for_whatever_may_hold_a_gpu_or_send_load() {
    for (ending, role, state) in [
        (Ending::Succeed, Role::Server, TERMINATING),
        (Ending::Succeed, Role::Scout, TERMINATING),
        (Ending::Succeed, Role::Router, TERMINATING),
        (Ending::Fail, Role::Client, TERMINATING),
        (Ending::Pause, Role::Server, State::Exited),
        (Ending::Retry, Role::Server, State::Exited),
    ] {
        let (phases, actions) = while_stopping(ending, &[(role, state)]);
        assert_eq!(phases, [Phase::Stopping, Phase::Pending], "{ending:?} {role:?}");
        assert!(actions.is_empty(), "{actions:?}");
    }
}

#[test]
fn servers_are_stopped_once_their_clients_have_exited() {
    let phase = crate::protocol::AgentPhase::Healthy;
    let report = Box::new(crate::protocol::AgentReport { phase, ..Default::default() });
    let actions = |client| {
        let server = (Role::Server, State::Answered(Report::Agent(report.clone())));
        while_stopping(Ending::Fail, &[server, (Role::Client, client)]).1
    };
    assert!(actions(TERMINATING).is_empty());
    assert!(matches!(actions(State::Exited)[..], [Action::StopServer(..)]));
}

#[test]
fn an_idle_client_is_removed_once_that_no_longer_delays_the_next_trials_servers() {
    let idle = [(Role::Client, State::Answered(Report::Client(Default::default())))];
    let removes = |(_, actions): ([Phase; 2], Vec<Action>)| {
        actions.iter().any(|action| matches!(action, Action::Remove(_)))
    };
    assert!(removes(while_stopping(Ending::Fail, &idle)));
    let placing = || {
        let mut fixture = Fixture::stopping(Ending::Succeed);
        assert!(!removes(fixture.see(&[idle[0].clone(), (Role::Server, TERMINATING)], &[])));
        let seen = fixture.see(&idle, &[]);
        assert_eq!(seen.0, [Phase::Succeeded, Phase::Placing]);
        assert!(!removes(seen));
        fixture
    };

    let mut started = placing();
    let next = &started.plan.trial(1, 0).name;
    let worker = WorkerId { trial: next.clone(), attempt: 1, role: Role::Server, index: 0 };
    Arc::make_mut(started.trials.get_mut(next).unwrap()).status.phase = Phase::Starting;
    assert!(removes(started.see(&idle, &[])));

    let wait = Wait { reason: WaitReason::NoRoom, message: "exceeded quota".into() };
    assert!(removes(placing().see(&idle, &[Refusal { worker, wait, permanent: false }])));

    let mut slow = placing();
    slow.now += Duration::from_secs(10);
    assert!(removes(slow.see(&idle, &[])));
}
