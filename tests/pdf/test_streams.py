"""Many documents in one stream, documents that are read once, and a bounded queue."""

import asyncio
import io
import itertools
import os
import pickle
from pathlib import Path

import pytest
from PIL import Image

from fastexec import CancellationTokenSource, ExecutorShutdown, OperationCancelled, QueueFull, pdf
from support.gates import eventually, in_thread
from support.pdfs import RED_SQUARE, Page, make_pdf, numbered_pages, resaved, slow_page, write_pdf
from support.processes import run_script
from support.rendering import await_slow_page, drawing_slow_pages


def outline(items):
    return [
        (item.source, item.number if isinstance(item, pdf.Page) else type(item).__name__)
        for item in items
    ]


class TestStream:
    def test_a_bad_source_is_named_and_the_rest_go_on(self, renderer):
        path = write_pdf(Path("a.pdf"), *numbered_pages(2))
        closed = io.BytesIO(make_pdf(Page()))
        closed.close()
        sources = [
            path,
            (7, b"no PDF"),
            ("locked", make_pdf(Page(), password="x")),
            ("gone", "gone.pdf"),
            ("closed", closed),
            (("a", "tuple"), make_pdf(Page())),
        ]
        assert outline(renderer.stream(sources)) == [
            (str(path.absolute()), 1),
            (str(path.absolute()), 2),
            (7, "InvalidDocument"),
            ("locked", "PasswordError"),
            ("gone", "InvalidDocument"),
            ("closed", "InvalidDocument"),
            (("a", "tuple"), 1),
        ]

    @pytest.mark.parametrize("place", [0, 1])
    def test_a_bad_page_costs_only_itself(self, renderer, place):
        pages = numbered_pages(3)
        pages[place] = Page(size=(14_000, 14_000))
        expected = [("k", 1), ("k", 2), ("k", 3)]
        expected[place] = ("k", "PageTooLarge")
        assert outline(renderer.stream([("k", make_pdf(*pages))], dpi=200)) == expected

    def test_it_draws_what_render_pages_does(self, renderer):
        sources = [make_pdf(*numbered_pages(count)) for count in (1, 30, 2, 9)]
        expected = [page.data for each in sources for page in renderer.render_pages(each)]
        assert [page.data for page in renderer.stream(sources)] == expected
        assert sorted(page.data for page in pdf.stream(sources, ordered=False)) == sorted(expected)

    def test_a_selection_that_matches_nothing_fails_that_source(self, renderer):
        sources = enumerate(make_pdf(*numbered_pages(count)) for count in (1, 4))
        first, *rest = renderer.stream(sources, pages="2,4-")
        assert (first.source, first.page, outline(rest)) == (0, None, [(1, 2), (1, 4)])

    def test_it_takes_only_a_few_sources_ahead_of_its_reader(self, renderer):
        keys, data = itertools.count(), make_pdf(Page())
        with renderer.stream((key, data) for key in keys) as pages:
            assert [page.source for page in itertools.islice(pages, 50)] == list(range(50))
        assert 50 < next(keys) < 70

    def test_unordered_pages_pass_a_slow_one_and_closing_cancels_it(self, renderer):
        sources = [("slow", make_pdf(slow_page())), ("quick", make_pdf(Page()))]
        with renderer.stream(sources, ordered=False) as pages:
            assert next(pages).source == "quick"
            await_slow_page(os.getpid())
        eventually(lambda: not drawing_slow_pages(os.getpid()))
        assert list(pages) == []

    def test_a_token_stops_a_reader_that_waits(self, renderer):
        stop = CancellationTokenSource()
        reading = in_thread(
            lambda: list(renderer.stream([make_pdf(slow_page())], token=stop.token))
        )
        await_slow_page(os.getpid())
        stop.cancel()
        with pytest.raises(OperationCancelled):
            reading()

    def test_an_error_of_the_sources_comes_after_the_earlier_pages(self, renderer):
        pages = renderer.stream([make_pdf(*numbered_pages(3)), 42, make_pdf(Page())])
        assert [page.number for page in itertools.islice(pages, 3)] == [1, 2, 3]
        with pytest.raises(TypeError, match="int"):
            next(pages)
        assert list(pages) == []

    def test_it_gives_up_on_a_document_that_keeps_timing_out(self, renderer):
        sources = [("slow", make_pdf(*[slow_page()] * 24))]
        errors = list(renderer.stream(sources, timeout=0.5))
        assert [error.page for error in errors] == list(range(1, 25))
        assert isinstance(errors[2], pdf.PageTimeout)
        assert errors[-1].cause == "not tried, after 3 timeouts or crashes in a row"

    def test_a_lone_source_is_refused_at_the_call(self, renderer):
        with pytest.raises(TypeError, match="put a single one in a list"):
            renderer.stream("a.pdf")


class TestAsync:
    def test_both_kinds_of_iterator_work(self, renderer):
        data = make_pdf(*numbered_pages(12))

        async def read():
            pages = [page.number async for page in renderer.render_pages(data)]
            return pages, outline([item async for item in pdf.stream([(1, b"x"), (2, data)])])

        numbers = list(range(1, 13))
        assert asyncio.run(read()) == (
            numbers,
            [(1, "InvalidDocument"), *((2, number) for number in numbers)],
        )

    def test_the_loop_runs_meanwhile_and_cancelling_stops_the_page(self, renderer):
        async def read():
            reading = asyncio.ensure_future(anext(renderer.render_pages(make_pdf(slow_page()))))
            await asyncio.to_thread(await_slow_page, os.getpid())
            reading.cancel()
            await asyncio.wait([reading])
            return reading.cancelled()

        assert asyncio.run(read())
        eventually(lambda: not drawing_slow_pages(os.getpid()))

    def test_two_readers_share_the_pages_and_a_cancelled_read_loses_none(self, renderer):
        pages = renderer.render_pages(make_pdf(*numbered_pages(20)))

        async def numbers():
            return [page.number async for page in pages]

        async def read():
            first = asyncio.ensure_future(anext(pages))
            await asyncio.sleep(0)
            taken = [] if first.cancel() else [first.result().number]
            return sum(await asyncio.gather(numbers(), numbers()), taken)

        assert sorted(asyncio.run(read())) == list(range(1, 21))


class TestEnding:
    def test_its_sources_can_close_it(self, renderer):
        def sources():
            yield make_pdf(Page())
            pages.close()
            yield make_pdf(Page())

        pages = renderer.stream(sources())
        assert list(pages) == []

    def test_another_thread_can_close_it_while_its_sources_block(self, renderer, gate):
        pages = renderer.stream(gate() or make_pdf(Page()) for _ in range(2))
        reading = in_thread(list, pages)
        gate.await_arrival()
        pages.close()
        gate.open()
        assert reading() == []

    def test_a_closed_renderer_gives_the_pages_that_it_has_finished(self):
        with pdf.Renderer(1) as renderer:
            next(pages := renderer.render_pages(document := make_pdf(*numbered_pages(9))))
        assert [next(pages).number, next(pages).number] == [2, 3]
        for call in (lambda: next(pages), lambda: renderer.render_pages(document)):
            with pytest.raises(ExecutorShutdown):
                call()

    def test_a_forked_child_cannot_read_its_parents(self):
        said = run_script("""
            import os, warnings
            from fastexec import pdf
            from support.pdfs import make_pdf, numbered_pages
            warnings.simplefilter("ignore")
            next(pages := pdf.render_pages(make_pdf(*numbered_pages(99))))
            if os.fork() == 0:
                try:
                    list(pages)
                except RuntimeError:
                    print("refused", flush=True)
                os._exit(0)
            os.wait()
            print(len(list(pages)))
        """)
        assert said.split() == ["refused", "98"]


class TestDocument:
    def test_it_outlives_its_file_and_every_call_takes_it(self, renderer):
        path = write_pdf(Path("a.pdf"), *numbered_pages(2))
        document = pdf.Document(path, name="report.pdf")
        path.unlink()
        assert pdf.info(document).page_count == 2
        assert renderer.submit_page(document, 2, text=True).result().text.strip() == "2"
        assert outline(renderer.render_pages(document)) == [("report.pdf", 1), ("report.pdf", 2)]
        assert outline(renderer.stream([document], pages=1)) == [("report.pdf", 1)]
        assert renderer.render_files(document, "out").rendered == 2
        assert renderer.render_files(pickle.loads(pickle.dumps(document)), "out").skipped == 2
        assert Path("out/report/page-0002.png").exists()

    def test_other_bytes_under_the_same_name_are_drawn_again(self, renderer):
        for text in "12":
            data = make_pdf(Page(f"BT /Helvetica 24 Tf 10 30 Td ({text}) Tj ET"))
            assert renderer.render_files(pdf.Document(data, "a.pdf"), "out", text=True).rendered
            assert Path("out/a/page-0001.txt").read_text().strip() == text

    def test_its_name_cannot_lead_outside_the_output(self, renderer):
        renderer.render_files(pdf.Document(make_pdf(Page()), "../../a.pdf"), "deep/er/out")
        assert [path.parts[:3] for path in Path().rglob("*.png")] == [("deep", "er", "out")]

    def test_a_missing_file_is_refused_at_once(self):
        with pytest.raises(pdf.InvalidDocument, match=r"gone\.pdf"):
            pdf.Document("gone.pdf")


def test_info_has_the_metadata_and_tells_of_encryption():
    import pikepdf

    with pikepdf.open(io.BytesIO(make_pdf(Page()))) as document:
        document.docinfo["/Title"] = "Été 日本"
        document.save("a.pdf")
    found = pdf.info("a.pdf")
    assert (found, found.metadata, found.encrypted) == (
        (1, [(144, 72)]),
        {"Title": "Été 日本"},
        False,
    )
    locked = resaved(Path("a.pdf").read_bytes(), encryption=pikepdf.Encryption("o", "u"))
    found = pdf.info(locked, password="u")
    assert (found.metadata, found.encrypted) == ({"Title": "Été 日本"}, True)


def test_the_catalog_may_raise_the_version():
    assert pdf.info(make_pdf(Page(), catalog="/Version /2.0")).pdf_version == "2.0"


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.png", "PNG"), ("a.JPG", "JPEG"), ("a.webp", "WEBP"), ("a.tif", "TIFF"), ("a.ppm", "PPM")],
)
@pytest.mark.parametrize("color", ["rgb", "rgba", "mono"])
def test_a_page_is_saved_as_its_extension_says(renderer, name, format, color):
    renderer.submit_page(make_pdf(Page(RED_SQUARE)), 1, color=color).result().save(name)
    with Image.open(name) as image:
        assert (image.format, image.size) == (format, (300, 150))
        paper = Image.new("RGBA", image.size, "white")
        shown = Image.alpha_composite(paper, image.convert("RGBA")).convert("L")
    assert shown.getpixel((250, 20)) > 250 > 100 > shown.getpixel((50, 100))


class TestQueue:
    def test_a_full_one_refuses_a_page_and_counts_it(self):
        stop, quick = CancellationTokenSource(), make_pdf(Page())
        with pdf.Renderer(1, queue_capacity=1) as renderer:
            renderer.submit_page(make_pdf(slow_page()), 1, token=stop.token)
            await_slow_page(os.getpid())
            waiting = renderer.submit_page(quick, 1)
            with pytest.raises(QueueFull):
                renderer.submit_page(quick, 1)
            stats = renderer.get_stats()
            renderer.resize(2)
            assert waiting.result().number == 1  # which only a second worker can have drawn
            stop.cancel()
        assert (stats.running_count, stats.queued_count, stats.rejected_count) == (1, 1, 1)

    def test_streams_and_batches_wait_for_room(self):
        path = write_pdf(Path("a.pdf"), *numbered_pages(20))
        with pdf.Renderer(2, queue_capacity=1) as renderer:
            assert [page.number for page in renderer.stream([path] * 2)] == [*range(1, 21)] * 2
            assert renderer.render_files(path, "out").rendered == 20
