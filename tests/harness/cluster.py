"""Three real Kafka nodes on loopback."""

from concurrent.futures import ThreadPoolExecutor

from .broker import Broker, Kafka
from .system import free_port, scratch_directory

NODES = 3


class Cluster(Broker):
    """A node's id is its index.  Every topic is on all of them, and two must store a message."""

    def __init__(self) -> None:
        clients = [free_port() for _ in range(NODES)]
        controllers = [free_port() for _ in range(NODES)]
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in enumerate(controllers))
        directories = [scratch_directory("kafka") for _ in range(NODES)]
        for node, directory in enumerate(directories):
            (directory / "port").write_text(str(clients[node]))
            (directory / "extra.properties").write_text(f"""
                node.id={node}
                listeners=PLAINTEXT://127.0.0.1:{clients[node]},\\
                    CONTROLLER://127.0.0.1:{controllers[node]}
                controller.quorum.voters={voters}
                default.replication.factor={NODES}
                min.insync.replicas=2
                transaction.state.log.replication.factor={NODES}
                transaction.state.log.min.isr=2
                replica.lag.time.max.ms=5000
                """)
        # None is ready until most are.
        with ThreadPoolExecutor() as pool:
            self.nodes = list(pool.map(Kafka, directories))
        self.address = ",".join(node.address for node in self.nodes)

    def down(self) -> None:
        for node in self.nodes:
            node.down()

    def up(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Kafka.up, self.nodes))

    def close(self) -> None:
        self.down()
