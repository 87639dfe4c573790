import os
import random
import socket
import ssl
import threading

import pytest

from fastexec import CancellationTokenSourceEx, OperationCancelled, TaskState
from support.bodies import echo
from support.gates import PATIENCE, Gate, eventually, in_thread
from support.processes import open_descriptors

LARGE = random.Random(1).randbytes(3_000_000)  # more than any socket or pipe holds


def read_all(reader, count):
    data = bytearray()
    while len(data) < count:
        data += reader.read(count - len(data))
    return data


@pytest.fixture
def file(tmp_path):
    with open(tmp_path / "data", "w+b", buffering=0) as file:
        file.write(b"0123456789")
        yield file


class TestStreams:
    def test_reads_come_in_order_hold_no_worker_and_end_empty(self, executor, stream):
        reader, writer = stream
        reads = [(io := executor.io(reader)).read(2), io.read(2), io.read(9), io.read(9)]
        assert executor.wait_for_idle(0)
        assert executor.get_stats().thread_count == 0
        writer.write(b"abcde")
        writer.close()
        assert [read.result() for read in reads] == [b"ab", b"cd", b"e", b""]
        assert os.get_blocking(reader.fileno())

    def test_writes_are_whole_and_in_order(self, executor, stream):
        reader, writer = stream
        io, changing = executor.io(writer), bytearray(b"end")
        writes = [io.write(LARGE), io.write(b""), io.write(changing)]
        changing[:] = b"???"
        assert read_all(reader, len(LARGE) + 3) == LARGE + b"end"
        assert [write.result() for write in writes] == [len(LARGE), 0, 3]

    def test_a_socket_reads_and_writes_at_once(self, executor):
        with socket.create_server(("127.0.0.1", 0)) as server:
            client = socket.create_connection(server.getsockname())
            peer, _ = server.accept()
        with client, peer, executor.io(client) as io:
            answer = io.read(9)
            io.write(b"ping")
            peer.sendall(peer.recv(9).replace(b"i", b"o"))
            assert answer.result() == b"pong"

    def test_a_terminal_works_too(self, executor):
        screen, terminal = os.openpty()
        with executor.io(screen) as io:
            read = io.read(9)
            os.write(terminal, b"hi")
            assert read.result() == b"hi"
        assert os.get_blocking(screen)
        os.close(screen)
        os.close(terminal)

    def test_the_callback_runs_after_each_operation(self, executor, stream, calls):
        reader, writer = stream
        io = executor.io(reader, calls)
        cancelled, read = io.read(1), io.read(1)
        cancelled.cancel()
        assert calls.next() == (cancelled,)
        writer.write(b"x")
        read.result()
        io.wait_for_callbacks()
        assert not calls.none_within(0)
        assert calls.next() == (read,)

    def test_a_broken_pipe_fails_the_write(self, executor, stream):
        reader, writer = stream
        reader.close()
        assert isinstance(executor.io(writer).write(b"x").exception(), BrokenPipeError)

    def test_reads_cancelled_at_any_moment_lose_no_byte(self, executor, stream):
        reader, writer = stream
        io, received = executor.io(reader), bytearray()
        writing = in_thread(
            lambda: [writer.write(LARGE[n : n + 100]) for n in range(0, 50_000, 100)]
        )
        patience = random.Random(2)
        while len(received) < 50_000:
            read = io.read(37)
            if not read.wait_for(patience.uniform(0, 1e-4)):
                read.cancel()
            read.wait_for()
            received += b"" if read.cancelled() else read.result()
        writing()
        assert received == LARGE[:50_000]

    def test_a_write_cancelled_midway_says_how_far_it_got(self, executor, stream):
        reader, writer = stream
        io = executor.io(writer)
        begun, waiting = io.write(LARGE), io.write(b"never")
        first = reader.read(1)
        assert waiting.cancel()
        assert not begun.cancel()
        assert 0 < begun.result() < len(LARGE)
        io.close()
        writer.close()
        assert first + reader.readall() == LARGE[: begun.result()]

    def test_closing_lets_the_peer_see_the_end_whoever_still_refers_to_it(self, executor, stream):
        reader, writer = stream
        io = executor.io(writer)
        _lingering = io._open  # without the GIL, a sleeping thread may be the one to free it
        io.close()
        writer.close()
        assert in_thread(reader.readall)() == b""

    def test_closing_cancels_reads_finishes_writes_and_releases(self, executor, calls):
        ours, theirs = socket.socketpair()
        executor.watch(theirs, calls).close()
        with ours, theirs, theirs.makefile("rb", 0) as reader:
            before = open_descriptors()
            io = executor.io(ours, calls)
            read, write = io.read(1), io.write(LARGE)
            closing = in_thread(io.close)
            assert read.wait_for(PATIENCE)
            assert read_all(reader, len(LARGE)) == LARGE
            closing()
            assert (read.cancelled(), calls.next()) == (True, (write,))
            assert calls.none_within(0)
            del read, write
            eventually(lambda: open_descriptors() == before)

    def test_closing_with_cancel_does_not_wait_for_the_peer(self, executor, stream):
        io = executor.io(stream[1])
        write = io.write(LARGE)
        io.close(cancel_pending=True)
        assert write.done()

    def test_a_file_closed_under_it_is_an_error_and_no_hang(self, executor, stream):
        reader, writer = stream
        io = executor.io(reader)
        read = io.read(1)
        reader.close()
        with pytest.raises(ValueError, match="closed"):
            io.read(1)
        with pytest.raises(ValueError, match="closed"):
            executor.io(reader)
        writer.close()
        assert read.result() == b""
        io.close()

    def test_a_callback_that_keeps_reading_does_not_keep_a_drain_going(self, executor, caplog):
        enough = threading.Event()
        with open("/dev/zero", "rb") as endless:
            io = executor.io(endless, lambda token, task: (enough.set(), io.read(1)))
            io.read(1)
            enough.wait()
            executor.shutdown()
        assert caplog.records == []

    @pytest.mark.parametrize("in_group", [False, True])
    def test_a_drain_lets_accepted_work_do_its_io(self, executor, stream, gate, in_group):
        reader, writer = stream
        owner = executor.group() if in_group else executor
        task = owner.submit(lambda token: gate() or owner.io(reader).read(9).result())
        closing = in_thread(owner.close if in_group else owner.shutdown)
        eventually(lambda: owner.try_submit(echo) is None)
        gate.open()
        eventually(lambda: executor.get_stats().blocked_count)
        writer.write(b"late")
        closing()
        assert task.result() == b"late"


class TestFiles:
    def test_reads_and_writes_go_to_their_offsets(self, executor, file, calls):
        with executor.io(file, calls) as io:
            assert io.write(b"ab", offset=2).result() == 2
            reads = [io.read(3, offset=offset) for offset in (0, 3, 9, 99)]
        assert [read.result(0) for read in reads] == [b"01a", b"b45", b"9", b""]
        assert len([calls.next() for _ in range(5)]) == 5
        assert file.tell() == 10

    def test_an_error_fails_the_operation(self, executor):
        with open(__file__, "rb") as read_only:
            assert isinstance(executor.io(read_only).write(b"x", offset=0).exception(), OSError)


@pytest.mark.parametrize("stuck_on", ["stream", "file"])
def test_a_task_stuck_in_a_read_ends_when_it_is_cancelled(
    executor, stream, file, monkeypatch, stuck_on
):
    stalled_disk = Gate()
    monkeypatch.setattr(os, "pread", stalled_disk)
    io = executor.io(stream[0] if stuck_on == "stream" else file)
    offset = None if stuck_on == "stream" else 0
    task = executor.submit(lambda token: io.read(1, offset=offset).result())
    eventually(lambda: executor.get_stats().blocked_count)
    task.cancel()
    with pytest.raises(OperationCancelled):
        task.result(PATIENCE / 2)
    io.close()
    stalled_disk.open()


def test_a_groups_token_cancels_its_reads(executor, stream):
    source = CancellationTokenSourceEx(timeout=0.01)
    read = executor.group(token=source.token).io(stream[0]).read(1)
    with pytest.raises(OperationCancelled, match="TIMEOUT"):
        read.result()


def test_a_read_can_be_continued(executor, stream):
    reader, writer = stream
    following = executor.io(reader).read(9).then(lambda token, data: data.upper())
    assert following.state is TaskState.QUEUED
    writer.write(b"abc")
    assert following.result() == b"ABC"


def test_misuse_is_refused(executor, processes, stream, file, calls):
    with pytest.raises(ValueError, match="needs offset"):
        executor.io(file).read(1)
    with pytest.raises(ValueError, match="no offset"):
        executor.io(stream[0]).read(1, offset=0)
    with pytest.raises(ValueError, match="size"):
        executor.io(stream[0]).read(-1)
    with pytest.raises(TypeError, match="bytes-like"):
        executor.io(stream[1]).write("text")
    with pytest.raises(TypeError, match="fileno"):
        executor.io("name.txt")
    with pytest.raises(TypeError, match="worker process"):
        processes(1).io(file, calls)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with context.wrap_socket(socket.socket(), server_hostname="localhost") as secure:  # noqa: SIM117
        with pytest.raises(TypeError, match="TLS"):
            executor.io(secure)
