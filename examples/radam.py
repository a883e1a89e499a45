"""RAdam (Liu et al., 2020): Adam that trusts its second moment only once enough steps have made it.

scratchnmt train --optimizer examples/radam.py:RAdam
"""

import numpy as np

from scratchnmt.training.optimizers import Adam


class RAdam(Adam):
    beta2 = 0.98

    def rule(self, g, moments, t, rate):
        """t is an array, so `np.where` stands for an `if`, which could not be traced."""
        adams, (m, v) = super().rule(g, moments, t, rate)
        most = 2 / (1 - self.beta2) - 1
        rho = most - 2 * t * self.beta2**t / (1 - self.beta2**t)
        trust = (rho - 4) * (rho - 2) * most / ((most - 4) * (most - 2) * rho)
        momentum = rate * m / (1 - self.beta1**t)
        return np.where(rho > 5, np.sqrt(np.abs(trust)) * adams, momentum), (m, v)
