"""The panel beside the graph: the costliest dispatches at first, then the one that is opened."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from irkit.dialects.core.errors import Position
from irkit.display import units
from irkit.display.markup import tag
from irkit.report import schema, tables
from irkit.report.analysis import Analysis
from irkit.report.widgets import label, swatch

_COSTLIEST = 12
_EMPTY = tag("div")


def inspector(analysis: Analysis, costs: Sequence[float], basis: str) -> Markup:
    report, rows, total = analysis.report, analysis.report.dispatches, sum(costs)

    def share(cost: float) -> str:
        return tables.share_of_time(report, cost) if report.profile else units.share(cost, total)

    ranked = sorted(rows, key=lambda row: -costs[row.index])[:_COSTLIEST]
    links = (_link(row, tag("b", share(costs[row.index]))) for row in ranked)
    start = tag(
        "div",
        tag("h2", "Costliest dispatches"),
        tag("p.caption", f"By {basis}. Open any dispatch, here or in a chart, for its IR."),
        tag("div.links", links),
        id="costliest",
    )
    readers = [list[int]() for _ in rows]
    for row in rows:
        for source in row.reads_dispatches:
            readers[source].append(row.index)
    offsets = [list[int]() for _ in rows]
    for buffer in report.buffers:
        offsets[buffer.first_dispatch].append(buffer.offset)
    columns = [
        c for c in tables.dispatch_columns(report) if c.title not in ("#", "Kernel", "Result")
    ]
    templates = (
        tag(
            "template",
            _heading(row),
            _facts(row, columns, offsets[row.index]),
            _part("Not fused with", _neighbours(rows, row, readers[row.index]), "neighbours"),
            _part("IR", tag("pre.ir", map(_line, analysis.dispatches[row.index].split("\n")))),
            _part("Fuses", (tag("span.chip", name) for name in row.fused_ops)),
            _part("Comes from", (tag("div.names", str(s)) for s in row.sources), "long"),
            _part("Source names", (tag("div.names", n) for n in row.source_names), "long"),
            _part("Source lines", map(_source_line, analysis.positions[row.index]), "long"),
            _part("Reads", _tensors(row.inputs)),
            _part("Writes", _tensors(row.outputs)),
            id=f"about-{row.index}",
        )
        for row in rows
    )
    return tag("aside.card", start, tag("div", id="opened", hidden=True), templates, id="inspector")


def _line(text: str) -> Markup:
    return tag("div", text)


def _source_line(position: Position) -> Markup:
    excerpt = position.excerpt.strip()
    return tag(
        "div.source",
        tag("span", position.line),
        tag("code", excerpt, title=excerpt),
        data_position=position,
    )


def _heading(row: schema.Dispatch) -> Markup:
    buttons = (
        tag("button", sign, data_step=step, title=title, aria_label=title)
        for sign, step, title in (
            ("↑", -1, "Previous (k)"),
            ("↓", 1, "Next (j)"),
            ("✕", 0, "Close (Esc)"),
        )
    )
    place = " · ".join(filter(None, (f"#{row.index}", row.position)))
    source = tables.source_of(row)
    title = tag(
        "div",
        tag("h2", swatch(row.kind), tag("span", row.kernel)),
        tag("p.caption", place, data_position=row.position or True),
    )
    return tag(
        "div",
        tag("header", title, tag("div.tools", buttons)),
        tag("p.layer", source) if source else None,
    )


def _facts(
    row: schema.Dispatch, columns: Sequence[tables.Column], offsets: Sequence[int]
) -> Markup:
    facts = [(column.title, column.cell(row)) for column in columns]
    facts += [("Arena offset", ", ".join(f"{offset:,}" for offset in offsets) or "-")]
    facts += [("Scratch", units.size(row.scratch_bytes) if row.scratch_bytes else "-")]
    return tag("dl", (tag("div", tag("dt", k), tag("dd", v)) for k, v in facts if v != "-"))


def _part(title: str, body: object, style: str = "") -> Markup | None:
    content = tag("div", body)
    return None if content == _EMPTY else tag(f"div.part.{style}", tag("h3", title), content)


def _tensors(tensors: Sequence[schema.Tensor]) -> list[Markup]:
    return [
        tag(
            "div.tensor",
            tag("span", f"%{t.name}"),
            tag("span", t.type),
            tag("span", units.size(t.bytes)),
        )
        for t in tensors
    ]


def _neighbours(
    rows: Sequence[schema.Dispatch], row: schema.Dispatch, readers: Sequence[int]
) -> Iterator[Markup]:
    for producer in (rows[index] for index in row.reads_dispatches):
        yield tag("div.boundary", _link(producer, "↑"), _reason(producer))
    links = [_link(rows[index], "↓") for index in readers]
    yield tag("div.boundary", links, _reason(row))


def _reason(producer: schema.Dispatch) -> Markup:
    return tag("p.reason", f"#{producer.index}: {producer.not_fused_because}")


def _link(row: schema.Dispatch, end: object) -> Markup:
    name = tag("div.name", tag("div", row.kernel), label(tables.label_of(row)))
    number = tag("span.caption", f"#{row.index}")
    return tag("button.link", swatch(row.kind), name, number, end, data_dispatch=row.index)
