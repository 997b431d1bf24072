use super::*;
use crate::api::status::{Failure, Reason};

fn diagnose(code: i32, oom_killed: bool, first_line: &str) -> Failure {
    let log: Vec<String> =
        [first_line.into()].into_iter().chain((0..200).map(|n| format!("frame {n}"))).collect();
    Exit { code, oom_killed }.of_server(&LogErrors::in_log(&log), &log)
}

#[test]
fn host_and_gpu_memory_are_told_apart() {
    let host = diagnose(137, true, "loading");
    let gpu =
        diagnose(1, false, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB");
    assert_eq!((host.reason, gpu.reason), (Reason::OutOfMemory, Reason::OutOfMemory));
    assert!(
        host.message.contains("host memory") && gpu.message.contains("Tried to allocate 2 GiB")
    );
}

#[test]
fn a_kill_is_not_taken_for_lack_of_memory() {
    let failure = diagnose(137, false, "loading");
    assert_eq!(
        (failure.reason, failure.signal.as_deref()),
        (Reason::ServerExited, Some("SIGKILL"))
    );
}

#[test]
fn an_error_that_the_server_recovered_from_is_not_the_cause() {
    assert_eq!(
        diagnose(1, false, "Address already in use, trying 5556").reason,
        Reason::ServerExited
    );
}

#[test]
fn a_refused_download_is_named() {
    assert_eq!(diagnose(1, false, "GatedRepoError: 401 Client Error").reason, Reason::AccessDenied);
}

#[test]
fn each_engines_message_for_a_cause_is_recognised() {
    for (line, reason) in [
        ("ValueError: Loaded weights leave no GPU memory for the KV cache", Reason::OutOfMemory),
        (
            "RuntimeError: Executor creation failed due to insufficient GPU memory.",
            Reason::OutOfMemory,
        ),
        (
            "(EngineCore pid=7) ERROR 05-16 03:45:41 [core.py:1099] ValueError: Free memory on device cuda:0 (1.1/31.4 GiB) on startup is less than desired GPU memory utilization (0.9, 28.2 GiB).",
            Reason::GpuBusy,
        ),
        ("get_repo_files: error: GET failed (401): Invalid username", Reason::AccessDenied),
        ("OSError: You are trying to access a gated repo.", Reason::AccessDenied),
    ] {
        assert_eq!(diagnose(1, false, line).reason, reason, "{line}");
    }
}

fn quoted(log: &str) -> String {
    let log: Vec<String> = log.lines().map(Into::into).collect();
    let failure = Exit { code: 1, oom_killed: false }.of_server(&LogErrors::in_log(&log), &log);
    failure.message.trim_start_matches("the server ended (exit code 1): ").into()
}

#[test]
fn the_first_real_error_is_quoted() {
    const TRACEBACK: &str =
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    raise OSError(why)";
    const END: &str = "RuntimeError: Engine core initialization failed. See root cause above.
resource_tracker.py:279: UserWarning: resource_tracker: There appear to be 1 leaked objects
  warnings.warn('resource_tracker: There appear to be %d '";
    for (log, cause) in [
        (format!("ERROR: the worker failed to start\n{TRACEBACK}\nOSError: first\nOSError: second"), "OSError: first"),
        (format!("WARNING no fast path\n{TRACEBACK}\nOSError: harmless\n{TRACEBACK}\nTypeError: real"), "TypeError: real"),
        ("ERROR Failed to import triton\nTypeError: real".into(), "TypeError: real"),
        ("ERROR no cache\nINFO Loading weights took 2 seconds\nTypeError: real".into(), "TypeError: real"),
        ("TypeError: real\nINFO Loading weights took 2 seconds".into(), "TypeError: real"),
        ("INFO config: on_error=raise, error: none\nerror: no such flag".into(), "error: no such flag"),
        (
            format!("{TRACEBACK}\nKeyError: 'x'\nDuring handling of the above exception, another exception occurred:\n{TRACEBACK}\nValueError: unknown model type x"),
            "ValueError: unknown model type x",
        ),
        (
            "(APIServer pid=1) ValidationError: 1 validation error for ModelConfig\n(APIServer pid=1)   Value error, too long".into(),
            "ValidationError: 1 validation error for ModelConfig Value error, too long",
        ),
        ("INFO loading".into(), "RuntimeError: Engine core initialization failed. See root cause above."),
    ] {
        assert_eq!(quoted(&format!("{log}\n{}{END}", "INFO cleaning up\n".repeat(500))), cause);
    }
    assert_eq!(
        quoted("loading\ngoodbye\nx.py:1: UserWarning: leak\n  warnings.warn('leak')"),
        "goodbye"
    );
}

#[test]
fn an_error_that_the_server_survived_is_forgotten() {
    let mut errors = LogErrors::default();
    errors.read("OSError: Address already in use");
    errors.started_after(errors.lines());
    errors.read("ValueError: a bad request");
    errors.read("Worker proc 1 died unexpectedly");
    errors.served_after(errors.lines());
    assert_eq!((errors.known(), errors.cause()), (None, Some("Worker proc 1 died unexpectedly")));
}

#[test]
fn the_cause_is_found_in_logs_of_vllm() {
    let no_memory = quoted(include_str!("../../../tests/logs/vllm-no-memory.log"));
    assert!(no_memory.starts_with("ValueError: Available memory on node 0"), "{no_memory}");
    assert_eq!(
        quoted(include_str!("../../../tests/logs/vllm-worker-killed.log")),
        "Worker proc VllmWorker-1 died unexpectedly (exit code: None), shutting down executor."
    );
}
