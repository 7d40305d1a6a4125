"""Fluids, heat, chemistry, materials and molecules."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def fluids():
    from fluids import friction_factor

    def friction(reynolds, roughness):
        return friction_factor(Re=reynolds, eD=roughness)

    return friction, 1e5, 1e-4


@stranger
def ht():
    from ht import effectiveness_NTU_method

    def duty(hot, cold, conductance):
        exchanger = effectiveness_NTU_method(
            mh=hot,
            mc=cold,
            Cph=1860.0,
            Cpc=1900.0,
            subtype="crossflow, mixed Cmax",
            Tci=15,
            Thi=130,
            UA=conductance,
        )
        return exchanger["Q"]

    return duty, 5.2, 1.45, 3041.75


@stranger
def chemicals():
    from chemicals import flash_inner_loop

    def flash(ratios):
        vapour_fraction, liquid, _ = flash_inner_loop([0.1, 0.2, 0.15, 0.25, 0.2, 0.1], list(ratios))
        return np.array([vapour_fraction, *liquid])

    return flash, np.array([4.2, 1.75, 1.2, 0.74, 0.34, 0.1])


@stranger
def iapws():
    from iapws import IAPWS97

    def steam(temperature, pressure):
        state = IAPWS97(T=temperature, P=pressure)
        return np.array([state.h, state.s, state.rho])

    return steam, 700.0, 3.0


@stranger
def psychrolib():
    import psychrolib

    psychrolib.SetUnitSystem(psychrolib.SI)

    def dew_point(temperature, humidity):
        return psychrolib.GetTDewPointFromRelHum(temperature, humidity)

    return dew_point, 25.0, 0.8


@stranger
def ase():
    from ase import Atoms
    from ase.calculators.lj import LennardJones

    def energy(positions):
        return Atoms("Ar8", positions=positions, calculator=LennardJones()).get_potential_energy()

    cube = 1.1 * np.indices((2, 2, 2)).reshape(3, 8).T
    return energy, cube + np.random.default_rng(0).uniform(0.01, 0.1, (8, 3))


@stranger
def rmsd():
    from rmsd import kabsch_rmsd

    def deviation(first, second):
        return kabsch_rmsd(first, second, translate=True)

    return deviation, *np.random.default_rng(0).normal(size=(2, 20, 3))


@stranger
def impedance():
    from impedance.models.circuits.fitting import wrapCircuit

    circuit = wrapCircuit("R0-p(R1,C1)-p(R2-Wo1,C2)", {})
    frequencies = np.geomspace(0.01, 1e4, 30)

    def spectrum(parameters):
        return circuit(frequencies, *parameters)

    return spectrum, np.array([0.016, 0.009, 3.3, 0.005, 0.06, 230.0, 0.22])


@stranger
def fatpack():
    import fatpack

    curve = fatpack.TriLinearEnduranceCurve(90.0)

    def damage(ranges):
        return curve.find_miner_sum(ranges)

    return damage, np.random.default_rng(0).uniform(20.0, 200.0, 100)


@stranger
def biopython():
    from Bio.SVDSuperimposer import SVDSuperimposer

    def superimposed(reference, moving):
        imposer = SVDSuperimposer()
        imposer.set(reference, moving)
        imposer.run()
        return imposer.get_transformed()

    return superimposed, *np.random.default_rng(0).normal(size=(2, 20, 3))
