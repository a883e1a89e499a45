import numpy as np


def muon(grad, b, rate):
    b = 0.95 * b + grad
    x = grad + 0.95 * b
    x = x / np.linalg.norm(x)
    for _ in range(5):
        a = x @ x.T
        x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    return b, 0.2 * rate * max(x.shape) ** 0.5 * x
