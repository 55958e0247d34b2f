"""Where a run goes from whole arrays to each device's part of them, and back."""

from collections.abc import Sequence
from functools import reduce
from itertools import islice

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from irkit.dialects import sdy
from irkit.dialects.analysis.devices import OnDevices, on_devices
from irkit.dialects.core.constraints import dims
from irkit.dialects.core.diagnostics import note
from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error, plural
from irkit.dialects.core.provenance import position_of
from irkit.dialects.core.tensors import DYNAMIC, Shape, shape_of, shapes_agree
from irkit.dialects.core.tiling import Tiling
from irkit.dialects.hlo.process_grid import ProcessGrid, grid_of
from irkit.dialects.interfaces import ManualShapeOpInterface
from irkit.dialects.interpreter import RunParallelOp
from irkit.interpreters.compare import Tolerance, epsilon, is_inexact, mismatch
from irkit.interpreters.reference.collectives import current_device
from irkit.interpreters.reference.control import call
from irkit.interpreters.reference.grid import Device, Grid, named
from irkit.interpreters.reference.interpreter import Frame
from irkit.interpreters.reference.registry import Value, effect
from irkit.interpreters.reference.steps import Received, Step, Wait, Work
from irkit.interpreters.reference.tuples import flatten


def enter(frame: Frame, function: func.FuncOp, arguments: Sequence[Value]) -> Work:
    """Calls an entry function: on each device, if it has their ops outside a manual computation."""
    interpreter = frame.interpreter
    shape = interpreter.remember((grid_of, function), lambda: grid_of(function))
    if shape.size == 1:
        return (yield from frame.call(function, arguments))
    how = interpreter.remember((enter, function), lambda: on_devices(function, interpreter.symbols))
    if how is OnDevices.NOTHING or (how is OnDevices.REGIONS and shape.replicas == 1):
        return (yield from frame.call(function, arguments))
    if how is OnDevices.ALL and arguments and interpreter.compares_copies:
        cause = (
            f"the text does not say how to split the inputs, so all {shape.size} devices get them"
        )
        interpreter.remember((note, function), lambda: note(cause))
    grid = Grid(shape)
    works = {i: frame.on(Device(grid, i)).call(function, arguments) for i in range(shape.size)}
    results = yield from grid.run(works)
    for index, copies in enumerate(zip(*(flatten(results[i]) for i in works), strict=True)):
        if other := _deviant(frame, copies):
            raise Error(
                f"{named([0, other])} differ in result {index}, and the text does not say how to"
                " join them; a trace holds the values of each device",
                position_of(function.get_return_op()),
            )
    return results[0]


def _deviant(frame: Frame, copies: Sequence[Array]) -> int:
    """The index of one that differs from the first by more than rounding, or 0."""
    first = copies[0]
    if frame.interpreter.compares_copies and isinstance(first, np.ndarray):
        tolerance = (
            Tolerance(scale_rtol=epsilon(first.dtype) ** 0.5)
            if is_inexact(first.dtype)
            else Tolerance()
        )
        for index, copy in enumerate(copies):
            if copy is not first and mismatch(copy, first, tolerance):
                return index
    return 0


def _place(tiling: Tiling, device: Device) -> tuple[int, ...]:
    if (place := tiling.places.get(device.partition)) is None:
        raise Error(f"partition {device.partition} is not in the mesh")
    return place


def _part(tiling: Tiling, device: Device, whole: Value, local: SSAValue) -> Value:
    if not isinstance(whole, np.ndarray):
        return whole
    if whole.ndim != len(tiling.counts):
        raise Error(f"a sharding of rank {len(tiling.counts)} does not fit {dims(whole.shape)}")
    shape, (_, term, *tile, _) = tiling.local_shape(whole.shape), _place(tiling, device)
    if not shapes_agree(shape, shape_of(local)):
        raise Error(f"a part of {dims(whole.shape)} is {dims(shape)}, not a {local.type}")
    if term:
        return np.broadcast_to(np.zeros((), whole.dtype), shape)
    if shape == whole.shape and not any(tile):
        return whole
    # Devices with copies get one array, so that what they compute from it is computed once.
    key = (local, id(whole), *tile)
    return device.grid.once(key, lambda: (whole, _tile(whole, tile, shape)))[1]


def _tile(whole: Array, index: Sequence[int], shape: Shape) -> Array:
    part = whole[tuple(slice(at * n, at * n + n) for at, n in zip(index, shape, strict=True))]
    padding = [(0, size - own) for size, own in zip(shape, part.shape, strict=True)]
    return part if part.shape == shape else np.pad(part, padding)


def _joined(
    frame: Frame, op: Operation, devices: Array, parts: list[Value], whole: SSAValue
) -> Received:
    """`devices` are those of one group of a tiling, and `parts` theirs, in that order."""
    if not isinstance(first := parts[0], np.ndarray):
        return Received([first], [()])
    (terms, *counts, copies), ids = devices.shape, devices.ravel().tolist()
    tiling = Tiling(devices[np.newaxis])
    if first.ndim != len(counts) or any(part.shape != first.shape for part in parts):
        raise Error(f"parts of {dims(first.shape)} do not fit the sharding of a {whole.type}")
    padded = tiling.whole_shape(first.shape)
    shape = tuple(p if n == DYNAMIC else n for n, p in zip(shape_of(whole), padded, strict=False))
    if len(shape_of(whole)) != first.ndim or tiling.local_shape(shape) != first.shape:
        raise Error(
            f"{dims(tuple(counts))} parts of {dims(first.shape)} do not make a {whole.type}"
        )
    taken, sums = list[Array](), list[Array]()
    for _ in range(terms):
        array = np.empty(padded, first.dtype) if padded != first.shape else None
        for tile in np.ndindex(*counts):
            start = len(taken) * copies
            # Padding holds anything, so it is left out of the comparison too.
            spans = [
                (at * n, max(0, min(n, size - at * n)))
                for at, n, size in zip(tile, first.shape, shape, strict=True)
            ]
            own = tuple(slice(n) for _, n in spans)
            held = [
                part if padded == shape else part[own] for part in parts[start : start + copies]
            ]
            if other := _deviant(frame, held):
                which = named([ids[start], ids[start + other]])
                cause = f"{which} should hold copies of a part of this {whole.type}, but differ"
                frame.interpreter.copies_differ(op, cause)
            taken.append(parts[start])
            if array is not None:
                array[tuple(slice(at, at + n) for at, n in spans)] = held[0]
        sums.append(taken[-1] if array is None else array)
    total = np.asarray(reduce(np.add, sums))
    return Received([total if padded == shape else total[tuple(map(slice, shape))]], [taken])


def _join(frame: Frame, op: Operation, tilings: Sequence[Tiling], parts: Sequence[Value]) -> Work:
    """Each device gets the whole of what its group holds."""
    device, results, sources = current_device(frame, op), list[Value](), list[Sequence[Value]]()
    first = device.index - device.partition
    for tiling, part, whole in zip(tilings, parts, op.results, strict=True):
        devices = tiling.devices[_place(tiling, device)[0]] + first
        joined = yield from device.grid.meet(
            device.index,
            Wait(op, {}, frame.path),
            tuple(devices.ravel().tolist()),
            whole,
            part,
            lambda parts, d=devices, w=whole: _joined(frame, op, d, parts, w),
        )
        results += joined
        sources += joined.sources
    return Received(results, sources)


def _require_one_each(op: Operation, tilings: Sequence[Tiling], values: Sequence[object]) -> None:
    if len(tilings) != len(values):
        raise Error(
            f"{op.name} has {plural(len(tilings), 'sharding')} for {plural(len(values), 'value')}"
        )


def convert_shapes(frame: Frame, call: ManualShapeOpInterface, operands: Sequence[Value]) -> Work:
    op, interpreter = call.operation, frame.interpreter
    tilings = interpreter.remember((Tiling, op), lambda: call.tilings(interpreter.symbols))
    _require_one_each(op, tilings, operands)
    _require_one_each(op, tilings, op.results)
    if not call.is_split:
        return (yield from _join(frame, op, tilings, operands))
    device = current_device(frame, op)
    return [_part(t, device, *pair) for t, *pair in zip(tilings, operands, op.results, strict=True)]


@effect(sdy.ManualComputationOp)
def _manual_computation(frame: Frame, op: sdy.ManualComputationOp, *operands: Value) -> Work:
    interpreter, shape = frame.interpreter, grid_of(op)
    ins, outs = interpreter.remember((Tiling, op), lambda: op.tilings(interpreter.symbols))
    _require_one_each(op, ins, operands)
    _require_one_each(op, outs, op.results)

    def body(inner: Frame) -> Work:
        device, arguments = current_device(inner, op), op.body.block.args
        parts = [_part(t, device, *pair) for t, *pair in zip(ins, operands, arguments, strict=True)]
        for argument, whole, part in zip(arguments, operands, parts, strict=True):
            yield inner.show(Step(op, {argument: part}, inner.path, [whole]))
        return (yield inner.run(op.body, parts))

    if frame.device is not None:
        parts = yield body(frame.within(op, isolated=False))
        return (yield from _join(frame, op, outs, parts))
    indices = sorted({d for t in (*ins, *outs) for d in t.places}) or range(shape.partitions)
    if shape.size == 1 and len(indices) == 1 and op.is_whole(interpreter.symbols):
        return (yield call(frame, op, *operands))
    grid = Grid(ProcessGrid(1, max(shape.partitions, indices[-1] + 1)))
    inner = frame.within(op, isolated=False)
    given = yield from grid.run({index: body(inner.on(Device(grid, index))) for index in indices})
    joined = [
        _joined(frame, op, t.devices[0], [given[d][i] for d in t.devices[0].flat], op.results[i])
        for i, t in enumerate(outs)
    ]
    return Received([own[0] for own in joined], [own.sources[0] for own in joined])


@effect(RunParallelOp)
def _run_parallel(frame: Frame, op: RunParallelOp, *operands: Value) -> Work:
    symbols, inner, infeed = frame.interpreter.symbols, frame.within(op), list[Value]()
    for feed in op.feeds(symbols):
        infeed += yield frame.within(op).call(feed, [])
    grid = Grid(ProcessGrid(len(op.programs), len(op.programs.data[0])), infeed)
    given = iter(operands)
    works = {
        index: inner.on(Device(grid, index)).call(
            own, list(islice(given, len(own.function_type.inputs)))
        )
        for index, own in enumerate(op.functions(symbols))
    }
    results = yield from grid.run(works)
    return [result for index in works for result in results[index]]
