"""Archives and portfolios as inputs."""

import io
import os
import tarfile
from pathlib import Path

import pikepdf
import pytest

from fastexec import pdf
from fastexec.pdf._storage import archives
from support.pdfs import RED_SQUARE, Page, make_pdf, numbered_pages
from support.rendering import files_in, kill_at_random_moments, write_archive

ONE, TWO = make_pdf(Page(RED_SQUARE)), make_pdf(*numbered_pages(2))
KINDS = ["all.zip", "all.tar", "all.tar.gz", "all.tar.bz2", "all.tar.xz", "all.tar.zst"]


def errors_in(outcome):
    return {
        os.path.relpath(record["source"]): record["error"]
        for record in outcome.records
        if record["error"]
    }


def portfolio(members):
    with pikepdf.open(io.BytesIO(ONE)) as document:
        document.Root.Collection = pikepdf.Dictionary()
        for name, data in members.items():
            document.attachments[name] = pikepdf.AttachedFileSpec(document, data, filename=name)
        document.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_renders_as_its_folder_would(render, renderer, name):
    members = {"a/x.pdf": TWO, "./Y.PDF": ONE, "notes.txt": b"no", "__MACOSX/a/._x.pdf": b"no"}
    outcome = render(write_archive(name, members))
    assert (outcome.status, outcome.files) == (
        0,
        ["all/Y/page-0001.png", "all/a/x/page-0001.png", "all/a/x/page-0002.png"],
    )
    renderer.render_files([pdf.Document(TWO, "x.pdf")], "plain")
    assert files_in("out/all/a") == files_in("plain")
    assert render(name).pages("skipped") == [1, 1, 2]


@pytest.mark.parametrize("name", KINDS[:2])
def test_only_a_changed_member_is_drawn_again(render, name):
    render(write_archive(name, {"a.pdf": TWO, "b.pdf": TWO}))
    outcome = render(write_archive(name, {"a.pdf": TWO, "b.pdf": ONE}))
    assert (outcome.pages("skipped"), outcome.pages("done")) == ([1, 2], [1])
    assert "all/b/page-0002.png" not in outcome.files


@pytest.mark.parametrize("name", KINDS[:2])
def test_no_name_leads_outside_the_output(render, name):
    members = ["../up.pdf", "a/../../../up.pdf", "/absolute.pdf", "{page} $(x)\n.pdf"]
    outcome = render(write_archive(name, dict.fromkeys(members, ONE)))
    assert outcome.files == ["all/absolute/page-0001.png", "all/{page} $(x)\n/page-0001.png"]
    assert sorted(os.listdir()) == [name, "out"]
    assert outcome.messages.count("no plain path below the output folder") == 2


def test_names_from_other_systems_come_out_as_they_were_meant(render):
    write_archive("all.zip", {"dir\\a.pdf": ONE, "cafXX.pdf": ONE})
    Path("all.zip").write_bytes(Path("all.zip").read_bytes().replace(b"cafXX", "café".encode()))
    assert render("all.zip").files == ["all/café/page-0001.png", "all/dir/a/page-0001.png"]


def test_a_damaged_zip_member_costs_only_itself(render):
    data = bytearray(Path(write_archive("all.zip", {"a.pdf": TWO, "b.pdf": ONE})).read_bytes())
    data[100:110] = bytes(10)
    Path("all.zip").write_bytes(data)
    outcome = render("all.zip")
    assert (outcome.files, list(errors_in(outcome))) == (["all/b/page-0001.png"], ["all.zip/a.pdf"])


@pytest.mark.parametrize(("damage", "left"), [("header", "ac"), ("end", "a"), ("middle", "a")])
def test_a_damaged_tar_gives_what_is_left_and_says_so(render, damage, left):
    path = Path(write_archive("all.tar", {f"{name}.pdf": ONE for name in "abc"}))
    data = path.read_bytes()
    at = data.index(b"b.pdf")
    damaged = {
        "header": data[:at] + b"x" + data[at + 1 :],
        "end": data[:at],
        "middle": data[: at + 600],
    }
    path.write_bytes(damaged[damage])
    outcome = render(path)
    assert outcome.files == [f"all/{name}/page-0001.png" for name in left]
    assert "damaged" in errors_in(outcome)["all.tar"]
    path.write_bytes(data)
    assert (render(path).status, pdf.status("out").failures) == (0, [])


@pytest.mark.parametrize("name", ["bad.zip", "bad.tar.gz"])
@pytest.mark.parametrize(
    "data", [b"", b"not an archive" * 100, None], ids=["empty", "junk", "none"]
)
def test_a_bad_archive_costs_only_itself(render, name, data):
    if data is not None:
        Path(name).write_bytes(data)
    outcome = render(name, write_archive("good.tar", {"a.pdf": ONE}))
    assert (outcome.files, list(errors_in(outcome))) == (["good/a/page-0001.png"], [name])


@pytest.mark.parametrize("name", KINDS[:2])
def test_the_limits(render, monkeypatch, name):
    monkeypatch.setattr(archives, "LARGEST_MEMBER", len(ONE))
    outcome = render(write_archive(name, {"a.pdf": ONE, "b.pdf": TWO, "inner.zip": b"PK"}))
    assert list(errors_in(outcome).values()) == [
        "it is larger than 512 MiB, the limit for a member",
        "an archive inside an archive is not opened",
    ]
    monkeypatch.setattr(archives, "MOST_MEMBERS", 2)
    assert errors_in(render(name))[name] == "it has more than the limit of 2 members"


def test_a_damaged_zip_directory_is_reported(render):
    data = bytearray(Path(write_archive("all.zip", {"a.pdf": ONE, "b.pdf": ONE})).read_bytes())
    data[data.index(b"PK\1\2") + 33] = 1  # the length of the first entry's comment
    Path("all.zip").write_bytes(data)
    assert "cannot be found" in errors_in(render("all.zip"))["all.zip"]


def test_a_huge_tar_header_is_not_read(render):
    outcome = render(write_archive("all.tar.gz", {"a.pdf": ONE, "x" * (2 << 20): b""}))
    assert (len(outcome.files), "more than 1 MiB" in outcome.messages) == (1, True)


def test_a_link_or_a_repeated_name_in_a_tar_is_reported(render):
    with tarfile.open(write_archive("all.tar", {"a.pdf": ONE}), "a") as archive:
        (link := tarfile.TarInfo("b.pdf")).type, link.linkname = tarfile.SYMTYPE, "a.pdf"
        archive.addfile(link)
        archive.addfile(archive.getmember("a.pdf"), io.BytesIO(ONE))
    assert sorted(errors_in(render("all.tar"))) == ["all.tar", "all.tar/b.pdf"]


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz"])
def test_after_kills_a_rerun_gives_what_a_clean_run_does(render, renderer, name):
    write_archive(name, {f"{n}.pdf": portfolio({"in.pdf": TWO}) for n in range(40)})
    kill_at_random_moments(name, "-o", "out")
    renderer.render_files(name, "clean")
    assert (render(name).status, files_in("out")) == (0, files_in("clean"))


class TestPortfolios:
    def test_the_cover_and_its_members_are_drawn(self, render):
        Path("p.pdf").write_bytes(portfolio({"a.pdf": TWO, "../b.pdf": ONE, "c.txt": b"no"}))
        outcome = render("p.pdf")
        assert outcome.files == [
            *("p/a/page-0001.png", "p/a/page-0002.png", "p/b/page-0001.png", "p/page-0001.png")
        ]
        assert "files that are not PDFs: c.txt" in outcome.messages
        os.remove("out/p/a/page-0002.png")
        again = render("p.pdf")
        assert (again.pages("done"), again.pages("skipped")) == ([2], [1, 1, 1])

    def test_members_with_one_name_keep_apart_under_a_template(self, render):
        for name in "pq":
            Path(f"{name}.pdf").write_bytes(portfolio({"a.pdf": ONE}))
        outcome = render("p.pdf", "q.pdf", "--name={stem}-{page}")
        assert outcome.files == ["p-1.png", "p/a-1.png", "q-1.png", "q/a-1.png"]

    def test_a_bad_member_costs_only_itself(self, render):
        Path("p.pdf").write_bytes(portfolio({"a.pdf": b"junk", "b.pdf": ONE}))
        outcome = render("p.pdf")
        assert (len(outcome.files), list(errors_in(outcome))) == (2, ["p.pdf/a.pdf"])

    def test_nesting_has_a_limit(self, render):
        data = ONE
        for _ in range(4):
            data = portfolio({"a.pdf": data})
        Path("p.pdf").write_bytes(data)
        outcome = render("p.pdf")
        assert len(outcome.files) == 4
        assert list(errors_in(outcome).values()) == ["portfolios may be nested only 3 deep"]

    def test_a_member_that_is_no_longer_there_leaves_the_rest_in_order(self, render):
        Path("p.pdf").write_bytes(portfolio({"a.pdf": ONE, "b.pdf": TWO}))
        render("p.pdf")
        Path("p.pdf").write_bytes(portfolio({"b.pdf": ONE}))
        outcome = render("p.pdf")
        assert (outcome.status, "p/b/page-0002.png" in outcome.files) == (0, False)
