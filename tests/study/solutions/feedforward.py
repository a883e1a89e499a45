from scratchnmt.study.exercises import feedforward


class FeedForward(feedforward.FeedForward):
    def backward(self, dy, cache):
        x, h = cache
        return self.first.backward(self.second.backward(dy, h) * (h > 0), x)
