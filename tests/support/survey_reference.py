"""g and z at high precision, by methods that share nothing with the product's."""

import mpmath as mp


def log_g(a, b, c, d, e):
    """The paper's alternating series, with enough digits to survive its cancellation.

    Its terms fall as a power of k, so the tail is taken from their expansion in 1/k, each order
    summed by Hurwitz's zeta function.
    """
    with mp.workdps(int(150 + 0.7 * (a + b + c + d + e))):
        a, b, c, d, e = map(mp.mpf, (a, b, c, d, e))
        numerators, denominators = (1 - d, a + c + e, c), (mp.mpf(1), a + b + c + e, c + e + 1)
        last = int(200 + 4 * (a + b + c + d + e))
        term, total = mp.mpf(1), mp.mpf(0)
        for k in range(last):
            total += term
            term *= mp.fprod(x + k for x in numerators) / mp.fprod(x + k for x in denominators)
        if abs(term) * last / min(b + d + e, 1) > abs(total) * mp.mpf(10) ** -25:
            total += term * _sum_tail(numerators, denominators, last)
        return float(mp.log(total * mp.beta(a + c + e, b) * mp.beta(c, e + 1)))


def _sum_tail(numerators, denominators, first, orders=60):
    """The sum of the terms from `first` on, over the term at `first`."""
    power = mp.fsum(denominators) - mp.fsum(numerators)
    # Stirling's series of the logarithm of a term, and then its exponential.
    logs = [0] + [
        (-1) ** (n + 1)
        * mp.fsum(
            mp.bernpoly(n + 1, x) - mp.bernpoly(n + 1, y)
            for x, y in zip(numerators, denominators, strict=True)
        )
        / (n * (n + 1))
        for n in range(1, orders)
    ]
    series = [mp.mpf(1)]
    for n in range(1, orders):
        series.append(mp.fsum(j * logs[j] * series[n - j] for j in range(1, n + 1)) / n)
    at_first = mp.fsum(s * mp.mpf(first) ** (-power - n) for n, s in enumerate(series))
    return (
        mp.fsum(s * _compute_zeta(power + n, mp.mpf(first)) for n, s in enumerate(series))
        / at_first
    )


def _compute_zeta(s, first):
    """By Euler and Maclaurin. mpmath's own is accurate in absolute terms only."""
    total, factor = first / (s - 1) + 0.5, s / (2 * first)
    for k in range(1, 20):
        total += mp.bernoulli(2 * k) * factor
        factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * first**2)
    return total * first**-s


def solve_z(pi, p):
    """Bisection on the paper's equation, in the logarithm of |z|."""
    with mp.workdps(120):
        pi, p = mp.mpf(pi), mp.mpf(p)
        sign, low, high = mp.sign(pi - p), mp.mpf(-60), mp.mpf(60)
        for _ in range(60):
            middle = (low + high) / 2
            root = sign * mp.exp(middle)
            beyond = pi * mp.exp(root * (p - 1)) + (1 - pi) * mp.exp(root * p) > 1
            low, high = (low, middle) if beyond else (middle, high)
        return float(root)
