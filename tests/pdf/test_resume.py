"""The manifest: a rerun does only what is missing, and nobody else's file is touched."""

import json
import os
import signal
from pathlib import Path

import pytest

from fastexec import pdf
from support.gates import eventually
from support.pdfs import RED_SQUARE, Page, numbered_pages, write_pdf
from support.processes import started
from support.rendering import files_in

MANIFEST = Path("out/manifest.jsonl")
TOO_LARGE = Page(size=(100, 16000))


@pytest.fixture
def rerun(renderer):
    """Renders `a.pdf`, which has three pages, and returns those that had to be drawn."""
    write_pdf(Path("a.pdf"), *numbered_pages(3))

    def run(source="a.pdf", **options):
        records = []
        assert (
            renderer.render_files(source, "out", progress=records.append, **options).failures == []
        )
        return sorted(record.page for record in records if record.status == "done")

    return run


def test_the_manifest_and_json_have_the_same_record(render):
    source = write_pdf(Path("a.pdf"), Page(entries="/Rotate 90"))
    [record] = render(source, "--dpi=144").records
    run, claim, stored = map(json.loads, MANIFEST.read_text().splitlines())
    assert (run["version"], claim["folder"], claim["pages"], stored) == (1, "a", "1", record)
    assert record == {
        "type": "record",
        "source": str(source.absolute()),
        "page": 1,
        "status": "done",
        "output": "a/page-0001.png",
        "bytes": Path("out/a/page-0001.png").stat().st_size,
        "width": 144,
        "height": 288,
        "box": [0, 0, 144, 72],
        "rotation": 90,
        "scale": 2,
        "seconds": pytest.approx(10, abs=10),
        "warnings": [],
        "error_type": None,
        "error": None,
        "source_size": source.stat().st_size,
        "source_mtime_ns": source.stat().st_mtime_ns,
    }


def test_a_version_1_manifest_is_understood(rerun):
    source, status = str(Path("a.pdf").absolute()), Path("a.pdf").stat()
    Path("out/a").mkdir(parents=True)
    Path("out/a/page-0002.png").write_bytes(b"12345")
    template = (Path(__file__).parent / "manifest-1.jsonl").read_text()
    values = {
        "ROOT": os.getcwd(),
        "SOURCE": source,
        "SIZE": status.st_size,
        "TIME": status.st_mtime_ns,
    }
    for name, value in values.items():
        template = template.replace(f'"{name}"', json.dumps(value))
    MANIFEST.write_text(template)
    assert rerun() == [1, 3]


def test_only_missing_or_damaged_pages_are_drawn_again(rerun):
    assert rerun(pages=2) == [2]
    assert rerun() == [1, 3]
    assert rerun(dpi=150, timeout=5, password="x", pages="1-") == []
    Path("out/a/page-0001.png").unlink()
    Path("out/a/page-0003.png").write_bytes(b"")
    assert rerun() == [1, 3]


def test_a_finished_run_starts_no_worker(rerun):
    rerun()
    with pdf.Renderer(memory_limit="1M") as unusable:
        assert unusable.render_files("a.pdf", "out").skipped == 3


@pytest.mark.parametrize(
    "option",
    [
        {"dpi": 72},
        {"max_side": 50},
        {"color": "rgb"},
        {"rotate": 180},
        {"draft": True},
        {"forms": False},
    ],
)
def test_an_option_that_affects_the_bytes_draws_again(rerun, option):
    rerun(format="ppm")
    assert rerun(format="ppm", pages=2, **option) == [2]
    assert rerun(format="ppm", pages=2, **option) == []
    assert rerun(format="ppm") == [2]


def test_a_page_replaced_just_before_a_kill_is_not_trusted(rerun):
    rerun(format="ppm")
    rerun(format="ppm", rotate=180, pages=1)
    MANIFEST.write_text("".join(MANIFEST.read_text().splitlines(keepends=True)[:-1]))
    assert rerun(format="ppm") == [1]


def test_formats_and_text_are_added_side_by_side(rerun):
    assert rerun() == rerun(format="jpeg") == rerun(text=True) == [1, 2, 3]
    assert rerun() == rerun(format="jpeg", text=True) == []
    assert len(os.listdir("out/a")) == 9


def test_a_changed_source_loses_its_old_pages_and_nothing_else(rerun):
    rerun(text=True)
    rerun(format="jpeg", pages=3)
    for name in ("notes.txt", "page-0002.jpg", "page-0009.png"):
        Path("out/a", name).touch()
    write_pdf(Path("a.pdf"), Page(RED_SQUARE))
    assert rerun() == [1]
    kept = ["notes.txt", "page-0001.png", "page-0002.jpg", "page-0009.png"]
    assert sorted(os.listdir("out/a")) == kept


def test_a_source_that_is_now_broken_keeps_its_old_pages(rerun, render):
    rerun()
    Path("a.pdf").write_bytes(b"<html>")
    outcome = render("a.pdf")
    assert (outcome.status, len(outcome.files)) == (1, 3)


def test_a_source_that_has_moved_keeps_its_folder(rerun):
    Path("in").mkdir()
    assert rerun(Path("a.pdf").rename("in/a.pdf")) == [1, 2, 3]
    assert rerun(Path("in").rename("moved")) == [1, 2, 3]


class TestOwnership:
    def test_unclaimed_pages_are_replaced_only_on_request(self, render):
        Path("out/a").mkdir(parents=True)
        Path("out/a/page-0002.png").write_bytes(b"mine")
        write_pdf(Path("a.pdf"), Page(), Page())
        for arguments in ([], ["--pages=1"], []):
            outcome = render("a.pdf", *arguments)
            assert "holds pages that no run has claimed; --overwrite" in outcome.messages
            assert files_in("out") == {"a/page-0002.png": b"mine"}
        assert render("a.pdf", "--overwrite").pages("done") == [1, 2]

    def test_other_files_are_no_obstacle(self, render):
        assert render(write_pdf(Path("out/a/a.pdf"))).files == ["a/a.pdf", "a/page-0001.png"]

    @pytest.mark.parametrize("first_is_gone", [False, True])
    def test_another_sources_folder_is_refused(self, render, first_is_gone):
        render(write_pdf(Path("one/x.pdf")))
        before = files_in("out")
        if first_is_gone:
            Path("one/x.pdf").unlink()
        outcome = render(write_pdf(Path("two/x.pdf"), Page(RED_SQUARE)))
        assert (outcome.status, files_in("out")) == (1, before)
        assert "holds pages of one/x.pdf" in outcome.messages


class TestRoot:
    def test_retrying_one_file_puts_it_in_the_same_place(self, render):
        write_pdf(Path("in/a/x.pdf"))
        write_pdf(Path("in/b/x.pdf"))
        files = render("in").files
        Path("out/b/x/page-0001.png").unlink()
        assert render("in/b/x.pdf").files == files == ["a/x/page-0001.png", "b/x/page-0001.png"]

    def test_a_given_root_names_what_is_below_it_and_fails_the_rest(self, render):
        outcome = render(write_pdf(Path("in/a/x.pdf")), write_pdf(Path("in2/y.pdf")), "--root=in")
        assert outcome.files == ["a/x/page-0001.png"]
        assert "in2/y.pdf: it is not below the root" in outcome.messages


class TestFailures:
    @pytest.fixture(autouse=True)
    def failed_once(self, render):
        write_pdf(Path("in/a.pdf"), Page(), TOO_LARGE)
        write_pdf(Path("in/locked.pdf"), password="secret")
        assert render("in").status == 1

    def test_they_are_retried(self, render):
        outcome = render("in", "--password=secret")
        assert [outcome.pages(status) for status in ("skipped", "done", "failed")] == [
            [1],
            [1],
            [2],
        ]

    def test_skip_failed_reports_them_without_retrying(self, render):
        lines = len(MANIFEST.read_text().splitlines())
        outcome = render("in", "--password=secret", "--skip-failed")
        assert (outcome.status, outcome.pages("done")) == (1, [])
        assert "2 failures" in outcome.messages
        assert len(MANIFEST.read_text().splitlines()) == lines + 1

    def test_skip_failed_retries_what_has_changed(self, render):
        write_pdf(Path("in/locked.pdf"))
        assert render("in", "--skip-failed", "--max-side=500").status == 0


class TestDamage:
    @pytest.mark.parametrize(("cut", "redrawn"), [(1, []), (2, [3]), (90, [3])])
    def test_a_torn_last_line_is_tolerated(self, rerun, cut, redrawn):
        rerun(pages="1-2")
        rerun()
        MANIFEST.write_bytes(MANIFEST.read_bytes()[:-cut])
        assert (rerun(), rerun()) == (redrawn, [])

    @pytest.mark.parametrize("start", [b"", b'{"ty', b'{"type": "run", "version": 1, "sta'])
    def test_so_is_a_torn_first_line(self, rerun, start):
        Path("out").mkdir()
        MANIFEST.write_bytes(start)
        assert (rerun(), rerun()) == ([1, 2, 3], [])

    def test_so_is_saving_it_from_an_editor(self, rerun):
        rerun()
        MANIFEST.write_bytes(b"\xef\xbb\xbf" + MANIFEST.read_bytes().replace(b"\n", b"\r\n\r\n"))
        assert rerun() == []

    @pytest.mark.parametrize(
        ("text", "complaint"),
        [
            ('{"image": "a.png"}\n', "not a fastexec manifest"),
            ('{"type": "photo", "version": 1}', "not a fastexec manifest"),
            ("my notes", "not a fastexec manifest"),
            ('{"type": "run", "version": 2}\n', "needs a newer fastexec"),
            ('{"type": "run", "version": 1, \0\0\n{}\n', "line 1 is damaged"),
        ],
    )
    def test_anything_else_is_refused_and_left_alone(self, render, text, complaint):
        Path("out").mkdir()
        MANIFEST.write_text(text)
        outcome = render(write_pdf(Path("a.pdf")))
        assert (outcome.status, outcome.files, MANIFEST.read_text()) == (2, [], text)
        assert complaint in outcome.messages


def test_after_kills_at_any_moment_the_files_are_those_of_one_whole_run(renderer, render):
    for name in "abc":
        write_pdf(
            Path(f"in/{name}.pdf"), *[page._replace(size=(900, 900)) for page in numbered_pages(40)]
        )
    renderer.render_files("in", "whole", text=True)
    for pages in (1, 35, 70):
        with started("-m", "fastexec", "render", "in", "-o", "out", "--text") as command:
            eventually(lambda pages=pages: len(list(Path("out").glob("*/*.png"))) >= pages)
            command.send_signal(signal.SIGKILL)
    outcome = render("in", "--text")
    assert outcome.pages("skipped")
    assert files_in("out") == files_in("whole")
