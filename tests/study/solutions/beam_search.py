import numpy as np

from scratchnmt.study.exercises.beam_search import END


def beam_search(log_probabilities, beam_size, max_length, length_penalty):
    live, finished = [(0.0, [])], []
    while live:
        candidates = [
            (total + log_p, [*pieces, piece])
            for total, pieces in live
            for piece, log_p in enumerate(log_probabilities(pieces))
            if log_p > -np.inf and (pieces if piece == END else len(pieces) < max_length)
        ]
        beam = sorted(candidates, reverse=True)[: beam_size - len(finished)]
        live = [(total, y) for total, y in beam if y[-1] != END]
        finished += [
            (total / len(y) ** length_penalty, y[:-1]) for total, y in beam if y[-1] == END
        ]
    finished.sort(reverse=True)
    return [y for _, y in finished], [score for score, _ in finished]
