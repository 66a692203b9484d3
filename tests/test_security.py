"""TLS, mutual TLS and SASL, against a real Kafka with a listener for each."""

import json
from contextlib import closing

import pytest

import certificates
import crates
from harness.broker import Kafka
from harness.pipeline import Pipeline
from harness.system import free_port, run, scratch_directory, wait_until

pytestmark = pytest.mark.real_kafka

PASSWORD = "right-password"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "MISNAMED": "SSL", "SASL": "SASL_SSL"}


class SecureKafka(Kafka):
    """Its address is that of a plain listener, through which tests read."""

    def __init__(self):
        self.dir = scratch_directory("kafka")
        self.dir.chmod(0o755)
        certificates.create(self.dir)

        self.ports = {name: free_port() for name in ["PLAINTEXT", "CONTROLLER", *LISTENERS]}
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **LISTENERS}
        module = "org.apache.kafka.common.security"
        (self.dir / "port").write_text(str(self.ports["PLAINTEXT"]))
        (self.dir / "format.args").write_text("".join(
            f"--add-scram=SCRAM-SHA-{bits}=[name=ann,password={PASSWORD}]\n"
            for bits in [256, 512]))
        (self.dir / "extra.properties").write_text(f"""
            listeners={",".join(f"{name}://127.0.0.1:{p}" for name, p in self.ports.items())}
            listener.security.protocol.map={",".join(map(":".join, protocols.items()))}
            controller.quorum.voters=1@127.0.0.1:{self.ports["CONTROLLER"]}
            ssl.keystore.type=PEM
            ssl.keystore.location={self.dir}/server.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={self.dir}/authority.crt
            listener.name.mutual.ssl.client.auth=required
            listener.name.misnamed.ssl.keystore.location={self.dir}/misnamed.pem
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
            listener.name.sasl.plain.sasl.jaas.config=\\
                {module}.plain.PlainLoginModule required user_ann="{PASSWORD}";
            listener.name.sasl.scram-sha-256.sasl.jaas.config=\\
                {module}.scram.ScramLoginModule required;
            listener.name.sasl.scram-sha-512.sasl.jaas.config=\\
                {module}.scram.ScramLoginModule required;
            """)
        super().__init__(self.dir)

    def text(self, file):
        return (self.dir / file).read_text()


@pytest.fixture(scope="module")
def kafka():
    with closing(SecureKafka()) as kafka:
        yield kafka


@pytest.fixture
def connect(db, kafka):
    """Gives a pipeline that has a row to deliver through this listener."""
    def connect(listener, options=None, secrets=None):
        pipeline = Pipeline(db, kafka, "crates", backfill=False)
        url = f"kafka://127.0.0.1:{kafka.ports[listener]}"
        with db.connect() as session, session.transaction():
            session.execute("SELECT cdc.set_destination(%s, %s, false)", [pipeline.name, url])
            given = json.dumps({"kafka.ssl.ca.pem": kafka.text("authority.crt"), **(options or {})})
            session.execute("SELECT cdc.create_pipeline(%s, %s, %s)", [pipeline.name, url, given])
            for name, value in (secrets or {}).items():
                session.execute("SELECT cdc.set_secret(%s, %s, %s)", [pipeline.name, name, value])
        crates.insert(db, [1])
        return pipeline

    return connect


def assert_refused(pipeline, *words):
    wait_until(f"the status says {words}", lambda: all(
        word in (pipeline.status().last_error or "") for word in words), timeout=30)
    assert pipeline.status().events == 0


def checked(pipeline):
    return pipeline.db.sql("SELECT ok, detail, fix FROM cdc.check(%s) WHERE item ~ 'destination'",
                           pipeline.name)[0]


@pytest.mark.parametrize("trusted", ["stranger.crt", None], ids=["another", "the_systems"])
def test_certificate_must_come_from_a_trusted_authority(trusted, kafka, connect):
    pipeline = connect("TLS", {"kafka.security.protocol": "SSL",
                               "kafka.ssl.ca.pem": trusted and kafka.text(trusted)})
    assert_refused(pipeline, "cannot make a TLS connection", "certificate verify failed")
    pipeline.call("set_option", "kafka.ssl.ca.pem", kafka.text("authority.crt"))
    assert crates.delivered(pipeline) == {1}


def test_certificate_must_have_the_hosts_name(connect):
    pipeline = connect("MISNAMED")
    assert_refused(pipeline, "cannot make a TLS connection", "certificate verify failed")
    pipeline.call("set_option", "kafka.ssl.endpoint.identification.algorithm", "none")
    assert crates.delivered(pipeline) == {1}


def test_mutual_tls_needs_the_clients_certificate(kafka, connect):
    pipeline = connect("MUTUAL")
    assert_refused(pipeline, "cannot make a TLS connection")
    pipeline.call("set_secret", "kafka.ssl.key.pem", kafka.text("client.key"))
    pipeline.call("set_option", "kafka.ssl.certificate.pem", kafka.text("client.crt"))
    assert crates.delivered(pipeline) == {1}


def test_mutual_tls_from_files_with_a_locked_key(kafka, connect):
    locked = kafka.dir / "locked.key"
    locked.write_text(run("openssl", "pkey", "-in", kafka.dir / "client.key", "-aes256",
                          "-passout", f"pass:{PASSWORD}"))
    pipeline = connect("MUTUAL", {"kafka.ssl.ca.pem": None, "kafka.ssl.key.location": str(locked),
                                  "kafka.ssl.ca.location": f"{kafka.dir}/authority.crt",
                                  "kafka.ssl.certificate.location": f"{kafka.dir}/client.crt"})
    assert_refused(pipeline, "ssl.key.location")
    pipeline.call("set_secret", "kafka.ssl.key.password", PASSWORD)
    assert crates.delivered(pipeline) == {1}


@pytest.mark.parametrize("mechanism, delivery", [
    (None, "exactly_once"),
    # Kafka 4 refuses the SCRAM of Debian 12's librdkafka.
    pytest.param("scram-sha-256", "at_least_once", marks=pytest.mark.newest),
    pytest.param("SCRAM-SHA-512", "exactly_once", marks=pytest.mark.newest)])
def test_wrong_password_is_refused_and_a_new_one_takes_effect(mechanism, delivery, server, connect):
    pipeline = connect("SASL", {"kafka.sasl.username": "ann", "kafka.sasl.mechanism": mechanism,
                                "delivery": delivery}, {"kafka.sasl.password": "wrong-password"})
    assert_refused(pipeline, "cannot log in to Kafka")
    assert "kafka.sasl" in checked(pipeline).fix

    pipeline.call("set_secret", "kafka.sasl.password", PASSWORD)
    assert crates.delivered(pipeline) == {1}
    assert "over TLS, as ann" in checked(pipeline).detail
    assert "-password" not in server.log() + str(pipeline.db.sql("TABLE cdc.audit_log"))
