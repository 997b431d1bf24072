//! Our load generator beside `vllm-rs bench serve`, each on one core, with the server on another.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::Value;

use super::median;
use crate::support::{served::*, *};

const ROUNDS: usize = 5;
const SERVER_CORE: usize = 0;
const CLIENT_CORE: usize = 1;

/// To the nth core that we may use.
fn pin(command: &mut Command, nth: usize) -> &mut Command {
    let allowed = sched_getaffinity(None).unwrap();
    let mut core = CpuSet::new();
    core.set(
        (0..CpuSet::MAX_CPU)
            .filter(|core| allowed.is_set(*core))
            .nth(nth)
            .expect("the benchmark needs two cores"),
    );
    // SAFETY: one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(sched_setaffinity(None, &core)?)) }
}

fn reference_server(first_ms: u32, step_ms: u32) -> Served {
    Served::start("/v1/models", |machine| {
        let mut command = machine.command(binary().with_file_name("examples/reference_server"));
        pin(
            command.args([machine.port.into(), first_ms, step_ms].map(|number| number.to_string())),
            SERVER_CORE,
        );
        command
    })
}

/// A client's report, and what the kernel says that its whole process used.
pub struct Run {
    pub report: Value,
    cpu_seconds: f64,
    pub peak_mebibytes: f64,
}

pub fn measure(served: &Served, command: &mut Command, report: &str) -> Run {
    let output = std::fs::File::create(served.machine.path("stdout")).unwrap();
    let pid = pin(command, CLIENT_CORE)
        .stdout(output)
        .stderr(Stdio::null())
        .spawn()
        .map(|child| child.id())
        .unwrap();
    // SAFETY: all zeroes is a valid `rusage`, and both pointers are to live values.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(pid as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?} failed");
    Run {
        report: serde_json::from_str(&served.machine.read(report)).unwrap(),
        cpu_seconds: [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
            .sum(),
        peak_mebibytes: usage.ru_maxrss as f64 / 1024.0,
    }
}

#[derive(Clone, Copy)]
struct Load {
    streams: u32,
    requests: u32,
    input: u32,
    output: u32,
}

fn ours(served: &Served, Load { streams, requests, input, output }: Load) -> Run {
    let flags = format!(
        "--api completions --model m --concurrency {streams} --requests {requests} --input-tokens {input} --output-tokens {output} --json"
    );
    let run = measure(
        served,
        served.bench_command(&flags).arg("--tokenizer").arg(tools("model").join("source")),
        "stdout",
    );
    assert_eq!(run.report["requests"]["ok"], requests, "{}", run.report);
    run
}

fn peer(served: &Served, Load { streams, requests, input, output }: Load, more: &str) -> Run {
    let flags = format!(
        "bench serve --backend openai --base-url {} --model m --dataset-name random --random-input-len {input} --random-output-len {output} \
         --num-prompts {requests} --max-concurrency {streams} {more} --ignore-eos --disable-tqdm --save-result --result-dir . --result-filename peer.json",
        served.url
    );
    let mut command = served.machine.command(tools("peer").join("bin/vllm-rs"));
    let run = measure(
        served,
        command
            .args(flags.split_whitespace())
            .arg("--tokenizer")
            .arg(tools("model").join("source")),
        "peer.json",
    );
    let theirs = |metric: &str| serde_json::json!({"mean": run.report[format!("mean_{metric}_ms")], "p99": run.report[format!("p99_{metric}_ms")]});
    Run { report: serde_json::json!({"ttftMs": theirs("ttft"), "tpotMs": theirs("tpot")}), ..run }
}

fn truth(served: &Served) -> Value {
    serde_json::from_str(&served.get("/truth")).unwrap()
}

#[test]
#[ignore = "a benchmark"]
fn cpu_and_accuracy_at_256_streams() {
    let served = reference_server(50, 10);
    let load = Load { streams: 256, requests: 1280, input: 128, output: 128 };
    let mut figures: [[Vec<f64>; 2]; 2] = Default::default();
    for round in 0..ROUNDS {
        for (client, [cpu, error]) in ["gpusweep", "vllm-rs"].into_iter().zip(&mut figures) {
            let run =
                if client == "gpusweep" { ours(&served, load) } else { peer(&served, load, "") };
            let truth = truth(&served);
            let mut ttfts: Vec<f64> = items(&truth["ttftMs"]).iter().map(number).collect();
            ttfts.sort_by(f64::total_cmp);
            let (reported, real) =
                (number(&run.report["ttftMs"]["p99"]), ttfts[(ttfts.len() * 99).div_ceil(100) - 1]);
            cpu.push(run.cpu_seconds / number(&truth["tokens"]) * 1e6);
            error.push((reported - real).abs());
            println!(
                "{client:<9} {:5.2} CPU-s per million tokens; p99 TTFT {reported:.2} ms, truly {real:.2}; {} streams open",
                cpu[round], truth["peakOpen"]
            );
        }
    }
    let [[our_cpu, our_error], [their_cpu, their_error]] =
        figures.map(|figures| figures.map(median));
    println!(
        "Median CPU: {our_cpu:.2} against {their_cpu:.2}, ratio {:.2} (target: at most 0.75)",
        our_cpu / their_cpu
    );
    println!(
        "Median error in p99 TTFT: {our_error:.2} ms against {their_error:.2} ms, ratio {:.3} (target: at most 0.2)",
        our_error / their_error
    );
    assert!(our_cpu <= 0.75 * their_cpu && our_error <= 0.2 * their_error);
}

#[test]
#[ignore = "a benchmark"]
fn memory_at_10_000_streams() {
    let served = reference_server(1000, 1000);
    let [once, tenfold] = [10_000, 100_000].map(|requests| {
        let run = ours(&served, Load { streams: 10_000, requests, input: 128, output: 4 });
        let open = number(&truth(&served)["peakOpen"]);
        println!(
            "{requests} requests: {open} streams open, peak memory {:.1} MiB (target: under 500)",
            run.peak_mebibytes
        );
        assert!(open == 10_000.0 && run.peak_mebibytes < 500.0);
        run.peak_mebibytes
    });
    println!(
        "Ten times the requests take {:.3} times the memory (target: 1, within 5%)",
        tenfold / once
    );
    assert!(tenfold <= 1.05 * once);
}

#[test]
#[ignore = "a benchmark"]
fn agreement_on_real_llama_cpp() {
    let served =
        Served::llama("--cpu-mask 1 --cpu-strict 1 --threads-batch 1 --cache-ram 0 --log-disable");
    let load = Load { streams: 1, requests: 6, input: 64, output: 16 };
    // The peer cannot use llama.cpp's /tokenize, so it sends token ids.
    let runs: Vec<[Run; 2]> = (0..ROUNDS)
        .map(|round| {
            [
                ours(&served, load),
                peer(&served, load, &format!("--seed {round} --prompt-token-ids")),
            ]
        })
        .collect();
    for metric in ["ttftMs", "tpotMs"] {
        let [(our_mean, our_spread), (their_mean, their_spread)] = [0, 1].map(|client| {
            let means: Vec<f64> =
                runs.iter().map(|pair| number(&pair[client].report[metric]["mean"])).collect();
            let mean = means.iter().sum::<f64>() / ROUNDS as f64;
            (
                mean,
                (means.iter().map(|each| (each - mean).powi(2)).sum::<f64>() / (ROUNDS - 1) as f64)
                    .sqrt(),
            )
        });
        println!(
            "{metric}: gpusweep {our_mean:.2} ± {our_spread:.2}, vllm-rs {their_mean:.2} ± {their_spread:.2} (mean and deviation of {ROUNDS} runs)"
        );
        assert!(
            (our_mean - their_mean).abs() <= 2.0 * our_spread.hypot(their_spread),
            "they differ by more than the noise between runs"
        );
    }
}
