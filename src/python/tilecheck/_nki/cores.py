"""The two cores of a launch, which meet at `core_barrier` and `sendrecv`.

Each is traced in a thread of its own, and only one runs at a time: it goes on until it must wait
for the other. So the trace is an order in which the hardware could run them.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from tilecheck._nki import rules
from tilecheck._nki.chips import Version
from tilecheck._nki.errors import Invalid, Stop, not_modelled
from tilecheck._nki.instruction import shaped
from tilecheck._nki.tensor import as_shape, tile
from tilecheck._nki.trace import Launch, Trace, current
from tilecheck._nki.view import View


class Link:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._turns = [threading.Semaphore(0) for _ in range(2)]
        # For each core, whether it can go on. None once it has ended.
        self._is_ready: list[Callable[[], bool] | None] = [lambda: True] * 2
        self._failure: BaseException | None = None
        self.barriers = [0, 0]
        # What has been sent to each core through each pipe.
        self.sent: dict[tuple[int, object], deque[View]] = defaultdict(deque)

    def run(self, launches: Sequence[Launch], program: Callable[[], object]) -> object:
        results: list[object] = [None, None]

        def run_core(core: int) -> None:
            self._turns[core].acquire()
            trace = self._trace
            trace.core, trace.phase, trace.launch = core, first_phase, launches[core]
            try:
                results[core] = None if self._failure else program()
            except BaseException as error:
                self._failure = self._failure or error
            last_phases.append(trace.phase)
            self._is_ready[core] = None
            self._turns[1 - core].release()

        first_phase, last_phases = self._trace.phase, list[int]()
        second = threading.Thread(target=run_core, args=(1,), daemon=True)
        second.start()
        self._turns[0].release()
        run_core(0)
        second.join()
        self._trace.phase = max(last_phases)
        if self._failure:
            raise self._failure
        return results[0]

    def wait_until(self, is_ready: Callable[[], bool], what: str) -> bool:
        """False for a deadlock, after which the core goes on alone."""
        trace = self._trace
        core, state = trace.core, (trace.core, trace.phase, trace.launch)
        other = self._is_ready[1 - core]
        if not is_ready() and other and other():
            self._is_ready[core] = is_ready
            self._turns[1 - core].release()
            self._turns[core].acquire()
            self._is_ready[core] = lambda: True
            trace.core, trace.phase, trace.launch = state
            if self._failure:
                raise Stop("the other core has stopped")
        trace.phase += 1
        if not is_ready() and all(it.kind != "deadlock" for it in trace.remarks.values()):
            state_of_other = "waits elsewhere" if self._is_ready[1 - core] else "has ended"
            message = f"core {core} waits at this {what}, and core {1 - core} {state_of_other}"
            trace.remark("deadlock", "between_cores", message)
        return is_ready()


def _link(what: str) -> Link | None:
    rules.needs(Version.gen3, what)
    launch = current().launch
    if launch and not launch.link and launch.shape not in ((), (1,)):
        raise not_modelled(f"{what} on a grid of {launch.shape}", "it joins two cores")
    return launch.link if launch else None


def core_barrier(data: object, cores: Any = (0, 1), engine: object = None, name: str = "") -> None:
    core, link = current().core, _link("core_barrier")
    if link and len(as_shape(cores)) > 1:
        link.barriers[core] += 1
        link.wait_until(lambda: link.barriers[1 - core] >= link.barriers[core], "core_barrier")


def sendrecv(
    src: object,
    dst: object,
    send_to_rank: int,
    recv_from_rank: int,
    pipe_id: int,
    dma_engine: object = None,
    name: str = "",
    use_gpsimd_dma: bool = False,
) -> None:
    trace, link, source, target = current(), _link("sendrecv"), tile(src), tile(dst)
    if not {send_to_rank, recv_from_rank} <= ({0, 1} if link else {0}):
        raise Invalid("a rank is a program's id, and there is no such program; give --grid 2")
    if "psum" in (source.buffer.space, target.buffer.space):
        raise Invalid("sendrecv goes from SBUF to SBUF")
    rules.same_dtype(target, source)
    message = trace.staged(source)
    if link:
        link.sent[send_to_rank, pipe_id].append(message)
        inbox = link.sent[trace.core, pipe_id]
        if not link.wait_until(lambda: bool(inbox), "sendrecv"):
            return
        message = inbox.popleft()
    if message.size != target.size or message.shape[0] != target.shape[0]:
        raise Invalid(
            f"a tile of shape {message.shape} was sent, and dst has the shape {target.shape}"
        )
    trace.emit("copy", target, shaped(message, target.shape), engine="dma")


CALLS = [core_barrier, sendrecv]
