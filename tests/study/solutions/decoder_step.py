import numpy as np


def decoder_step(weights, y, o_prev, h_prev, c_prev, h_enc, lengths):
    gates = np.hstack([y, o_prev]) @ weights["weight_ih"].T + h_prev @ weights["weight_hh"].T
    gates += weights["bias_ih"] + weights["bias_hh"]
    i, f, _, out = np.split(1 / (1 + np.exp(-gates)), 4, axis=1)
    c = f * c_prev + i * np.tanh(np.split(gates, 4, axis=1)[2])
    h = out * np.tanh(c)
    e = np.einsum("bh,hd,bsd->bs", h, weights["W_attProj"], h_enc)
    alpha = np.exp(e) * (np.arange(e.shape[1]) < lengths[:, None])
    alpha /= alpha.sum(axis=1, keepdims=True)
    a = np.einsum("bs,bsd->bd", alpha, h_enc)
    return h, c, alpha, a, np.tanh(np.hstack([a, h]) @ weights["W_u"].T)
