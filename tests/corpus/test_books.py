"""A book as it was downloaded becomes paragraphs and stanzas. Any other text keeps a document on each line."""

import io
import textwrap
import zipfile

import pypandoc
import pytest

from hf_lm_course import UserError
from hf_lm_course.corpus import read_corpus
from hf_lm_course.options import CorpusOptions
from tests.support.helpers import SENTENCES, shared_data, write

PARAGRAPHS = [" ".join(SENTENCES[start : start + 1 + start % 7]) for start in range(0, 400, 8)]
STANZAS = [
    "Le roi, qui marche dans le pré,\nRegarde au loin la vache lente\nEt le mouton tranquille ;\nIl est content.",
    "La reine cherche le renard,\nQui reste seul dans la forêt\nOù dort le loup affamé.",
] * 6
HEADER = (
    "The Project Gutenberg eBook of Le Roi\n\nThis eBook is for the use of anyone anywhere.\n\n"
    "*** START OF THE PROJECT GUTENBERG EBOOK LE ROI, AVEC UN TITRE\nSUR DEUX LIGNES ***\n\n\n"
    "Produced by volunteers, from images\nof a library.\n\n"
)
LICENCE = "\n\nEnd of Project Gutenberg's Le Roi\n\n*** END OF THE PROJECT GUTENBERG EBOOK ***\n\nTerms of use.\n"


def read(source, **options):
    return list(read_corpus(source, CorpusOptions(**options)))


def wrapped(paragraphs, width=70, between="\n\n", **options):
    return between.join(textwrap.fill(paragraph, width, **options) for paragraph in paragraphs)


@pytest.mark.parametrize("width", [50, 72, 100])
def test_wrapped_lines_become_paragraphs(tmp_path, caplog, width):
    assert read(write(tmp_path, "a.txt", wrapped(PARAGRAPHS, width))) == PARAGRAPHS
    assert caplog.messages == [f"{tmp_path / 'a.txt'} is read as a book. Its wrapped lines are joined into paragraphs."]


def test_indented_paragraphs_need_no_blank_lines(tmp_path):
    long_ones = [paragraph for paragraph in PARAGRAPHS if len(paragraph) > 80]
    assert read(write(tmp_path, "a.txt", wrapped(long_ones, between="\n", initial_indent="   "))) == long_ones


def test_a_word_cut_by_a_wrap_is_joined_and_a_compound_keeps_its_hyphen(tmp_path):
    cut = (
        "Le roi et la reine, qui marchent dans le pré avec le prince, sont con-\n"
        "tents. Le loup, qui regarde la vache et les deux moutons, est peut-\nêtre affamé."
    )
    *_, last = read(write(tmp_path, "a.txt", f"{wrapped(PARAGRAPHS)}\n\n{cut}"))
    assert "sont contents." in last
    assert "peut-être" in last


def test_verse_keeps_its_lines_alone_or_among_prose(tmp_path):
    verse = textwrap.indent("\n\n".join(STANZAS * 3), "    ")
    assert read(write(tmp_path, "a.txt", verse)) == STANZAS * 3
    prose = [paragraph for paragraph in PARAGRAPHS if len(paragraph) > 140]  # two lines with capitals may be verse
    assert read(write(tmp_path, "b.txt", f"{wrapped(prose)}\n\n{verse}")) == prose + STANZAS * 3


def test_gutenbergs_text_goes_from_each_book_of_a_file(tmp_path):
    book = HEADER + wrapped(PARAGRAPHS) + LICENCE
    assert read(write(tmp_path, "a.txt", book * 2)) == PARAGRAPHS * 2


def test_sample_by_takes_the_file_as_it_is(tmp_path):
    book = HEADER + wrapped(PARAGRAPHS) + LICENCE
    assert read(write(tmp_path, "a.txt", book), sample_by="line") == [line for line in book.splitlines() if line]


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        PARAGRAPHS,
        [sentence.lower().rstrip(".") for sentence in SENTENCES],
        [f"{number:05} is a line of its own, just as long as all the others" for number in range(200)],
        [sentence.split()[1].capitalize() for sentence in SENTENCES],
        [*SENTENCES[:50], "End of the Project Gutenberg EBook, as a web page quotes it.", *SENTENCES[50:99]],
    ],
    ids=["sentences", "paragraphs", "transcripts", "equal", "words", "quoted"],
)
@pytest.mark.parametrize("group", [1, 9, 10_000])
def test_a_document_on_each_line_stays_so_whatever_the_blank_lines(tmp_path, caplog, lines, group):
    groups = ["\n".join(lines[start : start + group]) for start in range(0, len(lines), group)]
    assert read(write(tmp_path, "a.txt", "\n\n".join(groups))) == lines
    assert not caplog.messages


def test_a_stray_carriage_return_ends_no_line(tmp_path):
    assert read(write(tmp_path, "a.txt", "The king eats\r an apple.\nHe sleeps.\n")) == [
        "The king eats\r an apple.",
        "He sleeps.",
    ]


def test_the_two_books_as_found():
    fables = read(shared_data("as_found/fables-latin1-crlf.txt"))
    [crow] = [stanza for stanza in fables if stanza.startswith("Maître corbeau")]
    assert len(crow.splitlines()) == 18
    swann = read(shared_data("as_found/swann-utf8-bom-crlf.txt"))
    assert not any("\n" in paragraph for paragraph in swann)
    assert swann[-1].endswith("sont fugitives, hélas, comme les années.")
    assert not any("Gutenberg" in text or "Produced by" in text for text in fables + swann)


@pytest.mark.parametrize("kind", ["docx", "odt", "epub", "rtf"])
def test_a_word_processors_file_gives_its_paragraphs(tmp_path, kind):
    path = tmp_path / f"Mon livre.{kind.upper()}"
    source = "Le roi *dort* en été.\n\nUn vers,\\\nPuis un autre.\n"
    pypandoc.convert_text(source, kind, "markdown", outputfile=path, extra_args=["--standalone"])
    assert read(path)[-2:] == read(tmp_path)[-2:] == ["Le roi dort en été.", "Un vers,\nPuis un autre."]


def test_a_page_gives_its_words_without_markup_pictures_or_other_files(tmp_path):
    secret = write(tmp_path, "other.html", "<p>Secret</p>")
    page = (
        "<!DOCTYPE html><html><head><style>p {color: red}</style><script>let a;</script></head><body><h1>Été</h1>"
        f'<p>Le roi\n<b>dort</b><img src="a.png" alt="un roi">.</p><iframe src="{secret}"></iframe>'
        "<table><tr><td>Une case</td></tr></table><ul><li>Une liste</li></ul></body></html>"
    )
    assert read(write(tmp_path, "a.html", page.encode("cp1252"))) == ["Été", "Le roi dort.", "Une case", "Une liste"]


def test_a_damaged_document_is_named(tmp_path):
    content = io.BytesIO()
    zipfile.ZipFile(content, "w").close()
    with pytest.raises(UserError, match="a.docx is cut short, locked or not what its name says"):
        read(write(tmp_path, "a.docx", content.getvalue()))
