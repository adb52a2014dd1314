"""Four two-parameter distributions for a share in (0, 1).

They are written for the share's logit `t`, which keeps its digits at both ends, and for the normal
score `z` with Phi(z) = F(t), which keeps them in both tails. Parameters broadcast against `t`.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import special
from scipy.special import expit, logit, ndtr, ndtri

from cotaxa.arrays import Array, BoolArray
from cotaxa.errors import ConvergenceError
from cotaxa.margins.shapes import MOST_STEPS, dirichlet_shapes, symmetric_shape

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
TINY = 1e-300


def softplus(t: Array) -> Array:
    """log(1 + exp(t)), which is -log(1 - y)."""
    return np.asarray(np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t))))


class Logits:
    """Columns of logits, of which those marked `present` count."""

    def __init__(self, t: Array, present: BoolArray) -> None:
        self.t = t
        self.weights: Array = present / present.sum(axis=0)

    def mean(self, values: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", values, self.weights))

    @cached_property
    def centre(self) -> Array:
        return self.mean(self.t)

    @cached_property
    def spread(self) -> Array:
        return np.sqrt(self.mean((self.t - self.centre) ** 2))


class MarginFamily(ABC):
    title: str
    names: tuple[str, str]
    """The two parameters. The second is positive, and the first lies between `first_limits`."""
    first_limits: tuple[float, float]
    costly = True
    """Whether `score` takes a special function, and so is interpolated."""

    def complement(self, first: float, second: float, /) -> tuple[float, float]:
        """The parameters of 1 - y."""
        return min(1 - first, 1 - 1e-16), second

    @abstractmethod
    def fit(self, data: Logits) -> tuple[Array, Array]:
        """The maximum-likelihood parameters of each column."""

    @abstractmethod
    def log_density(self, t: Array, first: Array, second: Array, /) -> Array:
        """The log density of the logit."""

    @abstractmethod
    def score(self, t: Array, first: Array, second: Array, /) -> Array:
        """The normal score of a logit."""

    @abstractmethod
    def logit(self, z: Array, first: Array, second: Array, /) -> Array:
        """The logit that has a normal score."""


class Beta(MarginFamily):
    """Density y^(a - 1) (1 - y)^(b - 1) / B(a, b)."""

    title, names, first_limits = "beta", ("a", "b"), (0, np.inf)

    def complement(self, a: float, b: float, /) -> tuple[float, float]:
        return b, a

    def fit(self, data: Logits) -> tuple[Array, Array]:
        rest = -data.mean(softplus(data.t))
        a, b = dirichlet_shapes(np.array([data.centre + rest, rest]))
        return a, b

    def log_density(self, t: Array, a: Array, b: Array, /) -> Array:
        return np.asarray(a * t - (a + b) * softplus(t) - special.betaln(a, b))

    def score(self, t: Array, a: Array, b: Array, /) -> Array:
        upper = t > np.log(a / b)
        side = np.where(upper, -1.0, 1.0)
        tail = special.betainc(np.where(upper, b, a), np.where(upper, a, b), expit(side * t))
        return np.asarray(side * ndtri(tail.clip(TINY, 1 - 1e-16)))

    def logit(self, z: Array, a: Array, b: Array, /) -> Array:
        # Solve for whichever of y and 1 - y is below a half, from the smaller tail.
        upper = ndtr(z) > special.betainc(a, b, 0.5)
        side = np.where(upper, -1.0, 1.0)
        near, far, tail = np.where(upper, b, a), np.where(upper, a, b), ndtr(-np.abs(z))
        tail = np.broadcast_to(tail, upper.shape)
        lower_tail = side * z < 0
        small = np.empty(upper.shape)
        for solve, chosen in ((special.betaincinv, lower_tail), (special.betainccinv, ~lower_tail)):
            small[chosen] = solve(near[chosen], far[chosen], tail[chosen])
        return np.asarray(side * logit(np.fmax(small, TINY)))


class Simplex(MarginFamily):
    """Density exp(-(y - m)^2 / (2 s m^2 (1 - m)^2 y (1 - y))) / sqrt(2 pi s (y (1 - y))^3).

    The odds are a mixture of an inverse Gaussian and its reciprocal. With v = t - logit(m) and
    k = 1 / (s m (1 - m)), that gives the cdf
    Phi(2 sqrt(k) sinh(v / 2)) + (1 - 2 m) exp(2 k) Phi(-2 sqrt(k) cosh(v / 2)).
    """

    title, names, first_limits = "simplex", ("m", "s"), (0, 1)

    def fit(self, data: Logits) -> tuple[Array, Array]:
        odds = np.exp(data.t.clip(-200, 200))
        means = data.mean(odds), data.mean(1 / odds)
        small, large = np.minimum(*means), np.maximum(*means)
        # The odds of the nearer end's m are the one root of a cubic, convex from there upward.
        root = np.minimum(small, np.cbrt(small / large))
        for _ in range(MOST_STEPS):
            step = (((large * root - 1) * root + 1) * root - small) / (
                (3 * large * root - 2) * root + 1
            )
            root = root - step
            if (np.abs(step) < 1e-10 * root).all():
                break
        centre = np.where(means[0] < means[1], root, 1 / root)
        m = np.minimum(centre / (1 + centre), 1 - 1e-16)
        ratio = odds / centre
        return m, data.mean((ratio - 1) * (1 - 1 / ratio)) / (m * (1 - m))

    def log_density(self, t: Array, m: Array, s: Array, /) -> Array:
        k, half = 1 / (s * m * (1 - m)), np.exp((t - logit(m)).clip(-600, 600) / 2)
        kernel = np.log((1 - m) / half + m * half) - k / 2 * (half - 1 / half) ** 2
        return np.asarray(kernel + (0.5 * np.log(k) - LOG_ROOT_TWO_PI))

    def score(self, t: Array, m: Array, s: Array, /) -> Array:
        v = t - logit(m)
        side = np.where(v > 0, -1.0, 1.0)
        scale, half = np.sqrt(0.5 / (s * m * (1 - m))), np.exp(np.abs(v).clip(0, 600) / 2)
        near, far = scale * (half - 1 / half), scale * (half + 1 / half)
        bracket = special.erfcx(near) + side * (1 - 2 * m) * special.erfcx(far)
        log_tail = np.log(np.maximum(bracket / 2, TINY)) - near**2
        return np.asarray(side * special.ndtri_exp(np.minimum(log_tail, -1e-16)))

    def logit(self, z: Array, m: Array, s: Array, /) -> Array:
        width = 2 * np.arcsinh((np.abs(z) + 9) * np.sqrt(s * m * (1 - m)) / 2)
        t = logit(m) + np.zeros_like(width)
        for _ in range(10):
            width = width / 2
            t = t + np.where(self.score(t, m, s) < z, width, -width)
        for _ in range(3):
            reached = self.score(t, m, s)
            slope = np.exp(-(reached**2) / 2 - LOG_ROOT_TWO_PI - self.log_density(t, m, s))
            t = t + np.clip((z - reached) * slope, -width, width)
        return np.asarray(t)


class LogitNormal(MarginFamily):
    """The logit is normal, with mean mu and standard deviation sigma."""

    title, names, first_limits = "logit-normal", ("mu", "sigma"), (-np.inf, np.inf)
    costly = False

    def complement(self, mu: float, sigma: float, /) -> tuple[float, float]:
        return -mu, sigma

    def fit(self, data: Logits) -> tuple[Array, Array]:
        return data.centre, data.spread

    def log_density(self, t: Array, mu: Array, sigma: Array, /) -> Array:
        return np.asarray(-0.5 * ((t - mu) / sigma) ** 2 - (np.log(sigma) + LOG_ROOT_TWO_PI))

    def score(self, t: Array, mu: Array, sigma: Array, /) -> Array:
        return (t - mu) / sigma

    def logit(self, z: Array, mu: Array, sigma: Array, /) -> Array:
        return mu + sigma * z


class TwoPartMSIG(MarginFamily):
    """The first part of MSIG(alpha; beta, 1 - beta): expit(t - logit(beta)) is a symmetric beta."""

    title, names, first_limits = "two-part MSIG", ("beta", "alpha"), (0, 1)

    def fit(self, data: Logits) -> tuple[Array, Array]:
        centre, reach = data.centre, 1 + data.spread
        previous = np.zeros_like(centre)
        for _ in range(MOST_STEPS):
            pull = np.tanh((data.t - centre) / 2)
            slope = data.mean(pull)
            reach = np.where(slope * previous < 0, reach / 2, reach)
            step = np.clip(2 * slope / np.maximum(1 - data.mean(pull**2), 1e-6), -reach, reach)
            centre, previous = centre + step, slope
            if np.abs(step).max() < 1e-7:
                break
        else:
            raise ConvergenceError("The centre of a two-part MSIG margin did not converge.")
        gap = data.t - centre
        alpha = symmetric_shape(data.mean(gap / 2 - softplus(gap)), np.array([2.0]), np.ones(1))
        return np.clip(expit(centre), TINY, 1 - 1e-16), alpha

    def log_density(self, t: Array, beta: Array, alpha: Array, /) -> Array:
        return Beta().log_density(t - logit(beta), alpha, alpha)

    def score(self, t: Array, beta: Array, alpha: Array, /) -> Array:
        return Beta().score(t - logit(beta), alpha, alpha)

    def logit(self, z: Array, beta: Array, alpha: Array, /) -> Array:
        return np.asarray(logit(beta) + Beta().logit(z, alpha, alpha))


MARGIN_FAMILIES: dict[str, MarginFamily] = {
    "beta": Beta(),
    "simplex": Simplex(),
    "logit_normal": LogitNormal(),
    "msig": TwoPartMSIG(),
}
