"""PO and XLIFF."""

import shutil
import subprocess

import pytest
from lxml import etree

from scratchnmt.errors import UserError
from tests.translators import CASES, backwards, same, translated

HEADER = (
    'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
    '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n'
)


def filled(flag, source, change=backwards):
    text = translated(f'{HEADER}#, {flag}\nmsgid "{source}"\nmsgstr ""\n', "po", change)
    if shutil.which("msgfmt"):
        command = "msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"
        subprocess.run(command, input=text.encode(), check=True, capture_output=True)
    return text.splitlines()[-1].removeprefix("msgstr ")[1:-1]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_empty_entries_are_filled_and_fuzzy(end):
    source = (CASES / "app.po").read_text("utf-8") + '\n#~ msgid "a"\n#~ msgstr ""\n'
    right = (
        source.replace("#, c-format", "#, fuzzy, c-format")
        .replace('书。"\nmsgstr ""', '书。"\nmsgstr "«%s给了我%d本书。»"')
        .replace('] ""', '] "«我有%d本书。»"')
    )
    assert translated(source.replace("\n", end), "po") == right.replace("\n", end)


def test_doubts_are_comments_that_replace_earlier_ones():
    entry = '{}# Mine.\n#. Theirs.\n{}#| msgid "b"\nmsgid ""\n"a\\n"\n"\\"b"\nmsgstr "{}"\n'
    found = translated(
        HEADER + entry.format("# scratchnmt: Old.\n", "", ""), "po", reasons=["New."]
    )
    assert found == HEADER + entry.format("# scratchnmt: New.\n", "#, fuzzy\n", '«a»\\n«\\"b»')


@pytest.mark.parametrize(
    ("flag", "source", "right"),
    [
        ("c-format", "%s has %'d of 5%%\\n", "of 5%% %2$'d has %1$s\\n"),
        ("c-format", "%1$s has %2$lu", "%2$lu has %1$s"),
        ("c-format", "%.*s has %d", "%.*s has %d"),
        ("python-format", "%s has %d", "%s has %d"),
        ("python-format", "%(a)s has %(n)d", "%(n)d has %(a)s"),
        ("python-brace-format", "{a} has {b:>{c}} {{", "{{ {b:>{c}} has {a}"),
        ("python-format", "<a href='%(a)s'>b</a> %%", "<a href='%(a)s'>b</a> %%"),
        ("c-format", "<img src='%s'> has %d", "<img src='%s'> has %d"),
        ("no-wrap", "{} has {:d}", "{1:d} has {0}"),
    ],
)
def test_directives_are_numbered_or_keep_their_order(flag, source, right):
    assert filled(flag, source) == right
    assert filled(flag, source, same) == source


def test_a_translation_makes_no_directive():
    assert (
        filled("c-format", "all of %s", lambda text: text.replace("all", "100% d"))
        == "100%% d of %s"
    )


@pytest.mark.parametrize(
    ("language", "one", "forms"),
    [("zh", "A cat", "m"), ("de", "A cat", "om"), ("ru", "%d cat", "omm"), ("ru", "A cat", "mmm")],
)
def test_a_template_gets_the_plural_forms_of_its_language(language, one, forms):
    header = HEADER.replace("UTF-8", "CHARSET").replace("2; plural=(n != 1)", "INTEGER; plural=X")
    entry = f'msgid "{one}"\nmsgid_plural "%d cats"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    found = translated(header + entry, "po", same, language=language)
    assert f"nplurals={len(forms)};" in found and "charset=UTF-8" in found
    targets = [f'msgstr[{n}] "{one if form == "o" else "%d cats"}"' for n, form in enumerate(forms)]
    assert [line for line in found.splitlines() if line.startswith("msgstr[")] == targets


@pytest.mark.parametrize(
    ("form", "text", "message"),
    [
        ("po", 'msgid "a"\nmsgstr "b\n', "line 2: this is not a PO"),
        ("po", 'msgid "a"\n\nmsgid "b"\nmsgstr ""', "line 3: this is not a PO"),
        ("po", "Some text", "line 1"),
        ("xliff", "<xliff><file></xliff>", "mismatched tag: line 1"),
        ("xliff", "<tmx/>", "not <xliff>"),
        ("xliff", '<!DOCTYPE x [<!ENTITY a "b">]><xliff/>', "entities"),
    ],
)
def test_a_broken_file_is_refused(form, text, message):
    with pytest.raises(UserError, match=message):
        translated(text, form)


def test_xliff_1():
    source = (CASES / "app.xlf").read_text("utf-8")
    target = (
        '<target state="needs-review-translation" state-qualifier="mt-suggestion">'
        '«我喜欢<g id="1">猫</g>。»</target><note from="scratchnmt">A &lt; b.</note>'
    )
    right = source.replace("</g>。</source>", "</g>。</source>" + target)
    assert translated(source.replace("UTF-8", "GBK"), "xliff", reasons=["A < b."]) == right


XLIFF_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="zh"{}>
<x:file id="f"><x:group id="g" translate="no">
  <x:unit id="1"><x:segment><x:source>a</x:source></x:segment></x:unit>
  <x:unit id="2" translate="yes">
    {}<x:segment{}>
      <x:source>{}</x:source>
      {}
    </x:segment>
    <x:segment><x:source>e</x:source><x:target>f</x:target></x:segment>
  </x:unit>
</x:group></x:file></x:xliff>"""


def test_xliff_2():
    text = 'b &amp; <x:pc id="1">c<x:ph id="2"/></x:pc> <x:mrk id="3" translate="no">d</x:mrk>'
    source = XLIFF_2.format("", "", "", text, "<x:target/>")
    found = translated(source, "xliff", lambda text: text.upper(), reasons=["Why."])
    assert found == XLIFF_2.format(
        ' trgLang="en"',
        '<x:notes><x:note category="scratchnmt" appliesTo="target">Why.</x:note></x:notes>\n    ',
        ' state="translated" subState="scratchnmt:mt"',
        text,
        f"<x:target>{text.replace('b &', 'B &').replace('>c<', '>C<')}</x:target>",
    )
    assert etree.fromstring(found) is not None and translated(found, "xliff") == found


def test_a_file_for_another_language_is_remarked_on(caplog):
    translated((CASES / "app.xlf").read_text("utf-8"), "xliff", language="de")
    assert caplog.messages == ["The file asks for en, but the model writes de."]
