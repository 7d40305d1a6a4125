"""The sum of the squared reprojection residuals of bundle adjustment.

A camera is a rotation vector, a position, a focal length, a principal point and two radial distortions.
The observations come image by image, so those of one camera are adjacent.
"""

import numpy as np

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, camera_count, point_count, observations):
    typical = np.array([0, 0, 0, 0, 0, -6, 2, 0, 0, 0, 0])
    return (
        typical + 0.2 * rng.normal(size=(camera_count, 11)),
        rng.uniform(-1, 1, (point_count, 3)),
        rng.uniform(0.5, 1, observations),
        np.sort(rng.integers(camera_count, size=observations)),
        rng.integers(point_count, size=observations),
        rng.normal(size=(observations, 2)),
    )


def arrays(cameras, points, weights, camera_of, point_of, pixels):
    angles = np.linalg.norm(cameras[:, :3], axis=1, keepdims=True)
    axis = (cameras[:, :3] / angles)[camera_of]
    cos, sin = np.cos(angles)[camera_of], np.sin(angles)[camera_of]
    camera = cameras[camera_of]
    offset = points[point_of] - camera[:, 3:6]
    along = (axis * offset).sum(axis=1, keepdims=True)
    rotated = cos * offset + sin * np.cross(axis, offset) + (1 - cos) * along * axis
    projected = rotated[:, :2] / rotated[:, 2:]
    r2 = (projected**2).sum(axis=1)
    scale = camera[:, 6] * (1 + camera[:, 9] * r2 + camera[:, 10] * r2**2)
    residuals = weights[:, None] * (scale[:, None] * projected + camera[:, 7:9] - pixels)
    return (residuals**2).sum()


def loops(cameras, points, weights, camera_of, point_of, pixels):
    axes, cos, sin = np.empty((len(cameras), 3)), np.empty(len(cameras)), np.empty(len(cameras))
    for c in range(len(cameras)):
        angle = np.sqrt(cameras[c, 0] ** 2 + cameras[c, 1] ** 2 + cameras[c, 2] ** 2)
        cos[c], sin[c] = np.cos(angle), np.sin(angle)
        for k in range(3):
            axes[c, k] = cameras[c, k] / angle
    total = 0.0
    for i in range(len(weights)):
        c, p = camera_of[i], point_of[i]
        ax, ay, az = axes[c, 0], axes[c, 1], axes[c, 2]
        x, y, z = points[p, 0] - cameras[c, 3], points[p, 1] - cameras[c, 4], points[p, 2] - cameras[c, 5]
        along = (1 - cos[c]) * (ax * x + ay * y + az * z)
        depth = cos[c] * z + sin[c] * (ax * y - ay * x) + along * az
        u = (cos[c] * x + sin[c] * (ay * z - az * y) + along * ax) / depth
        v = (cos[c] * y + sin[c] * (az * x - ax * z) + along * ay) / depth
        r2 = u**2 + v**2
        scale = cameras[c, 6] * (1 + cameras[c, 9] * r2 + cameras[c, 10] * r2**2)
        total += (weights[i] * (scale * u + cameras[c, 7] - pixels[i, 0])) ** 2
        total += (weights[i] * (scale * v + cameras[c, 8] - pixels[i, 1])) ** 2
    return total


PROBLEM = Problem(
    "bundle",
    arrays,
    loops,
    make_inputs,
    extents=lambda cameras, points, weights, *observations: (len(weights),),
    wrt=(0, 1, 2),
    tiny=(2, 7, 530),
    full=(100, 20_000, 400_000),
)
