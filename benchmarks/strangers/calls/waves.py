"""Optics, acoustics, signals and colour."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def tmm():
    from tmm import coh_tmm

    def reflectance(first, second, angle):
        return coh_tmm("s", [1, 2.2, 3.3 + 0.3j, 1], [np.inf, first, second, np.inf], angle, 600.0)["R"]

    return reflectance, 100.0, 300.0, 0.3


@stranger
def miepython():
    import miepython

    def efficiencies(diameter, wavelength):
        return np.array(miepython.efficiencies(1.5 - 0.1j, diameter, wavelength))

    return efficiencies, 700.0, 550.0


@stranger
def lightpipes():
    from LightPipes import Begin, Forvard, GaussAperture, Intensity, Lens

    def focus(waist, focal_length):
        field = GaussAperture(Begin(0.01, 1e-6, 32), waist)
        return Intensity(Forvard(Lens(field, focal_length), 1.0))

    return focus, 0.002, 3.0


@stranger
def sfs():
    import sfs

    omega = 2 * np.pi * 500
    speakers = sfs.array.circular(16, 1.5)
    grid = sfs.util.xyz_grid([-1, 1], [-1, 1], 0, spacing=0.2)

    def pressure(source):
        driving, active, secondary = sfs.fd.wfs.point_25d(omega, speakers.x, speakers.n, source)
        return np.real(sfs.fd.synthesize(driving, active, speakers, secondary, grid=grid))

    return pressure, np.array([-2.1, 1.7, 0.1])


@stranger
def pyloudnorm():
    from pyloudnorm import Meter

    meter = Meter(8000)

    def loudness(audio):
        return meter.integrated_loudness(audio)

    return loudness, 0.1 * np.random.default_rng(0).normal(size=8000)


@stranger
def python_speech_features():
    from python_speech_features import mfcc

    def cepstrum(audio):
        return mfcc(audio, 16000)

    return cepstrum, np.random.default_rng(0).normal(size=2000)


@stranger
def vmdpy():
    from vmdpy import VMD

    def modes(signal):
        return VMD(signal, 2000, 0.0, 2, 0, 1, 1e-7)[0]

    t = np.arange(1, 129) / 128
    return modes, np.cos(2 * np.pi * 3 * t + 0.2) + 0.25 * np.cos(2 * np.pi * 24 * t)


@stranger
def allantools():
    import allantools

    def deviations(frequencies):
        return allantools.oadev(frequencies, rate=1.0, data_type="freq", taus="octave")[1]

    return deviations, np.random.default_rng(0).normal(size=500)


@stranger
def colour_science():
    import colour

    target = np.array([55.0, 20.0, -30.0])

    def difference(rgb):
        return colour.delta_E(colour.XYZ_to_Lab(colour.sRGB_to_XYZ(rgb)), target, method="CIE 2000")

    return difference, np.random.default_rng(0).uniform(0.1, 0.9, (20, 3))


@stranger
def colorspacious():
    from colorspacious import cspace_convert

    def uniform(rgb):
        return cspace_convert(rgb, "sRGB1", "CAM02-UCS")

    return uniform, np.random.default_rng(0).uniform(0.1, 0.9, (20, 3))
