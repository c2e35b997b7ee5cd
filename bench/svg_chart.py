"""Line charts as SVG: panels stacked over one x axis."""

import math
from dataclasses import dataclass
from html import escape
from typing import Sequence

LEFT, RIGHT, WIDTH, TOP, PANEL_HEIGHT, PANEL_GAP = 70, 760, 930, 44, 170, 34
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


@dataclass
class Series:
    """Points are in order of x. One that is not finite, or not positive on a log axis, leaves a gap."""

    name: str
    points: Sequence[tuple[float, float]]
    dashed: bool = False


@dataclass
class Panel:
    y_label: str
    series: Sequence[Series]
    log_y: bool = False

    def height_of(self, y: float) -> float:
        if not self.log_y:
            return y
        return math.log10(y) if y > 0 else math.nan


class Axis:
    """Covers the values, and ends on round ticks."""

    def __init__(self, values: Sequence[float], least_step: float = 0) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0]
        low, high = min(finite), max(finite)
        high = high if high > low else low + 1
        rough = max((high - low) / 6, least_step)
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= rough)
        self.ticks = [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]

    def place(self, value: float, start: float, end: float) -> float:
        return start + (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * (end - start)


def label(x: float, y: float, anchor: str, text: str, more: str = "") -> str:
    return f"<text x='{x:.1f}' y='{y:.1f}' text-anchor='{anchor}' {more}>{escape(text)}</text>\n"


def stroke(path: str, colour: str, dashed: bool = False) -> str:
    dashes = " stroke-dasharray='5 4'" if dashed else ""
    return f"<path d='{path}' fill='none' stroke='{colour}' stroke-width='1.3'{dashes}/>\n"


def draw_panel(panel: Panel, x_axis: Axis, top: float, names: list[str]) -> str:
    bottom = top + PANEL_HEIGHT
    heights = [panel.height_of(y) for series in panel.series for _, y in series.points]
    y_axis = Axis(heights, least_step=1) if panel.log_y else Axis([0, *heights])
    svg = label(-(top + bottom) / 2, 16, "middle", panel.y_label, "transform='rotate(-90)'")
    for tick in y_axis.ticks:
        down = y_axis.place(tick, bottom, top)
        svg += stroke(f"M{LEFT} {down:.1f}H{RIGHT}", "#e4e4e4")
        svg += label(LEFT - 6, down + 4, "end", f"{10 ** tick if panel.log_y else tick:g}")
    for tick in x_axis.ticks:
        across = x_axis.place(tick, LEFT, RIGHT)
        svg += stroke(f"M{across:.1f} {top}V{bottom}", "#e4e4e4")
        svg += label(across, bottom + 15, "middle", f"{tick:g}")
    for row, series in enumerate(panel.series):
        path, joined = "", False
        for x, y in series.points:
            across, down = x_axis.place(x, LEFT, RIGHT), y_axis.place(panel.height_of(y), bottom, top)
            drawn = math.isfinite(across + down)
            path += f"{'L' if joined else 'M'}{across:.1f} {down:.1f}" if drawn else ""
            joined = drawn
        legend = top + 8 + 18 * row
        colour = COLOURS[names.index(series.name) % len(COLOURS)]
        svg += stroke(f"{path}M{RIGHT + 12} {legend}h22", colour, series.dashed)
        svg += label(RIGHT + 40, legend + 4, "start", series.name)
    return svg


def svg_chart(title: str, x_label: str, panels: Sequence[Panel]) -> str:
    """The whole document. A series' name keeps its colour in every panel."""
    every_series = [series for panel in panels for series in panel.series]
    names = list(dict.fromkeys(series.name for series in every_series))
    x_axis = Axis([x for series in every_series for x, _ in series.points])
    pitch = PANEL_HEIGHT + PANEL_GAP
    end = TOP + pitch * len(panels)
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {end + 14}' "
        "font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n"
        + label(LEFT, 24, "start", title, "font-size='15'")
        + "".join(draw_panel(panel, x_axis, TOP + pitch * i, names) for i, panel in enumerate(panels))
        + label((LEFT + RIGHT) / 2, end, "middle", x_label)
        + "</svg>\n"
    )
