"""Rendering from Python: pages in memory, tasks, priorities and cancellation."""

import asyncio
import io
import multiprocessing
import os
import signal
import threading
from pathlib import Path

import numpy
import pytest

import fastexec
from fastexec import CancellationTokenSource, Dispatch, OperationCancelled, Priority, pdf
from fastexec.pdf import _options
from fastexec.pdf._backends import local
from support.gates import PATIENCE, eventually, in_thread
from support.pdfs import RED_SQUARE, Page, make_pdf, numbered_pages, slow_page, write_pdf
from support.processes import children_of, open_descriptors, run_script
from support.reference import largest_difference, reference_pages
from support.rendering import await_slow_page, drawing_slow_pages


@pytest.fixture
def lone():
    """A renderer with one worker."""
    renderer = pdf.Renderer(1)
    yield renderer
    renderer.close(cancel_pending=True)


@pytest.mark.parametrize(
    "given", [str, Path, Path.read_bytes, lambda path: io.BytesIO(path.read_bytes())]
)
def test_pages_come_in_order_and_stay_valid(renderer, given):
    source = write_pdf(Path("a.pdf"), *numbered_pages(9), Page(RED_SQUARE))
    pages = list(renderer.render_pages(given(source), dpi=100))
    assert [page.number for page in pages] == list(range(1, 11))
    for page, reference in zip(pages, reference_pages(source, dpi=100), strict=True):
        assert numpy.asarray(page).shape == (page.height, page.width, 3)
        assert largest_difference(page.to_pil(), reference) == 0


def test_a_file_object_works_again_and_again(renderer):
    file = io.BytesIO()
    file.write(make_pdf(Page(), Page()))
    assert renderer.info(file).result().page_count == 2  # though it is at its end
    file.seek(0)
    assert [len(list(renderer.render_pages(file))) for _ in range(2)] == [2, 2]


def test_a_stream_that_is_used_up_says_so(renderer):
    reader, writer = os.pipe()
    os.write(writer, make_pdf(Page()))
    os.close(writer)
    with open(reader, "rb") as stream:
        assert renderer.info(stream).result().page_count == 1
        with pytest.raises(pdf.InvalidDocument, match="cannot be rewound"):
            renderer.info(stream)


def test_a_continuation_holds_no_render_worker(lone, gate):
    data = make_pdf(Page())
    lone.submit_page(data, 1).then(gate)
    gate.await_arrival()
    assert lone.submit_page(data, 1).result(PATIENCE).number == 1


def test_a_page_that_was_submitted_is_drawn_at_exit():
    write_pdf(Path("a.pdf"))
    output = run_script("""
        from fastexec import pdf
        pdf.Renderer(1).submit_page("a.pdf", 1, reply=lambda task: print(task.result().number))
    """)
    assert output == "1"


@pytest.mark.parametrize("output", ["-", "x9://bucket/pages", Path("gs://bucket")])
def test_a_url_or_a_dash_never_becomes_a_folder(renderer, render, output):
    source = write_pdf(Path("a.pdf"))
    with pytest.raises(ValueError, match=r"write \./|Protocol not known"):
        renderer.render_files(source, output)
    assert render(source, "-o", output).status == 2
    assert os.listdir() == ["a.pdf"]


def test_the_typed_options_are_those_that_are_checked():
    groups = (_options.ImageOptions, _options.DocumentOptions, _options.OutputOptions)
    assert set(pdf.FilesOptions.__annotations__) == {n for each in groups for n in each._fields}


@pytest.mark.parametrize(
    ("usable", "workers", "limit"), [(64, 2, 4), (12, 4, 3), (2, 8, 1)], ids=str
)
def test_the_default_memory_limit_is_a_workers_share(monkeypatch, usable, workers, limit):
    monkeypatch.setattr(fastexec, "usable_memory", lambda: usable << 30)
    assert local.default_memory_limit(workers) == limit << 30


def test_a_page_past_the_default_limit_fails_and_names_the_option(monkeypatch):
    monkeypatch.setattr(local, "_GREATEST_MEMORY_LIMIT", 150 << 20)
    with pdf.Renderer(1) as renderer, pytest.raises(pdf.RenderCrash, match="memory_limit= raises"):
        renderer.submit_page(make_pdf(Page(size=(4000, 4000))), 1).result()


def test_an_array_is_a_view_that_outlives_its_page(renderer):
    [page] = renderer.render_pages(make_pdf(Page(RED_SQUARE)), dpi=72, text=True)
    pixels = numpy.asarray(page)
    assert (numpy.shares_memory(pixels, numpy.asarray(page)), page.text) == (True, "")
    del page
    list(renderer.render_pages(make_pdf(Page()), dpi=72))
    assert tuple(pixels[50, 20]) == (255, 0, 0)


def test_with_a_format_the_data_is_the_file(renderer):
    source = write_pdf(Path("a.pdf"))
    [page] = renderer.render_pages(source, format="png", color="auto")
    renderer.render_files(source, "out")
    assert page.data == Path("out/a/page-0001.png").read_bytes()
    assert numpy.asarray(page).shape == (150, 300)


def test_info_gives_sizes_as_displayed(renderer):
    data = make_pdf(Page(size=(10, 20)), Page(entries="/Rotate 90"), password="secret")
    assert renderer.info(data, password="secret").result() == (2, [(10, 20), (72, 144)])
    with pytest.raises(pdf.PasswordError):  # though a worker has it open
        renderer.info(data).result()


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (b"", {}, pdf.InvalidDocument, "<bytes>: the file is empty"),
        (b"<html>", {}, pdf.InvalidDocument, "HTML page"),
        (make_pdf(Page(), password="x"), {}, pdf.PasswordError, r"needs a password \(password=\)"),
        (make_pdf(Page(), Page(size=(9, 16000))), {}, pdf.PageTooLarge, "<bytes>, page 2: "),
        (make_pdf(Page()), {"pages": 2}, pdf.RenderError, "pages= matches none"),
        (make_pdf(slow_page()), {"timeout": 0.5}, pdf.PageTimeout, "page 1: rendering timed out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_render_pages_raises(lone, data, options, error, message):
    with pytest.raises(error, match=message):
        list(lone.render_pages(data, **options))


def test_a_page_that_is_not_there_is_an_error(renderer):
    with pytest.raises(pdf.InvalidDocument, match="page 2: the document has only 1"):
        renderer.submit_page(make_pdf(Page()), 2).result()
    with pytest.raises(ValueError, match="from 1"):
        renderer.submit_page(make_pdf(Page()), 0)
    with pytest.raises(TypeError, match="binary file"):
        renderer.submit_page(io.StringIO("%PDF"), 1)


def test_a_crash_is_a_render_error(lone):
    task = lone.submit_page(make_pdf(slow_page(in_form=True)), 1)
    os.kill(await_slow_page(os.getpid()), signal.SIGSEGV)
    assert isinstance(task.exception(), pdf.RenderCrash)
    assert lone.submit_page(make_pdf(Page()), 1).result().number == 1


def test_a_page_can_be_awaited_and_reply_on_the_main_thread(renderer):
    replies = []

    async def show():
        return await renderer.submit_page(
            make_pdf(Page()),
            1,
            reply=lambda task: replies.append((task.result(), threading.current_thread())),
            dispatch=Dispatch.QUEUE,
        )

    page = asyncio.run(show())
    eventually(lambda: fastexec.check_synchronize() or replies)
    assert replies == [(page, threading.main_thread())]


def test_a_reply_may_use_its_own_renderer(lone):
    source, reports = write_pdf(Path("a.pdf")), []
    lone.submit_page(source, 1, reply=lambda task: reports.append(lone.render_files(source, "out")))
    eventually(lambda: reports)
    assert reports[0].rendered == 1


def test_a_worker_notices_that_its_open_file_has_changed(lone):
    for page, mode in [(Page(), "L"), (Page(RED_SQUARE), "RGB")]:
        source = write_pdf(Path("a.pdf"), page)
        assert lone.submit_page(source, 1, color="auto").result().mode == mode


def test_a_relative_path_follows_the_callers_folder(lone):
    lone.info(write_pdf(Path("a.pdf"))).result()
    write_pdf(Path("sub/a.pdf"), Page(), Page())
    os.chdir("sub")
    assert lone.info("a.pdf").result().page_count == 2


def test_four_threads_render_at_once():
    def render(count):
        source = write_pdf(Path(f"{count}.pdf"), *numbered_pages(count)[::-1])
        return source, [page.to_pil() for page in pdf.render_pages(source)]

    for source, images in [join() for join in [in_thread(render, count) for count in (6, 7, 8, 9)]]:
        assert list(map(largest_difference, images, reference_pages(source), strict=False)) == [
            0
        ] * len(images)


def test_it_works_in_a_daemonic_process():
    source = write_pdf(Path("a.pdf"))
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=pdf.render_files, args=(source, "out"), daemon=True)
    process.start()
    process.join(PATIENCE)
    assert (process.exitcode, os.listdir("out/a")) == (0, ["page-0001.png"])


def test_a_slow_reader_holds_the_drawing_back_and_closing_ends_the_workers():
    before = set(children_of(os.getpid())), open_descriptors()
    source = write_pdf(Path("a.pdf"), *numbered_pages(50))
    pages = pdf.render_pages(source, workers=1)
    assert next(pages).number == 1
    source.unlink()
    with pytest.raises(pdf.InvalidDocument) as caught:
        list(pages)
    assert caught.value.page <= 4
    assert set(children_of(os.getpid())) <= before[0]
    assert open_descriptors() <= before[1]


def test_long_documents_and_many_of_them_leave_few_files_open(lone):
    before = set(children_of(os.getpid()))
    for number in range(20):
        write_pdf(Path(f"in/{number}.pdf"))
    write_pdf(Path("in/long.pdf"), *[Page("", size=(9, 9))] * 1100)
    assert lone.render_files("in", "out").rendered == 1120
    [worker] = set(children_of(os.getpid())) - before
    open_files = [link.resolve().suffix for link in Path(f"/proc/{worker}/fd").iterdir()]
    assert 1 <= open_files.count(".pdf") <= 4 * 3  # PDFium, the object reader and its mapping


def test_progress_runs_on_the_callers_thread_after_an_estimate(renderer):
    write_pdf(Path("in/a.pdf"), *numbered_pages(5))
    Path("in/b.pdf").touch()
    calls, estimates = [], []
    report = renderer.render_files(
        ["in"],
        "out",
        progress=lambda record: calls.append((threading.current_thread(), len(estimates))),
        estimate=estimates.append,
    )
    assert calls == [(threading.current_thread(), count) for count in range(1, 7)]
    assert (estimates[-1], report.rendered, len(report.failures)) == (6, 5, 1)


def test_an_urgent_page_waits_only_for_the_page_being_drawn(lone):
    source = write_pdf(Path("a.pdf"), slow_page(in_form=True), *numbered_pages(30))
    written = []
    batch = in_thread(lambda: lone.render_files(source, "out", priority=Priority.LOW, format="ppm"))
    worker = await_slow_page(os.getpid())
    lone.submit_page(
        source,
        2,
        priority=Priority.CRITICAL,
        reply=lambda task: written.extend(Path().rglob("*.ppm")),
    )
    os.kill(worker, signal.SIGKILL)
    assert (batch().rendered, written) == (30, [])


def test_a_batch_makes_way_between_two_pages(lone):
    before = set(children_of(os.getpid()))
    source = write_pdf(Path("a.pdf"), *numbered_pages(900))
    counts = []

    def count_written(*args):
        counts.append(len(list(Path("out/a").glob("*.png"))))

    batch = in_thread(lambda: lone.render_files(source, "out", priority=Priority.LOW))
    eventually(Path("out/a/page-0030.png").exists)
    [worker] = set(children_of(os.getpid())) - before
    os.kill(worker, signal.SIGSTOP)
    lone.submit_page(source, 1, priority=Priority.CRITICAL, reply=count_written)
    count_written()
    os.kill(worker, signal.SIGCONT)
    assert batch().rendered == 900
    eventually(lambda: len(counts) == 2)
    assert counts[1] - counts[0] <= 1


class TestCancelling:
    @pytest.mark.parametrize("in_form", [False, True])
    def test_it_stops_a_page_and_kills_only_if_pdfium_does_not_listen(self, lone, in_form):
        task = lone.submit_page(make_pdf(slow_page(in_form=in_form, side=200)), 1)
        worker = await_slow_page(os.getpid())
        task.cancel()
        with pytest.raises(OperationCancelled):
            task.result(PATIENCE)
        assert (worker in children_of(os.getpid())) != in_form

    def test_it_stops_a_batch_and_keeps_what_is_done(self, lone):
        source = write_pdf(Path("a.pdf"), Page(), slow_page(in_form=True), Page())
        stop = CancellationTokenSource()
        batch = in_thread(lambda: lone.render_files(source, "out", token=stop.token))
        await_slow_page(os.getpid())
        stop.cancel()
        with pytest.raises(OperationCancelled):
            batch()
        assert not drawing_slow_pages(os.getpid())
        assert lone.render_files(source, "out", pages="1,3").skipped == 1

    def test_it_stops_a_reader(self, renderer):
        stop = CancellationTokenSource()
        pages = renderer.render_pages(make_pdf(*numbered_pages(3)), token=stop.token)
        next(pages)
        stop.cancel()
        with pytest.raises(OperationCancelled):
            next(pages)

    def test_a_progress_callback_that_raises_stops_the_batch(self, renderer):
        source = write_pdf(Path("a.pdf"), *numbered_pages(500))
        with pytest.raises(ZeroDivisionError):
            renderer.render_files(source, "out", progress=lambda record: 1 / 0)
        report = renderer.render_files(source, "out")
        assert 1 <= report.skipped < 500 == report.skipped + report.rendered


def test_a_closed_renderer_refuses_and_an_unclosed_one_lets_the_program_end():
    write_pdf(Path("a.pdf"), *numbered_pages(9))
    output = run_script("""
        import fastexec
        from fastexec import pdf
        with pdf.Renderer() as closed:
            task = closed.submit_page("a.pdf", 2)
        try:
            closed.info("a.pdf")
        except fastexec.ExecutorShutdown:
            pages = pdf.Renderer().render_pages("a.pdf")
            print(task.result(0).number, next(pages).number)
    """)
    assert output == "2 1"
