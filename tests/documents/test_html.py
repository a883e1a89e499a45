"""HTML and Markdown. In the expected texts, « and » stand round each segment."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scratchnmt.documents import parse
from scratchnmt.documents.segments import MISFIT
from scratchnmt.spans import markup
from scratchnmt.text.review import Review
from tests.translators import CASES, rewording, same, translated, tree

DOCS = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
quick = settings(derandomize=True, database=None, max_examples=150, deadline=None)
HOSTILE = st.lists(
    st.sampled_from(
        [
            "a",
            "<i onclick=x>b",
            "c&amp;",
            "*d*",
            "e|f",
            "# g",
            "1. h",
            "`i",
            "[j](k)",
            "l\\",
            "好。",
            "m!",
            "_n",
        ]
    ),
    min_size=1,
)


def plain(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize(
    "page",
    [
        "<!DOCTYPE html><TITLE>«&lt;b»</TITLE><p id=x>\r\n  «A <a href='?a&copy'>b</a>»\r\n",
        "<p>«a»<br>«b <img src=x> c <code>d</code>»</p><pre>e <b>f</b></pre><!-- g -->",
        "<img translate=no><p>«a»</p><div translate=no><div>b</div>c<p translate=yes>«d»</div>«e»",
        '<p translate="no">a<p>«b»<ul><li class="x notranslate">c<ul><li>d</ul>e<li>«f»</ul>',
        "<table><tr><td translate=no>a<td>«b»<tr translate=no><td>c<tr><td>«d»</table>",
        "<script>'<p>a</p>'</script><textarea><b>b</textarea><svg><text>c</text><g/></svg><p>«d»",
        "<b>«a»<i>«b»</b>«c»</i><a href=x><div>«d»</div></a><![if x]>",
        "<td>«a fragment»</td><!-- b <p>c",
    ],
)
def test_the_segments_of_html(page):
    assert translated(plain(page), "html") == page


def test_the_case_of_html():
    source = (CASES / "page.html").read_text("utf-8")
    found = translated(source, "html", rewording(["x"]))
    assert tree(found) == tree(source)
    for kept in '"猫"', 'alt="我很忙。"', "不要翻译。</div>这也不要。", ">小饼<", '"你好。";':
        assert kept in found
        found = found.replace(kept, "")
    assert not any("一" <= char <= "龥" for char in found)


def test_the_output_names_its_own_encoding():
    assert translated("<meta charset='gbk'>", "html") == "<meta charset='utf-8'>"


def test_private_characters_in_the_text_are_not_taken_for_markup():
    page = f"<p>«a {markup.stand_in(markup.Role.CLOSE, 1)} <b>b</b>»</p>"
    assert translated(plain(page), "html") == page


TAGS = [
    *("<p>", "</p>", "<b>", "</b>", "<a href='>'>", "</a>", "<br>", "<li>", "<div>", "</div>"),
    *("<span translate=no>", "</span>", "<code>", "</code>", "<!-- c -->", "<img alt=x>"),
    *("猫", "cat ", "&lt;b&gt;", "&lt;\u00adb&gt;", " ", "\n", "<script>", "</script>", "< "),
]


@quick
@given(st.lists(st.sampled_from(TAGS)).map("".join), HOSTILE)
def test_no_translation_changes_the_tree_of_html(page, words):
    assert translated(page, "html", same) == page
    assert tree(translated(page, "html", rewording(words))) == tree(page)


@pytest.mark.parametrize("order", ["021", "0213", "1023", "00123", "0123"])
def test_a_translation_that_breaks_the_markup_is_not_used(order):
    document = parse(page := "<b>a</b> <i>b</i>", "html")
    marks = markup.split(document.texts[0])[1::2]
    text = ("" if order == "0123" else "x").join(marks[int(n)] for n in order) + "x"
    found = document.write([Review(1, "", text)])
    assert found.text == page and found.reviews == [Review(1, page, page, 0.0, [MISFIT])]


@pytest.mark.parametrize(
    "page",
    [
        "---\ntitle: a\n---\n\n# «A» {#b}\n\n> «c **d. e.** [f](g_(h) 'i') `j`»\n\n```\nk\n```\n",
        "- [x] «a»\n  1. «b»  \n     «c»\n\n«D»\n=\n\n    i\n\n[^1]: «e[^1] <http://f.g> $h$»\n",
        "| «a» | «b \\| c» |\r\n|---|--:|\r\n| `d` | «![e](f)» |\r\n",
        "<div translate=no>\n\na\n\n</div>\n\n<p>«b &amp; *c*»</p>\n\n«d <kbd>e</kbd> <i>f</i>»\n",
        "«\\*a https://b.org/_c_d {{ e_f }} [g][h]»\n\n[h]: i\n",
    ],
)
def test_the_segments_of_markdown(page):
    assert translated(plain(page), "markdown") == page


def test_a_link_whose_text_was_its_label_keeps_its_target():
    found = translated("[a] [a][]\n\n[a]: b\n", "markdown", lambda text: text.replace("a", "x"))
    assert found == "[x][a] [x][a]\n\n[a]: b\n"


def test_the_case_of_markdown():
    source = (CASES / "guide.md").read_text("utf-8")
    found = translated(source, "markdown", rewording(["X", "Y."]))
    assert found == (
        "---\ntitle: 你好\nlayout: page\n---\n\n# X\n\n> X\n\n"
        "**Y.** X[Y.](https://example.org/a_(b))。\n\n```sh\necho 你好  # 不要翻译\n```\n\n"
        "| X | X |\n|---|---|\n| X | X |\n"
    )


@pytest.mark.parametrize("words", [["a"], ["好。", "*<b>|[x]`\\", "# y!"]])
def test_the_manual_keeps_its_structure(words):
    for page in DOCS[::3]:
        source = page.read_text("utf-8")
        assert translated(source, "markdown", same) == source
        found = render(translated(source, "markdown", rewording(words)))
        assert names(found) == names(render(source)), page


def names(html):
    def of(name, attributes, children):
        return name, [a for a in attributes if a[0] != "alt"], [of(*child) for child in children]

    return of(*tree(html))


MARKS = ["**a**", "*b*", "_c_", "~~d~~", "[e](f)", "`g`", "![h](i)", "<b>j</b>", "***k** l*", "m"]


@quick
@given(
    st.sampled_from(["{}", "# {}", "> {}\n> n", "- {}", "| {} |\n|-|"]),
    st.lists(st.sampled_from(MARKS), min_size=1).map(" o ".join),
    HOSTILE,
)
def test_no_translation_changes_the_tree_of_markdown(block, text, words):
    page = block.format(text)
    assert names(render(translated(page, "markdown", rewording(words)))) == names(render(page))
