"""What a Ray worker does: runs one shard on its own device, and hands back the folder."""

import hashlib
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tilecheck._command import find_command

# A killed worker cleans up nothing, but its end of our standard input closes. $0 is the folder.
_ENDS_WITH_THE_WORKER = """
exec 3<&0 </dev/null
(read _ <&3 || { kill -s KILL $$; rm -rf "$0"; }) &
exec "$@" 3<&-
"""
_SECONDS_TO_FREE_A_DEVICE = 60
_ERROR_LINES = 8


class Check(NamedTuple):
    """What all shards have in common."""

    words: list[str]
    known: bytes | None
    resource: str | None
    device_variable: str


class Finished(NamedTuple):
    status: int
    files: dict[str, bytes]


class Unfinished(NamedTuple):
    reason: str


def run_shard(check: Check, shard: str, saved: dict[str, bytes]) -> Finished | Unfinished:
    """`saved` are the files of earlier failures, which it replays first."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tilecheck-")))
        out = scratch / "out"
        (out / ".campaign").mkdir(parents=True)
        for name, content in saved.items():
            (out / name).write_bytes(content)
        command = [find_command(), "check", *check.words, "--shard", shard, "--out", str(out)]
        if check.known is not None:
            (scratch / "known.json").write_bytes(check.known)
            command += ["--known", str(scratch / "known.json")]
        environment, claims = dict(os.environ), []
        if check.resource is not None:
            device, claim = stack.enter_context(_own_device(check.resource))
            environment[check.device_variable] = device
            claims.append(claim)
            _keep_kernel_caches_apart(environment, device)
        status = _run(command, scratch, environment, claims)
        if not _ran_to_its_end(status, (scratch / "stdout").read_bytes()):
            ending = f"got signal {-status}" if status < 0 else f"stopped with status {status}"
            said = (scratch / "stderr").read_text(errors="replace").splitlines()[-_ERROR_LINES:]
            return Unfinished("\n  ".join([f"the check {ending} on {socket.gethostname()}", *said]))
        files = {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}
        for name in saved:
            # The merge has the earlier runs' records already.
            if name.startswith(".campaign/") and files.get(name) == saved[name]:
                del files[name]
        return Finished(status, files)


def _run(command: list[str], scratch: Path, environment: dict[str, str], claims: list[int]) -> int:
    with (
        (scratch / "stdout").open("wb") as stdout,
        (scratch / "stderr").open("wb") as stderr,
        subprocess.Popen(
            ["/bin/sh", "-c", _ENDS_WITH_THE_WORKER, scratch, *command, "--json"],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            pass_fds=claims,
            # Ray may kill the worker's process group, and the folder's cleaner must outlast that.
            start_new_session=True,
        ) as child,
    ):
        status = child.wait()
        assert child.stdin is not None
        child.stdin.write(b"\n")
    return status


def _ran_to_its_end(status: int, printed: bytes) -> bool:
    if status < 0 or not printed:
        return False
    report = json.loads(printed)
    # Status 3 also means that the folder could not be written. Whether set-up errors leave too
    # little to go by is for the merge to say, as it sees all the cases.
    no_case_ran = report["refused"] + sum(report["setup_errors"].values()) == report["cases"]
    return bool(report["finished"] and (status != 3 or no_case_ran))


@contextmanager
def _own_device(resource: str) -> Iterator[tuple[str, int]]:
    """A device's id, and a descriptor that holds it against the node's other workers.

    Ray numbers only the accelerators that it knows, and it hands a lost worker's on at once. The
    backend inherits the descriptor, so the device is free only when that has ended too.
    """
    import ray

    context = ray.get_runtime_context()
    node = context.get_node_id()
    devices = context.get_accelerator_ids().get(resource)
    if not devices:
        (resources,) = (entry["Resources"] for entry in ray.nodes() if entry["NodeID"] == node)
        devices = list(map(str, range(int(resources[resource]))))
    give_up = time.monotonic() + _SECONDS_TO_FREE_A_DEVICE
    with socket.socket(socket.AF_UNIX) as claim:
        while time.monotonic() < give_up:
            for device in devices:
                # An abstract name needs no file, and is free again once its holders have died.
                name = hashlib.sha256(f"{node} {resource} {device}".encode()).hexdigest()
                try:
                    claim.bind(f"\0tilecheck-{name}")
                except OSError:
                    continue
                yield device, claim.fileno()
                return
            time.sleep(0.2)
    raise RuntimeError(f"an earlier shard's processes still hold the {resource} device")


def _keep_kernel_caches_apart(environment: dict[str, str], device: str) -> None:
    """Processes of TT-NN that run side by side must not compile into one folder."""
    if "TT_VISIBLE_DEVICES" in environment:
        shared = environment.get("TT_METAL_CACHE") or Path.home() / ".cache/tilecheck"
        environment["TT_METAL_CACHE"] = os.path.join(shared, f"device{device}")
