"""Makes training give the same bits in the learner process and in a user's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController


@contextmanager
def reproducibly() -> Iterator[None]:
    """One thread, since sums depend on how they are split. No denormals, which are very slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with _pools().limit(limits=1, user_api="blas"), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
