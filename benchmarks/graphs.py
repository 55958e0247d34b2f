"""Programs of any number of ops, in MLIR's generic form, each large in a way of its own."""

from collections.abc import Callable

ROW, MATRIX = "tensor<4x8xf32>", "tensor<8x8xf32>"


class _Function:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def op(self, name: str, *operands: str, rest: str = "", types: tuple[str, ...] = ()) -> str:
        """`types` are those of the operands and then of the result. The default is all rows."""
        *inputs, result = types or [ROW] * (len(operands) + 1)
        value, name = f"%{len(self.lines)}", name if "." in name else f"stablehlo.{name}"
        head = f'{value} = "{name}"({", ".join(operands)}) {rest}'.rstrip()
        self.lines.append(f"    {head} : ({', '.join(inputs)}) -> {result}")
        return value

    def constant(self, type: str, elements: object = None) -> str:
        """Unless the elements are given, a splat that no other constant equals."""
        elements = elements or f"{0.1 + len(self.lines) / 1e7:.7f}"
        return self.op("constant", rest=f"<{{value = dense<{elements}> : {type}}}>", types=(type,))

    def layer(self, x: str) -> str:
        """A dot, a scale, a bias and an activation."""
        x = self.op("dot", x, self.constant(MATRIX), types=(ROW, MATRIX, ROW))
        for name in ("multiply", "add"):
            vector = self.constant("tensor<8xf32>", [1 + feature / 8 for feature in range(8)])
            axes = "<{broadcast_dimensions = array<i64: 1>}>"
            spread = self.op("broadcast_in_dim", vector, rest=axes, types=("tensor<8xf32>", ROW))
            x = self.op(name, x, spread)
        return self.op("tanh", x)

    def total(self, values: list[str]) -> str:
        for index in range(0, 2 * len(values) - 2, 2):
            values.append(self.op("add", values[index], values[index + 1]))
        return values[-1]

    def text(self, result: str, name: str = "main", type: str = ROW) -> str:
        visibility = "" if name == "main" else ', sym_visibility = "private"'
        properties = f'function_type = ({ROW}) -> {type}, sym_name = "{name}"{visibility}'
        head = f'  "func.func"() <{{{properties}}}> ({{\n  ^bb0(%x: {ROW}):'
        tail = f'    "func.return"({result}) : ({type}) -> ()\n  }}) : () -> ()'
        return "\n".join([head, *self.lines, tail])


def _module(*functions: str) -> str:
    return "\n".join(['"builtin.module"() ({', *functions, "}) : () -> ()\n"])


def chain(ops: int) -> str:
    """Layer after layer."""
    main, x = _Function(), "%x"
    while len(main.lines) < ops:
        x = main.layer(x)
    return _module(main.text(x))


def wide(ops: int) -> str:
    """Layers side by side on one input, all live until a tree of sums."""
    main = _Function()
    return _module(main.text(main.total([main.layer("%x") for _ in range(ops // 10)])))


def pointwise(ops: int) -> str:
    """A chain of elementwise ops, which all fuse into one kernel."""
    main, x = _Function(), "%x"
    while len(main.lines) < ops:
        x = main.op("tanh", main.op("add", x, "%x"))
    return _module(main.text(x))


def fan(ops: int) -> str:
    """One op with an operand from each of the branches, and so a live buffer for each."""
    main, count = _Function(), ops // 2
    parts = [main.op("multiply", "%x", main.constant(ROW)) for _ in range(count)]
    type = f"tensor<{4 * count}x8xf32>"
    joined = main.op(
        "concatenate", *parts, rest="<{dimension = 0 : i64}>", types=(*[ROW] * count, type)
    )
    return _module(main.text(joined, type=type))


def calls(ops: int) -> str:
    """A function for each layer."""
    main, x, functions = _Function(), "%x", list[str]()
    for index in range(ops // 12):
        callee = _Function()
        functions.append(callee.text(callee.layer("%x"), f"layer{index}"))
        x = main.op("func.call", x, rest=f"<{{callee = @layer{index}}}>")
    return _module(main.text(x), *functions)


def kernels(ops: int) -> str:
    """A chain in which no two kernels are alike, since each holds a constant of its own."""
    main, x = _Function(), "%x"
    weights = main.constant(MATRIX)
    while len(main.lines) < ops:
        x = main.op("dot", x, weights, types=(ROW, MATRIX, ROW))
        x = main.op("tanh", main.op("maximum", x, main.constant(ROW)))
    return _module(main.text(x))


GRAPHS: dict[str, Callable[[int], str]] = {
    graph.__name__: graph for graph in (chain, wide, pointwise, fan, calls, kernels)
}
