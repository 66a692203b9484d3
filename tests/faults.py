"""Ways to end a part of a running pipeline.  Each returns once that part is back."""

import os
import signal

from harness.system import wait_until


def _terminate(server, role):
    backend_type = f"cdc_decoder {role}"
    old = wait_until(f"the {role} runs", lambda: server.pids(backend_type))
    server.admin.sql("SELECT pg_terminate_backend(unnest(%s::int[]))", old)
    wait_until(f"a new {role} runs", lambda: set(server.pids(backend_type)) - set(old))


def terminate_worker(pipeline):
    _terminate(pipeline.db.server, "worker")


def terminate_controller(pipeline):
    _terminate(pipeline.db.server, "controller")


def terminate_launcher(pipeline):
    _terminate(pipeline.db.server, "launcher")


def kill_worker(pipeline):
    """The worker is attached to shared memory, so the whole server goes through recovery."""
    def starts():
        return pipeline.db.server.log().count("ready to accept connections")

    before = starts()
    os.kill(pipeline.worker_pid(), signal.SIGKILL)
    wait_until("the server has recovered", lambda: starts() > before)


def kill_shipper(pipeline, signo=signal.SIGKILL):
    old = pipeline.shipper_pid()
    os.kill(old, signo)
    wait_until("a new shipper runs", lambda: pipeline.shipper_pid() != old)


def kill_broker(pipeline):
    pipeline.broker.down()
    pipeline.broker.up()


def restart_server(pipeline):
    pipeline.db.server.restart("fast")


def crash_server(pipeline):
    pipeline.db.server.restart("immediate")


ALL = [terminate_worker, terminate_controller, terminate_launcher, kill_worker, kill_shipper,
       kill_broker, restart_server, crash_server]
