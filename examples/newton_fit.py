"""Fits a GARCH(1, 1) model by maximum likelihood, with Newton steps in a trust region.

python examples/newton_fit.py

The variance follows a recurrence that is written in place. SciPy gets the exact gradient and Hessian, and
the inverse of the Hessian at the optimum gives the standard errors.
"""

import numpy as np
from scipy.optimize import minimize

import ssagraph as sg

NAMES, TRUTH = ("omega", "alpha", "beta"), np.array([0.1, 0.15, 0.75])


def simulate(days, random):
    omega, alpha, beta = TRUTH
    returns, variance = np.empty(days), omega / (1 - alpha - beta)
    for day in range(days):
        returns[day] = random.normal(0, np.sqrt(variance))
        variance = omega + alpha * returns[day] ** 2 + beta * variance
    return returns


def coefficients(free):
    """Any three numbers give positive coefficients, with alpha + beta < 1."""
    positive = np.exp(free)
    positive[1:] /= 1 + positive[1:].sum()
    return positive


@sg.to_static
def negative_log_likelihood(free, returns):
    omega, alpha, beta = coefficients(free)
    variance = np.full(len(returns), returns.var())
    for day in range(1, len(returns)):
        variance[day] = omega + alpha * returns[day - 1] ** 2 + beta * variance[day - 1]
    return 0.5 * np.sum(np.log(variance) + returns**2 / variance)


def fit(returns):
    """SciPy's result, the coefficients, and their standard errors."""
    result = minimize(
        negative_log_likelihood,
        np.zeros(3),
        args=(returns,),
        jac=sg.grad(negative_log_likelihood),
        hess=sg.hessian(negative_log_likelihood),
        method="trust-exact",
    )
    slopes = sg.jacobian(coefficients)(result.x)
    covariance = slopes @ np.linalg.solve(result.hess, slopes.T)
    return result, coefficients(result.x), np.sqrt(np.diag(covariance))


def main():
    result, estimates, errors = fit(simulate(5000, np.random.default_rng(0)))
    print(f"{result.message} {result.nit} iterations.")
    for name, estimate, error, truth in zip(NAMES, estimates, errors, TRUTH, strict=True):
        print(f"{name:6}{estimate:7.3f} +- {error:.3f}   (true value {truth})")


if __name__ == "__main__":
    main()
