"""Robotics, control, filtering and geometry."""

import numpy as np

from benchmarks.strangers.stranger import stranger


@stranger
def modern_robotics():
    from modern_robotics import InverseDynamics

    frames = np.tile(np.eye(4), (4, 1, 1))
    frames[:, :3, 3] = [[0, 0, 0.09], [0.28, 0.14, 0], [0, -0.12, 0.4], [0, 0, 0.14]]
    inertias = np.array([np.diag([0.01 * m, 0.02 * m, 0.005 * m, m, m, m]) for m in (3.7, 8.4, 2.3)])
    screws = np.array([[0, 0, 1, 0, 0, 0], [0, 1, 0, -0.09, 0, 0], [0, 1, 0, -0.09, 0, 0.43]]).T
    gravity, wrench = np.array([0, 0, -9.8]), np.ones(6)

    def torques(angles, rates, accelerations):
        return InverseDynamics(angles, rates, accelerations, gravity, wrench, frames, inertias, screws)

    return torques, np.array([0.1, 0.4, 0.7]), np.array([0.1, 0.2, 0.3]), np.array([2.0, 1.5, 1.0])


@stranger
def spatialmath():
    from spatialmath import SE3

    def pose(angles, shift):
        return (SE3.Trans(shift) * SE3.RPY(angles) * SE3.Rx(0.3)).inv().A

    return pose, np.array([0.1, 0.2, 0.3]), np.array([1.0, 2.0, 3.0])


@stranger
def pytransform3d():
    from pytransform3d import transformations

    def composed(first, second):
        a_to_b = transformations.transform_from_exponential_coordinates(first)
        b_to_c = transformations.transform_from_exponential_coordinates(second)
        return transformations.exponential_coordinates_from_transform(transformations.concat(a_to_b, b_to_c))

    return composed, *np.random.default_rng(0).uniform(-0.8, 0.8, (2, 6))


@stranger
def ahrs():
    from ahrs.filters import Madgwick

    def attitudes(gyroscope, accelerometer):
        return Madgwick(gyr=gyroscope, acc=accelerometer).Q

    noise = np.random.default_rng(0).normal(size=(2, 50, 3))
    return attitudes, 0.2 * noise[0], noise[1] + np.array([0.5, 1.0, 9.8])


@stranger
def control():
    import control

    times = np.linspace(0.0, 10.0, 50)

    def response(stiffness, damping):
        plant = control.ss([[0, 1], [-stiffness, -damping]], [[0], [1]], [[1, 0]], 0)
        return control.forced_response(plant, times, np.sin(times)).outputs

    return response, 2.0, 0.4


@stranger
def filterpy():
    from filterpy.common import Q_discrete_white_noise
    from filterpy.kalman import KalmanFilter

    def track(readings, process_noise, sensor_noise):
        kalman = KalmanFilter(dim_x=2, dim_z=1)
        kalman.F = np.array([[1.0, 1.0], [0.0, 1.0]])
        kalman.H = np.array([[1.0, 0.0]])
        kalman.P *= 100.0
        kalman.R *= sensor_noise
        kalman.Q = Q_discrete_white_noise(dim=2, dt=1.0, var=process_noise)
        for reading in readings:
            kalman.predict()
            kalman.update(reading)
        return kalman.x

    return track, np.arange(40.0) + np.random.default_rng(0).normal(size=40), 0.13, 5.0


@stranger
def simdkalman():
    from simdkalman import KalmanFilter

    def smoothed(series, process_noise, sensor_noise):
        kalman = KalmanFilter(
            state_transition=np.array([[1, 1], [0, 1]]),
            process_noise=np.diag(process_noise),
            observation_model=np.array([[1, 0]]),
            observation_noise=sensor_noise,
        )
        return kalman.smooth(series).states.mean

    return smoothed, np.random.default_rng(0).normal(size=(4, 30)), np.array([0.1, 0.01]), 1.0


@stranger
def padasip():
    from padasip.filters import FilterRLS

    inputs = np.random.default_rng(0).normal(size=(60, 4))

    def errors(desired, forgetting):
        return FilterRLS(n=4, mu=forgetting, w="zeros").run(desired, inputs)[1]

    return errors, np.tanh(inputs @ np.array([2.0, 0.1, -4.0, 0.5])), 0.95


@stranger
def geomdl():
    from geomdl import BSpline, utilities

    def points(control_points):
        curve = BSpline.Curve()
        curve.degree = 3
        curve.ctrlpts = control_points.tolist()
        curve.knotvector = utilities.generate_knot_vector(3, len(control_points))
        curve.delta = 0.05
        return np.array(curve.evalpts)

    return points, np.random.default_rng(0).normal(size=(7, 3))


@stranger
def pyefd():
    from pyefd import elliptic_fourier_descriptors

    def descriptors(contour):
        return elliptic_fourier_descriptors(contour, order=8, normalize=True)

    angle = np.linspace(0.1, 6.2, 50)
    radius = 1 + 0.2 * np.cos(3 * angle + 0.4)
    return descriptors, np.column_stack([2 * radius * np.cos(angle), radius * np.sin(angle + 0.3)])
