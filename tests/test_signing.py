"""Signature Version 4, against the examples that AWS publishes, and as a catalog receives it."""

import json
import ssl
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import certificates
from copies import trouble
from harness.lake import KEY, KEY_ID, SECRETS, SOURCES
from harness.pipeline import Pipeline
from harness.system import run, scratch_directory

pytestmark = pytest.mark.embedded_broker

OF_S3 = ["AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "s3",
         "20130524T000000Z"]
OF_OTHERS = ["AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"]


def s3(method, path, query, body, *headers):
    return [*OF_S3, method, path, query, body, "x-amz-date:20130524T000000Z", *headers,
            f"x-amz-content-sha256:{sha256(body.encode()).hexdigest()}",
            "host:examplebucket.s3.amazonaws.com"]


def other(service, method, query, *headers):
    return [*OF_OTHERS, service, "20150830T123600Z", method, "/", query, "",
            "x-amz-date:20150830T123600Z", *headers]


# From the S3 API reference, the AWS general reference, and the Signature Version 4 test suite.
EXAMPLES = {
    "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41":
        s3("GET", "/test.txt", "", "", "range:bytes=0-9"),
    "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd":
        s3("PUT", "/test%24file.text", "", "Welcome to Amazon S3.",
           "date:Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class:REDUCED_REDUNDANCY"),
    "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7":
        s3("GET", "/", "max-keys=2&prefix=J", ""),
    "5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7":
        other("iam", "GET", "Action=ListUsers&Version=2010-05-08", "host:iam.amazonaws.com",
              "content-type:application/x-www-form-urlencoded; charset=utf-8"),
    "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31":
        other("service", "GET", "", "host:example.amazonaws.com"),
    "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b":
        other("service", "POST", "", "host:example.amazonaws.com"),
}


def test_published_examples():
    program, source = scratch_directory("sign") / "sign", SOURCES.parents[1] / "src"
    run("gcc", "-D_GNU_SOURCE", f"-I{source}", "-o", program, SOURCES / "sign.c",
        *(source / f"shipper/{name}.c" for name in ["store/sigv4", "text", "support"]), "-lcrypto")
    for signature, arguments in EXAMPLES.items():
        assert run(program, *arguments).endswith(f", Signature={signature}\n")


@pytest.mark.lake
def test_a_catalog_must_prove_its_name_and_gets_what_botocore_would_sign(db, tmp_path):
    """The prefix of S3 Tables is an escaped ARN, which is escaped once more for the signature."""
    class Catalog(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append((self.command, self.path, self.headers, body))
            answer = json.dumps({"overrides": {"prefix": "arn%3Aaws%3As3tables%3A%3Abucket%2Fb"},
                                 "error": {"type": "Missing", "message": "that will do"}}).encode()
            self.send_response(404 if "/tables" in self.path else 200)
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_POST = do_GET

    seen = []
    with HTTPServer(("127.0.0.1", 0), Catalog) as server:
        certificates.create(tmp_path)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "server.pem")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}"
        pipeline = Pipeline(db, SimpleNamespace(
            url=f"iceberg+{address}/iceberg?warehouse=arn:aws:s3tables::bucket/b"
                "&signing_name=s3tables&region=eu-west-1&location=s3://b/tables/",
            secrets={**SECRETS, "s3.session_token": "session"}), "crates")
        trouble(pipeline, "certificate")
        assert not seen
        pipeline.call("set_option", "destination.ca.pem", (tmp_path / "authority.crt").read_text())
        trouble(pipeline, "that will do")
        server.shutdown()

    signer = SigV4Auth(Credentials(KEY_ID, KEY), "s3tables", "eu-west-1")
    created = next(json.loads(body) for method, _, _, body in seen if method == "POST")
    assert created["location"] == f"s3://b/tables/cdc_destination/{created['name']}"
    for method, path, headers, body in seen:
        names = "content-type;host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
        request = AWSRequest(method, address + path, {name: headers[name]
                                                      for name in names.split(";")})
        request.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert headers["x-amz-content-sha256"] == sha256(body).hexdigest()
        assert headers["authorization"].endswith(
            f"SignedHeaders={names}, Signature={signer.signature(text, request)}")
