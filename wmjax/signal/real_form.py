"""Rewrite a JAX function so that it uses no complex number and no FFT, which few runtimes have.

The function is traced, and its operations are replayed on real and imaginary parts.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

if TYPE_CHECKING:
    from jaxtyping import Array

Substitutes = Mapping[str, Callable[..., Any]]

_LINEAR = {"add", "sub", "neg", "select_n", "broadcast_in_dim", "concatenate", "pad", "reshape"}
_LINEAR |= {"slice", "squeeze", "stack", "transpose"}
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


class _Parts(NamedTuple):
    """A complex array. One that is known to be real is carried as a plain array instead."""

    real: Any
    imag: Any


def real_form(
    function: Callable[..., Any], examples: Sequence[Any], substitutes: Substitutes
) -> Callable[..., list[Array]]:
    """The same function, in real arithmetic and with matrix products for its FFTs.

    Args:
        function: Takes and returns real arrays, and has no loop that is traced.
        examples: Arrays, or their shapes and dtypes, like its arguments.
        substitutes: Functions to call in place of the jitted ones that have these names.

    Returns:
        A function of such arrays, which returns a list of the results.

    Raises:
        NotImplementedError: When it is called, for a complex operation that has no rule here.
    """
    traced = jax.make_jaxpr(function)(*examples)
    return lambda *arrays: _replay(traced, arrays, substitutes)


def _replay(traced: ClosedJaxpr, arguments: Sequence[Any], substitutes: Substitutes) -> list[Any]:
    jaxpr = traced.jaxpr
    values = dict(zip(jaxpr.constvars, map(_constant, traced.consts), strict=True))
    values.update(zip(jaxpr.invars, arguments, strict=True))

    def read(variable: Any) -> Any:
        if not variable.aval.size:  # In ONNX, a zero in a shape means another thing.
            return _constant(np.zeros(variable.aval.shape, variable.aval.dtype))
        return _constant(variable.val) if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        result = _apply(equation, [*map(read, equation.invars)], substitutes)
        results = result if equation.primitive.multiple_results else [result]
        values.update(zip(equation.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _constant(value: Any) -> Any:
    if not np.iscomplexobj(value):
        return value
    value = np.asarray(value, np.complex64)
    return _Parts(value.real, value.imag)


def _apply(equation: JaxprEqn, inputs: list[Any], substitutes: Substitutes) -> Any:
    name, params = equation.primitive.name, equation.params
    if name == "jit" and params["name"] in substitutes:
        return [substitutes[params["name"]](*inputs)]
    if name in _CALLS:
        return _replay(params[_CALLS[name]], inputs, substitutes)
    shapes = [variable.aval for variable in equation.invars]
    if not any(each.aval.dtype.kind == "c" for each in [*equation.invars, *equation.outvars]):  # type: ignore[attr-defined]
        return equation.primitive.bind(*inputs, **params)
    if name == "fft":
        transform = {"RFFT": _rfft, "IRFFT": _irfft}[params["fft_type"].name]
        return transform(*inputs, *params["fft_lengths"])
    operation = functools.partial(equation.primitive.bind, **params)
    if name == "mul":
        return _product(operation, *inputs)
    if name in _LINEAR:
        if not any(isinstance(each, _Parts) for each in inputs):
            return operation(*inputs)
        # The condition of a `select_n` is not complex, and serves both parts.
        pairs = [
            _parts(each) if shape.dtype.kind == "c" else (each, each)  # type: ignore[attr-defined]
            for each, shape in zip(inputs, shapes, strict=True)
        ]
        return _Parts(*(operation(*part) for part in zip(*pairs, strict=True)))
    if name == "convert_element_type" and params["new_dtype"].kind == "c":
        return jax.tree.map(lambda part: jax.lax.convert_element_type(part, "float32"), inputs[0])
    if name == "complex":
        return _Parts(*inputs)
    if name in ("real", "imag"):
        return getattr(_parts(inputs[0]), name)
    if name == "conj":
        real, imag = _parts(inputs[0])
        return _Parts(real, -imag)
    raise NotImplementedError(f"{name} has no real form")


def _parts(value: Any) -> _Parts:
    return value if isinstance(value, _Parts) else _Parts(value, np.zeros(np.shape(value), "f"))


def _product(times: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if not isinstance(left, _Parts):
        return jax.tree.map(lambda part: times(left, part), right)
    if not isinstance(right, _Parts):
        return jax.tree.map(lambda part: times(part, right), left)
    return _Parts(
        times(left.real, right.real) - times(left.imag, right.imag),
        times(left.real, right.imag) + times(left.imag, right.real),
    )


def _rfft(samples: Array, size: int) -> _Parts:
    return _Parts(*(part[..., : size // 2 + 1] for part in _dft(samples, size)))


def _irfft(spectrum: Any, size: int) -> Array:
    """The real part of the conjugate's DFT. A bin that has a mirror image counts twice."""
    real, imag = _parts(spectrum)
    bins = np.arange(real.shape[-1])
    weights = np.broadcast_to(np.where(2 * bins % size, 2, 1) / size, real.shape).astype("f")
    edges = [*[(0, 0)] * (real.ndim - 1), (0, size - len(bins))]
    return _dft(_Parts(jnp.pad(real * weights, edges), jnp.pad(imag * -weights, edges)), size).real


def _dft(x: Any, size: int) -> _Parts:
    """Cooley and Tukey's transform, split once: two small matrices, with twiddles between them."""
    rows = max(each for each in range(1, math.isqrt(size) + 1) if size % each == 0)
    columns, shape = size // rows, _parts(x).real.shape

    def turns(first: int, second: int, period: int) -> _Parts:
        return _constant(np.exp(-2j * np.pi / period * np.outer(range(first), range(second))))

    x = jax.tree.map(lambda part: part.reshape(-1, rows, columns), x)
    x = _product(jnp.matmul, turns(rows, rows, rows), x)
    x = _product(lambda part, turn: part * turn[None], x, turns(rows, columns, size))
    x = _product(jnp.matmul, x, turns(columns, columns, columns))
    return _Parts(*(part.swapaxes(1, 2).reshape(shape) for part in x))
