"""Fits the polynomials of crates/ipu-core/src/ops/vm/maths.rs, and prints them as Rust constants.

Each fit makes the greatest error of the function that uses it as small as it can, by Lawson's method: a
least-squares fit is repeated, with more weight wherever the last one was worst.
"""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

POINTS = 4000
ROUNDS = 200


def fit(name, dtype, count, interval, function, weight=np.ones_like):
    """Prints `count` coefficients, lowest power first. An error at `x` counts `weight(x)` times."""
    low, high = interval
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)) / 2
    wanted, weights, emphasis = function(x), np.abs(weight(x)), np.ones(POINTS)
    for _ in range(ROUNDS):
        fitted = Chebyshev.fit(x, wanted, count - 1, w=weights * np.sqrt(emphasis))
        errors = np.abs(fitted(x) - wanted) * weights
        emphasis = np.maximum(emphasis * errors / np.max(emphasis * errors), 1e-12)
    coefficients = ", ".join(str(dtype(each)) for each in fitted.convert(kind=Polynomial).coef)
    rust_type = "f32" if dtype is np.float32 else "f64"
    print(f"const {name}: [{rust_type}; {count}] = [{coefficients}]; // {errors.max():.1e}")


def odd_tail(function):
    """The `P` of `function(x) = x + x^3 P(x^2)`."""
    return lambda square: (function(np.sqrt(square)) / np.sqrt(square) - 1) / square


def normal_tail(t):
    """The normal distribution's share above `a`, over `t exp(-a^2 / 2)`, where `t = 1 / (a + 4)`."""
    return special.erfcx((1 / t - 4) / np.sqrt(2)) / (2 * t)


def main():
    f32, f64 = np.float32, np.float64
    fit("EXP", f32, 5, (-0.35, 0.35), lambda r: (np.expm1(r) - r) / r**2, np.abs)
    fit("LOG", f32, 9, (-0.293, 0.415), lambda f: (np.log1p(f) - f) / f**2, np.abs)
    fit("TANH", f32, 6, (0, 0.5), odd_tail(np.tanh), np.abs)
    fit("ERF_NEAR", f32, 7, (0, 1), lambda s: special.erf(np.sqrt(s)) / np.sqrt(s) - 1)
    fit("ERF_FAR", f32, 8, (0, 3), lambda d: np.log(special.erfc(d + 1)), lambda d: special.erfc(d + 1))
    fit("ASIN", f32, 6, (0, 0.25), odd_tail(np.arcsin), np.abs)
    fit("ATAN", f32, 9, (0, 1), odd_tail(np.arctan), np.abs)
    fit("WIDE_EXP2", f64, 7, (-0.5, 0.5), lambda r: np.expm1(r * np.log(2)) / r, lambda r: r / 2**r)
    fit("WIDE_LOG2", f64, 5, (0, 0.0295), lambda s: 2 * np.arctanh(np.sqrt(s)) / np.sqrt(s) / np.log(2))
    fit("WIDE_SINE", f64, 5, (0, 2.47), odd_tail(np.sin), np.abs)
    fit("NORMAL_TAIL", f64, 10, (1 / 19, 1 / 4), normal_tail, lambda t: 1 / normal_tail(t))


if __name__ == "__main__":
    main()
