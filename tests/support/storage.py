"""A real S3 server on loopback, with dummy credentials."""

import contextlib
import os
import signal
import socket
import subprocess
import urllib.request

import s3fs

from support.gates import eventually

KEY, SECRET = "dummy-key", "dummy-secret"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment_for(port):
    """What sends s3fs to that port, and nowhere else."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Minio:
    def __init__(self, folder):
        self._folder = folder
        self.port = free_port()
        self.environment = environment_for(self.port)
        self.files = s3fs.S3FileSystem(
            key=KEY,
            secret=SECRET,
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self, secret=SECRET):
        settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": secret, "UPDATE": "off", "BROWSER": "off"}
        self._process = subprocess.Popen(
            [
                *("minio", "server", self._folder / "data", "--quiet"),
                *("--address", f"127.0.0.1:{self.port}", "--certs-dir", self._folder / "certs"),
            ],
            env=os.environ | {f"MINIO_{name}": value for name, value in settings.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            eventually(self._is_ready)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def files_in(self, url):
        """Each object's bytes by its name, apart from the manifest."""
        prefix = url.removeprefix("s3://") + "/"
        paths = [path for path in self.files.find(url) if "/manifests/" not in path]
        return {path.removeprefix(prefix): self.files.cat_file(path) for path in paths}

    def _is_ready(self):
        url = f"http://127.0.0.1:{self.port}/minio/health/cluster"
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
        except OSError as error:
            getattr(error, "close", bool)()
            return False
        return True
