"""The tensors and steps of each kind of value."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import ipupy as ipu
from ipupy import ops
from ipupy.ops import expr

from .values import VIEWS, Value
from .weights import as_quarters

if TYPE_CHECKING:
    from .control import Body
    from .lowering import Lowering

# A view is a small part of its tensor if this many of it would fit there.
_SMALL_PART = 8

Step = Callable[["Lowering", Value, ipu.Sequence], Any]
STEPS: dict[str, Step] = {}


def _step(function: Step) -> Step:
    STEPS[function.__name__.removeprefix("_")] = function
    return function


def view(lowering: "Lowering", value: Value) -> Any:
    t, settings = lowering.tensor(value.operands[0]), value.settings
    match value.op:
        case "reshape":
            return t.reshape(value.shape)
        case "transpose":
            return t.dim_shuffle(settings[0])
        case "index":
            return t[tuple(slice(*each) for each in settings)]
        case "broadcast":
            return t.broadcast_to(value.shape)
        case "concat":
            return ipu.concat([lowering.tensor(each) for each in value.operands], settings[0])
        case "take":
            return t.take(np.frombuffer(settings[0], np.int64), settings[1])
        case "pad":
            fill = value.operands[1]
            return ops.pad(
                lowering.graph,
                t,
                settings[0],
                value=lowering.tensor(fill) if fill.scalar is None else fill.scalar,
            )
        case _:
            return t[settings[0]]


def may_view_a_parameter(value: Value) -> bool:
    return value.op == "parameter" or (value.op in VIEWS and any(map(may_view_a_parameter, value.operands)))


def is_small_part(value: Value) -> bool:
    """Such a view may lie on only a few tiles, which would then do all the work on it."""
    whole = value
    while whole.op in ("reshape", "transpose", "index", "take"):
        whole = whole.operands[0]
    return value.size * _SMALL_PART <= whole.size


def like(lowering: "Lowering", model: ipu.Tensor, type: ipu.Type, name: str) -> ipu.Tensor:
    """A variable on the tiles of `model`, unless that repeats elements, and so lies on too few."""
    if model.is_parallel_writeable:
        return lowering.graph.clone(model, name, type=type)
    return lowering.spread(type, model.shape, name)


@_step
def _map(lowering: "Lowering", root: Value, program: ipu.Sequence) -> ipu.Tensor:
    """One formula, with all that it has absorbed.

    It runs where its first computed operand of full size lies.
    """
    inner, inputs, pending = {root}, [], [root]
    while pending:
        for operand in pending.pop().operands:
            if operand in lowering.absorbed and operand not in inner:
                inner.add(operand)
                pending.append(operand)
            elif operand not in inner and operand.scalar is None:
                inputs.append(operand)
    inputs, type_of = sorted(set(inputs), key=lambda each: each.number), lowering.options.type_of
    name = "_".join(
        dict.fromkeys(str(each.settings[0]) for each in sorted(inner, key=lambda each: each.number))
    )[:40]
    whole = [each for each in inputs if each.size == root.size]
    placed = [
        lowering.tensor(each).reshape(root.shape)
        for each in whole
        if not (lowering.is_unplaced(each) or is_small_part(each))
    ]
    out = (
        like(lowering, placed[0], type_of(root), name)
        if placed
        else lowering.spread(type_of(root), root.shape, name)
    )
    formulas: dict[Value, expr.Expr] = {}

    def beside_the_result(each: Value) -> ipu.Tensor:
        return lowering.graph.clone(out.reshape(each.shape), lowering.name_of(each), type=type_of(each))

    for each in inputs:
        make = partial(beside_the_result, each) if each in whole else None
        formulas[each] = expr.Expr(lowering.tensor(each, make))

    def operand_formula(each: Value) -> expr.Expr:
        if each.scalar is None:
            return formulas[each]
        return expr.cast(lowering.options.for_device(np.array(each.scalar, each.dtype)).item(), type_of(each))

    for each in sorted(inner, key=lambda each: each.number):
        operands, [function] = map(operand_formula, each.operands), each.settings
        formulas[each] = (
            expr.cast(next(operands), type_of(each))
            if function == "cast"
            else getattr(expr, function)(*operands)
        )
    return ops.map(lowering.graph, lambda: formulas[root], [], program, out=out, name=name)


def _product(
    lowering: "Lowering", value: Value, program: ipu.Sequence, create: Callable[..., Any]
) -> tuple[list[ipu.Tensor], dict[str, Any]]:
    """The operands of a product, and its options.

    `create` lays both out, given their type and those options.
    """
    type, options = lowering.options.type_of(value), lowering.options
    settings = {
        "partials_type": ipu.FLOAT
        if type == ipu.FLOAT
        else ipu.HALF
        if options.precision == "fp8"
        else options.partials_type,
        "available_memory_proportion": options.available_memory_proportion,
    }
    is_fp8 = options.precision == "fp8"
    names = tuple(map(lowering.name_of, value.operands))

    def operand(index: int) -> ipu.Tensor:
        def make() -> ipu.Tensor:
            return create(ipu.QUARTER if is_fp8 else type, names=names, **settings)[index]  # type: ignore[no-any-return]

        return (
            as_quarters(lowering, value.operands[index], make, program)
            if is_fp8
            else lowering.tensor(value.operands[index], make)
        )

    return [operand(0), operand(1)], settings


@_step
def _matmul(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    shapes = [each.shape for each in value.operands]
    (a, b), settings = _product(
        lowering,
        value,
        program,
        lambda type, **options: ops.create_matmul_inputs(lowering.graph, type, *shapes, **options),
    )
    return ops.matmul(lowering.graph, a, b, program, **settings)


@_step
def _conv(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    (x_shape, w_shape), slide = (each.shape for each in value.operands), dict(value.settings)
    (x, w), settings = _product(
        lowering,
        value,
        program,
        lambda type, **options: ops.create_conv_inputs(
            lowering.graph, type, x_shape, w_shape, **slide, **options
        ),
    )
    return ops.conv(lowering.graph, x, w, program, **slide, **settings)


@_step
def _conv_transpose(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    def create(type: ipu.Type, **_: object) -> list[ipu.Tensor]:
        return [lowering.spread(type, each.shape, lowering.name_of(each)) for each in value.operands]

    (x, w), settings = _product(lowering, value, program, create)
    return ops.conv_input_grad(lowering.graph, x, w, value.shape, program, **dict(value.settings), **settings)


@_step
def _look_up(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    (table, rows), graph, type = value.operands, lowering.graph, lowering.options.type_of(value)
    planned = lowering.tensor(
        table,
        lambda: ops.create_embedding_table(graph, type, table.shape, rows.size, name=lowering.name_of(table)),
    )
    return ops.multi_slice(graph, planned, lowering.tensor(rows), program)


def _copy(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    t = lowering.tensor(value)
    program.add(ipu.Copy(t, copy := like(lowering, t, t.element_type, "copy")))
    return copy


@_step
def _update_rows(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    table, (updates, rows) = (
        _copy(lowering, value.operands[0], program),
        map(lowering.tensor, value.operands[1:]),
    )
    ops.multi_update(lowering.graph, table, updates, rows, program, op=value.settings[0])
    return table


@_step
def _update_slice(lowering: "Lowering", value: Value, program: ipu.Sequence) -> ipu.Tensor:
    whole = _copy(lowering, value.operands[0], program)
    key = tuple(slice(*part) if isinstance(part, tuple) else part for part in value.settings)
    program.add(ipu.Copy(lowering.tensor(value.operands[1]), whole[key]))
    return whole


def _lower_body(lowering: "Lowering", body: "Body", destinations: list[ipu.Tensor]) -> ipu.Sequence:
    program = ipu.Sequence()
    lowering.lower(list(body.values), list(body.results), program)
    # A result may be a view of a destination, so all are taken before any of those is overwritten.
    for new, old in zip([_copy(lowering, each, program) for each in body.results], destinations, strict=True):
        program.add(ipu.Copy(new, old))
    return program


@_step
def _loop(lowering: "Lowering", value: Value, program: ipu.Sequence) -> list[ipu.Tensor]:
    """Its operands are the first state, and what else the body uses.

    The state begins with whether to go on.
    """
    parameters, body = value.settings
    state = [_copy(lowering, each, program) for each in value.operands[: len(parameters)]]
    lowering.tensors.update(zip(parameters, state, strict=True))
    program.add(ipu.RepeatWhileTrue(ipu.Sequence(), state[0], _lower_body(lowering, body, state)))
    return state


@_step
def _branch(lowering: "Lowering", value: Value, program: ipu.Sequence) -> list[ipu.Tensor]:
    results = [
        lowering.spread(lowering.options.type_of(each), each.shape, lowering.name_of(value))
        for each in value.settings[0].results
    ]
    program.add(
        ipu.If(
            lowering.tensor(value.operands[0]),
            *(_lower_body(lowering, body, results) for body in value.settings),
        )
    )
    return results


def _plain(add: Callable[..., Any]) -> Step:
    """`add` takes the graph, the Sequence, the result's type, the operands' tensors and then the settings."""
    return lambda lowering, value, program: add(
        lowering.graph,
        program,
        lowering.options.type_of(value),
        *map(lowering.tensor, value.operands),
        *value.settings,
    )


STEPS.update(
    {
        "reduce": _plain(
            lambda graph, program, type, t, op, axes, scale: ops.reduce(
                graph, t, axes, op, program, out_type=type, scale=scale
            )
        ),
        "arg_extreme": _plain(
            lambda graph, program, _, t, op, axis: getattr(ops, f"arg_{op}")(graph, t, axis, program)
        ),
        "cumsum": _plain(lambda graph, program, _, t, axis: ops.cumsum(graph, t, axis, program)),
        "sort": _plain(lambda graph, program, _, t, axis: ops.sort(graph, t, axis, program)),
        "top_k": _plain(
            lambda graph, program, _, t, k, axis, largest: ops.top_k(
                graph, t, k, axis, program, largest=largest
            )
        ),
        "softmax": _plain(lambda graph, program, _, t, axis: ops.softmax(graph, t, program, dim=axis)),
        "pool": _plain(
            lambda graph, program, _, t, op, window, slide: ops.pool(
                graph, t, op, window, program, **dict(slide)
            )
        ),
        "layer_norm": _plain(
            lambda graph, program, _, t, gamma, beta, eps: ops.layer_norm(
                graph, t, gamma, beta, program, eps=eps
            )
        ),
    }
)
