from scratchnmt.backend import rows
from scratchnmt.study.exercises import linear


class Linear(linear.Linear):
    def backward(self, dy, x):
        self.weight.grad += rows(dy).T @ rows(x)
        if self.bias is not None:
            self.bias.grad += rows(dy).sum(axis=0)
        return dy @ self.weight.value
