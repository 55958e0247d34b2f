"""Places the nodes of an acyclic graph in rows, from the top down, after Sugiyama.

A value that is read several rows further down gets one trunk, with a waypoint in each row between,
which all of its readers share. So a mask that every layer reads costs one line, not a thousand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_MOST_WAYPOINTS = 20_000
"""Keeps the work linear. The longest trunks go first, and their edges run in the margin."""
_SWEEPS = 3
_GAP = 14
_WAYPOINT_WEIGHT, _NODE_WEIGHT, _PATH_WEIGHT = 0.02, 1, 1e6
"""Who gives way: the longest path runs straight down, and trunks go around the nodes."""


@dataclass(frozen=True)
class Layout:
    rows: list[int]
    xs: list[float]
    """The centre of each node."""
    trunks: list[list[float]]
    """For each node, its trunk's x in the rows below it."""
    width: float


def lay_out(widths: Sequence[float], rows: list[int], sources: Sequence[Sequence[int]]) -> Layout:
    """Each node's `sources` must stand before it."""
    count = len(widths)
    edges = [(source, node) for node, own in enumerate(sources) for source in own]
    reach = list(rows)
    for source, node in edges:
        reach[source] = max(reach[source], rows[node] - 1)

    graph = _Layered(_longest_path(rows, sources))
    trunks, budget = [list[int]() for _ in widths], _MOST_WAYPOINTS
    for node in range(count):
        graph.add(rows[node], widths[node])
    for node in sorted(range(count), key=lambda node: reach[node] - rows[node]):
        if (budget := budget - (reach[node] - rows[node])) >= 0:
            trunks[node] = [graph.add(row + 1, 0) for row in range(rows[node], reach[node])]
            for upper, lower in zip([node, *trunks[node]], trunks[node], strict=False):
                graph.connect(upper, lower)
    for source, node in edges:
        if (between := rows[node] - rows[source] - 1) <= len(trunks[source]):
            graph.connect(trunks[source][between - 1] if between else source, node)

    xs = graph.place()
    left = min((x - width / 2 for x, width in zip(xs, graph.widths, strict=True)), default=0)
    right = max((x + width / 2 for x, width in zip(xs, graph.widths, strict=True)), default=0)
    shifted = [[xs[waypoint] - left for waypoint in trunk] for trunk in trunks]
    return Layout(rows, [x - left for x in xs[:count]], shifted, right - left)


def rows_of(sources: Sequence[Sequence[int]]) -> list[int]:
    """As early as can be, but an input and what leads on from it alone go down to their readers."""
    rows: list[int] = []
    readers = [list[int]() for _ in sources]
    for node, own in enumerate(sources):
        rows.append(max((rows[source] + 1 for source in own), default=0))
        for source in own:
            readers[source].append(node)
    is_loose: list[bool] = []
    for own in sources:
        is_loose.append(all(is_loose[source] and len(readers[source]) == 1 for source in own))
    for node in reversed(range(len(rows))):
        if readers[node] and is_loose[node]:
            rows[node] = min(rows[reader] for reader in readers[node]) - 1
    return rows


def _longest_path(rows: Sequence[int], sources: Sequence[Sequence[int]]) -> set[int]:
    """A longest path, up from the last row. Among branches it takes the middle one."""
    path: set[int] = set()
    candidates = range(len(rows))
    while candidates:
        lowest = max(rows[node] for node in candidates)
        nearest = [node for node in candidates if rows[node] == lowest]
        path.add(node := nearest[len(nearest) // 2])
        candidates = sources[node]
    return path


class _Layered:
    """Nodes and waypoints, whose edges all join neighbouring rows."""

    def __init__(self, path: set[int]) -> None:
        self._path = path
        self.widths: list[float] = []
        self._rows: dict[int, list[int]] = {}
        self._above: list[list[int]] = []
        self._below: list[list[int]] = []

    def add(self, row: int, width: float) -> int:
        self._rows.setdefault(row, []).append(len(self.widths))
        self.widths.append(width)
        self._above.append([])
        self._below.append([])
        return len(self.widths) - 1

    def connect(self, upper: int, lower: int) -> None:
        self._above[lower].append(upper)
        self._below[upper].append(lower)

    def place(self) -> list[float]:
        xs, rows = [0.0] * len(self.widths), [self._rows[row] for row in sorted(self._rows)]
        for row in rows:
            self._pack(row, dict.fromkeys(row, 0.0), xs)
        for _ in range(_SWEEPS):
            for order, neighbours in ((rows, self._above), (rows[::-1], self._below)):
                for row in order:
                    targets = {node: self._barycenter(node, neighbours[node], xs) for node in row}
                    row.sort(key=lambda node: round(targets[node]))
                    self._pack(row, targets, xs)
        return xs

    def _barycenter(self, node: int, neighbours: list[int], xs: list[float]) -> float:
        if node in self._path:
            return 0.0
        if len(neighbours) == 1:
            return xs[neighbours[0]]
        alike = [
            other for other in neighbours if bool(self.widths[other]) == bool(self.widths[node])
        ]
        return fmean(xs[other] for other in alike or neighbours or [node])

    def _pack(self, row: list[int], targets: dict[int, float], xs: list[float]) -> None:
        """As near to the targets as they go without overlap: isotonic regression, by pooling."""
        offsets, edge = list[float](), 0.0
        pools: list[tuple[float, float, int]] = []  # mean, weight, length
        for node in row:
            offsets.append(edge + self.widths[node] / 2)
            edge += self.widths[node] + _GAP
            mean, length = targets[node] - offsets[-1], 1
            weight = _NODE_WEIGHT if self.widths[node] else _WAYPOINT_WEIGHT
            weight = _PATH_WEIGHT if node in self._path else weight
            while pools and pools[-1][0] > mean:
                other, more, longer = pools.pop()
                mean = (mean * weight + other * more) / (weight + more)
                weight, length = weight + more, length + longer
            pools.append((mean, weight, length))
        starts = (mean for mean, _, length in pools for _ in range(length))
        for node, offset, start in zip(row, offsets, starts, strict=True):
            xs[node] = start + offset
