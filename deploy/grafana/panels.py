"""How the dashboards and their two kinds of panel look."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
    VariableSort,
)

Panel = stat.Panel | timeseries.Panel

_PROMETHEUS = styles.DataSourceRef(type_val="prometheus", uid="prometheus")
_GRID_WIDTH = 24


def board(name: str, rows: list[list[Panel]], since: str) -> dashboard.Dashboard:
    """The panels of a row share its width equally."""
    others = dashboard.DashboardLink("belated").type(DashboardLinkType.DASHBOARDS).tags(["belated"])
    # The SDK always sets a placement, which hides the links in a menu.
    others.build().placement = None  # type: ignore[assignment]
    built = (
        dashboard.Dashboard(f"belated: {name}")
        .uid(f"belated-{name}")
        .tags(["belated"])
        .link(others)
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
    )
    sized = [panel.span(_GRID_WIDTH // len(row)) for row in rows for panel in row]
    for number, panel in enumerate(sized, start=1):
        built.with_panel(panel.id(number))
    return built


def label_picker(label: str, metric: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .datasource(_PROMETHEUS)
        .query(f"label_values({metric}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def figure(
    title: str, unit: str, query: str, *, red_below: float = 0, red_from: float | None = None
) -> stat.Panel:
    """One number, as it is now."""
    steps = [Threshold(color="red"), Threshold(value=red_below, color="text")]
    if red_from is not None:
        steps.append(Threshold(value=red_from, color="red"))
    return (
        stat.Panel()
        .title(title)
        .unit(unit)
        .height(4)
        .datasource(_PROMETHEUS)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_mode(styles.BigValueColorMode.VALUE)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
    )


def graph(title: str, unit: str, description: str, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` is keyed by legend, in which `{{label}}` stands for a label's value."""
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(styles.LegendDisplayMode.LIST)
        .placement(styles.LegendPlacement.BOTTOM)
    )
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .height(8)
        .datasource(_PROMETHEUS)
        .axis_soft_min(0)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend)
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    )
    for number, (name, query) in enumerate(queries.items()):
        target = prometheus.Dataquery().ref_id(chr(ord("A") + number))
        panel.with_target(target.expr(query).legend_format(name).range())
    return panel


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL)).fill_opacity(60)
