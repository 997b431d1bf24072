//! The replay of a made-up table.

use super::{Curves, Spec, Sweep, read::parse, replays};

const TABLE: &str = include_str!("made_up.csv");

#[test]
fn a_replayed_server_gives_its_rows_figures_and_fails_where_they_are_missing() {
    let surface = parse(TABLE).unwrap().remove(1);
    let curves = Curves::new(&surface);
    let (spec, keys) = (Spec::new(&curves), Spec::new(&curves).keys());
    let plan = spec.plan("", None).unwrap();
    let sweep = Sweep::new(0).run_servers(&plan, &|own| {
        let key = (own.variant.name.clone(), own.layout.name.clone(), own.matrix.clone());
        curves.each[keys[&key]].server(&curves.loads)
    });
    assert_eq!(sweep.trials.len(), 4);
    let trial = sweep.trials.values().find(|trial| trial.spec.candidate.ends_with("size=32"));
    let points = &trial.unwrap().status.points;
    // Two replicas, each with four requests of 100 tokens that take 4.08 s.
    let errors = [
        points[1].throughput().unwrap() / (800.0 / 4.08),
        points[1].figures.tpot_ms.unwrap().mean / 40.0,
    ];
    assert!(errors.iter().all(|ratio| (ratio - 1.0).abs() < 0.04), "{errors:?}");
    assert!(points[2..].iter().all(|point| !point.valid) && points.len() > 2);
}

#[test]
fn the_tuner_and_the_grid_find_the_best_row_with_and_without_an_slo() {
    for surface in parse(TABLE).unwrap() {
        let both = replays(&surface, 0).unwrap();
        assert_eq!(Vec::from_iter(both.iter().map(|own| own.has_slo)), [false, true]);
        for replay in both {
            assert_eq!(replay.shares, [1.0, 1.0], "{}", replay.description);
        }
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line_and_cause() {
    for (good, bad, message) in [
        (",gpus,", ",cards,", "it has no column `gpus`"),
        (",120,20", ",120,fast", "line 3: tpot_ms is `fast`"),
        (",100,100,2,,,100,19", ",100,100,0,,,100,19", "line 2: concurrency is `0`"),
        (",120,20", ",,20", "line 3: it gives no throughput"),
        ("max-num-seqs=4", "max-num-seqs", "line 12: flags has `max-num-seqs`"),
        (",50,,,200", ",50,4,,200", "surface batches gives a concurrency in only some"),
    ] {
        let error = format!("{:#}", parse(&TABLE.replacen(good, bad, 1)).err().unwrap());
        assert!(error.starts_with(message), "{error}");
    }
}
