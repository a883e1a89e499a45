"""Fitting a trained model's confidence to its dev set. Derivation: derivations/34-confidence.md."""

from dataclasses import replace

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.decoding import confidence
from scratchnmt.decoding.doubts import THRESHOLD, Judge
from scratchnmt.decoding.metrics import bleu_tokenizer
from scratchnmt.decoding.translator import Translator
from scratchnmt.storage.metadata import Calibration
from scratchnmt.text.slots import SLOTS, SlotTokenizer
from scratchnmt.training.data.cache import TrainingData

LEAST_PAIRS, MOST_PAIRS = 100, 1000
USABLE, BLUR = 35.0, 5.0  # chrF, in (34.5)
RARE = 3  # a piece that training had fewer times than this
SPARE = 4  # pieces, for the tags and the stop that a sentence may gain
GOOD, FALSE_DOUBTS = 70.0, 0.03
"""The threshold is lowered until at most that share of the lines above this chrF fall below it."""
THRESHOLDS = 0.4, 0.6


def calibrate(translator: Translator, data: TrainingData, step: int) -> Calibration:
    """With too few dev pairs the weights stay the defaults, and only the rare pieces are learnt."""
    counts = np.zeros(len(translator.source), np.int64)
    for start in range(0, len(ids := data.train.source.ids), 1 << 22):
        counts += np.bincount(ids[start : start + (1 << 22)], minlength=len(counts))
    if isinstance(translator.source, SlotTokenizer):
        counts[SLOTS] = RARE
    rare = Calibration.packed(counts < RARE)
    longest = int(np.quantile(data.train.source.lengths, 0.999, method="higher")) + SPARE
    usual = Calibration(confidence.DEFAULT_WEIGHTS, THRESHOLD, rare, longest, step)
    most = MOST_PAIRS
    if translator.metadata.origin:  # it has seen far more than this corpus, and is slow to search
        usual, most = replace(usual, rare="", longest=0), MOST_PAIRS // 4
    if len(data.dev_sources) < LEAST_PAIRS:
        return usual

    stride = -(-len(data.dev_sources) // most)
    sources, targets = data.dev_sources[::stride], data.dev_targets[::stride]
    found = translator.search(sources, translator.settings(), range(1, len(sources) + 1))
    pairs = [(best[0], target) for best, target in zip(found, targets) if best[0].source_ids]
    if len(pairs) < LEAST_PAIRS:
        return usual
    judge = Judge(translator, translator.processor, usual)
    x, _ = judge.weigh([each for each, _ in pairs])
    # Six letters are about a word, and so are two Chinese characters.
    metric = CHRF(char_order=2 if bleu_tokenizer(targets) == "zh" else 6)
    scores = np.array([metric.sentence_score(each.text, [right]).score for each, right in pairs])
    weights = confidence.fit(x, 1 / (1 + np.exp((USABLE - scores) / BLUR)), judge.weights)

    good = confidence.probability(x[scores > GOOD], weights)
    threshold = np.quantile(good, FALSE_DOUBTS) if len(good) * FALSE_DOUBTS >= 1 else THRESHOLD
    named = dict(zip(usual.weights, weights.round(4).tolist()))
    return replace(usual, weights=named, threshold=round(float(np.clip(threshold, *THRESHOLDS)), 3))
