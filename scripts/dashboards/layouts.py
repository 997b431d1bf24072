"""The shapes of a sweep's layouts, and how busy their sides and routers were."""

from grafana_foundation_sdk.builders import dashboard
from parts import (
    FULL_SIZE,
    VARIANT,
    Query,
    bars,
    board,
    noted,
    of_one_sweep,
    rows,
    status_panels,
    variable,
)
from results import LEGEND, POINT, SCENARIO, at_best

SIDE = POINT + ", role"
SHAPE = "candidate, role, tp, pp, dp, ep, router"


def of_side(name: str, of: str) -> str:
    """A side's figure, as the mean over the repeats in which `gpusweep_point_<of>` is 1."""
    chosen = f"gpusweep_point_{of}{{{SCENARIO}}} == 1"
    series = f"gpusweep_point_side_{name}{{{SCENARIO}}}"
    return f"avg by ({SIDE}) ({series} and on (trial, scenario, load) {chosen})"


def build() -> dashboard.Dashboard:
    about = "The shape of each layout, and which side or router limited it."
    page = of_one_sweep(board("Layouts", about, "24h", "1m"))
    page.with_variable(variable("scenario", f"gpusweep_point_valid{{{VARIANT}}}", many=True))
    for panel in status_panels():
        page.with_panel(panel.span(8))
    page.with_panel(
        rows(
            "Shapes",
            "A disaggregated layout has a row for each side. ep counts the experts' GPUs.",
            SHAPE,
            Query(f"max by ({SHAPE}) (gpusweep_trial_replicas{{{FULL_SIZE}}})", "Replicas"),
        )
    )

    page.with_row(dashboard.Row("Prefill and decode"))
    for title, what, name, unit in [
        ("GPU utilization", "The mean over a side's GPUs.", "gpu_utilization_ratio", "percentunit"),
        ("Time on each side", "The mean time of a request there.", "latency_seconds", "s"),
    ]:
        query = noted(of_side(name, "best"), LEGEND + " · {{role}}", unit)
        page.with_panel(bars(title, f"{what} At each candidate's best load.", query))
    page.with_panel(
        rows(
            "Each side at every valid point",
            "Means over repeats. Give more of the GPUs to the side that limited.",
            SIDE,
            Query(of_side("limited", "valid"), "Limited", "percentunit"),
            Query(of_side("busy_ratio", "valid"), "Busy", "percentunit"),
            Query(of_side("waiting_requests", "valid"), "Waiting"),
        )
    )

    page.with_row(dashboard.Row("Router"))
    page.with_panel(at_best("Router's CPU", "The cores that it used.", "router_cores", "none"))
    page.with_panel(
        at_best(
            "Router's busiest thread",
            "From 90% the point is not valid.",
            "router_busiest_thread_ratio",
            "percentunit",
        )
    )
    return page
