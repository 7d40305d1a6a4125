"""Trains real parameters through complex arithmetic, in Paddle's style: first eagerly, then compiled.

python examples/complex_training.py
"""

import time

import ssagraph as paddle


class Model(paddle.nn.Layer):
    def __init__(self, size):
        super().__init__()
        uniform = paddle.nn.initializer.Uniform(low=0.0, high=6.28)
        self.theta0 = self.create_parameter([size, size], attr=uniform, dtype="float32", is_bias=False)
        self.theta1 = self.create_parameter([size, size], attr=uniform, dtype="float32", is_bias=False)

    def forward(self, A, B, C):
        self.theta = self.theta0 + self.theta1 * 1j
        return paddle.sum(self.theta @ ((A @ B) @ (A @ C))).real()


def inputs(size):
    """A real matrix, which is promoted once and not at each use, and two complex ones."""
    A = paddle.rand([size, size])
    B, C = (paddle.complex(paddle.rand([size, size]), paddle.rand([size, size])) for _ in range(2))
    A.stop_gradient = B.stop_gradient = C.stop_gradient = False
    return A, B, C


def train(model, A, B, C, steps):
    optimizer = paddle.optimizer.Adam(learning_rate=0.01, parameters=model.parameters())
    losses = []
    for _ in range(steps):
        loss = model(A, B, C)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    return losses


def main():
    for mode, prepare in (("dynamic mode", lambda layer: layer), ("to_static", paddle.jit.to_static)):
        paddle.seed(0)
        model, data = prepare(Model(10)), inputs(10)
        began = time.perf_counter()
        losses = train(model, *data, steps=1000)
        print(f"{mode}: loss {losses[0]:.1f} -> {losses[-1]:.1f} in {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
