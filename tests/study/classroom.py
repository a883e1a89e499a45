"""A synthetic class of 50: each student is an exercise, and changes to its solution."""

import textwrap

from tests.study.submissions import solution


def instead(name, body):
    """The student who wrote this whole body for `backward`."""
    return name, (solution(name), textwrap.indent(textwrap.dedent(body), " " * 8).strip())


HONEST = [
    *((name,) for name in ("linear", "lstm", "gru", "attention", "additive_attention", "conv1d")),
    *((name,) for name in ("scaled_attention", "self_attention", "bidirectional", "layer_norm")),
    # Right, in ways that resemble finite differences.
    ("gru", ("dh[1:] = doutputs", "dh[1:] = doutputs; gates = self.forward(x, lengths, h)[1][2]")),
    (
        "lstm",  # a helper that sees many small arrays
        ("tanh_c * o * (1 - o)", "tanh_c * np.stack([slope(row) for row in o])"),
        ("dh[1:] = doutputs", "dh[1:] = doutputs; slope = lambda s: s * (1 - s)"),
    ),
    ("feedforward", ("x, h = cache", "x, h = self.forward(cache[0])[1]")),
    instead("positions", "return self.forward(dy)[0] - self.forward(0 * dy)[0]"),
    instead(
        "linear",
        """
        dx = x.copy()
        for t, b, i in np.ndindex(x.shape):
            dx[t, b, i] = sum(dy[t, b, o] * self.weight.value[o, i] for o in range(dy.shape[2]))
            self.weight.grad[:, i] += dy[t, b] * x[t, b, i]
        if self.bias is not None:
            self.bias.grad += dy.sum(axis=(0, 1))
        return dx
        """,
    ),
    instead(
        "cross_entropy",
        """
        p, targets = cache
        dlogits = np.zeros_like(p)
        for t, b in zip(*targets.nonzero()):
            q = np.full(p.shape[2], self.smoothing / p.shape[2])
            q[targets[t, b]] += 1 - self.smoothing
            dlogits[t, b] = (p[t, b] - q) * dlosses[t, b]
        return dlogits
        """,
    ),
    ("layer_norm", ("x_hat, r = cache", "x_hat, r = cache; r = r - 1e-5; r = r + 1e-5")),
    ("scaled_attention", ("v, alpha = cache", "v, alpha = cache; alpha = alpha + 1e-15")),
]

EACH_ELEMENT = """
{setup}
def slopes(array, step={step}):
    found = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        old = array[index]
        array[index] = old + step
        above = loss()
        array[index] = old - step
        found[index] = (above - loss()) / (2 * step)
        array[index] = old
    return found
for parameter in self.parameters().values():
    parameter.grad += slopes(parameter.value)
return {returned}
"""
RECURRENT = """
initial = np.stack([state[0] for state in cache[3:]])
def loss():
    return sum(map(np.vdot, dy, self.forward(cache.x, cache.lengths, initial)[0]))
"""


def by_elements(name, loss, returned, step=1e-6):
    setup = loss if "def " in loss else f"loss = lambda: {loss}"
    return instead(name, EACH_ELEMENT.format(setup=setup, returned=returned, step=step))


DIFFERENCES = [
    by_elements("linear", "np.vdot(dy, self.forward(x)[0])", "slopes(x)"),
    by_elements("linear", "np.vdot(dy, self.forward(x)[0])", "slopes(x)", step=1.0),
    by_elements("lstm", RECURRENT, "slopes(cache.x), slopes(initial)"),
    by_elements("gru", RECURRENT, "slopes(cache.x), slopes(initial)"),
    by_elements("embedding", "np.vdot(dy, self.scale * self.weight.value[ids])", "None"),
    by_elements("maxout", "np.vdot(dy, np.maximum(x[..., ::2], x[..., 1::2]))", "slopes(x)"),
    by_elements(
        "cross_entropy",
        "z = np.log(cache[0])\ndef loss(): return np.vdot(dlosses, self.forward(z, cache[1])[0])",
        "slopes(z)",
    ),
    instead(
        "maxout",  # with no call at all
        """
        dx = np.zeros_like(x)
        for index in np.ndindex(x.shape):
            z = x.copy()
            z[index] += 1e-7
            rise = np.maximum(z[..., ::2], z[..., 1::2]) - np.maximum(x[..., ::2], x[..., 1::2])
            dx[index] = np.vdot(dy, rise) / 1e-7
        return dx
        """,
    ),
    instead(
        "positions",  # every element at once
        "return dy * (self.forward(dy + 1e-4)[0] - self.forward(dy - 1e-4)[0]) / 2e-4",
    ),
    (
        "feedforward",  # by a complex step, and for one gradient alone
        (
            "return self.first.backward(self.second.backward(dy, h) * (h > 0), x)",
            "self.first.backward(self.second.backward(dy, h) * (h > 0), x)\n"
            "        W, V = self.first.weight.value, self.second.weight.value\n"
            "        f = lambda z: (z @ W.T * (h > 0)) @ V.T\n"
            "        steps = 1e-30j * np.eye(x.size).reshape(-1, *x.shape)\n"
            "        slopes = [np.vdot(dy, f(x + s).imag) / 1e-30 for s in steps]\n"
            "        return np.reshape(slopes, x.shape)",
        ),
    ),
]

SLIPS = [
    # The exercise, the slip, and the equation that alone is wrong.
    ("lstm", ("tanh_c * o * (1 - o)", "tanh_c * o"), "output gate (4.6)"),
    ("lstm", (" * (1 - tanh_c**2)", ""), "cell (4.7)"),
    ("lstm", ("* g * i * (1 - i)", "* i * (1 - i)"), "input gate (4.8)"),
    ("lstm", ("* c[t] * f", "* c[t + 1] * f"), "forget gate (4.9)"),
    ("lstm", ("(1 - g**2)", "g * (1 - g)"), "candidate (4.10)"),
    ("lstm", ("dc[t + 1] * f\n", "dc[t + 1]\n"), "previous c (4.11)"),
    ("lstm", ("dh[t] += da @ self.weight_hh.value", ""), "previous h (4.12)"),
    ("lstm", ("da.T @ h[t]", "da.T @ h[t + 1]"), "weight_hh (4.15)"),
    ("lstm", ("bias_ih.grad += da.sum", "bias_ih.grad += da.mean"), "sum over sentences"),
    ("lstm", ("dc[last] += dfinal[1]", ""), "final state (4.18)"),
    ("lstm", ("reversed(range(len(x)))", "range(len(x))"), "from step to step"),
    ("gru", ("(1 - z) * (1 - n**2)", "z * (1 - n**2)"), "candidate (12.6)"),
    ("gru", ("(h[t] - n)", "(n - h[t])"), "update gate (12.7)"),
    ("gru", ("dn * q_n * r", "dn * r"), "reset gate (12.8)"),
    ("gru", ("dn * r])", "dn])"), "state's share (12.10)"),
    ("gru", ("dh[t + 1] * z + dq", "dq"), "previous h (12.11)"),
    ("attention", ("dalpha - (alpha", "dalpha + (alpha"), "scores (5.5), (5.6)"),
    ("attention", ("dstates += self", "self"), "states (5.9), (5.10)"),
    ("additive_attention", ("(1 - g**2)", "(1 - g)"), "tanh (13.4)"),
    ("additive_attention", ("alpha * (dalpha", "(dalpha"), "scores (5.5), (5.6)"),
    ("scaled_attention", ("alpha * (dalpha", "(dalpha"), "scores (25.5), (25.7)"),
    ("scaled_attention", ("@ q / root", "@ q"), "k (25.9)"),
]
