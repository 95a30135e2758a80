"""Keeps the machine code of JIT vertices on disk.

numba's own cache goes by the date of one source file, and so misses a changed global or helper. Here the key
describes all that the code was made from, and whatever cannot be described is compiled each time.

numba compiles a helper once, with the globals of that moment and the flags of its first caller, such as
`fastmath`. So a vertex that can be cached is compiled apart from all else, and leaves its helpers uncompiled,
just as loading it would. No value then depends on what the cache holds.
"""

import builtins
import cmath
import contextlib
import dis
import functools
import hashlib
import json
import math
import operator
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, compiler, imputils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing import templates

from ._native import OFFSET_BITS, cache_directory
from .errors import CodeletError

# numba brings its own code for the functions of these, so a name and the versions describe one.
_LIBRARIES = (builtins, math, cmath, operator, np, np.random)
# numba refers to a larger array by its address, so there is no point in hashing one.
_LARGEST_ARRAY = 10**6
_CHECKSUM_SIZE = hashlib.sha256().digest_size


class _Uncacheable(Exception):
    pass


# A numba that lacks one of the private names here, or has changed one, only costs us the cache.
_REASONS_TO_SKIP = (_Uncacheable, CodeletError, OSError, AttributeError)


class _Entry(NamedTuple):
    address: int
    owner: object  # Keeps the code alive.


def load_or_compile(function: Callable[..., object], variant: object, build: Callable[[], Any]) -> Any:
    """The cfunc that `build` makes of `function`, or a stand-in with an `address`.

    The repr of `variant` has to cover everything else that `build` depends on.
    """
    with global_compiler_lock, contextlib.ExitStack() as stack:
        describer, path, helper_code = _Describer(), None, None
        with contextlib.suppress(*_REASONS_TO_SKIP):
            description = variant, describer.function(function)
            helper_code = stack.enter_context(_compiling_apart(describer.helpers))
            if not _numba_is_extended():
                path = _directory() / hashlib.sha256(repr((_toolchain(), description)).encode()).hexdigest()
                if loaded := _load(path):
                    return loaded
        entry = build()
        if path is not None:
            with contextlib.suppress(*_REASONS_TO_SKIP):
                _store(path, entry)
        return _Entry(entry.address, (entry, helper_code))


@contextlib.contextmanager
def _compiling_apart(helpers: Iterable[Any]) -> Iterator[list[Any]]:
    """Afterwards `helpers` are uncompiled again, and the list that this gives holds their code."""
    resets = [(helper.overloads, helper._reset_overloads) for helper in helpers]
    # numba's own routines, such as that of `array.sum()`, keep the flags of their first caller too.
    routines = cpu_target.target_context.cached_internal_func
    earlier_routines = dict(routines)
    routines.clear()
    code: list[Any] = []
    try:
        yield code
    finally:
        code.extend(routines.values())
        routines.clear()
        routines.update(earlier_routines)
        for overloads, reset in resets:
            code.extend(overloads.values())
            reset()


def _directory() -> Path:
    directory = cache_directory() / "jit"
    directory.mkdir(exist_ok=True)
    return directory


@functools.cache
def _own_text() -> bytes:
    here = Path(__file__)
    return hashlib.sha256(here.read_bytes() + here.with_name("_jit.py").read_bytes()).digest()


def _toolchain() -> object:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = [
        (name, value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and isinstance(value, int | str) and "NUM_THREADS" not in name
    ]
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return _own_text(), OFFSET_BITS, versions, settings, cpu


def _library_name(value: object) -> str | None:
    name = getattr(value, "__name__", "")
    return next((f"{m.__name__}.{name}" for m in _LIBRARIES if vars(m).get(name, m) is value), None)


def _numba_is_extended() -> bool:
    """Whether others have supplied code for an attribute or a library function, which no key would cover."""

    def foreign(code: object) -> bool:
        return code is not None and (getattr(code, "__module__", None) or "numba").split(".")[0] != "numba"

    typing = templates.builtin_registry
    overloads = [(t, getattr(t, "_overload_func", None)) for t in typing.functions]
    return (
        any(foreign(getattr(t, "_overload_func", None)) for t in typing.attributes)
        or any(foreign(code) and _library_name(t.key) for t, code in overloads)
        or any(foreign(code) and _library_name(key) for code, key, _ in imputils.builtin_registry.functions)
    )


class _Describer:
    """Turns a function and all that it reaches into plain data, whose repr is the same in every process."""

    def __init__(self) -> None:
        self.helpers: dict[Any, object] = {}

    def function(self, function: Any) -> object:
        if not isinstance(function, FunctionType):
            raise _Uncacheable
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        reached = tuple(_reached(function, function.__code__))
        return self.value((function.__qualname__, function.__code__, defaults, reached))

    def value(self, value: Any) -> object:
        kind = type(value)
        if value is None or value is ... or kind in (bool, int, str, bytes):
            return value
        if kind in (float, complex):
            return kind.__name__, pickle.dumps(value)  # A repr would lose the sign of a NaN.
        if isinstance(value, tuple):
            return kind.__qualname__, getattr(kind, "_fields", None), list(map(self.value, value))
        if kind in (set, frozenset):
            return "set", sorted(repr(self.value(item)) for item in value)
        if kind is np.ndarray or isinstance(value, np.generic):
            if value.dtype.hasobject or value.nbytes > _LARGEST_ARRAY:
                raise _Uncacheable
            layout = repr(value.dtype), value.shape, value.strides, value.flags.aligned
            return kind.__name__, layout, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, np.dtype | types.Number | types.Boolean):
            return kind.__name__, repr(value)
        if kind is CodeType:
            body = value.co_code, value.co_consts, value.co_exceptiontable, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
            # Exceptions carry their place in the source.
            place = value.co_name, value.co_filename, value.co_firstlineno, value.co_linetable
            return "code", self.value((body, names, counts, place))
        if kind is CPUDispatcher:
            return "helper", self._helper(value)
        if callable(value) and (name := _library_name(value)):
            return "library", name
        raise _Uncacheable

    def _helper(self, helper: Any) -> object:
        if helper not in self.helpers:
            options = helper.targetoptions
            if (
                options.get("parallel")
                or helper.overloads  # Nothing tells with which globals and flags those were compiled.
                or not helper._can_compile
                or not isinstance(helper._cache, caching.NullCache)  # numba's cache may be stale.
                or helper._compiler.pipeline_class is not compiler.Compiler
            ):
                raise _Uncacheable
            self.helpers[helper] = None
            settings = tuple(sorted(options.items())), tuple(sorted(helper.locals.items()))
            self.helpers[helper] = self.value(settings), self.function(helper.py_func)
        if self.helpers[helper] is None:  # It is recursive, and numba links such calls at run time.
            raise _Uncacheable
        return self.helpers[helper]


def _reached(function: FunctionType, code: CodeType) -> Iterator[object]:
    """The globals and closure values that `code` loads, with `module.attribute` followed to its end."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        try:
            if step.opname == "LOAD_GLOBAL":
                scope = function.__globals__ if step.argval in function.__globals__ else vars(builtins)
                value = scope[step.argval]
            elif step.opname == "LOAD_DEREF" and step.argval in cells:
                value = cells[step.argval].cell_contents
            else:
                continue
            for following in steps[position + 1 :]:
                if not isinstance(value, ModuleType) or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                value = getattr(value, following.argval)
        except (KeyError, ValueError, AttributeError):  # numba will say what is undefined.
            raise _Uncacheable from None
        yield value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reached(function, constant)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _store(path: Path, entry: Any) -> None:
    """Writes a checksum, a line of JSON with the entry's symbol and those it imports, and an object file."""
    library = entry._library
    module = library._final_module
    text, variables = str(module), list(module.global_variables)
    # An environment holds Python objects of this process, for `print` and exceptions with run-time values.
    uses_environment = any("NumbaEnv" in v.name and text.count(v.name) > 1 for v in variables)
    symbols = [*module.functions, *variables]
    imports = [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")]
    # Compiling is what loads numba's extensions, so they are looked for again.
    if library.has_dynamic_globals or uses_environment or _missing(imports) or _numba_is_extended():
        raise _Uncacheable
    payload = json.dumps([entry.native_name, imports]).encode() + b"\n" + library._get_compiled_object()
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)


def _missing(imports: list[str]) -> bool:
    return not all(map(llvm.address_of_symbol, imports))


def _load(path: Path) -> _Entry | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[_CHECKSUM_SIZE:]
    if content[:_CHECKSUM_SIZE] != _checksum(path, payload):
        return None
    header, code = payload.split(b"\n", 1)
    name, imports = json.loads(header)
    if _missing(imports):
        # This registers the rest of numba's runtime. It is slow, and most vertices do without.
        cpu_target.target_context.refresh()
        if _missing(imports):  # LLVM would abort.
            return None
    # numba numbers its symbols afresh in each process, so in a shared engine two entries could clash.
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address(name)
    return _Entry(address, engine) if address else None
