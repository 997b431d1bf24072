"""What a sweep has measured, as of the end of the time range."""

from grafana_foundation_sdk.builders import bargauge, dashboard
from parts import (
    FULL_SIZE,
    HOURLY,
    SWEEP,
    TOKENS,
    VARIANT,
    Query,
    bars,
    board,
    figure,
    noted,
    of_one_sweep,
    rows,
    status_panels,
    variable,
)

SCENARIO = VARIANT + ', scenario=~"$scenario"'
POINT = "candidate, scenario, load, simulated"
CLASS = "candidate, scenario, load, class, simulated"
LEGEND = "{{candidate}} · {{scenario}} · {{load}}"
TURN = "candidate, scenario, load, turn, simulated"


def mean(name: str, matching: str = "", *, of: str = "valid") -> str:
    """A figure at each load, as the mean over the repeats in which `gpusweep_point_<of>` is 1."""
    series = f"gpusweep_point_{name}{{{SCENARIO}{matching}}}"
    chosen = f"gpusweep_point_{of}{{{SCENARIO}}} == 1"
    return f"avg by ({POINT}) ({series} and on (trial, scenario, load) {chosen})"


def of_class(name: str, matching: str = "") -> str:
    """A figure of each class of a mix at each load, as the mean over the valid repeats."""
    series = f"gpusweep_class_{name}{{{SCENARIO}{matching}}}"
    valid = f"gpusweep_point_valid{{{SCENARIO}}} == 1"
    return f"avg by ({CLASS}) ({series} and on (trial, scenario, load) {valid})"


def peak(expr: str) -> str:
    return f"topk by (candidate, scenario) (1, {expr})"


TOKEN_RATE = mean("output_tokens_per_second", of="eligible")
INPUT_RATE = mean("inputs_per_second", of="eligible")
# Clips and images have neither tokens nor inputs.
REQUEST_RATE = (
    f"(3600 * {mean('requests_per_second', of='eligible')} unless {TOKEN_RATE} unless {INPUT_RATE})"
)
INPUTS = "suffix: inputs/s"
RANKED = mean("score")
GPUS = f"max by (candidate) (gpusweep_trial_gpus{{{FULL_SIZE}}})"
STARTED = f'sum(gpusweep_sweep_trials{{{SWEEP}, state!="pending"}})'
EXPORTED = f'(count(gpusweep_trial_phase{{{SWEEP}, phase!="Pending"}}) or vector(0))'


def ranked(title: str, about: str, *queries: tuple[str, str]) -> bargauge.Panel:
    return bars(title, about, *(noted(expr, LEGEND, unit) for expr, unit in queries))


def at_best(title: str, about: str, name: str, unit: str, stat: str = "") -> bargauge.Panel:
    value = mean(name, f', stat="{stat}"' if stat else "", of="best")
    missed = f'label_replace({value} unless {RANKED}, "missed", " · missed the SLO", "", "")'
    about += " At the load where each candidate ranks best, or came nearest to the SLO."
    return bars(
        title, about, noted(f"({value} and {RANKED}) or {missed}", LEGEND + "{{missed}}", unit)
    )


def of_turn(name: str, matching: str = "") -> str:
    return f"avg by ({TURN}) (gpusweep_turn_{name}{{{SCENARIO}{matching}}})"


def recommended(name: str, title: str, unit: str) -> Query:
    return Query(f"max by ({POINT}) (gpusweep_recommendation_{name}{{{SCENARIO}}})", title, unit)


def counted(labels: str, series: str, title: str) -> Query:
    return Query(f"sum by ({labels}) ({series})", title)


def build() -> dashboard.Dashboard:
    page = of_one_sweep(board("Results", "Which layout serves each variant best.", "24h", "1m"))
    page.with_variable(variable("scenario", f"gpusweep_point_valid{{{VARIANT}}}", many=True))
    for panel in status_panels():
        page.with_panel(panel.span(6))
    page.with_panel(
        figure(
            "Trials left out",
            "Those that are not exported, to keep to metrics.maxSeries. No bar below has them.",
            Query(f"{STARTED} - {EXPORTED}"),
        ).span(6)
    )

    page.with_row(dashboard.Row("Throughput"))
    page.with_panel(
        ranked(
            "Throughput of $variant by layout",
            "The most that each candidate served over all its replicas, whatever the SLO. "
            "The mean over its valid repeats. A search's probe and a failed trial are left out.",
            (peak(TOKEN_RATE), TOKENS),
            (peak(REQUEST_RATE), HOURLY),
            (peak(INPUT_RATE), INPUTS),
        )
        .repeat("variant")
        .repeat_direction("h")
        .max_per_row(3)
        .span(24)
    )
    page.with_panel(
        rows(
            "Recommendations",
            "What to deploy. The score is work per GPU-second, joule or unit of money, by rankBy.",
            POINT,
            recommended("requests_per_second", "Requests", "reqps"),
            recommended("output_tokens_per_second", "Tokens", TOKENS),
            recommended("goodput_per_second", "Goodput", "reqps"),
            recommended("score", "Score", "none"),
            recommended("score_low", "95% from", "none"),
            recommended("score_high", "95% to", "none"),
            recommended("margin_ratio", "Lead", "percentunit"),
            recommended("ties", "Tied with", "none"),
            recommended("cost_per_million_tokens", "Cost per 1M tokens", "none"),
            recommended("sizing_replicas", "Replicas for the target", "none"),
            recommended("sizing_gpus", "GPUs for the target", "none"),
            recommended("sizing_cost_per_hour", "Cost per hour", "none"),
            recommended("sizing_extrapolated", "Extrapolated", "bool_yes_no"),
            recommended("inputs_per_second", "Inputs", INPUTS),
        ).height(6)
    )
    page.with_panel(
        ranked(
            "Goodput",
            "Requests within the SLO, at the load where each candidate ranks best.",
            (f"{mean('goodput_per_second', of='best')} and {RANKED}", "reqps"),
        )
    )
    page.with_panel(
        ranked(
            "Nearest to a missed SLO",
            "Where no candidate met the SLO, the share of requests within it for the nearest.",
            (
                f"max by ({POINT}) (gpusweep_nearest_miss_attainment_ratio{{{SCENARIO}}})",
                "percentunit",
            ),
        )
        .max(1)
        .no_value("no SLO was missed by all")
    )

    page.with_row(dashboard.Row("Latency"))
    for title, about, name, stat in [
        ("Latency, p50", "From sending a request to the end of its reply.", "latency", "p50"),
        ("Latency, p99", "From sending a request to the end of its reply.", "latency", "p99"),
        ("TTFT, p99", "Time to the first token.", "ttft", "p99"),
        ("TPOT, p99", "Time per output token after the first.", "tpot", "p99"),
    ]:
        page.with_panel(at_best(title, about, f"{name}_seconds", "s", stat))
    page.with_panel(
        rows(
            "Every valid point",
            "Means over repeats, with probes, and with trials that are running or failed later.",
            POINT,
            Query(mean("requests_per_second"), "Requests", "reqps"),
            Query(mean("output_tokens_per_second"), "Tokens", TOKENS),
            Query(mean("slo_attainment_ratio"), "Within SLO", "percentunit"),
            Query(mean("latency_seconds", ', stat="p50"'), "Latency p50", "s"),
            Query(mean("ttft_seconds", ', stat="p99"'), "TTFT p99", "s"),
            Query(mean("itl_seconds", ', stat="p99"'), "ITL p99", "s"),
            Query(mean("inputs_per_second"), "Inputs", INPUTS),
            Query(mean("input_tokens_per_second"), "Tokens embedded", TOKENS),
        ).height(10)
    )
    page.with_panel(
        rows(
            "Each class of a mix",
            "Means over valid repeats. A load meets the SLO only if every class meets its own.",
            CLASS,
            Query(of_class("requests_per_second"), "Requests", "reqps"),
            Query(of_class("slo_attainment_ratio"), "Within SLO", "percentunit"),
            Query(of_class("ttft_seconds", ', stat="p99"'), "TTFT p99", "s"),
            Query(of_class("tpot_seconds", ', stat="p99"'), "TPOT p99", "s"),
            Query(of_class("latency_seconds", ', stat="p99"'), "Latency p99", "s"),
        ).no_value("no mix")
    )

    page.with_row(dashboard.Row("Efficiency"))
    per_gpu = f"/ on (candidate) group_left () {GPUS}"
    for bar in [
        ranked(
            "Throughput per GPU",
            "The most that each candidate served, over the GPUs or cores that it used.",
            (f"{peak(TOKEN_RATE)} {per_gpu}", TOKENS),
            (f"{peak(REQUEST_RATE)} {per_gpu}", HOURLY),
            (f"{peak(INPUT_RATE)} {per_gpu}", INPUTS),
        ),
        at_best("Energy per request", "Of the GPUs.", "energy_per_request_joules", "joule"),
        at_best("Energy per token", "Of the GPUs.", "energy_per_token_joules", "joule"),
        bars(
            "Start-up",
            "Until the slowest replica was healthy. The mean over repeats.",
            noted(
                f"avg by (candidate, simulated) (gpusweep_trial_startup_seconds{{{FULL_SIZE}}})",
                "{{candidate}}",
                "s",
            ),
        ),
    ]:
        page.with_panel(bar)
    page.with_panel(
        bars(
            "What the sweep used",
            "GPUs held, times hours, by what they were doing. Of all variants.",
            noted(
                f"max by (activity, simulated) (gpusweep_sweep_gpu_seconds{{{SWEEP}}}) / 3600",
                "{{activity}}",
                "suffix: GPU-hours",
            ),
        )
        .span(24)
        .height(6)
    )

    page.with_row(dashboard.Row("Conversations and speculative decoding"))
    page.with_panel(
        rows(
            "Each turn of a conversation",
            "Means over repeats, at the load where each candidate ranks best.",
            TURN,
            Query(of_turn("input_tokens"), "Prompt tokens", "none"),
            Query(of_turn("cache_hit_ratio"), "Cache hits", "percentunit"),
            Query(of_turn("ttft_seconds", ', stat="p99"'), "TTFT p99", "s"),
            Query(of_turn("tpot_seconds", ', stat="p99"'), "TPOT p99", "s"),
            Query(of_turn("slo_attainment_ratio"), "Within SLO", "percentunit"),
        ).no_value("no conversations")
    )
    page.with_panel(
        at_best(
            "Drafts accepted",
            "The share of draft tokens that were accepted. Synthetic prompts misjudge it.",
            "draft_acceptance_ratio",
            "percentunit",
        )
        .max(1)
        .no_value("no speculative decoding")
        .span(24)
    )

    page.with_row(dashboard.Row("Failures"))
    requests = f'gpusweep_point_requests{{{SCENARIO}, outcome="failed"}} > 0'
    for title, about, labels, series, column in [
        (
            "Failed trials",
            "`kubectl get inferencetrial NAME -o yaml` has the log's end and a hint.",
            "candidate, stage, reason, trial, simulated",
            f"gpusweep_trial_failure{{{VARIANT}}}",
            "Failed",
        ),
        ("Failed requests", "Over repeats.", POINT, requests, "Requests"),
        (
            "Points that are not valid",
            "These are left out of every panel above.",
            POINT,
            f"1 - gpusweep_point_valid{{{SCENARIO}}} > 0",
            "Repeats",
        ),
        (
            "Warnings",
            "What to know about a point; some make it invalid.",
            "candidate, scenario, load, reason, simulated",
            f"gpusweep_point_warning{{{SCENARIO}}}",
            "Repeats",
        ),
    ]:
        table = rows(title, about, labels, counted(labels, series, column))
        page.with_panel(table.span(12).no_value("none"))
    return page
