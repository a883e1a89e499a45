"""What URLs, tags, placeholders, emoji and numbers look like, in text of any language."""

from collections.abc import Iterable

import regex

from scratchnmt.spans.markup import STAND_IN, Role, role_of
from scratchnmt.text.characters import UNSPACED

_JOINED = UNSPACED + r"\p{Hangul}"  # letters that may follow a URL with no space between
_W = rf"[\w--[{_JOINED}]]"
_URL_END = rf"[{_W}\-~/#=&%+]"
_GROUP = r"[(\[{][^\s()\[\]{}]{0,200}[)\]}]"
# Those letters belong to a URL deep in its path, as in /wiki/北京, or where more of it follows.
_JOINED_PART = rf"(?<=[/=])(?:(?<!//[^/]{{1,255}}/)[{_JOINED}]++|[{_JOINED}]++(?=[/&#?.]))"
_LAST = f"{_URL_END}|{_GROUP}|{_JOINED_PART}"
_PATH = rf"(?:(?:{_LAST}|[:?@!$'*,;.|^])*(?:{_LAST}))"
_LABEL = rf"[{_W}\-]{{1,63}}+"
_ENDINGS = (
    "com|org|net|edu|gov|info|io|dev|app|ai|co|tv|au|br|ca|ch|cn|de|eu|fr|jp|kr|nl|pl|ru|tw|uk"
    "|txt|md|pdf|csv|tsv|json|xml|ya?ml|toml|ini|log|html|css|docx?|xlsx?|pptx?|zip|gz|exe"
    "|png|jpe?g|gif|svg|mp[34]|py|js|ts|rs|cpp|java|sh"
)
_START = rf"(?<![{_W}+/\\]|{_W}[.\-'’])"


def _compile(*alternatives: str) -> "regex.Pattern[str]":
    return regex.compile("|".join(alternatives), regex.VERSION1)


URL = _compile(rf"(?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:){_PATH}")
ADDRESS = _compile(
    URL.pattern,
    rf"{_START}(?:{_W}(?:[.'’]?[{_W}+\-]){{0,63}}+@{_LABEL}(?:\.{_LABEL})+"
    rf"|(?={_W})(?:{_LABEL}/){{0,20}}(?:{_LABEL}\.){{1,9}}"
    rf"(?:{_ENDINGS}|[a-z]{{2,4}}(?=/)|(?<=\w\w\.[a-z]{{2,9}}\.)[a-z]{{2,4}})(?!{_W})(?:/{_PATH}?)?"
    rf"|(?:[A-Z]:\\|~/|\.\.?/|/(?=[A-Za-z.]{_LABEL}/))[{_W}.\-/\\]*[{_W}/\\]"
    rf"|[@#](?!\d){_W}+)",
)
"""URLs, mail addresses, domains and files, paths, @handles and #hashtags."""

PLACEHOLDER = _compile(
    r"\$?\{\{[^{}]{0,100}\}\}",
    r"[$%#]?\{(?!\\)[\w.:,!<>^+#%=\[\]\- ]{0,60}\}",
    r"(?<!\d)%(?:\d+\$|\(\w+\))?[\-+#0']{0,3}[\d.*]{0,8}"
    r"(?:[lhzjt]{0,2}[diouxX]|l?[feg]|[scrp@])(?![A-Za-z])",
    r"(?<!\d)%[A-Z_]+%|(?<![\d%])%\d(?!\d)|\$[A-Za-z_][A-Za-z0-9_]*",
    r"&(?:[A-Za-z]{2,10}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});",
    r"(?<![A-Za-z0-9_\-])(?:__[a-z_]{1,40}__|--[a-z]+(?:-[a-z]+)*)",
)
"""{name}, {{name}}, ${name}, %d, %1$s, %(name)s, %NAME%, %1, $name, &amp; and --flag."""

CODE = _compile(r"(?<!`)(?P<ticks>`{1,3})(?!`).{1,500}?(?<!`)(?P=ticks)(?!`)")
"""Text in backticks."""

ACCELERATOR = _compile(r"\s?[(（][_&][A-Za-z\d][)）](?:\.\.\.|…|:|：)?")
"""The key of a menu's item, as Chinese and Japanese programs write it: (_O) or (&O)."""

ELLIPSIS = _compile(r"…++|⋯++|\.{3,}+|。{3,}+")

COUNT = _compile(r"%[^a-z]*[lhz]*[diuf]|%\(\w+\)[\d.]*[diuf]|\W+(?:n|num\w*|\w*count|total)\W*")
"""Those of the placeholders that will be filled with a number."""

TAG = _compile(
    r"""</?[A-Za-z][\w:.\-]*+(?:\s(?:="[^"]*+"|='[^']*+'|[^<>]){0,1000}+)?/?>|</?\d\d?/?>""",
    r"\{\\[^{}]{0,200}\}|\\[nt](?![a-z])",
)
"""HTML and XML, the styles within subtitles, and a written-out \\n."""

MARKDOWN = _compile(
    r"(?P<open>\*\*|~~)[^\s*~].{0,500}?(?<!\s)(?P<close>(?P=open))",
    r"(?P<open>!?\[)[^\[\]]{1,500}(?P<close>\]\((?:[^\s()]|\([^\s()]*+\)){1,2000}+\))",
)
"""Bold or struck-out text and links, with the two marks round the text."""

_PICTURE = r"\p{Extended_Pictographic}[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
EMOJI = _compile(
    rf"(?:{_PICTURE}(?:\u200d{_PICTURE})*|\p{{Regional_Indicator}}|[\d#*]\ufe0f?\u20e3)+"
)

NUMBER = _compile(
    rf"(?:(?<![{_W}\-−]|\d\p{{Han}}{{1,2}})[\-−+－])?(?:(?<![\w.)])\.)?\d+"
    r"(?:(?:[.,:/\-–．：]|[ \u00a0\u202f](?=\d{3,4}(?!\d))|，(?=[０-９]{3}))\d+)*[%％‰]?"
)
"""With its sign and separators, so that -5, 1,250.50, 8:30 and 555-0123 are each one number."""


def disguised(text: str, terms: Iterable[tuple[int, int, str]] = ()) -> str:
    """Text of the same length, in which spans look like names and closing tags like spaces."""
    chars = list(text)
    for start, end, _ in terms:
        chars[start:end] = "X".ljust(end - start, "x")
    closing = Role.CLOSE, Role.MARK
    text = STAND_IN.sub(lambda mark: " " if role_of(mark[0]) in closing else "X", "".join(chars))
    text = TAG.sub(lambda tag: (" " if tag[0].startswith("</") else "X") * len(tag[0]), text)
    for pattern in CODE, ADDRESS, PLACEHOLDER:
        text = pattern.sub(lambda found: "X".ljust(len(found[0]), "x"), text)
    return text
