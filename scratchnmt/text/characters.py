"""Classes of characters, in text of any language."""

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=SA}"
"""The letters of scripts that put no spaces between words. The last class is Thai and its like."""

IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
PLAIN_QUOTES = {"’": "'", "‘": "'", "“": '"', "”": '"'}
LETTER = regex.compile(r"\p{L}")
INNER_STOP = regex.compile(
    r"\p{Sentence_Terminal}(?<![.]\w\.)[^\w\p{Sentence_Terminal}]*+\w(?<![.][\p{Ll}\d])"
)
"""A sentence may end here with more to follow. `spans.sentences.split_sentences` knows better."""
