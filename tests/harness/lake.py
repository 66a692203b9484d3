"""Destinations of files and of Iceberg tables, with the servers and the readers that they need."""

import json
import pickle
import secrets
import shutil
import subprocess
import urllib.parse
import urllib.request
from functools import cache
from pathlib import Path
from typing import Any

from .daemon import Daemon
from .system import PATIENCE, SCRIPTS, free_port, provided_path, scratch_directory, wait_until

SOURCES = Path(__file__).resolve().parents[1] / "lake"
KEY_ID, KEY = "loader", "only-for-tests"
SECRETS = {"s3.access_key_id": KEY_ID, "s3.secret_access_key": KEY}


class ReaderError(Exception):
    pass


@cache
def _reader() -> subprocess.Popen[bytes]:
    """It ends with this process."""
    return subprocess.Popen(
        [provided_path("CDC_LAKE_TOOLS") / "bin/python", "-I", SOURCES / "reader.py"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        env={"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(scratch_directory("reader"))})


def ask_reader(function: str, *arguments: object, **named: object) -> Any:
    reader = _reader()
    assert reader.stdin and reader.stdout
    pickle.dump((function, arguments, named), reader.stdin)
    reader.stdin.flush()
    error, answer = pickle.load(reader.stdout)
    if error:
        raise ReaderError(error)
    return answer


def _get(url: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE) as response:
        return bytes(response.read())


class SeaweedFS(Daemon):
    """S3 with the bucket "files", and a catalog for one writer at a time on the bucket "lake"."""

    def __init__(self) -> None:
        super().__init__("seaweedfs")
        named = {name: free_port() for name in [
            "master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
            "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port.iceberg"]}
        (self.dir / "s3.json").write_text(json.dumps({"identities": [{
            "name": KEY_ID, "credentials": [{"accessKey": KEY_ID, "secretKey": KEY}],
            "actions": ["Admin", "Read", "List", "Tagging", "Write"]}]}))
        weed = provided_path("CDC_LAKE_TOOLS") / "bin/weed"
        self.command = [
            weed, "server", f"-dir={self.dir}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
            "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
            "-volume.max=100", "-s3", f"-s3.port={self.port}", f"-s3.config={self.dir}/s3.json",
            *(f"-{name}={port}" for name, port in named.items())]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.catalog = f"http://127.0.0.1:{named['s3.port.iceberg']}"
        self.up()
        master = f"127.0.0.1:{named['master.port']}.{named['master.port.grpc']}"
        subprocess.run(
            [weed, "shell", f"-master={master}"],
            input="s3.bucket.create -name files\n"
                  "s3tables.bucket -create -name lake -account 000000000000\n",
            text=True, check=True, capture_output=True, timeout=PATIENCE)


class ReferenceCatalog(Daemon):
    """See tests/lake/Catalog.java.  Its tables are in a directory that the server can write to."""

    def __init__(self) -> None:
        super().__init__("catalog")
        self.dir.chmod(0o755)
        jars = f"{SCRIPTS.parent}/build/iceberg/jars/*"
        subprocess.run(["javac", "--release", "25", "-nowarn", "-cp", jars, "-d", self.dir,
                        SOURCES / "Catalog.java"], check=True)
        self.command = ["sh", "-c", 'umask 0; exec "$@"', "-", "java", "-Xmx512m",
                        "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                        "--enable-native-access=ALL-UNNAMED",
                        "-cp", f"{self.dir}:{jars}", "Catalog", str(self.port), self.dir]
        self.catalog = f"http://127.0.0.1:{self.port}"
        self.up()


class Directory:
    """Its JSONL can be read without the lake's tools."""

    def __init__(self) -> None:
        self.path = scratch_directory("files")
        self.path.chmod(0o777)
        self.url = f"file://{self.path}"

    def close(self) -> None:
        shutil.rmtree(self.path)

    def names(self) -> list[str]:
        return sorted(str(each.relative_to(self.path)) for each in self.path.rglob("*")
                      if each.is_file())

    def files(self, directory: str) -> list[list[Any]]:
        """The rows of each, in order."""
        paths = sorted((self.path / directory).glob("*"))
        if all(path.suffix == ".jsonl" for path in paths):
            return [[json.loads(line) for line in path.read_bytes().splitlines()] for path in paths]
        return list(ask_reader("files", None, str(self.path / directory)))


class Bucket:
    secrets = SECRETS

    def __init__(self, store: SeaweedFS, bucket: str = "files") -> None:
        self.daemon = store
        self.root = f"{bucket}/dt={secrets.token_hex(4)}"
        self.url = f"s3://{self.root}?endpoint={store.endpoint}"
        self._s3 = {"access_key": KEY_ID, "secret_key": KEY, "region": "us-east-1",
                    "endpoint_override": store.endpoint}

    def names(self) -> list[str]:
        return list(ask_reader("names", self._s3, self.root))

    def files(self, directory: str) -> list[list[Any]]:
        return list(ask_reader("files", self._s3, f"{self.root}/{directory}"))


class Iceberg:
    """A new namespace, which its pipelines write to."""

    def __init__(self, server: SeaweedFS | ReferenceCatalog) -> None:
        self.daemon = server
        self.namespace = f"n{secrets.token_hex(4)}"
        self.options = {"destination_schema": self.namespace}
        self.url = f"iceberg+{server.catalog}"
        self._catalog = {"uri": server.catalog}
        if isinstance(server, SeaweedFS):
            self.secrets = SECRETS
            self.url += f"?warehouse=s3://lake/&prefix=lake&endpoint={server.endpoint}"
            self._catalog |= {"warehouse": "s3://lake/", "prefix": "lake", "s3.region": "us-east-1",
                              "s3.endpoint": server.endpoint, "s3.access-key-id": KEY_ID,
                              "s3.secret-access-key": KEY}

    def pyiceberg(self, function: str, table: str, *arguments: object, **named: object) -> Any:
        return ask_reader(function, self._catalog, (self.namespace, table), *arguments, **named)

    def java_rows(self, table: str) -> list[dict[str, Any]]:
        return list(json.loads(_get(
            f"{self.daemon.catalog}/rows/{self.namespace}/{urllib.parse.quote(table)}")))

    def fault(self, kind: str, table: str) -> Path:
        return self.daemon.dir / f"{kind}.{self.namespace}.{table}"

    def await_held(self, table: str) -> Path:
        wait_until("a commit is held", self.fault("held", table).exists)
        return self.fault("held", table)
