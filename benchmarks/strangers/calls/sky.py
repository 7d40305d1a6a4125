"""Astronomy, orbits, geodesy and sunlight."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def pyastronomy():
    from PyAstronomy import pyasl

    times = np.linspace(0.1, 1.9, 40)

    def orbit(axis, period, eccentricity):
        return pyasl.KeplerEllipse(axis, period, e=eccentricity, Omega=70.0, i=10.0, w=110.0).xyzPos(times)

    return orbit, 1.3, 2.0, 0.5


@stranger
def skyfield():
    from skyfield.keplerlib import propagate

    times = np.linspace(10.0, 300.0, 20)

    def positions(position, velocity):
        return propagate(position, velocity, 0.0, times, 2.959e-4)[0]

    return positions, np.array([1.0, 0.2, 0.1]), np.array([-0.003, 0.016, 0.002])


@stranger
def sgp4():
    from sgp4.model import WGS72, Satrec

    def position(eccentricity, inclination, motion):
        satellite = Satrec()
        satellite.sgp4init(
            WGS72, "i", 5, 18441.785, 2.8e-5, 0.0, 0.0, eccentricity, 5.79, inclination, 0.337, motion, 6.086
        )
        _, where, _ = satellite.sgp4_tsince(360.0)
        return np.array(where)

    return position, 0.186, 0.598, 0.0472


@stranger
def colossus():
    from colossus.cosmology import cosmology
    from colossus.halo.profile_nfw import NFWProfile

    cosmology.setCosmology("planck18", persistence="")
    radii = np.geomspace(10.0, 2000.0, 50)

    def surface_density(mass, concentration):
        return NFWProfile(M=mass, c=concentration, z=0.3, mdef="vir").surfaceDensity(radii)

    return surface_density, 1e14, 5.0


@stranger
def lamberthub():
    from lamberthub import izzo2015

    def departure(start, end, duration):
        return izzo2015(398600.0, start, end, duration, atol=1e-12, rtol=1e-12)[0]

    return departure, np.array([5000.0, 10000.0, 2100.0]), np.array([-14600.0, 2500.0, 7000.0]), 3600.0


@stranger
def pymap3d():
    import pymap3d

    def geodetic(azimuth, elevation, distance):
        latitude, longitude, height = pymap3d.aer2geodetic(azimuth, elevation, distance, 42.0, -82.0, 200.0)
        return np.stack([latitude, longitude, height / 1000])

    return geodetic, np.linspace(10.0, 80.0, 30), np.linspace(20.0, 70.0, 30), np.linspace(1e5, 9e5, 30)


@stranger
def geographiclib():
    from geographiclib.geodesic import Geodesic

    def distance(lat1, lon1, lat2, lon2):
        return Geodesic.WGS84.Inverse(lat1, lon1, lat2, lon2)["s12"]

    return distance, -41.32, 174.81, 40.96, -5.5


@stranger
def utm():
    import utm

    def grid(latitude, longitude):
        easting, northing, _, _ = utm.from_latlon(latitude, longitude)
        return np.stack([easting, northing])

    return grid, np.linspace(49.0, 51.2, 50), np.linspace(7.1, 8.4, 50)


@stranger
def boule():
    from boule import WGS84

    def gravity(latitude, height):
        return WGS84.normal_gravity((None, latitude, height))

    return gravity, np.linspace(5.0, 80.0, 50), np.linspace(1e4, 4e5, 50)


@stranger
def pvlib():
    from pvlib import irradiance

    zenith, azimuth = np.linspace(20.0, 75.0, 24), np.linspace(100.0, 250.0, 24)
    direct, diffuse = np.linspace(850.0, 400.0, 24), np.linspace(120.0, 70.0, 24)
    total = direct * np.cos(np.radians(zenith)) + diffuse

    def on_panel(tilt, facing):
        parts = irradiance.get_total_irradiance(
            tilt, facing, zenith, azimuth, direct, total, diffuse, dni_extra=1367.0, model="perez"
        )
        return parts["poa_global"]

    return on_panel, 30.0, 170.0
