/* Adjacent observations of one camera lie across the vector lanes, so the camera's gradient is a plain sum
   and only the points' is scattered. Any order of observations is right, though slower. Nothing is taped. */

#include "common.h"

#define BLOCK 256

typedef struct {
    double rotation[3], position[3], focal, principal[2], distortion[2];
} camera;

typedef struct {
    double x, y, z;
} triple;

static inline triple load(const double *a) { return (triple){a[0], a[1], a[2]}; }

static inline void add_to(double *a, triple b) { a[0] += b.x, a[1] += b.y, a[2] += b.z; }

static inline triple times(double s, triple a) { return (triple){s * a.x, s * a.y, s * a.z}; }

static inline triple plus(triple a, triple b) { return (triple){a.x + b.x, a.y + b.y, a.z + b.z}; }

static inline double dot(triple a, triple b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static inline triple cross(triple a, triple b) {
    return (triple){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* Rodrigues' formula. */
static inline triple rotate(triple axis, double cosine, double sine, triple a) {
    return plus(plus(times(cosine, a), times(sine, cross(axis, a))),
                times((1 - cosine) * dot(axis, a), axis));
}

/* The loss and the gradients of `n` observations by one camera. */
static double observe(int64_t n, camera c, const double *points, const double *weights,
                      const int64_t *point_of, const double *pixels, camera *d_camera, double *d_points,
                      double *d_weights) {
    const double angle = sqrt(dot(load(c.rotation), load(c.rotation))), cosine = cos(angle),
                 sine = sin(angle);
    const triple axis = times(1 / angle, load(c.rotation));
    /* The rows of the rotation matrix. */
    const triple right = rotate(axis, cosine, -sine, (triple){1, 0, 0}),
                 up = rotate(axis, cosine, -sine, (triple){0, 1, 0}),
                 ahead = rotate(axis, cosine, -sine, (triple){0, 0, 1});

    double total = 0, d_focal = 0, d_u0 = 0, d_v0 = 0, d_k1 = 0, d_k2 = 0;
    double force_x = 0, force_y = 0, force_z = 0, torque_x = 0, torque_y = 0, torque_z = 0;
    for (int64_t start = 0; start < n; start += BLOCK) {
        const int64_t count = smaller(BLOCK, n - start);
        /* The points, and then their gradients. */
        _Alignas(CACHE_LINE) double x[BLOCK], y[BLOCK], z[BLOCK];
        for (int64_t b = 0; b < count; b++) {
            const double *point = points + 3 * point_of[start + b];
            x[b] = point[0], y[b] = point[1], z[b] = point[2];
        }
#pragma GCC ivdep
        for (int64_t b = 0; b < count; b++) {
            const int64_t i = start + b;
            const triple offset = {x[b] - c.position[0], y[b] - c.position[1], z[b] - c.position[2]};
            const double nearness = 1 / dot(ahead, offset);
            const double u = dot(right, offset) * nearness, v = dot(up, offset) * nearness,
                         r2 = u * u + v * v;
            const double radial = 1 + r2 * (c.distortion[0] + c.distortion[1] * r2), scale = c.focal * radial;
            const double error_u = scale * u + c.principal[0] - pixels[2 * i],
                         error_v = scale * v + c.principal[1] - pixels[2 * i + 1];
            const double weight = weights[i], error2 = error_u * error_u + error_v * error_v;
            total += weight * weight * error2;

            d_weights[i] = 2 * weight * error2;
            const double d_error_u = 2 * weight * weight * error_u, d_error_v = 2 * weight * weight * error_v;
            const double d_scale = d_error_u * u + d_error_v * v, d_radial = d_scale * c.focal;
            d_u0 += d_error_u, d_v0 += d_error_v, d_focal += d_scale * radial;
            d_k1 += d_radial * r2, d_k2 += d_radial * r2 * r2;
            const double d_r2 = d_radial * (c.distortion[0] + 2 * c.distortion[1] * r2);
            const double d_right = (d_error_u * scale + 2 * d_r2 * u) * nearness,
                         d_up = (d_error_v * scale + 2 * d_r2 * v) * nearness;
            const triple force =
                plus(plus(times(d_right, right), times(d_up, up)), times(-d_right * u - d_up * v, ahead));
            const triple torque = cross(offset, force);
            x[b] = force.x, y[b] = force.y, z[b] = force.z;
            force_x += force.x, force_y += force.y, force_z += force.z;
            torque_x += torque.x, torque_y += torque.y, torque_z += torque.z;
        }
        for (int64_t b = 0; b < count; b++)
            add_to(d_points + 3 * point_of[start + b], (triple){x[b], y[b], z[b]});
    }

    /* The exponential map's right Jacobian, transposed, takes the torque to the rotation's gradient. */
    const triple torque = {torque_x, torque_y, torque_z}, turned = cross(axis, torque);
    add_to(d_camera->rotation, plus(torque, plus(times((1 - cosine) / angle, turned),
                                                 times(1 - sine / angle, cross(axis, turned)))));
    add_to(d_camera->position, (triple){-force_x, -force_y, -force_z});
    d_camera->focal += d_focal;
    d_camera->principal[0] += d_u0, d_camera->principal[1] += d_v0;
    d_camera->distortion[0] += d_k1, d_camera->distortion[1] += d_k2;
    return total;
}

double bundle(int64_t n, const camera *cameras, const double *points, const double *weights,
              const int64_t *camera_of, const int64_t *point_of, const double *pixels, camera *d_cameras,
              double *d_points, double *d_weights) {
    double total = 0;
    for (int64_t start = 0, stop = 0; start < n; start = stop) {
        const int64_t c = camera_of[start];
        while (stop < n && camera_of[stop] == c) stop++;
        total += observe(stop - start, cameras[c], points, weights + start, point_of + start,
                         pixels + 2 * start, d_cameras + c, d_points, d_weights + start);
    }
    return total;
}
