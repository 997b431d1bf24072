//! `make test-gpu`: checks on real hardware what the test NVML library only imitates.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
#[ignore = "needs an idle NVIDIA GPU and PyTorch"]
fn a_real_gpu_is_watched_and_shown_clean_after_a_server_that_ignores_sigint() {
    let mut machine = Machine::real();
    if let Ok(visible) = std::env::var("CUDA_VISIBLE_DEVICES") {
        machine = machine.env("CUDA_VISIBLE_DEVICES", visible);
    }
    println!("{}", succeed(machine.gpusweep().arg("doctor")));
    let mut sweep = sweep(
        "{gpus: 1, repeats: 2, server: {engine: custom, args: null, stop: {interruptGrace: 3s}}, workload: {outputTokens: 100}}",
    );
    sweep["spec"]["server"]["command"] = json!(["python3", repository("scripts/torch_server.py")]);
    let run = machine.run(&sweep);
    println!("{}\n{:#}", run.output, run.trial());

    let (replica, gpu) = (&run.trial()["replicas"][0], &run.point()["gpus"][0]);
    assert_eq!(
        [&replica["gpusWereFree"], &replica["stoppedBy"], &replica["gpusReleased"]],
        [&json!(true), &json!("SIGTERM"), &json!(true)]
    );
    assert!(
        number(&gpu["memoryBytes"]["peak"]) > f64::from(1 << 30)
            && number(&gpu["utilizationPercent"]["peak"]) > 10.0
    );
    assert!(number(&run.point()["energyJoules"]) > 0.0);
    assert_eq!(run.trials()[1]["phase"], "Succeeded");
}
