"""Files that are untidy but whole, passwords' spellings, /UserUnit and portfolios."""

import io
import re
from pathlib import Path

import pikepdf
import pytest

from fastexec import pdf
from support.pdfs import Page, make_pdf, one_page, resaved, showing
from support.pictures import SQUARE, SQUARE_BOX, draw, ink_box

THREE_PAGES = make_pdf(*[Page(SQUARE, (300, 100))] * 3)
LAYOUTS = {
    "table": lambda data: data,
    "object-streams": lambda data: resaved(
        data, object_stream_mode=pikepdf.ObjectStreamMode.generate
    ),
    "linearized": lambda data: resaved(data, linearize=True),
}
FLAWS = {
    "junk-before": lambda data: b"junk\n" * 400 + data,
    "mail-before": lambda data: b"Content-Type: application/pdf\r\n\r\n" + data,
    "junk-after": lambda data: data + b"junk\n" * 2000,
    "object-after": lambda data: data + b"junk\n" * 2000 + b"99 0 obj\n<<",
    "no-header": lambda data: data[data.index(b"\n") + 1 :],
    "no-end-marker": lambda data: data[: data.rindex(b"startxref")],
    "no-trailer": lambda data: data[: data.rindex(b"endobj") + 7],
    "wrong-offset": lambda data: re.sub(rb"startxref\s+\d+", b"startxref\n7", data),
}


def assert_whole(renderer, data, count=3, **options):
    pages = list(renderer.render_pages(data, dpi=72, **options))
    assert [(ink_box(page), page.warnings) for page in pages] == [(SQUARE_BOX, ())] * count
    assert renderer.info(data, **options).result() == (count, [(300, 100)] * count)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("flaw", FLAWS)
def test_an_untidy_file_opens_whole(renderer, flaw, layout):
    assert_whole(renderer, FLAWS[flaw](LAYOUTS[layout](THREE_PAGES)))


@pytest.mark.parametrize("has_object_streams", [False, True])
@pytest.mark.parametrize("count", [0, 1, 9])
def test_a_wrong_count_is_ignored(renderer, count, has_object_streams):
    mode = pikepdf.ObjectStreamMode(2 * has_object_streams)
    data = resaved(THREE_PAGES, object_stream_mode=mode, compress_streams=False)
    assert b"/Count 3" in data
    assert_whole(renderer, data.replace(b"/Count 3", b"/Count %d" % count))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.8])
def test_a_file_that_has_lost_pages_is_refused(renderer, layout, share):
    pages = (Page(" ".join(f"{n**3 % 283} {k} 1 1 re f" for n in range(999))) for k in range(6))
    data = LAYOUTS[layout](make_pdf(*pages))
    with pytest.raises(pdf.InvalidDocument, match="truncated"):
        renderer.info(data[: int(len(data) * share)]).result()


@pytest.mark.parametrize("count", [0, 9])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_wrong_count_beside_another_flaw(renderer, flaw, count):
    assert_whole(renderer, FLAWS[flaw](THREE_PAGES.replace(b"/Count 3", b"/Count %d" % count)))


def test_a_repaired_file_is_mended_too(renderer):
    whole = showing("Жук")
    assert draw(renderer, FLAWS["no-trailer"](whole)).data == draw(renderer, whole).data


@pytest.mark.parametrize("flaw", ["junk-before", "no-header", "wrong-offset"])
def test_an_encrypted_file_is_repaired_too(renderer, flaw):
    locked = resaved(THREE_PAGES, encryption=pikepdf.Encryption(user="a", owner="b"))
    assert_whole(renderer, FLAWS[flaw](locked), password="a")


@pytest.mark.parametrize(
    ("revision", "stored", "typed"),
    [
        (3, "pre€is", "pre€is"),
        (4, "pre€is", "pre€is"),
        (4, "Łš•", "Łš•"),
        (4, "café", "cafe\u0301"),
        (6, "пароль", "пароль"),
        (6, "SaSLprep", "S\u00aaSL\u00adprep"),
        (6, "a b", "a\u00a0b"),
    ],
)
def test_a_password_is_tried_in_each_spelling(renderer, revision, stored, typed):
    is_aes = revision > 3
    lock = pikepdf.Encryption(user=stored, owner="b", R=revision, aes=is_aes, metadata=is_aes)
    data = resaved(THREE_PAGES, encryption=lock)
    assert_whole(renderer, data, password=["wrong", typed])
    with pytest.raises(pdf.PasswordError, match="no password given opens it"):
        renderer.info(data, password=typed + "é").result()


class TestUserUnit:
    DATA = make_pdf(Page("2 3 4 4 re f", (30, 10), "/UserUnit 10"), Page(SQUARE, (300, 100)))

    def test_in_pictures_and_info(self, renderer):
        assert_whole(renderer, self.DATA, 2)

    def test_in_records(self, render):
        Path("a.pdf").write_bytes(self.DATA)
        found = [
            (r["width"], r["box"], r["scale"]) for r in render("a.pdf", "--dpi", "144").records
        ]
        assert found == [(600, [0, 0, 300, 100], 2)] * 2

    @pytest.mark.parametrize("unit", ["0", "-2", "(ten)"])
    def test_nonsense_is_ignored(self, renderer, unit):
        assert_whole(renderer, one_page(SQUARE, entries=f"/UserUnit {unit}"), 1)


@pytest.mark.parametrize("collection", ["/Collection << >>", ""])
def test_a_portfolio_is_flagged_but_attachments_are_not(renderer, collection):
    members = (
        "/Names << /EmbeddedFiles << /Names [(a.pdf) << /F (a.pdf) /EF << /F @file >> >>] >> >>"
    )
    page = draw(
        renderer, one_page(SQUARE, catalog=f"{collection} {members}", file=("", THREE_PAGES))
    )
    warning = "the document is a portfolio, of which only the cover is drawn; it holds a.pdf"
    assert page.warnings == (warning,) * bool(collection)


def test_a_long_document_whose_pages_are_read_on_demand_has_them_all(renderer):
    document = make_pdf(*(Page(size=(100 + number, 50)) for number in range(300)))
    assert renderer.info(document).result().page_sizes == [(100 + n, 50) for n in range(300)]
    assert renderer.submit_page(document, 290, dpi=72).result().width == 389


@pytest.mark.parametrize("true_counts", [True, False])
def test_a_long_tree_with_branches_among_its_pages_keeps_their_order(renderer, true_counts):
    sizes = [(100 + number, 50) for number in range(600)]
    with pikepdf.open(io.BytesIO(make_pdf(*(Page(size=size) for size in sizes)))) as document:
        root = document.Root.Pages
        pages = list(root.Kids)

        def branch(kids):
            entries = {"/Type": pikepdf.Name.Pages, "/Kids": kids, "/Count": len(kids)}
            return document.make_indirect(pikepdf.Dictionary(entries))

        extra = [branch([])] * true_counts
        root.Kids = [*pages[:3], *extra, *pages[3:400], branch(pages[400:402]), *pages[402:]]
        root.Count = len(root.Kids)
        document.save(saved := io.BytesIO())
    assert renderer.info(saved.getvalue(), box="media").result().page_sizes == sizes
