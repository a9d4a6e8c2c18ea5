"""`tilecheck-ray`: runs the shards of one `tilecheck check` as Ray tasks, and merges them."""

import math
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tilecheck._command import find_command
from tilecheck._ray_cluster import connected, task_options, workers_available
from tilecheck._ray_options import MOST_SHARDS, Options, read_options
from tilecheck._ray_shard import Finished, Unfinished, run_shard

_FINDING, _BAD_INPUT, _COULD_NOT_RUN = 1, 2, 3
_TRIES = 3
# What a lost worker or Ctrl-C can cost, against starting a backend more often.
_LONGEST_SHARD_SECONDS = 300
# Several each, so that a slow worker holds up little.
_SHARDS_FOR_EACH_WORKER = 4


def main(words: Sequence[str] | None = None) -> int:
    try:
        options = read_options(words)
        # Not an import: Ray must first be told to keep to this machine.
        if find_spec("ray") is None:
            _say("Ray is not installed: pip install 'tilecheck[ray]'")
            return _COULD_NOT_RUN
        try:
            kept = _KeptShards(options.out)
        except OSError as error:
            _say(f"--out: cannot write in {options.out}: {error.strerror}")
            return _BAD_INPUT
        complete = _run_on_ray(options, kept)
        status = kept.merge(options.merge_words)
        return status or (0 if complete else _COULD_NOT_RUN)
    except (OSError, RuntimeError) as error:
        _say(str(error))
    except KeyboardInterrupt:
        _say("interrupted")
    return _COULD_NOT_RUN


def _say(text: str) -> None:
    print(f"tilecheck-ray: {text}", file=sys.stderr, flush=True)


class _KeptShards:
    """The finished shards, on disk under --out until they are merged into it."""

    def __init__(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out = out
        self.folder = Path(tempfile.mkdtemp(prefix="shards-", dir=out.absolute()))

    def earlier_failures(self) -> dict[str, bytes]:
        """With the records, which say on which backend each was found."""
        cases = list(self.out.glob("*.json"))
        paths = [*cases, *self.out.glob(".campaign/*.json")] if cases else []
        return {str(p.relative_to(self.out)): p.read_bytes() for p in paths if p.is_file()}

    def add(self, number: int, shard: Finished) -> None:
        # Hidden from `shards-*/*` until it is whole.
        draft = self.folder / f".{number}"
        draft.mkdir()
        for name, content in shard.files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        draft.rename(self.folder / str(number))

    def merge(self, words: list[str]) -> int:
        status = _COULD_NOT_RUN
        if shards := sorted(self.folder.glob("[0-9]*"), key=lambda path: int(path.name)):
            words = [*map(str, shards), f"--out={self.out}", *words]
            status = subprocess.run([find_command(), "merge", *words], check=False).returncode
            if status not in (0, _FINDING):
                _say(f"the shards are kept in {shlex.quote(str(self.folder))}")
                return status if status > 0 else _COULD_NOT_RUN
        shutil.rmtree(self.folder)
        return status


def _run_on_ray(options: Options, kept: _KeptShards) -> bool:
    """Whether every shard was run. What has been kept is worth merging whatever goes wrong."""
    try:
        # Ray prints its notices on standard output, which is the merge's.
        with (
            redirect_stdout(sys.stderr),
            connected(options.address, options.check.resource, options.workers),
        ):
            # Ray's own handler would exit before the merge.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            available = workers_available(options.check.resource)
            return _Dealer(options, min(options.workers or available, available), kept).run()
    except KeyboardInterrupt:
        _say("interrupted; the shards that were still running are lost")
    except Exception as error:
        _say(str(error) or repr(error))
    return False


def split(seconds: float | None, shards: int | None, workers: int) -> tuple[int, float | None]:
    """The number of shards, and the seconds for each so that all of them take `seconds`."""
    if shards is None:
        each = _SHARDS_FOR_EACH_WORKER if seconds is None else seconds / _LONGEST_SHARD_SECONDS
        shards = workers * max(min(math.ceil(each), MOST_SHARDS // workers), 1)
    return shards, None if seconds is None else seconds / math.ceil(shards / workers)


class _Dealer:
    """Keeps each worker busy with one shard, and deals a shard again if it is lost."""

    def __init__(self, options: Options, workers: int, kept: _KeptShards) -> None:
        self.count, seconds = split(options.seconds, options.shards, workers)
        timing = [] if seconds is None else ["--time", f"{seconds:f}"]
        self.check = options.check._replace(words=options.check.words + timing)
        self.workers, self.kept = workers, kept
        self.waiting = deque(range(1, self.count + 1))
        self.tries: Counter[int] = Counter()
        self.done, self.has_given_up = 0, False
        _say(f"seed {options.seed} in {self.count} shards, {workers} at a time")

    def run(self) -> bool:
        import ray

        # Ray's own retries are silent, and would not cover the death of the command alone.
        task = ray.remote(run_shard).options(max_retries=0, **task_options(self.check.resource))
        running: dict[Any, int] = {}
        while True:
            while self.waiting and len(running) < self.workers and not self.has_given_up:
                number = self.waiting.popleft()
                saved = self.kept.earlier_failures() if number == 1 else {}
                running[task.remote(self.check, f"{number}/{self.count}", saved)] = number
            if not running:
                return self.done == self.count
            (ended,), _ = ray.wait(list(running))
            try:
                result = ray.get(ended)
            except ray.exceptions.RayTaskError as error:
                result = Unfinished(str(error.cause))
            except ray.exceptions.RayError as error:
                result = Unfinished(f"its worker was lost ({type(error).__name__})")
            self._take(running.pop(ended), result)

    def _take(self, number: int, result: Finished | Unfinished) -> None:
        title = f"shard {number}/{self.count}"
        if isinstance(result, Finished):
            self.kept.add(number, result)
            self.done += 1
            verdict = "has findings" if result.status == _FINDING else "is done"
            _say(f"{title} {verdict}; {self.count - self.done} to go")
            return
        self.tries[number] += 1
        # A broken node is free again at once, so it would use up every other shard's tries too.
        self.has_given_up |= self.tries[number] == _TRIES
        self.waiting.appendleft(number)
        _say(f"{title} is {'given up' if self.has_given_up else 'run again'}: {result.reason}")


if __name__ == "__main__":
    sys.exit(main())
