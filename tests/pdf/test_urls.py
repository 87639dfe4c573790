"""Object storage, against a real S3 server."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastexec import pdf
from fastexec.pdf import _urls
from fastexec.pdf._storage import remote_sink
from support.cluster import Cluster
from support.manual import examples
from support.pdfs import RED_SQUARE, Page, make_pdf, numbered_pages, write_pdf
from support.processes import run_script, started
from support.rendering import files_in, kill_at_random_moments, samples_in, write_archive
from support.storage import SECRET

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:botocore")


@pytest.fixture
def clean(renderer, minio, bucket):
    """The files that a local run makes of what is in the bucket's folder "in"."""
    for number in range(20):
        path = write_pdf(Path(f"in/{number % 2}/a b*{number}é.pdf"), *numbered_pages(4))
        minio.files.pipe_file(f"{bucket}/{path}", path.read_bytes())
    renderer.render_files("in", "clean")
    return files_in("clean")


def test_in_and_out_and_again(renderer, minio, bucket, clean):
    assert renderer.render_files(f"{bucket}/in/", f"{bucket}/out").rendered == 80
    assert minio.files_in(f"{bucket}/out") == clean
    minio.files.rm_file(f"{bucket}/out/0/a b*0é/page-0002.png")
    minio.files.pipe_file(f"{bucket}/in/0/a b*2é.pdf", make_pdf(Page(RED_SQUARE)))
    report = renderer.render_files(f"{bucket}/in", f"{bucket}/out")
    assert (report.rendered, report.skipped, len(minio.files_in(f"{bucket}/out"))) == (2, 75, 77)
    assert renderer.render_files(f"{bucket}/in/0/a b*0é.pdf", f"{bucket}/out").skipped == 4
    status = pdf.status(f"{bucket}/out", verify=True)
    assert (status.done, status.is_complete) == (77, True)
    assert SECRET.encode() not in b"".join(minio.files.cat(f"{bucket}/out/manifests/*").values())


@pytest.mark.parametrize(
    "options",
    [{"multipage": True, "text": True}, {"name": "{stem}-{page}", "words": True}, {"tar": "30K"}],
)
def test_every_layout_is_as_in_a_folder(renderer, minio, bucket, clean, options, monkeypatch):
    monkeypatch.setattr(remote_sink, "_LARGEST_IN_MEMORY", 10_000)
    monkeypatch.setattr(remote_sink, "_JOURNAL_PART_SIZE", 1000)
    for output in ("out", f"{bucket}/out"):
        renderer.render_files("in", output, **options)
        assert renderer.render_files("in", output, **options).skipped == 80
    unpack = samples_in if "tar" in options else dict
    assert unpack(minio.files_in(f"{bucket}/out")) == unpack(files_in("out"))
    assert pdf.status(f"{bucket}/out", verify=True).is_complete


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz"])
def test_an_archive_is_read_where_it_lies(render, minio, bucket, name):
    minio.files.put_file(write_archive(name, {"a/x.pdf": make_pdf(Page())}), f"{bucket}/{name}")
    assert render(f"{bucket}/{name}").files == ["all/a/x/page-0001.png"]


def test_a_listing_goes_past_its_first_page(render, minio, bucket):
    minio.files.pipe({f"{bucket}/in/{number}.txt": b"" for number in range(1001)})
    minio.files.pipe_file(f"{bucket}/in/z.pdf", make_pdf(Page()))
    assert render(f"{bucket}/in").files == ["z/page-0001.png"]


def test_local_and_remote_inputs_mix_and_a_missing_one_costs_only_itself(render, minio, bucket):
    minio.files.pipe_file(f"{bucket}/no-extension", make_pdf(Page()))
    outcome = render(f"{bucket}/missing.pdf", f"{bucket}/no-extension", write_pdf(Path("a.pdf")))
    assert (outcome.status, len(outcome.files), len(outcome.records)) == (1, 2, 3)


def test_the_other_calls_take_a_url(minio, bucket):
    minio.files.pipe_file(url := f"{bucket}/a.pdf", make_pdf(*numbered_pages(2)))
    assert [page.source for page in pdf.render_pages(url, workers=1)] == [url, url]
    assert pdf.info(pdf.Document(url)).page_count == 2


def test_a_users_object_is_kept(renderer, minio, bucket):
    minio.files.pipe_file(mine := f"{bucket}/out/a/page-0001.png", b"mine")
    [failure] = renderer.render_files(write_pdf(Path("a.pdf")), f"{bucket}/out").failures
    assert ("no run has claimed" in failure.error, minio.files.cat_file(mine)) == (True, b"mine")


@pytest.mark.parametrize("layout", [[], ["--tar=8K"]])
def test_after_kills_parts_give_what_a_clean_run_does(minio, bucket, clean, layout):
    arguments = (f"{bucket}/in", "-o", f"{bucket}/out", *layout)
    kill_at_random_moments(*arguments, times=2)
    with contextlib.ExitStack() as stack:
        command = ("-m", "fastexec", "render", *arguments)
        parts = [stack.enter_context(started(*command, f"--shard={n}/2")) for n in range(2)]
        assert [part.communicate()[1][:5] for part in parts] == ["Done:"] * 2
    assert (samples_in if layout else dict)(minio.files_in(f"{bucket}/out")) == clean
    assert pdf.status(f"{bucket}/out", verify=True).is_complete


@pytest.mark.parametrize("recipe", examples("bash"), ids=["Slurm", "WebDataset"])
def test_a_recipe_in_the_manual_runs(minio, bucket, clean, recipe):
    script = recipe.code.replace("s3://farm", bucket).replace("/farm/", "./")
    slurm = {"SLURM_ARRAY_TASK_ID": "1", "SLURM_ARRAY_TASK_COUNT": "2"}
    environment = os.environ | slurm | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, check=True)
    assert pdf.status(f"{bucket}/shards" if bucket in script else "out").done > 0


def test_a_restart_of_the_server_loses_nothing(renderer, minio, bucket, clean):
    records = []

    def restart_once(record):
        records.append(record)
        if len(records) == 5:
            minio.kill()
            minio.start()

    report = renderer.render_files(f"{bucket}/in", f"{bucket}/out", progress=restart_once)
    assert (report.failures, minio.files_in(f"{bucket}/out")) == ([], clean)


@pytest.mark.parametrize("side", ["in", "in/a.pdf", "out"])
@pytest.mark.parametrize("fault", ["key", "no credentials", "bucket"])
def test_a_lasting_fault_stops_the_run_with_its_cause(render, bucket, monkeypatch, side, fault):
    url = f"{bucket}{'x' * (fault == 'bucket')}/{side}"
    if fault == "key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    elif fault == "no credentials":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    local = write_pdf(Path("a.pdf"))
    outcome = render(local, "-o", url) if side == "out" else render(url, local)
    assert (outcome.status, outcome.records) == (2 if side == "out" else 1, [])
    assert ("bucket does not exist" if fault == "bucket" else "refused") in outcome.messages
    assert "wrong-secret" not in outcome.messages


@pytest.mark.parametrize("layout", [[], ["--tar=8K"]])
def test_a_signal_stops_a_run_whose_server_hangs(minio, bucket, layout):
    for number in range(40):
        minio.files.pipe_file(f"{bucket}/in/{number}.pdf", make_pdf(*numbered_pages(50)))
    arguments = (f"{bucket}/in", "-o", f"{bucket}/out", "--json", *layout)
    with started("-m", "fastexec", "render", *arguments) as process:
        process.stdout.readline()
        with minio.frozen():
            process.terminate()
            _, messages = process.communicate(timeout=10)  # s3fs waits 15 s for each answer
    assert (process.returncode, messages[:12]) == (143, "Interrupted:")


@pytest.mark.parametrize("are_named", [False, True])
def test_credentials_that_expire_stop_the_run(renderer, minio, bucket, are_named):
    urls = [f"{bucket}/in/{number}.pdf" for number in range(99)]
    minio.files.pipe(dict.fromkeys(urls, make_pdf(Page())))
    records = []

    def change_the_secret(record):
        records.append(record)
        if len(records) == 1:
            minio.kill()
            minio.start(secret="another-secret")

    try:
        with pytest.raises(pdf.StorageError, match="refused"):
            renderer.render_files(
                urls if are_named else f"{bucket}/in", "out", progress=change_the_secret
            )
    finally:
        minio.kill()
        minio.start()
    assert {record.status for record in records} == {"done"}


def test_a_name_that_the_store_cannot_take_costs_only_itself(renderer, minio, bucket):
    names = ["é" * 130 + ".pdf", "a?versionId=1.pdf", "good.pdf"]
    archive = write_archive("all.zip", dict.fromkeys(names, make_pdf(Page())))
    assert len(renderer.render_files(archive, f"{bucket}/out").failures) == 2
    assert list(minio.files_in(f"{bucket}/out")) == ["all/good/page-0001.png"]


def test_outdated_pages_leave_their_shards(renderer, minio, bucket, clean):
    renderer.render_files("in", f"{bucket}/out", tar="1G", dpi=20)
    renderer.render_files("in", f"{bucket}/out", tar="1G", shard="0/2")
    renderer.render_files("in", f"{bucket}/out", tar="1G")
    assert samples_in(minio.files_in(f"{bucket}/out")) == clean


def test_nodes_need_no_shared_filesystem(minio, bucket, clean, tmp_path):
    with Cluster(tmp_path, 1) as cluster, pdf.Renderer(client=cluster.client) as renderer:
        assert renderer.render_files(f"{bucket}/in", f"{bucket}/out").rendered == 80
        assert renderer.render_files(f"{bucket}/in", f"{bucket}/tar", tar="1G").rendered == 80
    assert minio.files_in(f"{bucket}/out") == samples_in(minio.files_in(f"{bucket}/tar")) == clean


def test_passing_errors_are_retried_but_not_for_ever(monkeypatch):
    faults = [ConnectionResetError(), TimeoutError()]

    def send(store):
        if faults:
            raise faults.pop()
        return "sent"

    assert _urls.request("memory://x", send) == "sent"
    monkeypatch.setattr(_urls, "PATIENCE", 0)
    faults.append(ConnectionResetError("reset"))
    with pytest.raises(OSError, match="reset"):
        _urls.request("memory://x", send)


def test_another_protocol_works(renderer):
    store = _urls.filesystem_of("memory://")
    store.pipe_file("/farm/in/a/x.pdf", make_pdf(Page()))
    renderer.render_files("memory://farm/in", "memory://farm/out")
    assert store.exists("/farm/out/a/x/page-0001.png")
    assert renderer.render_files("memory://farm/in", "memory://farm/out").skipped == 1
    store.rm("/farm", recursive=True)


@pytest.mark.parametrize(
    "url", ["s3://key:hidden@bucket/a", "https://127.0.0.1/a.pdf?hidden", "x9://a"]
)
def test_a_url_with_credentials_or_an_unknown_protocol_is_refused(render, url):
    outcome = render(url)
    assert (outcome.status, "hidden" in outcome.messages, os.listdir()) == (2, False, [])


def test_without_the_extra_a_url_is_refused():
    said = run_script("""
        import sys
        sys.modules["fsspec"] = None
        from fastexec import pdf
        try:
            pdf.render_files("a.pdf", "s3://bucket/out")
        except ValueError as error:
            print(error)
    """)
    assert ("pip install '.[cloud]'" in said, os.listdir()) == (True, [])
