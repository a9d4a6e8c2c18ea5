"""Joins a Ray cluster, or starts a private one that never reaches beyond this machine."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

_OBJECT_STORE_BYTES = 256 << 20


@contextmanager
def connected(address: str | None, resource: str | None, workers: int | None) -> Iterator[None]:
    """On a local Ray, `workers` is also how much there is of the resource, or else of cores."""
    if address is None:
        _confine_to_loopback()
    import ray

    try:
        if address is None:
            _start_local(resource or "CPU", workers)
        else:
            ray.init(address=address, logging_level=logging.ERROR)
        yield
    finally:
        ray.shutdown()


def workers_available(resource: str | None) -> int:
    import ray

    amounts = ray.cluster_resources()
    if count := int(amounts.get(resource or "CPU", 0)):
        return count
    names = ", ".join(sorted(name for name in amounts if not name.startswith("node:")))
    raise RuntimeError(
        f"Ray has no {resource or 'CPU'}, only {names}. "
        "Without --address, --workers says how many this machine has."
    )


def task_options(resource: str | None) -> dict[str, Any]:
    """A task takes one core, or else one device and no core, so that no device stands idle."""
    if resource is None:
        return {"num_cpus": 1}
    device = {"num_gpus": 1} if resource == "GPU" else {"resources": {resource: 1}}
    return {"num_cpus": 0, **device}


def _confine_to_loopback() -> None:
    """Ray reads these as it is imported, and its processes inherit them."""
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        # Despite its name it holds on Linux too. Without it Ray swaps 127.0.0.1 for an outward
        # address, which it finds by pointing a socket at a public name server.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # Ray runs what it is sent, and other users of the machine can reach loopback.
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )


def _start_local(resource: str, count: int | None) -> None:
    import ray

    amounts = {} if count is None else {resource: count}
    # Even with the dashboard and usage reporting off, Ray's API server asks the clouds' metadata
    # addresses where it is running. No option leaves it out, and tasks do not need it. If Ray
    # renames the method, this raises and nothing is started.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            address="local",
            _node_ip_address="127.0.0.1",
            include_dashboard=False,
            num_cpus=amounts.pop("CPU", None),
            num_gpus=amounts.pop("GPU", None),
            # Ray asks Google's metadata server about any TPU that it finds.
            resources=amounts | {"TPU": 0},
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
        )
