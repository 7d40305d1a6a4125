"""The sliding windows, with the loops over the window inside and outside."""

import numpy as np

from benchmarks.kernels.convolutions import blur, convolution_layer
from benchmarks.twins.twin import twin


@twin(convolution_layer)
def convolution_layer_arrays(images, weights):
    batch, height, width, _ = images.shape
    k = weights.shape[0]
    rows, columns = height - k + 1, width - k + 1
    output = np.zeros((batch, rows, columns, weights.shape[3]))
    for p in range(k):
        for q in range(k):
            output += images[:, p : p + rows, q : q + columns] @ weights[p, q]
    return output


@twin(convolution_layer)
def convolution_layer_loops(images, weights):
    batch, height, width, channels = images.shape
    k, filters = weights.shape[0], weights.shape[3]
    output = np.zeros((batch, height - k + 1, width - k + 1, filters))
    for b in range(batch):
        for i in range(height - k + 1):
            for j in range(width - k + 1):
                for f in range(filters):
                    for p in range(k):
                        for q in range(k):
                            for c in range(channels):
                                output[b, i, j, f] += images[b, i + p, j + q, c] * weights[p, q, c, f]
    return output


@twin(convolution_layer)
def convolution_layer_swapped(images, weights):
    batch, height, width, channels = images.shape
    k, filters = weights.shape[0], weights.shape[3]
    output = np.zeros((batch, height - k + 1, width - k + 1, filters))
    for b in range(batch):
        for p in range(k):
            for q in range(k):
                for i in range(height - k + 1):
                    for j in range(width - k + 1):
                        for c in range(channels):
                            for f in range(filters):
                                output[b, i, j, f] += images[b, i + p, j + q, c] * weights[p, q, c, f]
    return output


def clamped(index, n):
    return min(max(index, 0), n - 1)


@twin(blur)
def blur_loops(image, taps):
    height, width = image.shape
    k = taps.shape[0]
    output = np.empty_like(image)
    for y in range(height):
        for x in range(width):
            total = 0.0
            for i in range(k):
                for j in range(k):
                    row, column = clamped(y + i - k // 2, height), clamped(x + j - k // 2, width)
                    total += taps[i, j] * image[row, column]
            output[y, x] = total
    return output


@twin(blur)
def blur_swapped(image, taps):
    height, width = image.shape
    k = taps.shape[0]
    output = np.zeros_like(image)
    for i in range(k):
        for j in range(k):
            for y in range(height):
                for x in range(width):
                    row, column = clamped(y + i - k // 2, height), clamped(x + j - k // 2, width)
                    output[y, x] += taps[i, j] * image[row, column]
    return output
