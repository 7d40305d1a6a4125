"""The wave example, on worker processes that listen on loopback."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg

distributed = pytest.importorskip("distributed")

SCRIPT = Path(__file__).parents[1] / "examples" / "wave_shots.py"
SIZE, SHOTS, ITERATIONS = 20, 6, 8


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory):
    """The processes share machine code, so that only the first waits for LLVM."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSAGRAPH_BACKEND", "native")
        patch.setenv("SSAGRAPH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture(scope="module")
def serial(example):
    truth, shots = example.make_problem(SIZE, SHOTS)
    gradient = sg.value_and_grad(example.misfit)
    speed = example.fit(lambda speed: [gradient(speed, shot) for shot in shots], SIZE, ITERATIONS)
    return SimpleNamespace(truth=truth, shots=shots, gradient=gradient, speed=speed)


def run_script(folder, *arguments):
    output = folder / "speed.npy"
    options = f"--size {SIZE} --shots {SHOTS} --iterations {ITERATIONS}".split()
    subprocess.run(
        [sys.executable, SCRIPT, *arguments, *options, "--output", output], check=True, timeout=300
    )
    return np.load(output)


def test_a_shot_agrees_with_numpy(example, serial):
    direction, shot = np.random.default_rng(0).normal(size=(SIZE, SIZE)), serial.shots[1]
    point = np.full((SIZE, SIZE), example.BACKGROUND)
    value, gradient = serial.gradient(point, shot)
    above, below = (example.misfit(point + step * direction, shot) for step in (1e-6, -1e-6))
    assert value == pytest.approx(example.misfit(point, shot), rel=1e-10)
    assert np.vdot(gradient, direction) == pytest.approx((above - below) / 2e-6, rel=1e-5)


def test_the_fit_nears_the_truth(example, serial):
    assert np.linalg.norm(serial.speed - serial.truth) < np.linalg.norm(example.BACKGROUND - serial.truth) / 2


def test_two_workers_match_the_serial_fit_and_compile_once_each(serial, tmp_path):
    # Local functions travel by value; the workers cannot import this module.
    def watch_compilations(dask_worker):
        from unittest import mock

        from ssagraph.api import programs

        spy = mock.Mock(wraps=programs.Specialisation)
        programs.Specialisation = dask_worker.compilations = spy

    def report(dask_worker):
        return dask_worker.compilations.call_count, dask_worker.state.executed_count

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, processes=True, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(watch_compilations)
        assert_allclose(run_script(tmp_path, cluster.scheduler_address), serial.speed, rtol=1e-9)
        compilations, tasks = zip(*client.run(report).values())
    assert compilations == (1, 1) and min(tasks) > 1


def test_without_an_address_it_starts_a_cluster(serial, tmp_path):
    assert_allclose(run_script(tmp_path), serial.speed, rtol=1e-9)
