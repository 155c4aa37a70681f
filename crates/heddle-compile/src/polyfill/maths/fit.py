"""Derives the polynomials of coefficients.rs: `python3 fit.py > coefficients.rs`, then rustfmt.

Needs mpmath. Each is the minimax fit that Remez's exchange finds on a grid.
"""

from mpmath import asin, atan, cos, erf, erfc, exp, expm1, log, log1p, lu_solve, matrix, mp, mpf
from mpmath import pi, polyval, sin, sqrt, atanh

mp.dps = 90


def remez(f, weight, low, high, terms):
    """The coefficients, lowest first, that minimise the greatest `weight * (p - f)`, and that."""
    count = 40 * terms
    xs = [(low + high) / 2 - (high - low) / 2 * cos(pi * (i + 0.5) / count) for i in range(count)]
    fs, ws = [f(x) for x in xs], [weight(x) for x in xs]
    nodes = [round((i + 0.3) * (count - 1) / (terms + 0.7)) for i in range(terms + 1)]
    for _ in range(12):
        rows = [[xs[n] ** k for k in range(terms)] + [(-1) ** i / ws[n]] for i, n in enumerate(nodes)]
        fit = list(lu_solve(matrix(rows), matrix([fs[n] for n in nodes])))[:terms]
        errors = [w * (polyval(fit[::-1], x) - y) for x, y, w in zip(xs, fs, ws)]
        nodes = [0]
        for n, error in enumerate(errors):
            if error * errors[nodes[-1]] < 0:
                nodes.append(n)
            elif abs(error) > abs(errors[nodes[-1]]):
                nodes[-1] = n
        while len(nodes) > terms + 1:
            nodes.pop(0 if abs(errors[nodes[0]]) < abs(errors[nodes[-1]]) else -1)
    return fit, max(map(abs, errors))


def table(doc, f, weight, low, high, **sizes):
    for name, terms in sizes.items():
        fit, error = remez(f, weight, mpf(low), mpf(high), terms)
        print(f"\n/// {doc} Error: 2^{float(log(error, 2)):.1f}.")
        print(f"pub const {name}: &[f64] = &[{', '.join(repr(float(c)) for c in fit)}];")


def odd(doc, f, high, **sizes):
    """For `f(x) = x + x^3 P(x^2)` up to `high`."""
    rest = lambda z: (f(sqrt(z)) / sqrt(z) - 1) / z
    table(doc, rest, lambda z: z * sqrt(z) / f(sqrt(z)), 0, mpf(high) ** 2, **sizes)


def scaled_erfc(k, high, **sizes):
    a = lambda q: k * (1 + q) / (1 - q)
    f = lambda q: (1 + 2 * a(q)) * exp(a(q) ** 2) * erfc(a(q)) - 1
    doc = f"`erfc(a) = (1 + P((a - {k}) / (a + {k}))) / (1 + 2a) / exp(a^2)`."
    table(doc, f, lambda q: 1, -1, (high - k) / (high + k), **sizes)


print("//! Polynomials, lowest power first, with their relative error. Written by fit.py.")
print("#![allow(clippy::approx_constant)]")
table("`exp(r) = 1 + r + r^2 P(r)`.", lambda r: (expm1(r) - r) / r**2, lambda r: r * r / abs(expm1(r)),
      -0.3467, 0.3467, EXP_FAST=4, EXP_SINGLE=5, EXP_EXTENDED=6, EXP_DOUBLE=11)
table("`ln(1 + f) = f + f^2 P(f)`.", lambda f: (log1p(f) - f) / f**2, lambda f: f * f / abs(log1p(f)),
      sqrt(0.5) - 1, sqrt(2) - 1, LN_FAST=7, LN_SINGLE=9)
top = (3 - 2 * sqrt(2)) ** 2
twice = lambda z: (2 * atanh(sqrt(z)) / sqrt(z) - 2) / z
table("`2 atanh(s) = 2s + s^3 P(s^2)`.", twice, lambda z: z / 2, 0, top, LN_EXTENDED=4, LN_DOUBLE=7)
table("`2 atanh(s) = 2s + 2s^3 / 3 + s^5 P(s^2)`.", lambda z: (twice(z) - mpf(2) / 3) / z,
      lambda z: z * z / 2, 0, top, LN_TWOFOLD=8)
odd("`sin(r) = r + r^3 P(r^2)`.", sin, 0.84, SIN_SINGLE=3, SIN_DOUBLE=7)
table("`cos(r) = 1 + r^2 P(r^2)`.", lambda z: (cos(sqrt(z)) - 1) / z, lambda z: z / cos(sqrt(z)),
      0, 0.84**2, COS_FAST=3, COS_SINGLE=4, COS_DOUBLE=7)
odd("`asin(s) = s + s^3 P(s^2)`.", asin, 0.5, ASIN_SINGLE=5, ASIN_DOUBLE=12)
odd("`atan(t) = t + t^3 P(t^2)`.", atan, 1, ATAN_FAST=7, ATAN_SINGLE=9, ATAN_DOUBLE=20)
table("`erf(a) = a + a P(a^2)`, below 1.", lambda z: erf(sqrt(z)) / sqrt(z) - 1,
      lambda z: sqrt(z) / erf(sqrt(z)), 0, 1, ERF_SINGLE=7, ERF_DOUBLE=12)
table("`erf(a) = 1 - 2^P(a - 1)`, from 1 to 4.", lambda t: log(erfc(t + 1), 2),
      lambda t: log(2) * erfc(t + 1), 0, 3, ERF_TAIL_SINGLE=7)
scaled_erfc(2, 10.5, ERFC_SINGLE=11)
scaled_erfc(4, 27.5, ERFC_DOUBLE=23)
