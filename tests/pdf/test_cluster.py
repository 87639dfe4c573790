"""The same job on a real Dask scheduler and workers, started on loopback."""

import json
import os
import pickle
import signal
import socket
import time
from pathlib import Path

import pytest

from fastexec import CancellationTokenSource, OperationCancelled, Priority, pdf
from support.gates import PATIENCE, eventually, in_thread
from support.pdfs import RED_SQUARE, Page, make_pdf, numbered_pages, slow_page, write_pdf
from support.processes import run_script, started
from support.rendering import (
    OWN_MOUNTS,
    await_slow_page,
    drawing_slow_pages,
    files_in,
    require_own_mounts,
)

pytest.importorskip("distributed")
from fastexec.pdf._backends.dask import backend
from support.cluster import Cluster


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2) as cluster:
        yield cluster


@pytest.fixture
def own(tmp_path):
    """One that the test may harm."""
    with Cluster(tmp_path, workers=1) as cluster:
        yield cluster


@pytest.fixture
def remote(shared):
    with pdf.Renderer(client=shared.client) as renderer:
        yield renderer


@pytest.fixture
def job(renderer):
    """Some seconds of work in `in`, and its local result."""
    for name in "abcd":
        pages = [page._replace(size=(1200, 1200)) for page in numbered_pages(40)]
        write_pdf(Path(f"in/{name}.pdf"), *pages)
    renderer.render_files("in", "local")
    return files_in("local")


def await_pages(count):
    eventually(lambda: len(list(Path("out").glob("*/*.png"))) >= count)


def test_the_corpus_comes_out_byte_for_byte(shared, renderer, render, corpus):
    renderer.render_files(corpus / "bench", "local", text=True)
    outcome = render(corpus / "bench", "--text", "--scheduler", shared.address)
    assert (outcome.status, len(outcome.records)) == (0, 285)
    assert files_in("out") == files_in("local")


def test_records_and_errors_are_those_of_a_local_run(remote, renderer):
    write_pdf(Path("in/a.pdf"), Page(), Page(size=(100, 16000)), Page(RED_SQUARE))
    write_pdf(Path("in/locked.pdf"), password="secret")
    Path("in/page.pdf").write_text("<html>")
    Path("in/link.pdf").symlink_to("nowhere")

    def records(renderer, folder):
        seen = []
        renderer.render_files("in", folder, progress=seen.append)
        return sorted(str(record._replace(seconds=None)) for record in seen)

    assert records(remote, "out") == records(renderer, "local")
    assert files_in("out") == files_in("local")
    assert remote.render_files("in", "out").skipped == 2


def test_pages_come_into_memory_too(remote, renderer):
    data = make_pdf(*numbered_pages(5))
    assert remote.info(data).result().page_count == 5
    there, here = ([page.data for page in each.render_pages(data)] for each in (remote, renderer))
    assert there == here
    with pytest.raises(pdf.InvalidDocument, match="No such file"):
        remote.submit_page("nowhere.pdf", 1).result()


def test_small_files_travel_many_to_a_task(shared, remote):
    for number in range(300):
        write_pdf(Path(f"in/{number}.pdf"))
    before = shared.count_tasks()
    assert remote.render_files("in", "out").rendered == 300
    assert shared.count_tasks() - before < 100


def test_a_crash_or_a_hang_leaves_the_dask_workers_standing(shared, remote):
    workers = shared.client.run(os.getpid)
    source = write_pdf(Path("a.pdf"), slow_page(in_form=True), Page())
    batch = in_thread(remote.render_files, source, "out")
    os.kill(await_slow_page(os.getpid()), signal.SIGSEGV)
    [crash] = batch().failures
    [hang] = remote.render_files(source, "out", timeout=1).failures
    assert (crash.error_type, hang.error_type) == ("RenderCrash", "PageTimeout")
    assert (os.listdir("out/a"), shared.client.run(os.getpid)) == (["page-0002.png"], workers)


def test_priority_and_cancellation_reach_the_node(shared, remote):
    stop = CancellationTokenSource()
    task = remote.submit_page(
        make_pdf(slow_page(in_form=True, side=2000)),
        1,
        token=stop.token,
        priority=Priority.CRITICAL,
    )
    await_slow_page(os.getpid())
    priorities = shared.client.run_on_scheduler(
        lambda dask_scheduler: [task.priority[0] for task in dask_scheduler.tasks.values()]
    )
    stop.cancel()
    with pytest.raises(OperationCancelled):
        task.result(PATIENCE)
    eventually(lambda: not drawing_slow_pages(os.getpid()))
    assert priorities == [-2]  # Dask stores it negated


def test_passwords_appear_nowhere(shared, remote):
    source = write_pdf(Path("a.pdf"), Page(), slow_page(), password="swordfish")
    batch = in_thread(lambda: remote.render_files(source, "out", password="swordfish", timeout=2))
    await_slow_page(os.getpid())
    tasks = shared.client.run_on_scheduler(
        lambda dask_scheduler: [repr(task.run_spec.args) for task in dask_scheduler.tasks.values()]
    )
    dump = shared.client.run(lambda dask_worker: repr(dask_worker._to_dict()))
    assert (batch().rendered, len(tasks) > 0) == (1, True)
    assert "swordfish" not in f"{tasks}{dump}{shared.logs()}"


def test_adding_a_worker_and_killing_one_loses_no_page(own, job):
    [first] = own.client.run(os.getpid).values()
    with pdf.Renderer(client=own.client) as renderer:
        batch = in_thread(renderer.render_files, "in", "out")
        await_pages(5)
        os.kill(first, signal.SIGKILL)
        own.add_worker()
        report = batch()
    assert (report.rendered, report.failures, files_in("out") == job) == (160, [], True)


@pytest.mark.parametrize("victim", ["client", "scheduler"])
def test_after_a_kill_the_same_command_resumes(own, render, job, victim):
    arguments = ("in", "--scheduler", own.address)
    with started("-m", "fastexec", "render", "-o", "out", "--json", *arguments) as command:
        assert json.loads(command.stdout.readline())["status"] == "done"
        if victim == "scheduler":
            own.kill_scheduler()
            _, messages = command.communicate(timeout=PATIENCE)
            assert (command.returncode, "Traceback" in messages) == (1, False), messages
            assert f"Dask scheduler {own.address}" in messages
            own.restart()
    outcome = render(*arguments)
    assert (outcome.status, {name for name, _ in files_in("out").items() ^ job.items()}) == (
        0,
        set(),
    )
    assert outcome.pages("skipped")


@pytest.mark.parametrize("hidden", ["in", "out"])
def test_a_node_that_cannot_see_the_files_is_named(tmp_path, render, hidden):
    require_own_mounts()
    write_pdf(Path("in/a.pdf"))
    Path("out").mkdir()
    hide = [*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', tmp_path / hidden]
    with Cluster(tmp_path, workers=0) as cluster:
        cluster.add_worker(prefix=hide)
        outcome = render("in", "--scheduler", cluster.address)
    assert (outcome.status, outcome.files) == (1, [])
    assert f"cannot see {hidden}/" in outcome.messages


def test_a_node_with_another_version_is_named_whenever_it_joins(tmp_path):
    Path("old/fastexec-0.0.1.dist-info").mkdir(parents=True)
    Path("old/fastexec-0.0.1.dist-info/METADATA").write_text("Name: fastexec\nVersion: 0.0.1\n")
    with Cluster(tmp_path, workers=0) as cluster, pdf.Renderer(client=cluster.client) as early:
        cluster.add_worker(prefix=["env", f"PYTHONPATH={tmp_path}/old"])
        with pytest.raises(pdf.ClusterError, match=r"has fastexec 0\.0\.1"):
            pdf.Renderer(client=cluster.client)
        with pytest.raises(pdf.ClusterError, match=r"has fastexec 0\.0\.1"):
            early.render_files(write_pdf(Path("a.pdf")), "out")


def test_an_unreachable_scheduler_is_named(render):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        outcome = render(write_pdf(Path("a.pdf")), "--scheduler", address)
    assert outcome.status == 1
    assert f"cannot reach a Dask scheduler at {address}" in outcome.messages


def test_a_missing_extra_is_named():
    output = run_script("""
        import sys
        sys.modules["distributed"] = None
        from fastexec import pdf
        try:
            pdf.Renderer(scheduler="tcp://127.0.0.1:1")
        except pdf.ClusterError as error:
            print(error)
    """)
    assert "pip install '.[dask]'" in output


def test_streams_documents_and_every_kind_of_output_are_as_on_one_machine(remote, renderer):
    source = write_pdf(Path("a.pdf"), *numbered_pages(5))
    options = {"words": True, "box": "media", "variants": {"tile": {"region": (9, 9, 90, 90)}}}

    def results(by, folder):
        assert (
            by.render_files(source, folder, multipage=True, color="mono", **options).rendered == 5
        )
        assert by.render_files(source, folder, multipage=True, color="mono", **options).skipped == 5
        error, *pages = by.stream([("bad", b"x"), pdf.Document(source)], **options)
        drawn = [(page.source, page.data, page.words, page.variants["tile"].data) for page in pages]
        return files_in(folder), error.source, drawn, by.info(source).result().pdf_version

    assert results(remote, "remote") == results(renderer, "local")
    assert remote.get_stats().succeeded_count >= 5


def test_a_busy_worker_does_not_keep_a_job_from_starting(own):
    def hold_up_the_event_loop(release):
        while not os.path.exists(release):
            Path(f"{release}.waiting").touch()
            time.sleep(0.01)

    holding = in_thread(own.client.run, hold_up_the_event_loop, os.path.abspath("release"))
    eventually(Path("release.waiting").exists)
    with pdf.Renderer(scheduler=own.address) as renderer:
        Path("release").touch()
        holding()
        assert renderer.render_files(write_pdf(Path("a.pdf")), "out").rendered == 1


def test_it_waits_for_a_first_worker_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(backend, "_PATIENCE_WITHOUT_WORKERS", 0)
    with Cluster(tmp_path, workers=0) as cluster, pdf.Renderer(client=cluster.client) as renderer:
        batch = in_thread(renderer.render_files, write_pdf(Path("a.pdf")), "out")
        eventually(lambda: f"waiting for {cluster.address} to get a worker" in caplog.text)
        cluster.add_worker()
        assert batch().rendered == 1


def test_a_long_job_asks_an_adaptive_cluster_to_grow_and_then_lets_it_shrink(own):
    def wanted_workers():
        return own.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.adaptive_target())

    write_pdf(Path("a.pdf"), *[Page(size=(1200, 1200))] * 10_000)
    stop = CancellationTokenSource()
    with pdf.Renderer(client=own.client) as renderer:
        batch = in_thread(lambda: renderer.render_files("a.pdf", "out", token=stop.token))
        eventually(lambda: wanted_workers() > 2)
        stop.cancel()
        with pytest.raises(OperationCancelled):
            batch()
    eventually(lambda: wanted_workers() == 0)


def test_a_large_document_is_sent_only_to_a_node_that_lacks_it(own, monkeypatch):
    document, sizes = pdf.Document(make_pdf(Page(RED_SQUARE + " " * 1_000_000))), []
    submit = own.client.submit

    def note_size(function, payload, **options):
        sizes.append(len(pickle.dumps(payload)) > 1_000_000)
        return submit(function, payload, **options)

    monkeypatch.setattr(own.client, "submit", note_size)
    with pdf.Renderer(client=own.client) as renderer:
        pictures = [renderer.submit_page(document, 1).result().data for _ in range(2)]
        own.client.run(lambda dask_worker: dask_worker.plugins["fastexec"].documents.__init__())
        pictures.append(renderer.submit_page(document, 1).result().data)
    assert (sizes, pictures.count(pictures[0])) == ([True, False, False, True], 3)
