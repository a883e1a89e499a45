from scratchnmt.study.exercises import positions


class Positions(positions.Positions):
    def backward(self, dy, cache):
        return dy
