"""The loops over small matrices, with each product written out as loops."""

import numpy as np

from benchmarks.kernels.tiny_matrices import kalman_filter, kinematic_chain
from benchmarks.twins.twin import twin


def product_ijk(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


def product_ikj(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


def applied(matrix, x):
    y = np.zeros(matrix.shape[0])
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            y[i] += matrix[i, j] * x[j]
    return y


def inverse_2x2(a):
    determinant = a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    return np.array([[a[1, 1], -a[0, 1]], [-a[1, 0], a[0, 0]]]) / determinant


def filtered(product, observations, transition, sensor, process_noise, sensor_noise):
    state = np.zeros(4)
    covariance = np.eye(4)
    track = np.empty((len(observations), 4))
    for t in range(len(observations)):
        state = applied(transition, state)
        covariance = product(product(transition, covariance), transition.T) + process_noise
        spread = product(product(sensor, covariance), sensor.T) + sensor_noise
        gain = product(product(covariance, sensor.T), inverse_2x2(spread))
        state = state + applied(gain, observations[t] - applied(sensor, state))
        covariance = covariance - product(product(gain, sensor), covariance)
        for i in range(4):
            track[t, i] = state[i]
    return track


@twin(kalman_filter)
def kalman_filter_loops(observations, transition, sensor, process_noise, sensor_noise):
    return filtered(product_ijk, observations, transition, sensor, process_noise, sensor_noise)


@twin(kalman_filter)
def kalman_filter_swapped(observations, transition, sensor, process_noise, sensor_noise):
    return filtered(product_ikj, observations, transition, sensor, process_noise, sensor_noise)


def joint_positions(product, angles, lengths):
    frame = np.eye(3)
    position = np.zeros(3)
    joints = np.empty((len(lengths), 3))
    for i in range(len(lengths)):
        c, s = np.cos(angles[i, 0]), np.sin(angles[i, 0])
        bend = np.array([[c, -s, 0.0], [s, c, 0.0], [0.0, 0.0, 1.0]])
        c, s = np.cos(angles[i, 1]), np.sin(angles[i, 1])
        twist = np.array([[1.0, 0.0, 0.0], [0.0, c, -s], [0.0, s, c]])
        frame = product(product(frame, bend), twist)
        for axis in range(3):
            position[axis] += lengths[i] * frame[axis, 0]
            joints[i, axis] = position[axis]
    return joints


@twin(kinematic_chain)
def kinematic_chain_loops(angles, lengths):
    return joint_positions(product_ijk, angles, lengths)


@twin(kinematic_chain)
def kinematic_chain_swapped(angles, lengths):
    return joint_positions(product_ikj, angles, lengths)
