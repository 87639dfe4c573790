"""Name templates, and WebDataset shards."""

import os
from pathlib import Path

import pytest
import webdataset

from fastexec import pdf
from fastexec.pdf._batch.tar_shards import NewTar
from support.pdfs import RED_SQUARE, Page, numbered_pages, write_pdf
from support.rendering import files_in, kill_at_random_moments, samples_in


@pytest.fixture(autouse=True)
def sources(in_scratch_folder):
    write_pdf(Path("in/a/x.pdf"), *numbered_pages(3))
    write_pdf(Path("in/v1.{page}.pdf"))


class TestNames:
    @pytest.mark.parametrize(
        ("template", "files"),
        [
            ("{name}_{page:02}", ["a/x_01.png", "v1.{page}_01.png"]),
            ("p{page}/{stem}", ["p1/v1.{page}.png", "p1/x.png"]),
            ("{name}/page-{page:04}", ["a/x/page-0001.png", "v1.{page}/page-0001.png"]),
        ],
    )
    def test_a_template_names_the_files_and_resumes(self, render, template, files):
        assert render("in", "--pages=1", "--name", template).files == files
        assert not list(Path("out").rglob(".*"))
        assert render("in", "--name", template).pages("done") == [2, 3]
        assert pdf.status("out", verify=True).is_complete

    @pytest.mark.parametrize(
        "template",
        [
            *("{name}", "page-{page}", "{name}{page}", "{page}7{stem}", "{name:.3}-{page}"),
            *("../{name}-{page}", "/{name}-{page}", "{name}//{page}", "{name}-{page:<03}"),
            *("{name.upper}-{page}", "{name}-{page", "{}-{page}", "{name}-{page}.png"),
        ],
    )
    def test_one_that_could_collide_or_leave_is_refused(self, render, template):
        outcome = render("in", "--name", template)
        assert (outcome.status, "name: " in outcome.messages, os.listdir()) == (2, True, ["in"])

    def test_one_that_could_give_a_variant_another_pages_name_is_refused(self, render):
        assert render("in", "--name={page}/{stem}", "--variant=thumb:dpi=9").status == 2

    def test_of_two_with_one_stem_the_second_fails(self, render):
        write_pdf(Path("in/b/x.pdf"))
        outcome = render("in", "--name={stem}-{page}")
        assert "in/b/x.pdf: its pages would replace those of in/a/x.pdf" in outcome.messages

    def test_a_shorter_version_leaves_no_pages_behind_and_a_users_file_is_kept(self, render):
        render("in/a", "--name={stem}-{page}")
        write_pdf(Path("in/a/x.pdf"))
        Path("out/x-1.txt").write_text("mine")
        assert render("in/a", "--name={stem}-{page}").files == ["x-1.png", "x-1.txt"]
        assert render("in/a", "--name={stem}-{page}", "--text").status == 1
        assert Path("out/x-1.txt").read_text() == "mine"


class TestTar:
    def clean(self, renderer, **options):
        renderer.render_files("in", folder := f"clean{len(os.listdir())}", **options)
        return files_in(folder)

    @pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
    )
    def test_webdataset_reads_a_pages_files_as_one_sample(self, render):
        options = ["--text", "--words", "--variant=small:dpi=9", "--name={stem}-{page}"]
        shards = [f"out/{name}" for name in render("in", "--tar=1M", *options).files]
        samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))
        assert sorted(each["__key__"] for each in samples) == ["v1%2E{page}-1", "x-1", "x-2", "x-3"]
        assert all({"png", "txt", "json", "small.png"} <= each.keys() for each in samples)
        assert samples[0]["png"].width > samples[0]["small.png"].width

    def test_shards_have_about_that_size_and_the_same_files(self, render, renderer):
        write_pdf(Path("in/long.pdf"), *numbered_pages(60))
        outcome = render("in", "--tar=20K")
        sizes = sorted(map(len, files_in("out").values()))
        assert 15_000 < sizes[1] <= sizes[-1] < 23_000
        assert samples_in(files_in("out")) == self.clean(renderer)
        assert {record["tar"] for record in outcome.records} == set(outcome.files)
        assert render("in", "--tar=20K").pages("done") == []

    @pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 600)])
    def test_only_a_lost_shards_pages_are_drawn_again(self, render, renderer, harm):
        harm("out/" + render("in", "--tar=1K").files[0])
        assert len(pdf.status("out", verify=True).damaged) == 1
        assert len(render("in", "--tar=1K").pages("done")) == 1
        assert samples_in(files_in("out")) == self.clean(renderer)
        assert pdf.status("out", verify=True).is_complete

    def test_no_outdated_page_stays(self, render, renderer):
        render("in", "--tar=1M")
        write_pdf(Path("in/a/x.pdf"), Page(RED_SQUARE))
        assert render("in", "--tar=1M").pages("done") == [1]
        assert samples_in(files_in("out")) == self.clean(renderer)
        assert render("in", "--tar=1M").pages("done") == []
        assert len(render("in", "--tar=1M", "--format=jpeg").files) == 1
        assert samples_in(files_in("out")) == self.clean(renderer, format="jpeg")
        status = pdf.status("out", verify=True)
        assert (status.done, status.is_complete) == (2, True)

    def test_a_source_that_changes_during_the_run_leaves_one_version(self, renderer):
        write_pdf(Path("in/a/x.pdf"), *numbered_pages(200))

        def replace_once(record):
            if record.page == 2 and record.source_size > 10_000:
                write_pdf(Path("in/a/x.pdf"), Page(RED_SQUARE))

        renderer.render_files("in", "out", tar="1G", progress=replace_once)
        assert samples_in(files_in("out")) == self.clean(renderer)

    def test_a_stopped_run_keeps_its_pages(self, renderer):
        with pytest.raises(ZeroDivisionError):
            renderer.render_files("in", "out", tar="1G", progress=lambda record: 1 / 0)
        assert len(samples_in(files_in("out"))) == pdf.status("out").done == 1

    @pytest.mark.parametrize("layout", ["--tar=8K", "--name={stem}-{page}"])
    def test_after_kills_a_rerun_gives_what_a_clean_run_does(self, render, renderer, layout):
        for number in range(12):
            write_pdf(Path(f"in/{number}.pdf"), *numbered_pages(12))
        kill_at_random_moments("in", "-o", "out", layout)
        assert render("in", layout).status == 0
        if "tar" in layout:
            assert samples_in(files_in("out")) == self.clean(renderer)
        else:
            assert files_in("out") == self.clean(renderer, name="{stem}-{page}")

    def test_another_template_is_refused(self, render):
        render("in", "--tar=1M")
        assert render("in", "--tar=1M", "--name={stem}/page-{page:04}").status == 2

    @pytest.mark.parametrize("moment", ["add", "commit"])
    def test_two_parts_can_rewrite_one_shard_at_once(self, renderer, monkeypatch, moment):
        for number in range(8):
            write_pdf(Path(f"in/{number}.pdf"))
        renderer.render_files("in", "out", tar="1G")
        step, others = getattr(NewTar, moment), [(1, 2)]

        def let_the_other_part_pass(tar, *arguments):
            if tar.path == old and others:
                renderer.render_files("in", "out", tar="1G", dpi=20, shard=others.pop())
            step(tar, *arguments)

        [old] = files_in("out")
        monkeypatch.setattr(NewTar, moment, let_the_other_part_pass)
        renderer.render_files("in", "out", tar="1G", dpi=20, shard=(0, 2))
        assert (others, samples_in(files_in("out"))) == ([], self.clean(renderer, dpi=20))
        assert pdf.status("out", verify=True).is_complete

    def test_it_makes_no_sense_with_multipage(self, render):
        assert render("in", "--tar=1G", "--multipage").status == 2
