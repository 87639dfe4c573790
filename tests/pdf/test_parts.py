"""Jobs that are split into parts, their status, and their logs."""

import contextlib
import json
import os
import re
import threading
from pathlib import Path

import pytest

import fastexec
from fastexec import cli, pdf
from fastexec.cli import log
from fastexec.pdf._batch.manifest import Manifest
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage import spilling
from fastexec.pdf._storage.folder_sink import FolderSink
from support.gates import eventually
from support.pdfs import Page, numbered_pages, write_pdf
from support.processes import started
from support.rendering import files_in, kill_at_random_moments, samples_in


@pytest.fixture
def clean(renderer):
    """The files that an unsplit run makes of the folder "in"."""
    for number in range(30):
        write_pdf(Path(f"in/{number % 3}/{number}.pdf"), *numbered_pages(3))
    renderer.render_files("in", "clean")
    return files_in("clean")


@pytest.fixture
def status(capfd):
    def run(*arguments):
        code = cli.main(["status", "out", *arguments])
        output = capfd.readouterr().out.replace(os.getcwd() + "/", "")
        return code, json.loads(output) if "--json" in arguments else output.splitlines()

    return run


class TestParts:
    @pytest.mark.parametrize("layout", [[], ["--tar=10K"]])
    def test_they_run_at_once_and_give_the_unsplit_result(self, clean, layout):
        command = ("-m", "fastexec", "render", "in", "-o", "out", "--json", *layout)
        with contextlib.ExitStack() as stack:
            parts = [stack.enter_context(started(*command, f"--shard={n}/3")) for n in range(3)]
            counts = [len(part.communicate()[0].splitlines()) for part in parts]
        assert [part.returncode for part in parts] == [0, 0, 0]
        assert (min(counts) > 0, sum(counts)) == (True, 90)
        assert (samples_in if layout else dict)(files_in("out")) == clean
        assert pdf.status("out", verify=True)[:2] == (90, 0)

    def test_their_number_may_change(self, clean, render):
        drawn = [render("in", "--shard=1/4"), render("in", "--shard=0/3"), render("in")]
        drawn += [render("in", f"--shard={n}/2") for n in range(2)]
        assert sum(len(outcome.pages("done")) for outcome in drawn) == 90
        assert (files_in("out"), pdf.status("out").is_complete) == (clean, True)

    def test_the_latest_run_counts_whichever_kind_it_was(self, clean, render):
        render("in", "--dpi=20")
        render("in", "--shard=0/2", "--dpi=30")
        assert len(render("in", "--dpi=20").pages("done")) == len(
            render("in", "--shard=0/2").records
        )
        assert (render("in").status, files_in("out")) == (0, clean)

    @pytest.mark.parametrize("layout", [[], ["--tar=10K"]])
    def test_after_kills_other_parts_finish_the_job(self, clean, render, layout):
        for part in range(2):
            kill_at_random_moments("in", "-o", "out", f"--shard={part}/2", *layout, times=2)
        assert [render("in", f"--shard={n}/3", *layout).status for n in range(3)] == [0, 0, 0]
        assert (samples_in if layout else dict)(files_in("out")) == clean

    def test_an_empty_part_succeeds_and_one_part_reports_a_failure(self, render):
        os.mkdir("empty")
        outcomes = [render("empty", "missing.pdf", f"--shard={n}/5") for n in range(5)]
        assert sum(len(outcome.records) for outcome in outcomes) == 2
        assert [outcome.status for outcome in outcomes].count(0) >= 3

    @pytest.mark.parametrize(("other", "code"), [("0/2", 2), ("1/4", 2), ("0/1", 2), ("1/2", 0)])
    def test_only_parts_that_overlap_keep_each_other_out(self, render, other, code):
        with contextlib.closing(Manifest(FolderSink("out"), Shard(0, 2), print)):
            assert render(write_pdf(Path("a.pdf")), "--shard", other).status == code

    @pytest.mark.parametrize("text", ["2/2", "1/0", "-1/2", "1", "a/b"])
    def test_a_part_that_does_not_exist_is_refused(self, render, text):
        assert render("a.pdf", f"--shard={text}").status == 2

    def test_similar_names_are_shared_out_evenly_and_always_alike(self):
        names = [f"scans/{number:06}" for number in range(8000)]
        sizes = [sum(map(Shard(part, 8).holds, names)) for part in range(8)]
        assert (sum(sizes), min(sizes) > 900) == (8000, True)
        assert [Shard(part, 8).holds("a/x") for part in range(8)].index(True) == 2


def test_a_collision_is_found_among_more_names_than_stay_in_memory(render, monkeypatch):
    monkeypatch.setattr(spilling, "_MOST_IN_MEMORY", 1)
    paths = [write_pdf(Path(name)) for name in ("a.pdf", "b.pdf", "b.PDF")]
    outcome = render(*paths, "b.pdf")
    assert (len(outcome.records), "those of b.pdf" in outcome.messages) == (3, True)


def test_more_documents_than_stay_in_memory_resume(clean, render, monkeypatch):
    monkeypatch.setattr(spilling, "_MOST_IN_MEMORY", 1)
    render("in", "--pages=1-2")
    assert render("in").pages("done") == [3] * 30
    os.remove("out/0/0/page-0001.png")
    assert list(pdf.status("out", verify=True).damaged) == ["0/0/page-0001.png"]


class TestStatus:
    def test_it_lists_only_what_still_stands(self, render, status):
        write_pdf(Path("in/a.pdf"), Page(), Page(size=(100, 16000)))
        Path("in/b.pdf").write_text("junk")
        render("in")
        code, found = status("--json")
        assert (code, found["done"], found["failed"]) == (1, 1, 2)
        assert [(each["source"], each["page"]) for each in found["failures"]] == [
            ("in/a.pdf", 2),
            ("in/b.pdf", None),
        ]
        write_pdf(Path("in/b.pdf"))
        render("in", "--max-side=100")
        assert status() == (0, ["3 pages done, 0 failures, 0 pages unfinished."])

    def test_the_failure_of_a_deleted_file_goes_with_the_next_run(self, render, status):
        write_pdf(Path("in/a.pdf"))
        Path("in/b.pdf").write_text("junk")
        render("in")
        os.remove("in/b.pdf")
        assert (status()[0], render("in").status, status()[0]) == (1, 0, 0)

    def test_a_warning_is_listed_but_is_not_wrong(self, render, status):
        render(
            write_pdf(
                Path("é.pdf"),
                Page(),
                catalog="/NeedsRendering true /AcroForm << /XFA [] /Fields [] >>",
            )
        )
        code, found = status("--json")
        assert (code, found["done"], len(found["warnings"])) == (0, 1, 1)

    def test_it_works_during_a_run(self, renderer):
        seen = []
        source = write_pdf(Path("a.pdf"), *numbered_pages(3))
        renderer.render_files(source, "out", progress=lambda _: seen.append(pdf.status("out")))
        assert [each[:2] for each in seen] == [(1, 2), (2, 1), (3, 0)]
        assert seen[-1].unfinished_parts == {"0/1": "running, or killed"}

    def test_it_names_the_parts_that_have_not_run(self, render, status):
        render(write_pdf(Path("a.pdf")), "--shard=1/2")
        code, lines = status()
        assert (code, lines[0]) == (1, "unfinished: part 0/2: not started")

    def test_verify_finds_every_kind_of_damage(self, render, status):
        render(write_pdf(Path("a.pdf"), *numbered_pages(4)))
        first, second, third = (Path(f"out/a/page-000{n}.png") for n in (1, 2, 3))
        first.unlink()
        second.write_bytes(b"short")
        third.write_bytes(third.read_bytes()[::-1])
        assert status()[0] == 0
        code, found = status("--verify", "--json")
        assert (code, list(found["damaged"].values())) == (
            1,
            ["it is missing", "its size is wrong", "its checksum is wrong"],
        )

    def test_an_output_that_no_run_has_written_is_a_wrong_call(self, status):
        assert (status(), os.listdir()) == ((2, []), [])


class TestLogs:
    def test_a_failure_is_said_once_and_before_the_run_ends(self):
        write_pdf(Path("long.pdf"), *numbered_pages(3000))
        with started("-m", "fastexec", "render", "missing.pdf", "long.pdf", "-o", "out") as process:
            assert process.stderr.readline().startswith("failed: ")
            process.terminate()
            assert re.fullmatch(r"Interrupted: .*1 failure.\n", process.stderr.read())

    def test_progress_is_said_even_when_nothing_moves(self, monkeypatch):
        said = []
        monkeypatch.setattr(log, "_INTERVAL", 0.001)
        monkeypatch.setattr(log, "say", said.append)
        with contextlib.closing(log.Log(pdf.Report(), quiet=False)) as progress:
            progress.expect(7)
            eventually(
                lambda: any(line.startswith("progress: 0 of about 7 pages") for line in said)
            )
        eventually(lambda: all(each.name != "fastexec-log" for each in threading.enumerate()))


def test_the_version_names_ours_and_pdfiums(capfd):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert re.fullmatch(
        rf"fastexec {fastexec.__version__} \(PDFium [\d.]+\)\n", capfd.readouterr().out
    )
