import unicodedata

import pytest

from scratchnmt.decoding.metrics import bleu, bleu_tokenizer
from scratchnmt.evaluation.report import evaluate
from scratchnmt.text.pairs import Pairs
from scratchnmt.training.monitoring.validation import improves, stagnates

VIETNAMESE = ["Tôi rất thích con mèo.", "Tôi đang ăn cơm trắng."]


@pytest.mark.parametrize(
    ("line", "language", "tokenizer"),
    [
        ("ฉันชอบแมว", "target", "char"),
        ("私はネコが好きです。", "target", "char"),
        ("東京大学", "ja", "char"),
        ("ខ្ញុំចូលចិត្តឆ្មា", "km", "char"),
        ("我喜欢猫。", "zh", "zh"),
        ("watashi wa neko ga suki desu", "ja", "13a"),
        ("मुझे बिल्लियाँ बहुत पसंद हैं।", "hi", "13a"),
    ],
)
def test_a_perfect_translation_scores_100_in_any_script(line, language, tokenizer):
    assert bleu_tokenizer([line], language) == tokenizer
    assert bleu([line], [line], language) == pytest.approx(100)


@pytest.mark.parametrize("written", ["NFC", "NFD"])
@pytest.mark.parametrize("wanted", ["NFC", "NFD"])
def test_references_in_another_unicode_form_still_match(written, wanted):
    forms = {form: [unicodedata.normalize(form, x) for x in VIETNAMESE] for form in ("NFC", "NFD")}
    scores = evaluate(Pairs(["a", "b"], forms[wanted]), forms[written], 1.0)
    assert scores["chrf"] == 100


def result(bleu, chrf, perplexity=9.0):
    return {"bleu": bleu, "chrf": chrf, "perplexity": perplexity}


def test_selection_goes_by_chrf_while_bleu_is_near_zero():
    noise, better = result(0.9, 15), result(0.7, 18)
    assert improves(better, noise, "auto") and improves(better, noise, "chrf")
    assert not improves(better, noise, "bleu")
    assert not improves(result(20, 51), result(21, 50), "auto")
    assert improves(result(0, 0, 8.0), better, "perplexity")


def test_a_falling_perplexity_is_not_stagnation():
    assert stagnates(result(1, 15, 9.5), result(1, 16), "auto")
    assert not stagnates(result(1, 15, 8.5), result(1, 16), "auto")
    assert not stagnates(result(1, 17, 9.5), result(1, 16), "auto")
    assert not stagnates(result(1, 17), {}, "auto")
