"""Inputs, naming, options, and what the command says."""

import json
import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastexec.pdf._options.selection import PageSelection
from support.gates import PATIENCE
from support.pdfs import Page, write_pdf
from support.processes import run_script, started


def folders(outcome):
    return [os.path.dirname(file) for file in outcome.files]


def test_it_writes_each_page_and_a_summary(render):
    outcome = render(write_pdf(Path("in/a.pdf"), Page(), Page()))
    assert (outcome.status, outcome.files) == (0, ["a/page-0001.png", "a/page-0002.png"])
    assert outcome.messages.startswith("Done: 2 pages written")
    assert render("in/a.pdf").status == 0


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["in"], ["a/x", "b/deep/y.v2", "b/x"]),
        (["in/b/"], ["deep/y.v2", "x"]),
        (["in/a/x.pdf"], ["x"]),
        (["in/a/x.pdf", "in/b/x.PDF"], ["a/x", "b/x"]),
        (["in/a", "in/b/deep"], ["a/x", "b/deep/y.v2"]),
        (["in/b", "in/b/deep", "./in/a/../b/x.PDF"], ["deep/y.v2", "x"]),
    ],
)
def test_a_name_is_the_path_below_the_common_parent(render, inputs, expected):
    for name in ("a/x.pdf", "b/x.PDF", "b/deep/y.v2.Pdf", "b/notes.txt"):
        write_pdf(Path("in", name))
    outcome = render(*inputs)
    assert (outcome.status, folders(outcome)) == (0, expected)
    assert f"{len(expected)} page" in outcome.messages


def test_the_second_of_two_sources_with_one_name_is_an_error(render):
    outcome = render(write_pdf(Path("x.pdf")), write_pdf(Path("x.PDF"), Page(), Page()))
    assert (outcome.status, outcome.files) == (1, ["x/page-0001.png"])
    assert "x.PDF: its pages would replace those of x.pdf" in outcome.messages


def test_any_file_name_is_only_text(render):
    names = [
        "a b",
        "%d %s",
        "{0} {page}",
        "two\nlines",
        "-dash",
        "日本語",
        "$(x)",
        "\udcff",
        "...a",
    ]
    for name in names:
        write_pdf(Path(f"{name}.pdf"))
    write_pdf(Path("...pdf"))
    outcome = render("--", *os.listdir())
    assert (outcome.status, set(folders(outcome))) == (0, {*names, "...pdf"})


def test_control_characters_reach_the_terminal_escaped(render):
    Path("\x1b[2J\n\udcff.pdf").touch()
    assert r"\x1b[2J\n\udcff.pdf: the file is empty" in render(".").messages
    assert "\x1b" not in render("a.pdf", "--\x1b[2J").messages


def test_pages_past_the_end_are_ignored_unless_none_is_left(render):
    outcome = render(
        write_pdf(Path("long.pdf"), *[Page()] * 6), write_pdf(Path("short.pdf")), "--pages=2,5-,99"
    )
    assert outcome.files == [f"long/page-000{number}.png" for number in (2, 5, 6)]
    assert outcome.status == 1
    assert "short.pdf: --pages matches none of its 1 page" in outcome.messages


@settings(derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.integers(1, 30), st.none() | st.integers(0, 9)), min_size=1),
    st.sampled_from(["-", " - ", "\u2013"]),
    st.sampled_from([",", " , ", ",,"]),
)
def test_a_selection_gives_each_page_once_and_in_order(spans, dash, comma):
    text = comma.join(f"{a}{dash}{'' if more is None else a + more}" for a, more in spans)
    expected = [
        page
        for page in range(1, 26)
        if any(a <= page and (more is None or page <= a + more) for a, more in spans)
    ]
    assert list(PageSelection.of(text).within(25)) == expected
    assert PageSelection.of(str(PageSelection.of(text))) == PageSelection.of(text)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--dpi=0", "above 0"),
        ("--dpi=nan", "above 0"),
        ("--dpi=inf", "above 0"),
        ("--workers=1.5", "whole number"),
        ("--timeout=-1", "above 0"),
        ("--pages=0", "from 1"),
        ("--pages=3-1", "backwards"),
        ("--pages=1 2", "not a page or a range"),
        ("--pages=-3", "not a page or a range"),
        ("--pages=,", "no pages"),
        ("--output=a.pdf", "a.pdf: cannot write to it"),
        ("--size=1024", "width and a height"),
        ("--size=9x9 --dpi=72", "only one"),
        ("--format=gif", "png, jpeg, webp, tiff, ppm"),
        ("--quality=80", "only to the formats jpeg and webp"),
        ("--quality=101 --format=jpeg", "from 1 to 100"),
        ("--color=rgba --format=jpeg", "jpeg cannot hold"),
        ("--rotate=45", "multiple of 90"),
        ("--memory-limit=512", "such as 512M"),
        ("--font-dir=nowhere", "nowhere is not a folder"),
        ("--root=nowhere", "nowhere is not a folder"),
        ("--from-file=nowhere", "cannot read nowhere"),
        ("--from-file=- --password-file=-", "only one list"),
        ("--scheduler=127.0.0.1:1 --workers=2", "only one"),
        ("--colour", "unrecognized"),
        ("", "empty"),
    ],
)
def test_a_wrong_call_exits_with_2(render, option, complaint):
    outcome = render(write_pdf(Path("a.pdf")), *re.split(" (?=--)", option))
    assert (outcome.status, outcome.files) == (2, [])
    assert complaint in outcome.messages


def test_passwords_are_tried_in_turn_and_never_shown(render):
    write_pdf(Path("in/first.pdf"), password="alpha")
    write_pdf(Path("in/second.pdf"), password="bêta")
    write_pdf(Path("in/owner-only.pdf"), password="")
    write_pdf(Path("in/locked.pdf"), password="other")
    assert "first.pdf: it is encrypted, and needs a password" in render("in").messages
    outcome = render("in", "--password", "alpha", "--password", "bêta")
    assert (outcome.status, folders(outcome)) == (1, ["first", "owner-only", "second"])
    assert "locked.pdf: it is encrypted, and no password given opens it" in outcome.messages
    assert "alpha" not in outcome.messages + Path("out/manifest.jsonl").read_text()


def test_a_password_file_keeps_spaces_and_loses_line_ends(render):
    Path("secrets").write_bytes(b"\xef\xbb\xbffirst\r\n\r\n second \r\n")
    write_pdf(Path("in/a.pdf"), password="first")
    write_pdf(Path("in/b.pdf"), password=" second ")
    assert folders(render("in", "--password-file=secrets")) == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "a b.pdf\né.pdf\n",
        "\ufeffa b.pdf\r\n\r\né.pdf",
        "  a b.pdf\t\n \n é.pdf \n\n",
        "\"a b.pdf\"\r'é.pdf'\r",
        "~/a b.pdf\n./é.pdf\na b.pdf\n",
    ],
)
def test_a_list_of_paths_is_read_as_it_was_meant(render, monkeypatch, text):
    monkeypatch.setenv("HOME", os.getcwd())
    write_pdf(Path("a b.pdf"))
    write_pdf(Path("é.pdf"))
    Path("list").write_bytes(text.encode())
    outcome = render("--from-file=list")
    assert (outcome.status, folders(outcome)) == (0, ["a b", "é"])


def test_a_listed_name_may_really_have_spaces_and_odd_bytes(render):
    Path("list").write_bytes(os.fsencode(write_pdf(Path(" \udcff.pdf"))))
    assert folders(render("--from-file=list")) == [" \udcff"]


@pytest.mark.parametrize(
    ("data", "complaint"), [("a.pdf".encode("utf-16"), "save it as UTF-8"), (b"\n", "no input")]
)
def test_an_unusable_list_is_a_wrong_call(render, data, complaint):
    Path("list").write_bytes(data)
    outcome = render("--from-file=list")
    assert outcome.status == 2
    assert complaint in outcome.messages


def test_a_list_may_come_from_standard_input_and_quiet_says_nothing():
    write_pdf(Path("a.pdf"))
    arguments = ("-m", "fastexec", "render", "--from-file", "-", "-o", "out", "--quiet")
    with started(*arguments, stdin=subprocess.PIPE) as process:
        assert process.communicate("a.pdf\n") == ("", "")
    assert Path("out/a/page-0001.png").exists()


def test_inputs_may_stand_between_options(render):
    outcome = render(write_pdf(Path("a.pdf")), "--dpi", "72", write_pdf(Path("b.pdf")))
    assert folders(outcome) == ["a", "b"]


def test_dots_after_a_link_lead_where_the_system_says(render):
    write_pdf(Path("real/a.pdf"), Page(), Page())
    write_pdf(Path("a.pdf"))
    Path("real/sub").mkdir()
    Path("link").symlink_to("real/sub")
    assert len(render("link/../a.pdf").files) == 2


def test_it_stops_quietly_when_nobody_reads_its_records():
    write_pdf(Path("a.pdf"))
    with started("-m", "fastexec", "render", "a.pdf", "-o", "out", "--json") as process:
        process.stdout.close()
        assert process.stderr.read().startswith("Stopped, as nobody reads")
        assert process.wait() == 1


@pytest.mark.parametrize(
    ("ending", "status"), [("a.pdf 2>&-", 0), ("a.pdf <&- >&- 2>&-", 0), ("--from-file - <&-", 2)]
)
def test_a_closed_standard_stream_is_an_empty_one(ending, status):
    write_pdf(Path("a.pdf"))
    command = ["sh", "-c", f'"$0" -m fastexec render -o out {ending}', sys.executable]
    ended = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    assert (ended.returncode, ended.stdout) == (status, b"")


def test_a_terminal_gets_a_progress_bar():
    write_pdf(Path("a.pdf"), *[Page()] * 3)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = "import os; os.environ['TQDM_MININTERVAL'] = '0'; import fastexec.__main__"
    with started("-c", command, "render", "a.pdf", "-o", "out", stderr=terminal) as process:
        assert process.wait() == 0
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "1/3 [00:00<" in shown
    assert "pages/s]" in shown
    assert "Done: 3 pages" in shown


def test_the_parent_loads_neither_pdfium_nor_pillow():
    write_pdf(Path("a.pdf"))
    output = run_script("""
        import contextlib, io, sys
        import fastexec
        print([name for name in ("pickle", "subprocess", "asyncio") if name in sys.modules])
        from fastexec import cli
        with contextlib.redirect_stderr(io.StringIO()):
            assert cli.main(["render", "a.pdf", "-o", "out"]) == 0
        print([name for name in sys.modules if name.startswith(("pypdfium2", "PIL"))])
    """)
    assert output.split() == ["[]", "[]"]


def test_a_trace_shows_each_pages_phases(render):
    assert render(write_pdf(Path("a.pdf"), Page(), Page()), "--trace", "trace.json").status == 0
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = [event["name"] for event in events if event["ph"] == "X"]
    assert {"a.pdf", "page 1", "page 2", "open"} < set(names)
    assert [names.count(phase) for phase in ("parse", "draw", "encode", "write")] == [2] * 4
