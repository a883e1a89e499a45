import numpy as np

from scratchnmt.models import Encoder, Luong
from scratchnmt.study.exercises import lstm


class LSTM(lstm.LSTM):
    def backward(self, dy, cache):
        (doutputs, dfinal), (x, lengths, gates, h, c) = dy, cache
        dx, dh, dc = np.zeros_like(x), np.zeros_like(h), np.zeros_like(c)
        dh[1:] = doutputs
        last = lengths, np.arange(len(lengths))
        dh[last] += dfinal[0]
        dc[last] += dfinal[1]
        for t in reversed(range(len(x))):
            i, f, g, o = gates[t]
            tanh_c = np.tanh(c[t + 1])
            do = dh[t + 1] * tanh_c * o * (1 - o)
            dc[t + 1] += dh[t + 1] * o * (1 - tanh_c**2)
            di = dc[t + 1] * g * i * (1 - i)
            df = dc[t + 1] * c[t] * f * (1 - f)
            dg = dc[t + 1] * i * (1 - g**2)
            dc[t] += dc[t + 1] * f
            da = np.hstack([di, df, dg, do])
            dh[t] += da @ self.weight_hh.value
            dx[t] = da @ self.weight_ih.value
            self.weight_ih.grad += da.T @ x[t]
            self.weight_hh.grad += da.T @ h[t]
            self.bias_ih.grad += da.sum(axis=0)
            self.bias_hh.grad += da.sum(axis=0)
        return dx, np.stack([dh[0], dc[0]])


class PracticeLuong(Luong):
    """The course's model, with this LSTM in both directions of its encoder."""

    def __init__(self, config):
        super().__init__(config)
        self.encoder = Encoder(LSTM, config)
