"""Water, weather and geophysics."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def ambiance():
    from ambiance import Atmosphere

    def density(heights):
        return Atmosphere(heights).density

    return density, np.linspace(100.0, 60000.0, 40)


@stranger
def spotpy():
    from spotpy.examples.hymod_python.hymod import hymod

    rng = np.random.default_rng(0)
    rain, evaporation = rng.exponential(6.0, 120).tolist(), rng.uniform(0.5, 3.0, 120).tolist()

    def discharge(capacity, exponent, split, slow, quick):
        return np.array(hymod(rain, evaporation, capacity, exponent, split, slow, quick))

    return discharge, 412.33, 0.1725, 0.8127, 0.0404, 0.5592


@stranger
def refet():
    from refet import Daily

    def evapotranspiration(low, high, radiation, wind):
        day = Daily(
            tmin=low, tmax=high, ea=1.22, rs=radiation, uz=wind, zw=3, elev=1208.5, lat=39.46, doy=182
        )
        return day.etr()

    ramp = np.linspace(0.8, 1.0, 20)
    return evapotranspiration, 19 * ramp, 38 * ramp, 28 * ramp, 2 * ramp


@stranger
def thermofeel():
    from thermofeel import calculate_utci

    def comfort(temperature, wind, radiant, dew_point):
        return calculate_utci(temperature, wind, radiant, td_k=dew_point)

    air = np.linspace(280.0, 305.0, 30)
    return comfort, air, np.linspace(1.0, 8.0, 30), air + 8, air - 6


@stranger
def pycoare():
    from pycoare import coare_35

    def stress(wind, air, sea):
        return coare_35(wind, t=air, ts=sea).fluxes.tau

    return stress, np.linspace(3.0, 16.0, 20), np.linspace(10.0, 20.0, 20), np.linspace(12.0, 23.0, 20)


@stranger
def seawater():
    import seawater

    pressure = np.linspace(0.0, 4000.0, 40)

    def potential_density(salinity, temperature):
        return seawater.pden(salinity, temperature, pressure)

    return potential_density, np.linspace(34.0, 35.5, 40), np.linspace(22.0, 2.0, 40)


@stranger
def bruges():
    from bruges.reflection import zoeppritz_rpp

    angles = np.linspace(0.0, 40.0, 21)

    def reflectivity(vp, vs, density):
        return np.real(zoeppritz_rpp(2400.0, 1100.0, 2300.0, vp, vs, density, angles))

    return reflectivity, 2800.0, 1500.0, 2450.0


@stranger
def empymod():
    import empymod

    receivers = [np.arange(1, 6) * 500.0, np.zeros(5), 200]

    def field(resistivities):
        response = empymod.dipole([0, 0, 100], receivers, [0, 300, 1000, 1050], resistivities, 1.0, verb=0)
        return np.real(response)

    return field, np.array([1e8, 0.3, 1.0, 50.0, 1.0])


@stranger
def choclo():
    from choclo.prism import gravity_u

    stations = np.linspace(-20.0, 20.0, 15)

    def profile(bottom, top, density):
        return np.array(
            [gravity_u(x, 1.0, 2.0, -10.0, 10.0, -7.0, 7.0, bottom, top, density) for x in stations]
        )

    return profile, -15.0, -5.0, 400.0


@stranger
def magpylib():
    import magpylib

    observers = np.random.default_rng(0).uniform(0.02, 0.05, (20, 3))

    def field(polarization, dimension):
        return magpylib.magnet.Cuboid(polarization=polarization, dimension=dimension).getB(observers)

    return field, np.array([0.1, 0.2, 1.0]), np.array([0.01, 0.02, 0.03])
