"""What a tuned sweep has tried and found, for one variant and scenario at a time."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import common as styles
from parts import (
    SWEEP,
    Query,
    bars,
    board,
    choosing_a_sweep,
    figure,
    noted,
    rows,
    status_panels,
    steps,
    variable,
)

OF_VARIANT = SWEEP + ', variant="$variant"'
SEARCH = OF_VARIANT + ', scenario="$scenario"'
STEP = "step, candidate, simulated"
SCORE = "Work per GPU-second, joule or unit of money, by rankBy."


def of_steps(labels: str) -> list[Query]:
    def each(name: str) -> str:
        return f"max by ({labels}) (gpusweep_tuning_step_{name}{{{SEARCH}}})"

    return [
        Query(f"{each('gpu_seconds')} / 3600", "GPU-hours"),
        Query(each("screening_score"), "Screening score"),
        Query(each("confirmed_score"), "Confirmed score"),
    ]


def of_sweep(name: str, labels: str) -> str:
    return f"max by ({labels}) (gpusweep_tuning_{name}{{{SWEEP}}})"


def build() -> dashboard.Dashboard:
    about = "The best so far of a sweep with objective.tune, and what it has not tried."
    page = choosing_a_sweep(board("Tuning", about, "24h", "1m"), "gpusweep_tuning_stage")
    for name, matching in [("variant", SWEEP), ("scenario", OF_VARIANT)]:
        series = f"gpusweep_tuning_step_gpu_seconds{{{matching}}}"
        page.with_variable(variable(name, series, many=False))

    figures, phase, _ = status_panels()
    stage = figure(
        "Stage",
        "That of the trials that have yet to finish.",
        Query(f"{of_sweep('stage', 'stage')} == 1", "{{stage}}"),
    )
    spent = Query(f"sum(gpusweep_sweep_gpu_seconds{{{SWEEP}}}) / 3600")
    for panel in [
        figures,
        phase,
        stage.text_mode(styles.BigValueTextMode.NAME),
        figure("GPU-hours", "What the whole sweep has used.", spent),
    ]:
        page.with_panel(panel)
    for kind, what in [
        ("screening", "From short points on few replicas. It only chooses the finalists."),
        ("confirmed", "From a finalist's first repeat at full size."),
    ]:
        best = Query(f"max(gpusweep_tuning_best_{kind}_score{{{SEARCH}}})")
        page.with_panel(figure(f"Best {kind} score", f"{what} {SCORE}", best))

    page.with_row(dashboard.Row("The best so far"))
    page.with_panel(
        steps(
            "Best score against GPU-hours spent",
            f"{SCORE} Only a confirmed score is a result.",
            *of_steps("step"),
        )
    )
    page.with_panel(
        rows("Each new best", "The trials that beat those of their kind.", STEP, *of_steps(STEP))
    )

    page.with_row(dashboard.Row("What mattered"))
    loss = f"gpusweep_tuning_estimated_loss_ratio{{{SEARCH}}}"
    page.with_panel(
        bars(
            "Estimated loss with each axis's worst value",
            "The share of its score that the leader would lose. Estimated, and not measured.",
            noted(
                f"max by (axis, best, worst, simulated) ({loss})",
                "{{axis}}: {{worst}} in place of {{best}}",
                "percentunit",
            ),
        )
        .max(1)
        .no_value("no estimate yet")
        .span(24)
    )

    page.with_row(dashboard.Row("What was not tried"))
    page.with_panel(
        bars(
            "Candidates",
            "Each is in one state. Those that were tried and are not confirmed have no result.",
            Query(of_sweep("candidates", "state"), "{{state}}"),
        ).span(8)
    )
    for title, what, name, labels, column in [
        ("Pruned", "These cannot run.", "pruned_candidates", "cause", "Candidates"),
        ("Values never tried", "No trial has had them.", "untried_values", "axis, values", "Count"),
    ]:
        table = rows(title, what, labels, Query(of_sweep(name, labels), column))
        page.with_panel(table.span(8).no_value("none"))
    return page
