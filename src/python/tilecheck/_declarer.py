"""The process that holds the declarations of --ops, and TT-NN's, starts here."""

import os

from tilecheck._declared.declarer import Declarer
from tilecheck._protocol import answer_requests, private_output

if __name__ == "__main__":
    # Cases are small, and the backend has the other cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with private_output() as replies:
        answer_requests(Declarer().answer, replies)
