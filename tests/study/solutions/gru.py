import numpy as np

from scratchnmt.study.exercises import gru


class GRU(gru.GRU):
    def backward(self, dy, cache):
        (doutputs, dfinal), (x, lengths, gates, h) = dy, cache
        dx, dh = np.zeros_like(x), np.zeros_like(h)
        dh[1:] = doutputs
        dh[lengths, np.arange(len(lengths))] += dfinal[0]
        for t in reversed(range(len(x))):
            r, z, n, q_n = gates[t]
            dn = dh[t + 1] * (1 - z) * (1 - n**2)
            dz = dh[t + 1] * (h[t] - n) * z * (1 - z)
            dr = dn * q_n * r * (1 - r)
            dp, dq = np.hstack([dr, dz, dn]), np.hstack([dr, dz, dn * r])
            dh[t] += dh[t + 1] * z + dq @ self.weight_hh.value
            dx[t] = dp @ self.weight_ih.value
            self.weight_ih.grad += dp.T @ x[t]
            self.weight_hh.grad += dq.T @ h[t]
            self.bias_ih.grad += dp.sum(axis=0)
            self.bias_hh.grad += dq.sum(axis=0)
        return dx, dh[:1]
