use serde_json::{Value, json};

use super::{
    conclude, headline, rankings,
    tests::{answers, trial},
};
use crate::api::{
    spec::{Objective, SweepSpec},
    status::{Layout, Shape, Trial},
};

/// A point of text at `rate`, with 100 tokens and half a second to each request.
fn at(rate: f64, met: bool, changes: Value) -> Value {
    let mut point = json!({
        "api": "chat", "load": {"concurrency": null, "rate": rate}, "routing": "leastOpen", "requests": {"ok": 1000},
        "requestsPerSecond": rate, "goodputPerSecond": rate, "outputTokensPerSecond": 100.0 * rate,
        "goodputInterval": {"low": 0.97 * rate, "high": 1.03 * rate, "basis": "withinRun"},
        "latencyMs": {"mean": 500}, "slo": {"attainment": 1, "met": met},
    });
    json_patch::merge(&mut point, &changes);
    point
}

/// It meets the SLO at `rate` over all its replicas, and misses it at twice that.
fn carrying(name: &str, replicas: u32, gpus_each: u32, rate: f64) -> Trial {
    let failed = at(
        2.0 * rate,
        false,
        json!({"requestsPerSecond": rate, "outputTokensPerSecond": 100.0 * rate}),
    );
    let mut trial = trial(name, gpus_each, json!([at(rate, true, json!({})), failed]));
    trial.spec.layout.replicas = replicas;
    trial
}

#[test]
fn a_sizing_is_the_fewest_replicas_at_the_rate_that_met_the_slo() {
    let trials = [carrying("v/a", 3, 2, 10.0)];
    for (rate, headroom, replicas, basis) in [
        (0.001, 0.0, 1, "scaled down from 3 replicas"),
        (10.0, 0.0, 3, "measured at that size"),
        (10.01, 0.0, 4, "extrapolated from 3 replicas"),
        (25.0, 0.2, 9, "extrapolated from 3 replicas"),
    ] {
        let answer = answers(&trials, json!({"targetRate": rate, "headroom": headroom})).remove(0);
        let size = answer.sizing.unwrap();
        assert_eq!(
            (size.replicas, size.gpus, size.extrapolated),
            (replicas, 2 * replicas, replicas > 3)
        );
        assert_eq!((size.cost_per_hour, size.cost_per_million_tokens), (None, None));
        assert!(answer.message.contains(basis), "{}", answer.message);
        assert_eq!(answer.caveats.concat().contains("Measure with gpus: 2,"), replicas == 1);
    }
    let priced = answers(&trials, json!({"targetRate": 25, "headroom": 0.2, "pricePerGpuHour": 2}));
    assert_eq!(
        json!(priced[0].sizing),
        json!({
            "replicas": 9, "gpus": 18, "costPerHour": 36.0, "costPerMillionTokens": 4.0, "extrapolated": true,
            "targetRate": 25.0, "headroom": 0.2, "ratePerReplica": 3.33333, "concurrencyPerReplica": 1.66667,
        })
    );
    let sentence = "Deploy v/a: 9 replicas on 18 GPUs carry 25.0 requests/s within the SLO with 20% headroom, for 36.0 an hour, extrapolated from 3 replicas.";
    assert!(priced[0].message.starts_with(sentence), "{}", priced[0].message);
    assert_eq!(headline(&priced).unwrap(), "v/a as 9 × 2 for 36.0/h");

    let no_target = answers(&trials, json!({"pricePerGpuHour": 2})).remove(0);
    assert!(
        no_target.sizing.is_none() && no_target.message.contains(" on 6 GPUs, for 12.0 an hour.")
    );
}

#[test]
fn the_rate_of_a_replica_is_one_that_it_was_seen_to_carry() {
    let served = |rate: f64| json!({"requestsPerSecond": rate});
    let turn = json!({"turn": 1, "requests": {"ok": 1, "failed": 0}});
    for (case, repeats, rate, caveat) in [
        ("arrivals that came fast", vec![served(10.4)], 10.0, ""),
        ("arrivals that came a little slowly", vec![served(9.8)], 10.0, ""),
        ("a server that fell behind", vec![served(8.0)], 8.0, ""),
        ("conversations", vec![json!({"requestsPerSecond": 9.8, "turns": [turn]})], 9.8, ""),
        ("the slowest repeat", vec![served(10.0), served(7.0)], 7.0, ""),
        ("a trace", vec![json!({"load": {"rate": null, "traceSpeed": 3}})], 10.0, ""),
        (
            "a closed loop",
            vec![json!({"load": {"rate": null, "concurrency": 4}})],
            10.0,
            "no bursts",
        ),
        ("no SLO", vec![json!({"slo": null, "requestsPerSecond": 9.8})], 9.8, "With no SLO"),
    ] {
        let repeat = |changes: Value| trial("v/a", 1, json!([at(10.0, true, changes)]));
        let trials = Vec::from_iter(repeats.into_iter().map(repeat));
        let answer = answers(&trials, json!({"targetRate": 50})).remove(0);
        assert_eq!(answer.sizing.unwrap().rate_per_replica, rate, "{case}");
        assert!(answer.caveats.concat().contains(caveat), "{case}: {:?}", answer.caveats);
    }
}

#[test]
fn the_cheapest_sizing_wins_and_then_the_higher_score() {
    let trials = [carrying("v/large", 1, 8, 100.0), carrying("v/small", 8, 1, 80.0)];
    for (rate, winner, gpus, compared) in [
        (20, "v/small", 2, "v/large would need 8 GPUs."),
        (75, "v/large", 8, "v/small needs as much, and scores 20.0% less."),
        (100, "v/large", 8, "v/small would need 10 GPUs."),
        (110, "v/small", 11, "v/large would need 16 GPUs."),
    ] {
        let answer = answers(&trials, json!({"targetRate": rate})).remove(0);
        assert_eq!((answer.candidate.as_str(), answer.sizing.unwrap().gpus), (winner, gpus));
        assert!(answer.message.ends_with(compared), "{}", answer.message);
        assert!(answer.tied_with.is_empty() && answer.undecided.is_empty());
    }

    let close = [carrying("v/a", 1, 1, 10.0), carrying("v/b", 1, 1, 9.9)];
    let lists = |rate: f64| {
        let answer = answers(&close, json!({"targetRate": rate})).remove(0);
        (answer.tied_with.len(), answer.undecided.len())
    };
    assert_eq!([lists(15.0), lists(20.0)], [(1, 0), (0, 1)]);
}

#[test]
fn variants_are_compared_in_money_only_if_each_has_a_price() {
    let trials = [carrying("big/a", 1, 1, 10.0), carrying("small/a", 1, 1, 4.0)];
    let winner = |price: Option<f64>| {
        let variants = json!([{"name": "big", "pricePerGpuHour": 4}, {"name": "small", "pricePerGpuHour": price}]);
        let objective = json!({"targetRate": 10, "acrossVariants": true});
        let spec = json!({"gpus": 1, "variants": variants, "objective": objective});
        let objective = serde_json::from_value::<SweepSpec>(spec).unwrap().objective();
        let answer = conclude(&Vec::from_iter(&trials), &objective).0.remove(0);
        json!([answer.candidate, answer.sizing.unwrap().cost_per_hour])
    };
    assert_eq!(winner(Some(1.0)), json!(["small/a", 3.0]));
    assert_eq!(winner(Some(1.5)), json!(["big/a", 4.0]));
    assert_eq!(winner(None), json!(["big/a", 4.0]));
}

#[test]
fn a_disaggregated_layout_grows_by_whole_deployments() {
    let side = |replicas| Shape {
        tp: 2,
        pp: 1,
        dp: 1,
        ep: false,
        replicas,
        gpus_per_replica: 2,
        nodes: 1,
    };
    let mut split = carrying("v/split", 1, 1, 10.0);
    split.spec.layout = Layout::disaggregated("split".into(), side(2), side(1));
    let answer = answers(&[split], json!({"targetRate": 11})).remove(0);
    assert!(answer.message.contains("2 deployments on 12 GPUs"), "{}", answer.message);
}

#[test]
fn a_lower_score_is_not_dropped_while_it_may_cost_less() {
    let leader = carrying("v/large", 1, 8, 100.0);
    let drops_ten_per_gpu = |target_rate: Option<f64>| {
        let objective = Objective { target_rate, ..Objective::default() };
        rankings(&[&leader], &objective)[0].beats(10.0, &objective).is_some()
    };
    assert_eq!([None, Some(100.0), Some(20.0)].map(drops_ten_per_gpu), [true, true, false]);
}
