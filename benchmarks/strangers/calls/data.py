"""Finance, statistics, learning and numerical methods."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def numpy_financial():
    import numpy_financial

    def interest_rate(payment, principal):
        return numpy_financial.rate(120, payment, principal, 0.0, tol=1e-12)

    return interest_rate, np.linspace(-1500.0, -1100.0, 10), 1e5


@stranger
def nelson_siegel_svensson():
    from nelson_siegel_svensson import NelsonSiegelSvenssonCurve

    maturities = np.linspace(0.0, 20.0, 41)

    def yields(parameters):
        return NelsonSiegelSvenssonCurve(*parameters)(maturities.copy())

    return yields, np.array([0.028, -0.03, -0.04, -0.015, 1.1, 4.0])


@stranger
def properscoring():
    from properscoring import crps_ensemble

    rng = np.random.default_rng(0)
    observations = rng.normal(size=20)

    def scores(forecasts):
        return crps_ensemble(observations, forecasts)

    return scores, rng.normal(size=(20, 10))


@stranger
def minisom():
    from minisom import MiniSom

    def trained(samples):
        som = MiniSom(4, 4, 3, sigma=1.0, learning_rate=0.5, random_seed=0)
        som.train(samples, 60)
        return som.get_weights()

    return trained, np.random.default_rng(0).normal(size=(30, 3))


@stranger
def scikit_fuzzy():
    from skfuzzy import cmeans

    rng = np.random.default_rng(0)
    memberships = rng.dirichlet(np.ones(3), 60).T

    def centres(samples):
        return cmeans(samples, 3, 2.0, error=1e-5, maxiter=30, init=memberships)[0]

    return centres, rng.normal(size=(2, 60)) + np.repeat([-3.0, 0.0, 3.0], 20)


@stranger
def pot():
    import ot

    weights = np.full(15, 1 / 15)

    def transport_cost(source, target):
        return ot.sinkhorn2(weights, weights, ot.dist(source, target), 1.0)

    return transport_cost, *np.random.default_rng(0).normal(size=(2, 15, 2))


@stranger
def pyriemann():
    from pyriemann.geometry.mean import mean_riemann

    def mean_covariance(epochs):
        return mean_riemann(epochs @ epochs.transpose(0, 2, 1))

    return mean_covariance, np.random.default_rng(0).normal(size=(6, 4, 30))


@stranger
def findiff():
    from findiff import Diff

    laplacian = Diff(0, 0.1) ** 2 + Diff(1, 0.1) ** 2

    def curvature(field):
        return laplacian(field)

    return curvature, np.random.default_rng(0).normal(size=(20, 20))


@stranger
def sdeint():
    from sdeint import itoint

    times = np.linspace(0.0, 1.0, 51)

    def path(drift, diffusion, start):
        rng = np.random.default_rng(0)
        return itoint(lambda x, t: drift @ x, lambda x, t: diffusion, start, times, generator=rng)

    return path, np.array([[-0.5, -2.0], [2.0, -1.0]]), np.array([[0.5, 0.1], [0.2, 0.5]]), np.full(2, 3.0)


@stranger
def hankel():
    from hankel import HankelTransform

    transform = HankelTransform(nu=0, N=120, h=0.03)
    wavenumbers = np.geomspace(0.3, 5.0, 20)

    def spectrum(width):
        return transform.transform(lambda r: np.exp(-((r / width) ** 2)), wavenumbers, ret_err=False)

    return spectrum, 1.5
