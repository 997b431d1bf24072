//! The clients of one job, sending the real schedule to simulated replicas.

use std::time::Duration;

use jiff::Timestamp;

use super::engine::{Engines, Request, lengths};
use crate::{
    api::status::{Cut, FailureKind},
    protocol::{
        Job, JobReport, JobState, Lane, LaneResult, Pace, RequestShape, Rounds, Window, Work,
    },
    worker::client::{Item, Marks, Outline, Schedule, progress},
};

pub fn instant(seconds: f64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs_f64(seconds)
}

fn one_request(_: u64) -> Option<Outline> {
    Some(Outline { turns: 1, ..Outline::default() })
}

struct Loop {
    client: usize,
    lane: Lane,
    schedule: Schedule,
    /// Of an open loop.
    next: Option<Item>,
    /// The slots of a closed loop that have started.
    started: u32,
    /// Measured requests.
    sent: u64,
    rounds_ended: u64,
    routed: usize,
    open: u32,
    cut: Option<Cut>,
    lifetime: Option<Duration>,
    marks: Marks,
    /// One for each of its replicas.
    results: Vec<LaneResult>,
}

impl Loop {
    /// When it next starts a slot or an open loop's request, in seconds from its own start.
    fn due(&self) -> Option<f64> {
        let Pace::Closed { slots, .. } = self.lane.pace else {
            return Some(self.next?.due?.as_secs_f64());
        };
        let ramp = self.lane.warmup.ramp_seconds.filter(|_| !self.marks.is_measuring());
        (self.started < slots)
            .then(|| ramp.unwrap_or(0.0) * f64::from(self.started) / f64::from(slots))
    }

    fn result(&mut self, replica: usize) -> &mut LaneResult {
        self.results.iter_mut().find(|result| result.replica as usize == replica).unwrap()
    }
}

/// Sends the round that comes before a point, and returns when it has ended.
fn warm_up(jobs: &[Job], shapes: &[RequestShape], engines: &mut Engines, mut now: f64) -> f64 {
    let lifetime = Duration::from_secs_f64(engines.take_mean_lifetime());
    for lane in jobs.iter().flat_map(|job| &job.lanes) {
        let replicas = lane.replicas.iter().cycle().take(lane.round_before(lifetime, usize::MAX));
        for (number, &replica) in (u64::MAX / 2..).zip(replicas) {
            let lengths = lengths(&shapes[lane.scenario], lane.scenario, number);
            engines.send(Request::new(0, replica as usize, lengths, now));
        }
    }
    while let (end, replica) = engines.next_end()
        && end.is_finite()
    {
        now = engines.end(replica).ended;
    }
    engines.take_mean_lifetime();
    now
}

pub struct Running {
    shapes: Vec<RequestShape>,
    released: f64,
    loops: Vec<Loop>,
    pub reports: Vec<JobReport>,
    /// Whether to count what only percentile limits and another SLO need, which takes time.
    pub counts_times: bool,
    /// Whether a closed loop is polled only after each round, which is when its estimate changes.
    pub polled_by_round: bool,
    /// Whether a reply's progress is followed by quarters, which is quicker and does for long points.
    pub is_coarse: bool,
}

impl Running {
    pub fn start(jobs: &[Job], shapes: Vec<RequestShape>, engines: &mut Engines, now: f64) -> Self {
        let report =
            |job: &Job| JobReport { state: JobState::Running, ..JobReport::preparing(job.id) };
        let released = warm_up(jobs, &shapes, engines, now);
        let mut running = Self {
            shapes,
            released,
            loops: Vec::new(),
            reports: jobs.iter().map(report).collect(),
            counts_times: false,
            polled_by_round: false,
            is_coarse: false,
        };
        for (client, lane) in jobs
            .iter()
            .enumerate()
            .flat_map(|(client, job)| job.lanes.iter().map(move |lane| (client, lane)))
        {
            let (place, shape) = (running.loops.len(), &running.shapes[lane.scenario]);
            let result =
                |&replica: &u32| LaneResult { replica, simulated: true, ..LaneResult::default() };
            running.loops.push(Loop {
                client,
                lane: lane.clone(),
                schedule: Schedule::new(lane, shape, one_request),
                next: None,
                started: 0,
                sent: 0,
                rounds_ended: 0,
                routed: 0,
                open: 0,
                cut: None,
                lifetime: None,
                marks: Marks::default(),
                results: lane.replicas.iter().map(result).collect(),
            });
            if let Pace::Closed { slots, .. } = lane.pace {
                running.reports[client].rounds.insert(place as u32, Rounds::new(slots));
            } else {
                running.loops[place].next = running.take(place, released);
            }
        }
        running
    }

    fn take(&mut self, place: usize, now: f64) -> Option<Item> {
        let sender = &mut self.loops[place];
        let elapsed = Duration::from_secs_f64(now - self.released);
        sender.schedule.next(one_request, elapsed, sender.lifetime)
    }

    fn is_cut(&mut self, place: usize) -> bool {
        let sender = &mut self.loops[place];
        sender.cut = self.reports[sender.client]
            .cut
            .as_ref()
            .and_then(|order| order.stops(sender.lane.pace, sender.sent))
            .cloned();
        sender.cut.is_some()
    }

    fn refill(&mut self, place: usize, engines: &mut Engines, now: f64) {
        while let Some(item) = self.take(place, now)
            && !(item.is_measured() && self.is_cut(place))
        {
            if self.send(place, item, engines, now) {
                return;
            }
        }
        self.loops[place].marks.ran_out(now - self.released);
    }

    /// Returns whether the engine took it.
    fn send(&mut self, place: usize, item: Item, engines: &mut Engines, now: f64) -> bool {
        let sender = &mut self.loops[place];
        let in_turn =
            sender.lane.replicas.iter().cycle().skip(sender.routed % sender.lane.replicas.len());
        let replicas = in_turn.take(sender.lane.replicas.len()).map(|replica| *replica as usize);
        let replica = replicas.min_by_key(|replica| engines.open(*replica)).unwrap();
        sender.routed += 1;
        if item.is_measured() {
            sender.sent += 1;
            sender.marks.sent(now - self.released);
        } else {
            sender.result(replica).warmup_requests += 1;
        }
        sender.results[0].peak_open = sender.results[0].peak_open.max(sender.open + 1);
        if engines.fails() {
            if item.is_measured() {
                *sender.result(replica).failed.entry(FailureKind::ServerError).or_default() += 1;
                let report = &mut self.reports[sender.client];
                report.live.entry(replica as u32).or_default().failed += 1;
                let rounds = report.rounds.get_mut(&(place as u32));
                rounds.into_iter().for_each(|rounds| rounds.record(Work::request(0.0, None)));
            }
            return false;
        }
        let lengths =
            lengths(&self.shapes[sender.lane.scenario], sender.lane.scenario, item.number);
        let mut request = Request::new(place, replica, lengths, now);
        request.is_measured = item.is_measured();
        engines.send(request);
        sender.open += 1;
        true
    }

    /// Runs until a poll would see something new, for at most `longest`, or to the job's end. Returns the time by then.
    pub fn run(&mut self, engines: &mut Engines, now: f64, poll: f64, longest: f64) -> f64 {
        for place in 0..self.loops.len() {
            if self.loops[place].next.is_some() && self.is_cut(place) {
                self.loops[place].next = None;
            }
        }
        // A long open loop is looked at less often, which only lets it run a little past its cut.
        let is_open = self.loops.iter().any(|sender| sender.next.is_some());
        let poll = if is_open { poll.max(0.1 * (now - self.released)) } else { poll };
        let (mut now, mut until) = (now.max(self.released), None);
        let mut waits_for_round = self.polled_by_round && !is_open;
        let rounds = self.rounds_ended();
        loop {
            let due = |(place, sender): (usize, &Loop)| {
                Some((now.max(self.released + sender.due()?), place))
            };
            let arrival =
                self.loops.iter().enumerate().filter_map(due).min_by(|a, b| a.0.total_cmp(&b.0));
            let (end, replica) = engines.next_end();
            let next = arrival.map_or(end, |(due, _)| due.min(end));
            if next.is_infinite() {
                self.finish();
                return now;
            }
            waits_for_round =
                waits_for_round && (self.rounds_ended() == rounds || self.is_draining());
            if !waits_for_round {
                let until = *until.get_or_insert((next.max(now) + poll).min(now + longest));
                if next > until {
                    return until;
                }
            }
            now = next;
            match arrival {
                Some((due, place)) if due < end => match self.loops[place].next {
                    Some(item) => {
                        self.send(place, item, engines, now);
                        self.loops[place].next = self.take(place, now);
                    }
                    None => {
                        self.loops[place].started += 1;
                        self.refill(place, engines, now);
                    }
                },
                _ => self.count(engines.end(replica), engines),
            }
        }
    }

    /// By every closed loop.
    fn rounds_ended(&self) -> u64 {
        self.loops.iter().map(|sender| sender.rounds_ended).min().unwrap_or(0)
    }

    fn is_draining(&self) -> bool {
        self.loops.iter().all(|sender| sender.marks.is_draining())
    }

    fn count(&mut self, request: Request, engines: &mut Engines) {
        let (sender, released) = (&mut self.loops[request.lane], self.released);
        let streams_tokens = self.shapes[sender.lane.scenario].api.descriptor().streams_tokens;
        let (tokens, timeline) =
            (f64::from(request.tokens), &mut sender.result(request.replica).timeline);
        let time_of = |chunk: usize| match streams_tokens {
            true => engines.time_of(&request, chunk as f64 / tokens) - released,
            false => request.ended - released,
        };
        if self.is_coarse {
            let mut from = (0, request.sent - released);
            for chunk in
                [0, 1, 2, 3, 4].map(|quarter| (request.tokens as usize * quarter / 4).max(1))
            {
                let (before, start) = std::mem::replace(&mut from, (chunk, time_of(chunk)));
                timeline.record_work(&(start..from.1), (chunk - before) as f64 / tokens, tokens);
            }
        } else {
            for (span, share) in progress(request.sent - released, request.tokens as usize, time_of)
            {
                timeline.record_work(&span, share, tokens);
            }
        }
        sender.open -= 1;
        sender.marks.replied(request.ended - released);
        if request.is_measured {
            self.measure(request);
        }
        if matches!(self.loops[request.lane].lane.pace, Pace::Closed { .. }) {
            self.refill(request.lane, engines, request.ended);
        }
    }

    fn measure(&mut self, request: Request) {
        let Request { lane: place, sent, first_token, ended, input_tokens, tokens, .. } = request;
        let sender = &mut self.loops[place];
        let (shape, report) =
            (&self.shapes[sender.lane.scenario], &mut self.reports[sender.client]);
        let (good, latency) = (shape.slo.is_some_and(|slo| request.meets(slo)), ended - sent);
        sender.lifetime.get_or_insert(Duration::from_secs_f64(latency));
        let result = sender.result(request.replica);
        (result.ok, result.good) = (result.ok + 1, result.good + u64::from(good));
        result.output_tokens += u64::from(tokens);
        let window = Window { from: instant(sent), to: instant(ended) };
        result.window = Some(result.window.map_or(window, |before| before.union(window)));
        result.all.latency.record(Duration::from_secs_f64(latency));
        if shape.api.descriptor().streams_tokens {
            result
                .all
                .tpot
                .record(Duration::from_secs_f64((ended - first_token) / f64::from(tokens)));
            result.length_spread.record(input_tokens.into(), tokens.into());
        }
        let wait = if shape.api.descriptor().streams_tokens { first_token - sent } else { latency };
        result.timeline.record_wait(sent - self.released, wait);
        if self.counts_times {
            let times = [wait, (ended - first_token) / f64::from(tokens), latency];
            result.all.ttft.record(Duration::from_secs_f64(wait));
            result
                .times
                .get_or_insert_default()
                .record(times.map(|time| Some(Duration::from_secs_f64(time))));
            report.count_over_limits(
                0,
                shape.slo.unwrap_or_default(),
                times.map(|time| Some(1e3 * time)),
            );
        }
        let live = report.live.entry(result.replica).or_default();
        (live.ok, live.good, live.latency_seconds) =
            (result.ok, result.good, live.latency_seconds + latency);
        if let Some(rounds) = report.rounds.get_mut(&(place as u32)) {
            rounds.record(Work::request(latency, Some((tokens.into(), good))));
            let ended: u64 = sender.results.iter().map(|result| result.ok).sum();
            sender.rounds_ended = ended / u64::from(rounds.slots.max(1));
        }
    }

    fn finish(&mut self) {
        let mut lanes = vec![Vec::new(); self.reports.len()];
        for (place, mut sender) in (0..).zip(self.loops.drain(..)) {
            sender.results[0].rounds = self.reports[sender.client].rounds.get(&place).cloned();
            sender.results[0].cut = sender.cut;
            let steady = sender.marks.steady(&sender.lane);
            lanes[sender.client].extend(sender.results.into_iter().map(|result| LaneResult {
                started: Some(instant(self.released)),
                steady_from: steady.as_ref().map(|steady| instant(self.released + steady.start)),
                steady_until: steady.as_ref().map(|steady| instant(self.released + steady.end)),
                ..result
            }));
        }
        self.reports
            .iter_mut()
            .zip(lanes)
            .for_each(|(report, lanes)| report.state = JobState::Done(lanes));
    }
}
