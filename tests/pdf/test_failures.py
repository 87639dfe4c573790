"""One bad file, page or worker costs only itself."""

import contextlib
import errno
import fcntl
import os
import signal
from pathlib import Path

import pytest

from fastexec import current_token
from fastexec.pdf._batch.manifest import Manifest
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.folder_sink import FolderSink
from fastexec.pdf._storage.naming import Place
from fastexec.pdf._storage.sinks import NewFile
from support.gates import PATIENCE, eventually
from support.pdfs import Page, make_pdf, slow_page, write_pdf
from support.processes import is_alive, started, started_script
from support.rendering import await_slow_page, run_with_own_mounts

WHOLE = make_pdf(Page(), Page())


def holding(data):
    return lambda path: path.write_bytes(data)


BAD_FILES = {
    "is empty": holding(b""),
    "HTML page": holding(b"<!DOCTYPE html><html>Not found</html>"),
    "not a PDF": holding(b"PK\x03\x04"),
    "truncated": holding(WHOLE[: len(WHOLE) * 2 // 3]),
    "damaged": holding(WHOLE.replace(b"/Root", b"/Loot").replace(b"/Catalog", b"/Nothing")),
    "no pages": holding(make_pdf()),
    "broken link": lambda path: path.symlink_to("nowhere"),
    "not a regular file": os.mkfifo,
    "No such file": lambda path: None,
    "holds no .pdf": Path.mkdir,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(render, cause):
    BAD_FILES[cause](Path("bad.pdf"))
    outcome = render("bad.pdf", write_pdf(Path("good.pdf")))
    assert (outcome.status, outcome.files) == (1, ["good/page-0001.png"])
    [complaint, summary] = outcome.messages.splitlines()
    assert complaint.startswith("failed: bad.pdf: ")
    assert cause in complaint
    assert "1 failure" in summary


def test_a_file_that_pdfium_would_patch_up_is_still_truncated(render):
    Path("a.pdf").write_bytes(b"%PDF-1.7\ntrailer << /Root 1 0 R >>\n" + WHOLE[9:-400])
    assert "truncated" in render("a.pdf").messages


@pytest.mark.parametrize(
    "data", [WHOLE + b"\0" * 9000, WHOLE[:-6], b"junk\n" + WHOLE, WHOLE.replace(b"\n", b"\r\n")]
)
def test_a_file_that_is_untidy_but_whole_renders(render, data):
    Path("a.pdf").write_bytes(data)
    outcome = render("a.pdf")
    assert (outcome.status, len(outcome.files)) == (0, 2)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (Page(size=(100, 16000)), "208 x 33,333 pixels"),
        (Page(size=(16000, 100)), "--max-side"),
        (Page(size=(9000, 9000)), "256 megapixels"),
        (Page(entries="/CropBox [500 500 600 600]"), "the page is empty"),
    ],
)
def test_a_bad_page_is_named_and_the_rest_finish(render, page, cause):
    outcome = render(write_pdf(Path("a.pdf"), Page(), page, Page()))
    assert (outcome.status, outcome.files) == (1, ["a/page-0001.png", "a/page-0003.png"])
    assert "a.pdf, page 2: " in outcome.messages
    assert cause in outcome.messages


@pytest.mark.parametrize("claimed", [1, 3, 100_000])
def test_a_false_page_count_is_ignored(render, renderer, claimed):
    source = write_pdf(Path("a.pdf"), Page(), Page(size=(50, 60)), claimed_count=claimed)
    outcome = render(source)
    assert (outcome.status, outcome.pages("done")) == (0, [1, 2])
    assert renderer.info(source).result() == (2, [(144, 72), (50, 60)])


@pytest.mark.parametrize("needs_repair", [False, True])
def test_a_page_that_the_file_has_lost_fails_in_its_place(render, needs_repair):
    data = make_pdf(*[Page()] * 3).replace(b"6 0 R 8", b"9 0 R 8")
    Path("a.pdf").write_bytes(
        data.replace(b"startxref\n", b"startxref\n1" if needs_repair else b"startxref\n")
    )
    outcome = render("a.pdf")
    assert (outcome.pages("done"), outcome.pages("failed")) == ([1, 3], [2])
    assert "page 2: the page is missing" in outcome.messages


@pytest.mark.parametrize("in_form", [False, True])
def test_a_slow_page_among_quick_ones_is_the_one_to_fail(render, in_form):
    pages = [Page()] * 40 + [slow_page(in_form=in_form)] + [Page()] * 40
    outcome = render(write_pdf(Path("a.pdf"), *pages), "--timeout=0.7", "--workers=1")
    assert (outcome.pages("failed"), len(outcome.pages("done")), len(outcome.files)) == (
        [41],
        80,
        80,
    )


@pytest.mark.parametrize("in_form", [False, True])
def test_a_slow_page_times_out_alone(render, in_form):
    source = write_pdf(Path("a.pdf"), slow_page(in_form=in_form), Page())
    outcome = render(source, "--timeout=1", "--workers=1")
    assert (outcome.status, outcome.files) == (1, ["a/page-0002.png"])
    assert "page 1: rendering timed out after 1 s" in outcome.messages


def test_three_timeouts_in_a_row_end_a_document(render):
    source = write_pdf(Path("a.pdf"), *[slow_page()] * 3, Page(), Page())
    outcome = render(source, "--timeout=0.5", "--workers=1", "--dpi=72")
    assert outcome.files == []
    assert "a.pdf, pages 4-5: not tried, after 3 timeouts" in outcome.messages


def test_a_file_that_hangs_while_opening_is_named(renderer):
    """Opening a file that is leased to this process blocks until the lease is given up."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with write_pdf(Path("in/a.pdf")).open("rb") as file:
        write_pdf(Path("in/b.pdf"))
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        report = renderer.render_files("in", "out", timeout=1)
    signal.signal(signal.SIGIO, handler)
    [failure] = report.failures
    assert (report.rendered, failure.page, failure.error_type) == (1, None, "PageTimeout")
    assert failure.error == "opening timed out after 1 s"


def test_a_page_past_the_memory_limit_fails_alone(render):
    source = write_pdf(Path("a.pdf"), Page(size=(4000, 4000)), Page())
    outcome = render(source, "--memory-limit=150M", "--workers=1")
    assert (outcome.pages("failed"), outcome.pages("done")) == ([1], [2])
    assert "passed its memory limit" in outcome.messages
    assert "--memory-limit raises it" in outcome.messages


class TestWhileAPageIsBeingDrawn:
    @pytest.fixture
    def drawing(self):
        """The command and its one worker, in the middle of page 2 of 3."""
        write_pdf(Path("a.pdf"), Page(), slow_page(in_form=True), Page())
        with started("-m", "fastexec", "render", "a.pdf", "-o", "out", "--workers=1") as command:
            eventually(Path("out/a/page-0001.png").exists)
            yield command, await_slow_page(command.pid)

    def test_a_crash_fails_that_page(self, drawing):
        command, worker = drawing
        os.kill(worker, signal.SIGSEGV)
        _, messages = command.communicate(timeout=PATIENCE)
        assert command.returncode == 1
        assert f"page 2: crashed: worker process {worker} was killed by SIGSEGV" in messages
        assert sorted(os.listdir("out/a")) == ["page-0001.png", "page-0003.png"]

    @pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
    def test_a_signal_stops_the_run_cleanly(self, drawing, number, status):
        command, worker = drawing
        os.killpg(command.pid, number)
        _, messages = command.communicate(timeout=PATIENCE)
        assert command.returncode == status
        assert messages.startswith("Interrupted: 1 page written")
        assert not is_alive(worker)
        assert os.listdir("out/a") == ["page-0001.png"]


class TestOutput:
    def test_a_failed_write_leaves_the_old_file_and_no_partial_one(self):
        def pieces():
            yield b"half"
            raise OSError(errno.ENOSPC, "full")

        FolderSink("out").write(Place("a"), [NewFile("page.png", [b"old"])], current_token())
        with pytest.raises(OSError, match="full"):
            FolderSink("out").write(Place("a"), [NewFile("page.png", pieces())], current_token())
        assert [(path.name, path.read_bytes()) for path in Path("out").iterdir()] == [
            ("page.png", b"old")
        ]

    @pytest.mark.parametrize("kilobytes", [4, 64, 200])
    def test_a_full_disk_stops_the_run_and_the_next_resumes(self, kilobytes):
        write_pdf(Path("a.pdf"), *[Page()] * 12)
        Path("out").mkdir()
        output = run_with_own_mounts(f"""
            mount -t tmpfs -o size={kilobytes}k tmpfs out
            $FASTEXEC render a.pdf -o out --format ppm; echo "status $?"
            find out -name '*.part' -o -name '*.ppm' ! -size 45015c
            mount -o remount,size=9m out
            $FASTEXEC render a.pdf -o out --format ppm --quiet; echo "status $?"
            ls -A out/a | wc -l
        """)
        complaint, summary, *rest = output.splitlines()
        assert "No space left on device" in complaint
        assert summary.startswith("Stopped: ")
        assert rest == ["status 1", "status 0", "12"]

    def test_a_full_disk_under_the_records_is_named(self):
        arguments = ("-m", "fastexec", "render", write_pdf(Path("a.pdf")), "-o", "out", "--json")
        with open("/dev/full", "w") as full, started(*arguments, stdout=full) as command:
            [summary] = command.communicate(timeout=PATIENCE)[1].splitlines()
        assert (command.returncode, "No space left on device" in summary) == (1, True)

    @pytest.mark.parametrize("limit", [5, 8])
    def test_too_few_descriptors_are_named(self, limit):
        write_pdf(Path("a.pdf"))
        script = f"""
            import resource, sys
            from fastexec import cli
            from fastexec._process import process_set
            process_set._SHORTAGE_PATIENCE = 0.01
            resource.setrlimit(resource.RLIMIT_NOFILE, ({limit}, {limit}))
            sys.argv[1:] = ["render", "a.pdf", "-o", "out"]
            cli.run()
        """
        with started_script(script) as command:
            complaint, summary = command.communicate(timeout=PATIENCE)[1].splitlines()
        assert (command.returncode, summary.startswith("Stopped: ")) == (1, True)
        assert "Too many open files" in complaint

    def test_a_read_only_folder_is_refused(self):
        write_pdf(Path("a.pdf"))
        Path("out").mkdir()
        output = run_with_own_mounts("""
            mount -t tmpfs -o ro tmpfs out
            $FASTEXEC render a.pdf -o out; echo "status $?"
        """)
        assert output.endswith("out: cannot write to it: Read-only file system\nstatus 2")

    def test_a_name_that_cannot_be_a_folder_fails_only_its_file(self, render):
        Path("out").mkdir()
        Path("out/a").write_text("somebody's file")
        outcome = render(write_pdf(Path("a.pdf")), write_pdf(Path("b.pdf")))
        assert (outcome.status, outcome.files) == (1, ["a", "b/page-0001.png"])
        assert "cannot write to out/a" in outcome.messages

    def test_a_second_run_on_the_same_folder_is_refused(self, render):
        with contextlib.closing(Manifest(FolderSink("out"), Shard(), print)):
            outcome = render(write_pdf(Path("a.pdf")))
        assert (outcome.status, outcome.files) == (2, [])
        assert "another run" in outcome.messages


def test_an_unreadable_file_is_named():
    write_pdf(Path("a.pdf")).chmod(0)
    output = run_with_own_mounts("setpriv --bounding-set=-all $FASTEXEC render a.pdf -o out; true")
    assert "a.pdf: it cannot be read: Permission denied" in output
