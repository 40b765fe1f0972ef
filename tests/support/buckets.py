"""A real S3 server, SeaweedFS, on loopback; and a relay to it that counts requests and can fail."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

KEY, SECRET = "TGIRTESTKEY", "tgir-test-secret-7c1e"
STARTING_SECONDS = 120
# What S3 answers to a GET of an object in Glacier.
ARCHIVED = (
    b"<Error><Code>InvalidObjectState</Code><Message>The operation is not valid for the object's "
    b"storage class</Message></Error>"
)


def variables(endpoint):
    """Return all the variables that an S3 client needs, so that it looks for nothing else."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }


@dataclass
class Store:
    """An S3 server. tgir is given the relay's `endpoint`, and tests write to the server itself."""

    client: object
    endpoint: str = ""
    requests: list = field(default_factory=list)
    refused: str | None = None
    """Requests whose path has this are denied."""
    archived: dict = field(default_factory=dict)
    """By key, the storage class that listings show for each object that cannot be read."""
    delay: float = 0
    busy: int = 0
    busiest: int = 0

    def bucket(self):
        self.client.create_bucket(Bucket=(name := f"b{uuid.uuid4().hex[:12]}"))
        return name

    def put(self, bucket, key, content):
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def objects_read(self):
        """Return each key, but for catalogues, that was read since `requests` was cleared."""
        paths = (path for path in self.requests if "list-type" not in path and ".csv" not in path)
        return sorted(path.split("/", 2)[2] for path in paths)


@contextmanager
def seaweed(folder):
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed` on the PATH. conda-forge has it, as seaweedfs")
    login = {"accessKey": KEY, "secretKey": SECRET}
    identity = {"name": "tests", "credentials": [login], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{k}" for part in ("master", "volume", "filer", "s3") for k in ("", ".grpc")
    ]
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = {name: each.getsockname()[1] for name, each in zip(names, sockets, strict=True)}
    command = [
        *(weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none"),
        *("-volume.max=1000", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"),
        *(f"-filer.localSocket={folder / 'f'}", f"-s3.localSocket={folder / 's'}"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    client = botocore.session.Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=Config(retries={"max_attempts": 0}, proxies={}),
    )
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={}) as process,
    ):
        try:
            store, deadline = Store(client), time.monotonic() + STARTING_SECONDS
            while not _takes_an_object(store):
                assert process.poll() is None, (folder / "log").read_text()[-2000:]
                assert time.monotonic() < deadline, (folder / "log").read_text()[-2000:]
                time.sleep(0.2)
            with _relay(store, ports["s3.port"]):
                yield store
        finally:
            process.kill()
            for port in ports.values():  # it has no option for where these go
                for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    left.unlink()


def _takes_an_object(store):
    with suppress(BotoCoreError, ClientError):
        store.put(store.bucket(), "probe", b"probe")
        return True
    return False


def _with_storage_classes(listing, classes):
    for key, name in classes.items():
        entry = f"(<Key>{re.escape(key)}</Key>.*?<StorageClass>)STANDARD"
        listing = re.sub(entry, rf"\1{name}", listing)
    return listing


@contextmanager
def _relay(store, port):
    counting = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def relay(self):
            with counting:
                store.requests.append(self.path)
                store.busy += 1
                store.busiest = max(store.busiest, store.busy)
            time.sleep(store.delay)
            with counting:
                store.busy -= 1
            if store.refused and store.refused in self.path:
                status, headers, content = 403, [("Content-Length", "0")], b""
            elif self.command == "GET" and self.path.split("/", 2)[-1] in store.archived:
                status, headers, content = 403, [("Content-Length", len(ARCHIVED))], ARCHIVED
            else:
                with closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
                    server.request(self.command, self.path, headers=dict(self.headers))
                    answer = server.getresponse()
                    status, content = answer.status, answer.read()
                    headers = [h for h in answer.getheaders() if h[0] != "Transfer-Encoding"]
                if "list-type" in self.path:
                    content = _with_storage_classes(content.decode(), store.archived).encode()
                if self.command == "GET":
                    headers = [h for h in headers if h[0] != "Content-Length"]
                    headers.append(("Content-Length", len(content)))
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = relay

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        store.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
