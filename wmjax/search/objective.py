"""Objectives: a chain's value, and what one swap adds, from running sums.

Y is the input's chain of segments and S the corpus chain, each without its mean frame. Y has
unit norm. With one position emptied and a candidate put there at gain g,

    <Y, S> = A + g b        |S|^2 = C + 2 g D + g^2 E
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax.numpy as jnp

from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike

LEAST_CORRELATION = 1e-3
"""Below this, and so at R <= 0, log R continues along its tangent."""


class Sums(NamedTuple):
    """<Y, S> and |S|^2 of a chain, or a share of them, or a change in them."""

    product: Array
    spread: Array

    def minus(self, other: Sums) -> Sums:
        return Sums(self.product - other.product, self.spread - other.spread)


class Terms(NamedTuple):
    """A candidate's b, D and E."""

    product: Array
    cross: Array
    spread: Array

    def at(self, gain: ArrayLike) -> Sums:
        """What the candidate adds to the chain's sums at this gain."""
        return Sums(self.product * gain, (2 * self.cross + self.spread * gain) * gain)


class Objective(Protocol):
    """A pytree. Its methods work element by element."""

    def value(self, sums: Sums) -> Array:
        """The value of a chain."""

    def gain(self, rest: Sums, terms: Terms) -> Array:
        """The candidate's best gain, given A and C."""

    def change(self, sums: Sums, step: Sums) -> Array:
        """value(sums + step) - value(sums), without the rounding of that subtraction."""


class Correlation(NamedTuple):
    """log R of eqs. 8 and 11, with gains in [low, high]."""

    low: ArrayLike
    high: ArrayLike

    def value(self, sums: Sums) -> Array:
        correlation = sums.product / _norm(sums.spread)
        held = jnp.maximum(correlation, LEAST_CORRELATION)
        return jnp.log(held) + (correlation - held) / LEAST_CORRELATION

    def gain(self, rest: Sums, terms: Terms) -> Array:
        """The closed form of the paper's golden-section search.

        R's slope has the sign of (bC - AD) - g (AE - bD). If that falls with g, its zero is
        the peak. Otherwise the best gain is one of the range's ends.
        """
        rise = terms.product * rest.spread - rest.product * terms.cross
        fall = rest.product * terms.spread - terms.product * terms.cross
        peak = jnp.clip(safe.divide(rise, fall), self.low, self.high)

        def signed_square(gain: ArrayLike) -> Array:
            share = terms.at(gain)
            product = rest.product + share.product
            return product * jnp.abs(product) / jnp.maximum(rest.spread + share.spread, safe.TINY)

        end = jnp.where(signed_square(self.high) > signed_square(self.low), self.high, self.low)
        return jnp.where(fall > safe.TINY, peak, end)

    def change(self, sums: Sums, step: Sums) -> Array:
        correlation, rise = _correlation_and_rise(sums, step)
        held = jnp.maximum(correlation, LEAST_CORRELATION)
        held_rise = jnp.maximum(rise + (correlation - held), LEAST_CORRELATION - held)
        return jnp.log1p(held_rise / held) + (rise - held_rise) / LEAST_CORRELATION


class Tangent(Correlation):
    """Follows log R's tangent at the chain. That never understates a swap, and needs no log."""

    def change(self, sums: Sums, step: Sums) -> Array:
        correlation, rise = _correlation_and_rise(sums, step)
        return rise * (1 / jnp.maximum(correlation, LEAST_CORRELATION))


class HeldScale(NamedTuple):
    """-|Y - scale S|^2, with gains in [low, high].

    At the best scale this is R^2 - 1. Eq. 8 leaves the scale free, so that sweeps move the
    chain's level; holding it ties the level to the input's.
    """

    low: ArrayLike
    high: ArrayLike
    scale: ArrayLike

    def value(self, sums: Sums) -> Array:
        return self.change(sums, sums) - 1

    def gain(self, rest: Sums, terms: Terms) -> Array:
        numerator = terms.product - self.scale * terms.cross
        return jnp.clip(numerator * safe.divide(1 / self.scale, terms.spread), self.low, self.high)

    def change(self, sums: Sums, step: Sums) -> Array:
        return (2 * step.product - step.spread * self.scale) * self.scale


def _correlation_and_rise(sums: Sums, step: Sums) -> tuple[Array, Array]:
    before, after = _norm(sums.spread), _norm(sums.spread + step.spread)
    correlation = sums.product / before
    return correlation, (step.product - correlation * step.spread / (before + after)) / after


def _norm(spread: Array) -> Array:
    return jnp.sqrt(jnp.maximum(spread, safe.TINY))
