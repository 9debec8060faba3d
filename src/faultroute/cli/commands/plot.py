from pathlib import Path

from faultroute.cli.options import Json
from faultroute.cli.output import note, print_json
from faultroute.cli.sweep_output import DEFAULT_PLOT, PlotOptions, print_points


def command(
    results: list[Path], /, *, out: Path | None = None, plot_options: PlotOptions = DEFAULT_PLOT, json: Json = False
) -> None:
    """Merge saved results, print them, and draw their curves.

    Parameters
    ----------
    results
        One or more files written by sweep --out.
    out
        The PNG, SVG or PDF file to draw.
    """
    from faultroute.studies.sweep import read_results
    from faultroute.views.sweep_plot import plot

    points = read_results(results)
    if out is not None:
        plot(points, out, figures=plot_options.figure, against=plot_options.against, versus=plot_options.versus)
        note(f"wrote {out}")
    (print_json if json else print_points)(points)
