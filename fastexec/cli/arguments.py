"""The command line. The rendering options come from their one definition."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import fastexec
from fastexec.cli.lists import read_passwords, read_paths
from fastexec.cli.terminal import escape
from fastexec.pdf._options import (
    DocumentOptions,
    ImageOptions,
    OutputOptions,
    WorkerOptions,
    checks,
    options_for_files,
    rules,
    take,
)
from fastexec.pdf._versions import pdfium_version

_FLAGS = {"variants": "variant"}  # it is given once for each
_TITLES = {
    ImageOptions: "the image",
    DocumentOptions: "each document",
    OutputOptions: "naming and reruns",
    WorkerOptions: "workers",
}


class Call(NamedTuple):
    inputs: Sequence[str]
    output: str
    options: dict[str, Any]
    worker_options: dict[str, Any]
    json: bool
    quiet: bool
    trace: str | None


class StatusCall(NamedTuple):
    output: str
    json: bool
    verify: bool


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"fastexec {fastexec.__version__} (PDFium {pdfium_version()})")
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {escape(message)}\nFor the options: fastexec render --help\n")


def parse(argv: Sequence[str] | None) -> Call | StatusCall:
    """Exit with status 2 if the call is wrong."""
    parser = _make_parser()
    words = [*(sys.argv[1:] if argv is None else argv), "--"]
    # argparse takes inputs only in one unbroken row, so we gather the others.
    arguments, rest = parser.parse_known_args(words[: words.index("--")])
    after_dashes = words[words.index("--") + 1 : -1]
    if unknown := [argument for argument in rest if argument.startswith("-")]:
        parser.error(f"unrecognized option {unknown[0].partition('=')[0]}")
    try:
        if "inputs" not in arguments:
            if len(outputs := arguments.output + rest + after_dashes) != 1:
                raise ValueError("name one output, as in: fastexec status OUTPUT")
            return StatusCall(checks.output_folder(outputs[0]), arguments.json, arguments.verify)
        return _to_call(vars(arguments) | {"inputs": arguments.inputs + rest + after_dashes})
    except ValueError as error:
        parser.error(str(error))


def _to_call(given: dict[str, Any]) -> Call:
    inputs = checks.Locations(map(checks.location, given.pop("inputs")))
    output = checks.output_folder(given.pop("output"))
    json, quiet, trace = given.pop("json"), given.pop("quiet"), given.pop("trace")
    path_lists, password_lists = given.pop("from_file"), given.pop("password_file")
    if (path_lists + password_lists).count("-") > 1:
        raise ValueError("only one list can come from standard input")
    for name in path_lists:
        inputs += map(checks.location, read_paths(name))
    if not inputs:
        raise ValueError("no input is named")
    for name in password_lists:
        given["password"] = given.get("password", []) + read_passwords(name)
    worker_options = take(WorkerOptions, given)
    if worker_options.workers and worker_options.scheduler:
        raise ValueError(
            "give only one of --workers and --scheduler: a cluster has its own workers"
        )
    options_for_files(given)
    return Call(inputs, output, given, worker_options._asdict(), json, quiet, trace)


def _make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastexec", description="Render PDFs to images, fast.")
    parser.add_argument(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show ours, and PDFium's",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    render = commands.add_parser(
        "render",
        help="render PDFs to images",
        usage="%(prog)s INPUT... -o DIR [options]",
        description="Render each page to DIR/<name>/page-0001.png. Run it again to resume.",
        epilog="Exit status: 0 all done, 1 some failed, 2 wrong call, 130 Ctrl-C, 143 SIGTERM.",
        allow_abbrev=False,
    )
    add = render.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a PDF, or a folder or archive to search; a path or a URL",
    )
    add("-o", "--output", required=True, metavar="DIR", help="the folder or URL for the images")
    for flag, what in (("--from-file", "inputs"), ("--password-file", "passwords to try")):
        help = f"{what}, one a line; - is standard input"
        add(flag, action="append", default=[], metavar="LIST", help=help)
    add("--json", action="store_true", help="print a record for each page or failed file")
    add("--quiet", action="store_true", help="show only failures and warnings")
    add("--trace", metavar="FILE", help="write where the time went, as JSON for Perfetto")
    for group, title in _TITLES.items():
        _add_options(render.add_argument_group(title), group)
    status = commands.add_parser(
        "status",
        help="say how an output stands",
        usage="%(prog)s OUTPUT [--json] [--verify]",
        description="Say what is done, failed and unfinished, over all runs and parts.",
        epilog="Exit status: 0 all done, 1 anything failed, unfinished or damaged, 2 wrong call.",
        allow_abbrev=False,
    )
    status.add_argument("output", nargs="*", metavar="OUTPUT", help="a folder or a URL")
    status.add_argument("--json", action="store_true", help="print one object")
    status.add_argument("--verify", action="store_true", help="check every file's checksum")
    return parser


def _add_options(section: Any, group: type[Any]) -> None:
    for name, rule, default in rules(group):
        flag = ("--no-" if default is True else "--") + _FLAGS.get(name, name).replace("_", "-")
        if rule.placeholder is None:
            how = {"action": "store_const", "const": not default}
        else:
            how = {"action": "append" if rule.repeats else "store", "metavar": rule.placeholder}
        section.add_argument(flag, dest=name, default=argparse.SUPPRESS, help=rule.help, **how)
