import numpy as np

from scratchnmt.study.exercises.adam import BETA1, BETA2, EPSILON


def adam(w, grad, m, v, t, rate, clip_norm):
    g = grad * min(1, clip_norm / (np.linalg.norm(grad) + 1e-6))
    m = BETA1 * m + (1 - BETA1) * g
    v = BETA2 * v + (1 - BETA2) * g**2
    m_hat, v_hat = m / (1 - BETA1**t), v / (1 - BETA2**t)
    return m, v, w - rate * m_hat / (np.sqrt(v_hat) + EPSILON)
