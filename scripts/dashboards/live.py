"""A sweep as it runs: phases, load and GPUs."""

from grafana_foundation_sdk.builders import dashboard
from parts import (
    SCREENING,
    SWEEP,
    TOKENS,
    VARIANT,
    Query,
    board,
    figure,
    lines,
    names,
    noted,
    of_one_sweep,
    status_panels,
    timeline,
)

PHASES = [
    ("Pending", "text"),
    ("Placing", "purple"),
    ("Starting", "yellow"),
    ("WarmingUp", "light-blue"),
    ("Measuring", "blue"),
    ("Stopping", "orange"),
    ("Succeeded", "green"),
    ("Failed", "red"),
    ("Skipped", "text"),
]
# Repeats of one candidate may run at once.
REPLICA = "candidate, repeat, stage, replica, simulated"
OF_REPLICA = "{{candidate}} #{{repeat}} · replica {{replica}}"


def rate(counter: str, matching: str = "") -> str:
    series = f"gpusweep_replica_{counter}_total{{{VARIANT}{matching}}}"
    return f"sum by ({REPLICA}) (rate({series}[$__rate_interval]))"


def staged(expr: str) -> str:
    """A screening trial has the candidate and the repeat of a full-size one, so it is renamed."""
    return f'label_replace({expr}, "repeat", "screening", "stage", "{SCREENING}")'


def build() -> dashboard.Dashboard:
    page = of_one_sweep(board("Live sweep", "What a sweep is doing now.", "1h", "15s"))
    for panel in [
        *status_panels(),
        figure(
            "Failed trials",
            "The results dashboard has their reasons.",
            Query(f'max(gpusweep_sweep_trials{{{SWEEP}, state="failed"}})'),
        ),
        figure(
            "Time left",
            "Judged by the finished trials and the budget.",
            Query(
                "clamp_min("
                f"max(gpusweep_sweep_estimated_finish_timestamp_seconds{{{SWEEP}}}) - time(), 0)",
                unit="s",
            ),
        ),
        figure(
            "Since last progress",
            "Since a trial took a step or a request ended.",
            Query(
                f"time() - max(gpusweep_sweep_last_progress_timestamp_seconds{{{SWEEP}}})", unit="s"
            ),
        ),
    ]:
        page.with_panel(panel)
    numbered = " or ".join(
        f'{number} * gpusweep_trial_phase{{{VARIANT}, phase="{phase}"}}'
        for number, (phase, _) in enumerate(PHASES)
    )
    page.with_panel(
        timeline(
            "Phases",
            "A phase shorter than the scrape interval may not show.",
            noted(
                staged(f"max by (candidate, repeat, stage, simulated) ({numbered})"),
                "{{candidate}} #{{repeat}}",
                "none",
            ),
        ).mappings(names(*PHASES))
    )

    page.with_row(dashboard.Row("Load"))
    served = rate("requests", ', outcome="ok"')
    opened = f"sum by ({REPLICA}) (gpusweep_replica_open_requests{{{VARIANT}}})"
    done = f'sum by ({REPLICA}) (gpusweep_replica_requests_total{{{VARIANT}, outcome="ok"}})'
    for title, about, expr, unit in [
        ("Tokens", "Counted as each reply ends.", rate("output_tokens"), TOKENS),
        ("Requests", "Those that succeeded, without the warm-up.", served, "reqps"),
        ("Requests in flight", "Sent and not yet ended.", opened, "none"),
        ("Mean latency", "Of successful requests.", f"{rate('latency_seconds')} / {served}", "s"),
        ("Mean TTFT", "Of successful requests.", f"{rate('ttft_seconds')} / {served}", "s"),
        (
            "Within the SLO",
            "A failed request is a miss.",
            f"{rate('good_requests')} / {rate('requests')}",
            "percentunit",
        ),
    ]:
        page.with_panel(lines(title, about, noted(staged(expr), OF_REPLICA, unit)))
    for title, about, expr, unit in [
        ("Requests done", "Easier to read than a rate when each takes minutes.", done, "none"),
        ("Failed requests", "Of any kind.", rate("requests", ', outcome="failed"'), "reqps"),
    ]:
        page.with_panel(lines(title, about, noted(staged(expr), OF_REPLICA, unit)).span(12))

    page.with_row(dashboard.Row("GPUs"))
    for title, about, reading, unit in [
        ("Utilization", "The share of time with a kernel.", "utilization_ratio", "percentunit"),
        ("Memory", "In use.", "memory_used_bytes", "bytes"),
        ("Power", "Drawn.", "power_watts", "watt"),
        ("Temperature", "Of the die.", "temperature_celsius", "celsius"),
        ("SM clock", "It falls under a power cap or throttling.", "sm_clock_hertz", "hertz"),
        ("Throttled", "By heat or the power brake, which spoils a point.", "throttled", "bool"),
    ]:
        expr = f"max by (node, gpu, replica, simulated) (gpusweep_gpu_{reading}{{{VARIANT}}})"
        legend = "{{node}} {{gpu}} · replica {{replica}}"
        panel_of_gpus = lines(title, about, noted(expr, legend, unit))
        page.with_panel(panel_of_gpus.no_value("no readings from NVML"))
    return page
