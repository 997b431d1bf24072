"""The variables and kinds of panel that the dashboards share."""

import re
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
    trend,
)
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
SWEEP = 'namespace="$namespace", sweep="$sweep"'
VARIANT = SWEEP + ', variant=~"$variant"'
SCREENING = "screen|refine"
FULL_SIZE = VARIANT + f', stage!~"{SCREENING}"'

TOKENS = "suffix: tokens/s"
HOURLY = "suffix: requests/h"

Panel = TypeVar(
    "Panel", bargauge.Panel, stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel
)


@dataclass
class Query:
    """A PromQL expression, with its legend or column title, and its unit."""

    expr: str
    name: str = ""
    unit: str = "none"


def noted(expr: str, legend: str, unit: str) -> Query:
    """A query whose legend says so if its figures are simulated."""
    marked = f'label_replace({expr}, "note", " (simulated)", "simulated", "true")'
    return Query(marked, legend + "{{note}}", unit)


def board(name: str, description: str, since: str, refresh: str) -> dashboard.Dashboard:
    others = (
        dashboard.DashboardLink("gpusweep")
        .type(models.DashboardLinkType.DASHBOARDS)
        .tags(["gpusweep"])
        .keep_time(True)
        .include_vars(True)
    )
    return (
        dashboard.Dashboard(f"gpusweep / {name}")
        .uid(f"gpusweep-{name.split()[0].lower()}")
        .description(description)
        .tags(["gpusweep"])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )


def variable(name: str, series: str, *, many: bool) -> dashboard.QueryVariable:
    """A choice among the values that the label of the same name has on `series`."""
    query = f"label_values({series}, {name})"
    choice = (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )
    if not many:
        return choice
    everything = models.VariableOption(selected=True, text="All", value="$__all")
    return choice.multi(True).include_all(True).all_value(".*").current(everything)


def choosing_a_sweep(target: dashboard.Dashboard, metric: str) -> dashboard.Dashboard:
    """Offers the sweeps that have this metric."""
    target.with_variable(variable("namespace", metric, many=False))
    return target.with_variable(variable("sweep", metric + '{namespace="$namespace"}', many=False))


def of_one_sweep(target: dashboard.Dashboard) -> dashboard.Dashboard:
    variants = variable("variant", f"gpusweep_trial_phase{{{SWEEP}}}", many=True)
    return choosing_a_sweep(target, "gpusweep_sweep_phase").with_variable(variants)


def names(*states: tuple[str, str]) -> list[models.ValueMapping]:
    """Shows 0, 1, 2, … as these texts, in these colours."""
    options = {
        str(value): models.ValueMappingResult(text=text, color=color, index=value)
        for value, (text, color) in enumerate(states)
    }
    return [models.ValueMap(options=options)]


def _setting(name: str, value: object) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(id_val=name, value=value)]


def _plain() -> dashboard.FieldColor:
    """Grafana's default turns any figure over 80 red."""
    return dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("blue")


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _legend() -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(styles.LegendDisplayMode.LIST)
        .placement(styles.LegendPlacement.BOTTOM)
    )


def _target(letter: str, query: Query) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(letter).datasource(SOURCE).expr(query.expr)


def _ask(panel: Panel, title: str, about: str, queries: tuple[Query, ...], *, now: bool) -> Panel:
    panel.title(title).description(about).datasource(SOURCE).unit(queries[0].unit)
    for letter, query in zip(ascii_uppercase, queries, strict=False):
        target = _target(letter, query).legend_format(query.name or title)
        panel.with_target(target.instant() if now else target.range())
        if query.unit != queries[0].unit:
            panel.override_by_query(letter, _setting("unit", query.unit))
    return panel


def figure(title: str, about: str, *queries: Query) -> stat.Panel:
    panel = _ask(stat.Panel(), title, about, queries, now=True).span(4).height(3)
    panel.reduce_options(_last()).graph_mode(styles.BigValueGraphMode.NONE)
    return panel.color_scheme(_plain()).no_value("–")


def bars(title: str, about: str, *queries: Query) -> bargauge.Panel:
    panel = _ask(bargauge.Panel(), title, about, queries, now=True).span(12).height(8)
    panel.orientation(styles.VizOrientation.HORIZONTAL).reduce_options(_last()).min(0)
    panel.display_mode(styles.BarGaugeDisplayMode.BASIC).color_scheme(_plain())
    # Otherwise a bar that is alone is shown without its name.
    name = re.sub(r"\{\{(\w+)\}\}", r"${__field.labels.\1}", queries[0].name)
    return panel.display_name(name).no_value("not measured")


def lines(title: str, about: str, *queries: Query) -> timeseries.Panel:
    panel = _ask(timeseries.Panel(), title, about, queries, now=False).span(8).height(8)
    tooltip = common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI)
    return panel.legend(_legend()).tooltip(tooltip).min(0)


def timeline(title: str, about: str, query: Query) -> statetimeline.Panel:
    panel = _ask(statetimeline.Panel(), title, about, (query,), now=False).span(24).height(8)
    return panel.merge_values(True).color_scheme(_plain())


def rows(title: str, about: str, labels: str, *columns: Query) -> table.Panel:
    """A row for each combination of `labels`, which every column must have, and no others."""
    panel = table.Panel().title(title).description(about).datasource(SOURCE).span(24).height(8)
    titles = {}
    for letter, column in zip(ascii_uppercase, columns, strict=False):
        panel.with_target(_target(letter, column).instant().format(PromQueryFormat.TABLE))
        titles[f"Value #{letter}" if len(columns) > 1 else "Value"] = column.name
        panel.override_by_name(column.name, _setting("unit", column.unit))
    order = {name: place for place, name in enumerate([*labels.split(", "), *titles])}
    layout = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": titles}
    return (
        panel.filterable(True)
        .with_transformation(models.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=layout))
    )


def steps(title: str, about: str, across: Query, *values: Query) -> trend.Panel:
    """Each value holds until its next row. The queries must have the label `step`, and no other."""
    panel = trend.Panel().title(title).description(about).datasource(SOURCE).span(24).height(10)
    titles = {}
    for letter, column in zip(ascii_uppercase, (across, *values), strict=False):
        panel.with_target(_target(letter, column).instant().format(PromQueryFormat.TABLE))
        titles[f"Value #{letter}"] = column.name
    layout = {"excludeByName": {"Time": True, "step": True}, "renameByName": titles}
    order = {"sort": [{"field": across.name}]}
    return (
        panel.x_field(across.name)
        .line_interpolation(styles.LineInterpolation.STEP_AFTER)
        .show_points(styles.VisibilityMode.ALWAYS)
        .span_nulls(True)
        .min(0)
        .legend(_legend())
        .with_transformation(models.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=layout))
        .with_transformation(models.DataTransformerConfig(id_val="sortBy", options=order))
    )


def status_panels() -> list[stat.Panel]:
    """The top line of a sweep's dashboards, which is twelve columns wide."""
    trials = f"gpusweep_sweep_trials{{{SWEEP}"
    return [
        figure(
            "Figures",
            "Figures of the simulated engine say nothing about any hardware.",
            Query(f"max(gpusweep_sweep_simulated{{{SWEEP}}})"),
        )
        .mappings(names(("Measured", "green"), ("SIMULATED", "orange")))
        .color_mode(styles.BigValueColorMode.BACKGROUND),
        figure(
            "Phase",
            "The sweep's phase.",
            Query(f"max by (phase) (gpusweep_sweep_phase{{{SWEEP}}} == 1)", "{{phase}}"),
        ).text_mode(styles.BigValueTextMode.NAME),
        figure(
            "Finished",
            "The share of the trials that have succeeded, failed or been skipped. "
            "A tuned sweep adds trials as it goes.",
            Query(
                f'sum({trials}, state=~"succeeded|failed|skipped"}}) / sum({trials}}})',
                unit="percentunit",
            ),
        ),
    ]
