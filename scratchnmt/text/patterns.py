"""What URLs, tags, placeholders, emoji and numbers look like, in text of any language."""

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}"
"""The letters of scripts that put no spaces between words. The last class is Thai and its like."""

_JOINED = UNSPACED + r"\p{Hangul}"  # letters that may follow a URL with no space between
_URL_CHAR = rf"[[\w\-~:/?#@!$&'*+,;=%.|]--[{_JOINED}]]"
_URL_END = rf"[[\w\-~/#=&%+]--[{_JOINED}]]"
_GROUP = r"[(\[{][^\s()\[\]{}]{0,200}[)\]}]"
_PATH = rf"(?:(?:{_URL_CHAR}|{_GROUP}|(?<=[/=])[{_JOINED}]+(?=[/&]))*(?:{_URL_END}|{_GROUP}))"
_NAME = r"[A-Za-z0-9][A-Za-z0-9\-]{0,62}"
_ENDINGS = (
    "com|org|net|edu|gov|info|io|dev|app|txt|pdf|csv|json|html|docx?|xlsx?|zip|png|jpe?g|py|js"
)
_START = r"(?<![A-Za-z0-9_.+\-/\\])"


def _compile(*alternatives: str) -> "regex.Pattern[str]":
    return regex.compile("|".join(alternatives), regex.VERSION1)


ADDRESS = _compile(
    rf"{_START}(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:){_PATH}",
    rf"{_START}[A-Za-z0-9_][A-Za-z0-9_.+\-]{{0,63}}@{_NAME}(?:\.{_NAME})+",
    rf"{_START}[A-Za-z0-9_\-]{{1,63}}(?:\.{_NAME}){{0,8}}\.(?:{_ENDINGS})"
    rf"(?:\.[a-z]{{2}})?(?![A-Za-z0-9])(?:/{_PATH}?)?",
    rf"{_START}(?:[A-Z]:\\|~/|/(?=[A-Za-z.][A-Za-z0-9_.\-]*/))[A-Za-z0-9_.\-/\\]*[A-Za-z0-9_/\\]",
    rf"{_START}[@#][A-Za-z_][A-Za-z0-9_]*",
)
"""URLs, mail addresses, domains, files and paths, @handles and #hashtags."""

PLACEHOLDER = _compile(
    r"\$?\{\{[^{}]{0,100}\}\}",
    r"[$%#]?\{(?!\\)[\w.:,!<>^+#%=\[\]\- ]{0,60}\}",
    r"(?<!\d)%(?:\d+\$|\(\w+\))?[\-+#0]?\d*(?:\.\d+)?(?:l{0,2}[diuxX]|[sfgecr@])(?![A-Za-z])",
    r"(?<!\d)%[A-Z_]+%|(?<![\d%])%\d(?!\d)|\$[A-Za-z_][A-Za-z0-9_]*",
    r"`[^`]{1,200}`|&(?:[A-Za-z]{2,10}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});",
)
"""{name}, {{name}}, ${name}, %d, %1$s, %(name)s, %NAME%, %1, $name, `code` and &amp;."""

COUNT = _compile(r"%[^a-z]*l*[diuf]|%\(\w+\)[\d.]*[diuf]|\W+(?:n|num\w*|\w*count|total)\W*")
"""Those of the placeholders that will be filled with a number."""

TAG = _compile(
    r"</?[A-Za-z][\w:.\-]*(?:\s[^<>]{0,1000})?/?>",
    r"<[\d:.]{9,12}>|\{\\[^{}]{0,200}\}|\\[nt](?![a-z])",
)
"""HTML and XML, the times and styles within subtitles, and a written-out \\n."""

_PICTURE = r"\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
EMOJI = _compile(
    rf"(?:{_PICTURE}(?:\u200d{_PICTURE})*|\p{{Regional_Indicator}}|[\d#*]\ufe0f?\u20e3)+"
)

NUMBER = _compile(
    r"(?:(?<![\w\-−])[\-−+])?\d+(?:(?:[.,:/\-–．：]|[ \u00a0\u202f](?=\d{3}\b))\d+)*[%％‰]?"
)
"""With its sign and separators, so that -5, 1,250.50, 8:30 and 555-0123 are each one number."""

LETTER = regex.compile(r"\p{L}")
INNER_STOP = regex.compile(r"\p{Sentence_Terminal}(?<![.]\w\.)\W*\w(?<![.][\p{Ll}\d])")
"""A sentence may end here with more to follow. `sentences.split_sentences` knows better."""


def is_closing(tag: str) -> bool:
    return tag.startswith("</")


def disguised(text: str) -> str:
    """Text of the same length, in which addresses look like names and closing tags like spaces."""
    text = TAG.sub(lambda tag: (" " if is_closing(tag[0]) else "X") * len(tag[0]), text)
    for pattern in ADDRESS, PLACEHOLDER:
        text = pattern.sub(lambda found: "X".ljust(len(found[0]), "x"), text)
    return text
