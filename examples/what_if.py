"""Asks what a different chip would do with one matrix product, by estimates alone, and plots the answers."""

import ipupy as ipu
import plotly.graph_objects as go
from ipupy import ops
from plotly.subplots import make_subplots

SIZE = 2048
SWEEPS = {
    "tiles_per_ipu": [368, 736, 1472, 2944],
    "memory_bytes_per_tile": [32 << 10, 64 << 10, 156 << 10, 624 << 10],
    "exchange_bytes_per_cycle": [1, 2, 4, 8, 16],
}


def microseconds(**attributes: int) -> float | None:
    """None if it does not fit."""
    graph, program = ipu.Graph(ipu.IPUModel("ipu2", **attributes).create_device()), ipu.Sequence()
    ops.matmul(graph, *ops.create_matmul_inputs(graph, ipu.HALF, (SIZE, SIZE), (SIZE, SIZE)), program)
    try:
        return 1e6 * ipu.Engine(graph, program).estimate().seconds
    except ipu.TileMemoryError:
        return None


def main() -> None:
    figure = make_subplots(
        1, len(SWEEPS), shared_yaxes=True, subplot_titles=list(SWEEPS), y_title="microseconds"
    )
    for column, (attribute, values) in enumerate(SWEEPS.items(), 1):
        times = [microseconds(**{attribute: value}) for value in values]
        for value, time in zip(values, times, strict=True):
            print(f"{attribute:>26} = {value:<8,} " + (f"{time:7.1f} us" if time else "does not fit"))
        fitting = [time for time in times if time]
        assert fitting[-1] < fitting[0], "more of anything should help"
        figure.add_trace(go.Scatter(x=values, y=times, showlegend=False), 1, column)
    figure.update_xaxes(type="log").write_html("what_if.html")
    print("The plot is in what_if.html.")


if __name__ == "__main__":
    main()
