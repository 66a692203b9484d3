"""The same envelopes, in JetStream."""

import base64
import binascii
import json
import os
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import certificates
import crates
from copies import each, failure, trouble
from harness.nats import Nats
from harness.pipeline import Pipeline
from harness.system import scratch_directory, wait_until

pytestmark = pytest.mark.embedded_broker


@pytest.fixture
def nats():
    with closing(Nats()) as nats:
        yield nats


def test_messages_are_those_that_kafka_gets(db, broker, nats):
    def essence(pipeline):
        return sorted({(r.id, r.key_text, json.dumps(r.value and [
            r.value["op"], r.value["before"], r.value["after"], r.value["source"]["lsn"]]))
            for r in pipeline.records("crates")})

    pipelines = [Pipeline(db, place, "crates", backfill=False, topic_prefix=prefix)
                 for prefix in [f"p{nats.port}"] for place in [broker, nats]]
    for pipeline in pipelines:
        pipeline.topic = lambda table: f"p{nats.port}.public.{table}"
    each(db, "INSERT INTO crates VALUES (1, 1, 'é'), (2, 2, NULL)", "UPDATE crates SET qty = 5",
         "UPDATE crates SET id = 3 WHERE id = 1", "DELETE FROM crates", "TRUNCATE crates")
    assert essence(pipelines[0]) == essence(pipelines[1]) and len(essence(pipelines[1])) == 12
    assert all(db.column("SELECT ok FROM cdc.check(%s)", pipelines[1].name))


def test_stream_drops_what_comes_again_after_a_crash(db, nats):
    pipeline = Pipeline(db, nats, "crates", backfill=False)
    crates.insert(db, [1])
    pipeline.wait()
    crates.insert(db, [2])
    pipeline.wait()
    db.server.restart("immediate")
    assert [record.key["id"] for record in pipeline.records("crates")] == [1, 2]
    assert pipeline.status().events > 0, "nothing came again"


def test_full_stream_keeps_the_order_of_a_key(db, nats):
    stream = {"name": "mine", "subjects": ["shop.public.>"], "discard": "new"}
    nats.request("STREAM.CREATE.mine", max_bytes=3000, **stream)
    pipeline = Pipeline(db, nats, "crates", backfill=False, schemas=False, topic_prefix="shop")
    db.sql("INSERT INTO crates VALUES (1, 1, repeat('x', 2900)); UPDATE crates SET note = ''")
    trouble(pipeline, "maximum bytes exceeded")
    nats.request("STREAM.UPDATE.mine", max_bytes=-1, **stream)
    pipeline.wait()
    assert [record.value["op"] for record in nats.read("shop.public.crates")] == ["c", "u"]


def test_outage_shows_and_loses_nothing(db, nats):
    pipeline = Pipeline(db, nats, "crates")
    pipeline.wait()
    nats.down()
    trouble(pipeline, "cannot connect to NATS")
    crates.insert(db, [1])
    nats.up()
    assert crates.delivered(pipeline) == {1}


def test_message_beyond_the_limit_fails_or_becomes_a_dead_letter(db, nats):
    pipeline = Pipeline(db, nats, "crates", backfill=False)
    db.sql("INSERT INTO crates VALUES (1, 1, ''), (2, 1, repeat('x', 1100000)), (3, 1, '')")
    assert 'with key {"id":2}' in failure(pipeline)
    pipeline.call("set_option", "on_error", "dead_letter")
    pipeline.call("resume")
    assert crates.delivered(pipeline) == {1, 3}
    assert len(nats.read(f"{pipeline.name}.dead_letter")) == 1


@pytest.mark.parametrize("rule, login, in_url", [
    ('user: ann, password: "s3cret"', {"user": "ann", "pass": "s3cret"}, "ann:wrong"),
    ('token: "s3cret"', {"auth_token": "s3cret"}, "wrong")], ids=["password", "token"])
def test_login(db, rule, login, in_url):
    with closing(Nats(f"authorization {{{rule}}}", **login)) as nats:
        nats.url = nats.url.replace("//", f"//{in_url}@")
        pipeline = Pipeline(db, nats, "crates")
        crates.insert(db, [1])
        trouble(pipeline, "Authorization Violation")
        assert "wrong" not in str([db.sql("TABLE cdc.pipelines"), db.sql("TABLE cdc.audit_log")])
        pipeline.call("set_secret", "destination.password", "s3cret")
        assert crates.delivered(pipeline) == {1}


def test_denied_subject_shows_in_the_status(db):
    with closing(Nats('authorization {users: [{user: ann, password: a,'
                      ' permissions: {publish: "$JS.>"}}]}')) as nats:
        nats.url = nats.url.replace("//", "//ann:a@")
        pipeline = Pipeline(db, nats, "crates")
        trouble(pipeline, "Permissions Violation")


class NKey:
    """A key of NATS' own authentication.  Its name begins with the letter of its kind."""

    def __init__(self, letter):
        secret = os.urandom(32)
        kind = (ord(letter) - ord("A")) << 3
        self.key = Ed25519PrivateKey.from_private_bytes(secret)
        self.name = self._spell(
            bytes([kind]) + self.key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw))
        self.seed = self._spell(bytes([18 << 3 | kind >> 5, (kind & 31) << 3]) + secret)

    @staticmethod
    def _spell(raw):
        checked = raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        return base64.b32encode(checked).decode().rstrip("=")

    def certify(self, subject, kind, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        signed = ".".join(part(json.dumps(each).encode()) for each in [
            {"typ": "JWT", "alg": "ed25519-nkey"},
            {"iss": self.name, "sub": subject.name,
             "nats": {"type": kind, "version": 2, **claims}}])
        return f"{signed}.{part(self.key.sign(signed.encode()))}"


def test_credentials(db):
    operator, system, account, user = map(NKey, "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = {**unlimited, **dict.fromkeys(["conn", "disk_storage", "streams", "consumer"], -1)}
    with closing(Nats(f"""
            operator: {operator.certify(operator, "operator")}
            system_account: {system.name}
            resolver: MEMORY
            resolver_preload {{
                {system.name}: {operator.certify(system, "account")}
                {account.name}: {operator.certify(account, "account", limits=limits)}
            }}""")) as nats:
        pipeline = Pipeline(db, nats, "crates", backfill=False)
        crates.insert(db, [1])
        trouble(pipeline, "Authorization Violation")
        pipeline.call("set_secret", "nats.credentials", "".join(
            f"-----BEGIN {name}-----\n{value}\n------END {name}------\n" for name, value in [
                ("NATS USER JWT", account.certify(user, "user", **unlimited)),
                ("USER NKEY SEED", user.seed)]))
        pipeline.wait()
        assert pipeline.status().events == 1


@pytest.mark.parametrize("name", ["server", "misnamed"])
def test_mutual_tls_verifies_the_server(db, name):
    def read(file):
        return (directory / file).read_text()

    directory = scratch_directory("tls")
    certificates.create(directory)
    with closing(Nats(f"""tls {{
            cert_file: "{directory}/{name}.crt", key_file: "{directory}/{name}.key",
            ca_file: "{directory}/authority.crt", verify: true}}""")) as nats:
        pipeline = Pipeline(db, nats, "crates", backfill=False, **{
            "destination.ca.pem": read("stranger.crt"),
            "destination.certificate.pem": read("client.crt")})
        pipeline.call("set_secret", "destination.key.pem", read("client.key"))
        crates.insert(db, [1])
        trouble(pipeline, "cannot connect")
        assert "certificate" in pipeline.status().last_error
        pipeline.call("set_option", "destination.ca.pem", read("authority.crt"))
        if name == "server":
            wait_until("it has delivered", lambda: pipeline.status().events == 1)
        else:
            trouble(pipeline, "mismatch")
