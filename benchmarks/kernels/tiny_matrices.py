"""Long loops over matrices of a few elements."""

import numpy as np

from benchmarks.kernels.kernel import kernel


def tracking_problem(rng, steps):
    """Positions in a plane, observed with noise. The state also holds the velocity."""
    transition = np.eye(4) + 0.1 * np.eye(4, k=2)
    return rng.normal(size=(steps, 2)), transition, np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)


@kernel(tracking_problem, tiny=(3,), small=(150,), large=(4_000,), wrt=(0, 3, 4))
def kalman_filter(observations, transition, sensor, process_noise, sensor_noise):
    state = np.zeros(4)
    covariance = np.eye(4)
    track = np.empty((len(observations), 4))
    for t in range(len(observations)):
        state = transition @ state
        covariance = transition @ covariance @ transition.T + process_noise
        gain = covariance @ sensor.T @ np.linalg.inv(sensor @ covariance @ sensor.T + sensor_noise)
        state = state + gain @ (observations[t] - sensor @ state)
        covariance = covariance - gain @ sensor @ covariance
        track[t] = state
    return track


@kernel(
    lambda rng, n: (rng.normal(size=(n, 2)), rng.random(n)),
    tiny=(4,),
    small=(400,),
    large=(12_000,),
    wrt=(0, 1),
)
def kinematic_chain(angles, lengths):
    """The positions of the joints of an arm, or of the atoms of a polymer."""
    frame = np.eye(3)
    position = np.zeros(3)
    joints = np.empty((len(lengths), 3))
    for i in range(len(lengths)):
        c, s = np.cos(angles[i, 0]), np.sin(angles[i, 0])
        bend = np.array([[c, -s, 0.0], [s, c, 0.0], [0.0, 0.0, 1.0]])
        c, s = np.cos(angles[i, 1]), np.sin(angles[i, 1])
        twist = np.array([[1.0, 0.0, 0.0], [0.0, c, -s], [0.0, s, c]])
        frame = frame @ bend @ twist
        position += lengths[i] * frame[:, 0]
        joints[i] = position
    return joints
