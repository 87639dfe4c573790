"""The manifest: a rerun does only what is missing, and nobody else's file is touched."""

import itertools
import json
import os
import signal
import time
from importlib.metadata import version
from pathlib import Path
from zlib import crc32

import pypdfium2
import pytest

from fastexec import pdf
from fastexec.pdf._batch import checkpoints
from fastexec.pdf._storage import folder_sink
from fastexec.pdf._storage.folder_sink import FolderSink
from support.gates import eventually
from support.pdfs import RED_SQUARE, Page, numbered_pages, write_pdf
from support.processes import run_script, started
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


def entries():
    return [json.loads(line) for line in MANIFEST.read_text().splitlines()]


def drop_last_lines(count):
    MANIFEST.write_text("".join(MANIFEST.read_text().splitlines(keepends=True)[:-count]))


def test_the_manifest_and_json_have_the_same_record(render):
    source = write_pdf(Path("a.pdf"), Page(entries="/Rotate 90"))
    [record] = render(source, "--dpi=144", "--text").records
    run, claim, stored, checkpoint, end = entries()
    assert (run["version"], claim["folder"], claim["pages"], stored) == (2, "a", "1", record)
    assert (run["fastexec"], run["pdfium"]) == (version("fastexec"), pypdfium2.PDFIUM_INFO.tag)
    assert (checkpoint["done"], end["status"]) == (1, "finished")
    assert run["started"] <= checkpoint["time"] <= end["time"]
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
        "region": None,
        "tar": None,
        "seconds": pytest.approx(10, abs=10),
        "warnings": [],
        "error_type": None,
        "error": None,
        "source_size": source.stat().st_size,
        "source_mtime_ns": source.stat().st_mtime_ns,
        "files": [
            {"kind": kind, "path": path, "bytes": len(data), "checksum": f"crc32:{crc32(data):08x}"}
            for kind, (path, data) in zip(
                ["png", "text"], sorted(files_in("out").items()), strict=True
            )
        ],
        "replaced": False,
        "fonts": None,
    }


class TestVersion1:
    """manifest-1.jsonl has a run to PNG in which page 3 failed, and then one with text."""

    @pytest.fixture(autouse=True)
    def folder(self, rerun):
        source, status = str(Path("a.pdf").absolute()), Path("a.pdf").stat()
        Path("out/a").mkdir(parents=True)
        for name in ("page-0001.png", "page-0002.png", "page-0001.txt", "page-0002.txt"):
            Path("out/a", name).write_bytes(b"12345")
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

    def test_nothing_that_was_done_is_drawn_again(self, rerun):
        before = MANIFEST.read_text()
        assert (rerun(pages=1, text=True), rerun(), rerun()) == ([], [3], [])
        assert MANIFEST.read_text().startswith(before)

    def test_what_it_left_of_a_source_that_it_wrote_over_is_removed(self, rerun):
        run, claim, *rest = MANIFEST.read_text().splitlines()
        other = json.loads(claim) | {"source": "/other.pdf", "page_count": 4, "pages": "1-4"}
        MANIFEST.write_text("\n".join([run, json.dumps(other), run, claim, *rest, ""]))
        Path("out/a/page-0004.png").touch()
        assert rerun() == [3]
        assert not Path("out/a/page-0004.png").exists()

    def test_a_false_page_count_is_not_believed(self, rerun):
        MANIFEST.write_text(MANIFEST.read_text().replace('"page_count": 3', '"page_count": 3000'))
        assert (rerun(), rerun()) == ([3], [])

    def test_only_the_text_that_it_wrote_counts_as_ours(self, rerun):
        write_pdf(Path("a.pdf"), Page(RED_SQUARE))
        assert rerun() == [1]
        assert sorted(os.listdir("out/a")) == ["page-0001.png", "page-0002.txt"]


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
    drop_last_lines(3)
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

    def test_overwriting_leaves_nothing_of_the_other_source(self, render):
        render(write_pdf(Path("one/x.pdf"), *numbered_pages(3)), "--text")
        Path("out/x/page-0009.txt").write_text("mine")
        other = write_pdf(Path("two/x.pdf"), Page())
        assert render(other, "--overwrite").files == ["x/page-0001.png", "x/page-0009.txt"]
        assert render(other, "--text").pages("done") == [1]
        assert Path("out/x/page-0001.txt").read_text() == "Page"

    def test_a_users_text_file_is_never_taken_replaced_or_removed(self, rerun, render):
        rerun(pages=1, text=True)
        rerun()
        (mine := Path("out/a/page-0002.txt")).write_text("corrected by hand")
        for _ in range(2):
            outcome = render("a.pdf", "--text")
            assert outcome.pages("failed") == [2]
            assert "no run has written out/a/page-0002.txt; --overwrite" in outcome.messages
        write_pdf(Path("a.pdf"), Page(RED_SQUARE), Page())
        assert rerun() == [1, 2]
        assert mine.read_text() == "corrected by hand"
        assert rerun(text=True, overwrite=True) == [1, 2]
        assert mine.read_text() == "Page"

    def test_text_that_a_user_has_corrected_becomes_theirs(self, rerun):
        rerun(text=True)
        (mine := Path("out/a/page-0002.txt")).write_text("corrected by hand")
        assert rerun(text=True) == []
        write_pdf(Path("a.pdf"), Page(RED_SQUARE))
        assert (rerun(), mine.read_text()) == ([1], "corrected by hand")

    def test_a_file_made_after_the_run_that_claimed_it_is_not_ours(self, rerun):
        rerun(text=True)
        drop_last_lines(5)
        assert rerun() == [1, 2, 3]
        (mine := Path("out/a/page-0003.txt")).write_text("mine")
        write_pdf(Path("a.pdf"), Page(RED_SQUARE))
        assert (rerun(), mine.read_text()) == ([1], "mine")
        assert sorted(os.listdir("out/a")) == ["page-0001.png", "page-0003.txt"]

    def test_a_page_whose_text_is_refused_writes_no_image(self, rerun, render):
        rerun(pages=1)
        Path("out/a/page-0002.txt").write_text("mine")
        assert render("a.pdf", "--text").pages("failed") == [2]
        assert not Path("out/a/page-0002.png").exists()

    def test_a_killed_run_excuses_only_files_of_its_own_time(self, rerun, render):
        rerun()
        drop_last_lines(1)
        rerun()
        Path("out/b").mkdir()
        Path("out/b/page-0001.jpg").touch()
        os.utime("out/b/page-0001.jpg", (0, time.time() + 60))
        assert "no run has claimed" in render(write_pdf(Path("b.pdf"))).messages


class TestPowerCut:
    @pytest.mark.parametrize("name", ["page-0002.png", "page-0002.txt"])
    @pytest.mark.parametrize("damage", [lambda data: b"", lambda data: bytes(len(data))])
    def test_what_came_after_the_last_checkpoint_is_verified(self, rerun, name, damage):
        rerun(text=True)
        whole = files_in("out")
        drop_last_lines(2)
        Path("out/a", name).write_bytes(damage(whole[f"a/{name}"]))
        assert (rerun(text=True), files_in("out")) == ([2], whole)

    def test_what_came_before_it_is_not_read(self, rerun, monkeypatch):
        rerun()
        monkeypatch.delattr(FolderSink, "checksum_of")
        assert rerun() == []

    def test_a_checkpoint_counts_only_the_pages_from_before_its_sync(self, renderer, monkeypatch):
        done_at_sync = []
        count_done = lambda: MANIFEST.read_text().count('"status": "done"')  # noqa: E731
        monkeypatch.setattr(checkpoints, "_INTERVAL", 0)
        monkeypatch.setattr(checkpoints, "_LARGEST_SHARE", 1)
        monkeypatch.setattr(
            folder_sink, "sync_filesystem", lambda *_: done_at_sync.append(count_done())
        )
        renderer.render_files(write_pdf(Path("a.pdf"), *numbered_pages(200)), "out")
        counts = [entry["done"] for entry in entries() if entry["type"] == "checkpoint"]
        assert (len(counts) > 1, counts[-1]) == (True, 200)
        assert all(map(int.__le__, counts[:-1], done_at_sync, strict=False))

    @pytest.mark.parametrize("tail", [b"", bytes(300), bytes(300) + b'1}\n{"type": "record"}\n'])
    def test_a_lost_claim_blocks_nothing(self, rerun, tail):
        rerun()
        whole = files_in("out")
        MANIFEST.write_bytes(MANIFEST.read_bytes().splitlines(True)[0] + tail)
        Path("out/a/page-0002.png").write_bytes(whole["a/page-0002.png"][:100] + bytes(50))
        Path("out/a/page-0003.png").write_bytes(b"")
        assert (rerun(), files_in("out"), rerun()) == ([1, 2, 3], whole, [])

    def test_nor_does_it_excuse_replacing_a_users_file(self, rerun, render):
        rerun()
        MANIFEST.write_bytes(MANIFEST.read_bytes().splitlines(True)[0])
        Path("out/a/page-0002.png").write_bytes(b"mine")
        assert render("a.pdf").pages("failed") == [2]
        assert Path("out/a/page-0002.png").read_bytes() == b"mine"

    def test_an_image_that_was_replaced_under_a_lost_claim_is_noticed(self, rerun):
        rerun(format="ppm")
        rerun(format="ppm", rotate=180, pages=1)
        drop_last_lines(4)
        assert rerun(format="ppm") == [1]

    @pytest.mark.parametrize(
        ("options", "name"), [({}, "page-0002.png"), ({"format": "ppm"}, "page-0002.txt")]
    )
    @pytest.mark.parametrize("lines_lost", [3, 4])
    def test_so_is_one_that_was_written_again_and_zeroed(self, rerun, options, name, lines_lost):
        rerun(text=True)
        Path("out/a/page-0002.png").unlink() if not options else None
        rerun(text=True, pages=2, **options)
        whole = files_in("out")
        drop_last_lines(lines_lost)
        Path("out/a", name).write_bytes(bytes(len(whole[f"a/{name}"])))
        assert (rerun(text=True), files_in("out")) == ([2], whole)


class TestChangedMidRun:
    @pytest.mark.parametrize("in_place", [False, True])
    def test_every_page_is_of_the_new_version(self, renderer, in_place):
        source = write_pdf(Path("a.pdf"), *numbered_pages(60))
        new = write_pdf(Path("new.pdf"), *[Page()] * 2)

        def replace(record):
            if new.exists() and record.page > 5:
                source.write_bytes(new.read_bytes()) if in_place else os.replace(new, source)
                new.unlink(missing_ok=True)

        assert renderer.render_files(source, "out", text=True, progress=replace).failures == []
        assert [path.read_text() for path in Path("out/a").glob("*.txt")] == ["Page"] * 2
        assert renderer.render_files(source, "out", text=True).skipped == 2

    def test_even_if_it_has_the_same_size_and_time(self, renderer):
        source = write_pdf(Path("a.pdf"), *[Page(RED_SQUARE)] * 40)
        new = Path("new.pdf")
        new.write_bytes(source.read_bytes().replace(b"1 0 0 rg", b"0 0 1 rg"))
        os.utime(new, ns=(0, source.stat().st_mtime_ns))
        renderer.render_files(new, "blue")
        replace = lambda record: new.exists() and new.replace(source)  # noqa: E731
        renderer.render_files(source, "out", progress=replace)
        assert set(files_in("out").values()) == set(files_in("blue").values())

    def test_one_that_keeps_changing_fails(self, renderer):
        source, times = write_pdf(Path("a.pdf"), *numbered_pages(30)), itertools.count(1)
        touch = lambda record: os.utime(source, (0, next(times)))  # noqa: E731
        failures = renderer.render_files(source, "out", progress=touch).failures
        assert {record.error for record in failures} == {"it changed while it was being rendered"}

    def test_pages_in_memory_are_never_of_two_versions(self, renderer):
        pages = renderer.render_pages(write_pdf(Path("a.pdf"), *numbered_pages(20)))
        next(pages)
        write_pdf(Path("new.pdf"), *[Page()] * 20).replace("a.pdf")
        with pytest.raises(pdf.InvalidDocument, match="changed while"):
            list(pages)


def test_a_rerun_says_how_many_pages_it_has_replaced(rerun, render):
    rerun(pages="1-2")
    assert "Replaced 2 pages drawn with other options" in render("a.pdf", "--dpi=72").messages
    assert "Replaced" not in render("a.pdf", "--dpi=72", "--text").messages


def test_a_rerun_without_the_password_voids_no_page(rerun, render):
    write_pdf(Path("a.pdf"), password="secret")
    rerun(password="secret")
    assert render("a.pdf", "--dpi=72").status == 1
    assert rerun(password="secret") == []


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

    def test_a_sources_failure_is_cleared_once_it_opens(self, render):
        for _ in range(2):
            render("in", "--password=secret")
        whole = [e for e in entries() if e["type"] == "record" and e["page"] is None]
        assert [entry["status"] for entry in whole] == ["failed", "cleared"]

    def test_so_is_that_of_a_folder_that_was_empty(self, render):
        Path("in/later").mkdir()
        render("in/later")
        write_pdf(Path("in/later/x.pdf"))
        render("in/later")
        of_folder = [e for e in entries() if e.get("source", "").endswith("later")]
        assert [entry["status"] for entry in of_folder] == ["failed", "cleared"]

    def test_skip_failed_reports_them_without_retrying(self, render):
        lines = len(MANIFEST.read_text().splitlines())
        outcome = render("in", "--password=secret", "--skip-failed")
        assert (outcome.status, outcome.pages("done")) == (1, [])
        assert "2 failures" in outcome.messages
        assert len(MANIFEST.read_text().splitlines()) == lines + 2  # the run's first and last

    def test_skip_failed_retries_what_has_changed(self, render):
        write_pdf(Path("in/locked.pdf"))
        assert render("in", "--skip-failed", "--max-side=500").status == 0


class TestDamage:
    @pytest.mark.parametrize(("cut", "redrawn"), [(1, []), (2, [3]), (90, [3])])
    def test_a_torn_last_line_is_tolerated(self, rerun, cut, redrawn):
        rerun(pages="1-2")
        rerun()
        drop_last_lines(2)
        MANIFEST.write_bytes(MANIFEST.read_bytes()[:-cut])
        assert (rerun(), rerun()) == (redrawn, [])

    @pytest.mark.parametrize(
        "start", [b"", bytes(90), b'{"ty', b'{"type": "run", "version": 1, "sta']
    )
    def test_so_is_a_torn_first_line(self, rerun, start):
        Path("out").mkdir()
        MANIFEST.write_bytes(start)
        assert (rerun(), rerun()) == ([1, 2, 3], [])

    def test_pages_whose_runs_line_was_removed_do_not_pass_as_the_earlier_runs(self, rerun, render):
        rerun(dpi=72)
        lines = MANIFEST.read_text().count("\n")
        rerun(dpi=100)
        kept = MANIFEST.read_text().splitlines(keepends=True)
        MANIFEST.write_text("".join(kept[:lines] + kept[lines + 1 :]))
        assert render("a.pdf", "--dpi=72").pages("skipped") == []

    def test_a_line_that_does_not_fit_on_the_disk_is_taken_back(self):
        run_script("""
            import resource, signal
            from fastexec.pdf import OutputError
            from fastexec.pdf._batch.manifest import Manifest
            from fastexec.pdf._options.shards import Shard
            from fastexec.pdf._storage.folder_sink import FolderSink
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
            manifest = Manifest(FolderSink("out"), Shard(), print)
            try:
                manifest.append("too long a line")
            except OutputError:
                manifest.append("short")
        """)
        assert MANIFEST.read_text() == "short\n"

    def test_it_survives_saving_it_from_an_editor(self, rerun):
        rerun()
        MANIFEST.write_bytes(b"\xef\xbb\xbf" + MANIFEST.read_bytes().replace(b"\n", b"\r\n\r\n"))
        assert rerun() == []

    @pytest.mark.parametrize(
        ("text", "complaint"),
        [
            ('{"image": "a.png"}\n', "not a fastexec manifest"),
            ('{"type": "photo", "version": 1}', "not a fastexec manifest"),
            ("my notes", "not a fastexec manifest"),
            ('{"type": "run", "version": 3}\n', "needs a newer fastexec"),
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
