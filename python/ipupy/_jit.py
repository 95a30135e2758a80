"""The bridge to numba. It turns a function into a C entry point that reads the core's argument records.

The entry is `uint64 entry(uint64 *record, uint64 *bases)`. It returns 0, or else numba's own description of
the exception, which a cfunc would otherwise swallow. `vertex/record.rs` in the core has the record's layout.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numba
from llvmlite import binding, ir
from numba.core import callconv, cgutils, compiler, compiler_machinery, lowering, typed_passes, types
from numba.extending import intrinsic, models, register_model
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from ._native import OFFSET_BITS
from ._types import Type

if TYPE_CHECKING:
    from ._vertex import Field

try:
    from ._jit_cache import load_or_compile
except (ImportError, AttributeError):  # This numba lacks a private name that the cache needs.

    def load_or_compile(function: Callable[..., object], variant: object, build: Callable[[], Any]) -> Any:
        return build()


# A rank and a layout ("Contiguous", "Rows" or "Strided"), or None for plain state.
Form = tuple[int, str] | None

_WORD = ir.IntType(64)


class _ErrorModel(callconv.ErrorModel):  # type: ignore[misc]
    """As on the chip, a float divided by zero is infinite; only an integer division fails."""

    raise_on_fp_zero_division = False

    def fp_zero_division(self, builder: Any, exc_args: Any = None, loc: Any = None) -> bool:
        if not (exc_args and exc_args[0].startswith("integer")):
            return False
        self.call_conv.return_user_exc(builder, ZeroDivisionError, exc_args, loc)
        return True


callconv.error_models["ipupy"] = _ErrorModel


def _with_constant_last_stride(builder: Any, model: Any, array: Any) -> Any:
    """Restates the last stride as the size of an element, which is what lets inner loops vectorise."""
    size = _WORD(as_dtype(model.fe_type.dtype).itemsize)
    return builder.insert_value(array, size, [model.get_field_position("strides"), model.fe_type.ndim - 1])


class _Rows(types.Array):  # type: ignore[misc]
    """A block of a larger grid. Its last dimension is contiguous, for which numba has no layout."""


@register_model(_Rows)
class _RowsModel(models.ArrayModel):  # type: ignore[misc]
    def from_argument(self, builder: Any, value: Any) -> Any:
        return _with_constant_last_stride(builder, self, super().from_argument(builder, value))


class _Lower(lowering.Lower):  # type: ignore[misc]
    """Lets loops over a part of a contiguous field, such as `x[1:-1, 1:-1]`, vectorise.

    Such a field has numba's own type, so that it mixes freely with other arrays. Only its value is changed.
    """

    def extract_function_arguments(self) -> Any:
        arguments = list(super().extract_function_arguments())
        for index, kind in enumerate(self.fndesc.argtypes):
            if isinstance(kind, types.Array) and kind.layout == "C" and kind.ndim:
                model = self.context.data_model_manager[kind]
                arguments[index] = _with_constant_last_stride(self.builder, model, arguments[index])
        self.fnargs = arguments
        return arguments


class _LoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "ipupy_lowering"
    lowering_class = _Lower


compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(_LoweringPass)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """numba's own pipeline, with our lowering."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_LoweringPass if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def _numba_type(field: "Field", form: Form) -> Any:
    # numba has no float16, so the core widens such fields around the call.
    element = numba.from_dtype((Type.FLOAT if field.element_type is Type.HALF else field.element_type).dtype)
    if form is None:
        return element
    rank, layout = form
    array = _Rows if layout == "Rows" else types.Array
    return array(element, rank, "C" if layout == "Contiguous" else "A", readonly=field.role == "Input")


class _RecordReader:
    """Emits the code that turns a record's words into numba's values."""

    def __init__(self, context: Any, builder: Any, record: Any, bases: Any) -> None:
        self.context, self.builder, self.record, self.bases = context, builder, record, bases
        self.position = 0

    def _next_word(self) -> Any:
        self.position += 1
        return self.builder.gep(self.record, [_WORD(self.position - 1)])

    def _load(self, count: int) -> list[Any]:
        return [self.builder.load(self._next_word()) for _ in range(count)]

    def read(self, numba_type: Any) -> Any:
        context, builder = self.context, self.builder
        if not isinstance(numba_type, types.Array):
            pointer = builder.bitcast(self._next_word(), context.get_data_type(numba_type).as_pointer())
            return context.unpack_value(builder, numba_type, pointer)
        rank = numba_type.ndim
        [address], shape, strides = self._load(1), self._load(rank), self._load(rank)
        base = builder.load(builder.gep(self.bases, [builder.lshr(address, _WORD(OFFSET_BITS))]))
        start = builder.add(base, builder.and_(address, _WORD((1 << OFFSET_BITS) - 1)))
        size = _WORD(context.get_abi_sizeof(context.get_data_type(numba_type.dtype)))
        array = context.make_array(numba_type)(context, builder)
        populate_array(array, builder.inttoptr(start, array.data.type), shape, strides, size, meminfo=None)
        return array._getvalue()


class Compiler:
    """Compiles one function for each combination of forms that it meets, and keeps the code alive."""

    def __init__(self, function: Callable[..., object], fields: Sequence["Field"]) -> None:
        self.function, self.fields = function, fields
        self.entries: dict[tuple[tuple[Form, ...], bool], Any] = {}
        self.counting_engines: dict[tuple[tuple[Form, ...], bool], tuple[Any, Any]] = {}

    def __call__(self, forms: Sequence[Form], checked: bool) -> int:
        key = tuple(forms), checked
        if key not in self.entries:
            variant = key, [(field.role, str(field.element_type)) for field in self.fields]
            self.entries.setdefault(key, load_or_compile(self.function, variant, lambda: self._compile(*key)))
        return int(self.entries[key].address)

    def counting(
        self, forms: Sequence[Form], checked: bool, edit: Callable[[str], str], counter: str
    ) -> tuple[int, int]:
        """The addresses of an entry whose LLVM code has gone through `edit`, and of the counter that it adds
        to.
        """
        key = tuple(forms), checked
        if key not in self.counting_engines:
            # Code from the cache has no LLVM text, so this compiles afresh.
            entry = self._compile(*key)
            host = binding.Target.from_default_triple().create_target_machine(jit=True)
            engine = binding.create_mcjit_compiler(binding.parse_assembly(edit(entry.inspect_llvm())), host)
            engine.finalize_object()
            self.counting_engines.setdefault(key, (entry, engine))
        entry, engine = self.counting_engines[key]
        return engine.get_function_address(entry.native_name), engine.get_global_value_address(counter)

    def _compile(self, forms: Sequence[Form], checked: bool) -> Any:
        arguments = tuple(map(_numba_type, self.fields, forms))
        options = {"boundscheck": checked, "error_model": "ipupy", "pipeline_class": _Pipeline}
        wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        compiled = numba.njit(arguments, **options, **wrappers)(self.function).overloads[arguments]
        returned = compiled.signature.return_type
        returned = types.unliteral(returned.type if isinstance(returned, types.Optional) else returned)
        if returned not in (types.none, types.boolean):
            raise TypeError(
                f"it returns {returned}, but a vertex returns nothing or a bool; "
                "write its results, as in `out[...] = value`"
            )
        signature = types.uint64(types.CPointer(types.uint64), types.CPointer(types.uint64))

        def generate(context: Any, builder: Any, _: Any, pointers: Any) -> Any:
            values = list(map(_RecordReader(context, builder, *pointers).read, arguments))
            context.add_linking_libs([compiled.library])
            status, result = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, values
            )
            outcome = _WORD(0)
            if returned == types.boolean:
                outcome = builder.select(builder.or_(status.is_none, result), outcome, _WORD(_RETURNED_FALSE))
            raised = builder.select(
                status.is_user_exc, builder.ptrtoint(status.excinfoptr, _WORD), _WORD(_UNKNOWN)
            )
            return builder.select(status.is_error, raised, outcome)

        call = intrinsic(lambda typing_context, record, bases: (signature, generate))
        return numba.cfunc(signature)(lambda record, bases: call(record, bases))

    def raise_failure(self, failure: int) -> None:
        """Raises the exception for which an entry has returned `failure`."""
        if failure == _RETURNED_FALSE:
            raise RuntimeError("it returned False")
        if failure == _UNKNOWN:
            raise RuntimeError("the compiled code failed, and numba does not say why")
        _raiser()(failure)


# No description lies at these addresses.
_UNKNOWN = 1
_RETURNED_FALSE = 2


@functools.cache
def _raiser() -> Any:
    """A compiled function that fails with a given description, for numba's wrapper to raise."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        description = builder.inttoptr(arguments[0], callconv.excinfo_ptr_t)
        status = context.call_conv._get_return_status(builder, callconv.RETCODE_USEREXC, description)
        with builder.if_then(cgutils.true_bit):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value()

    propagate = intrinsic(lambda typing_context, failure: (types.void(types.uint64), generate))
    return numba.njit(types.void(types.uint64))(lambda failure: propagate(failure))
