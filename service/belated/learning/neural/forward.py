"""The networks of `models/networks.py` in torch, for training."""

import torch
from torch import Tensor


def shared(weights: list[Tensor], rows: Tensor, heads: Tensor) -> Tensor:
    *hidden, common, own = weights
    for layer in hidden:
        rows = torch.relu(rows @ layer)
    output = (common + own.index_select(0, heads)).squeeze(2)
    return (rows * output[:, :-1]).sum(dim=1) + output[:, -1]


def paper(weights: list[Tensor], rows: Tensor, heads: Tensor) -> Tensor:
    *hidden, output, first = weights
    if len(first) > len(rows):
        present, heads = torch.unique(heads, return_inverse=True)
        first = first[present]
    # Rows are stacked by head, so that one batched product stands for the disjoint encoding.
    counts = torch.nn.functional.one_hot(heads, len(first)).cumsum(dim=0)
    places = heads, counts.gather(1, heads[:, None])[:, 0] - 1
    stacked = rows.new_zeros(len(first), int(counts.max()), rows.shape[1]).index_put(places, rows)
    values = torch.relu(torch.bmm(stacked, first)[places])
    for layer in hidden:
        values = torch.relu(values @ layer)
    return len(output) ** 0.5 * (values @ output).squeeze(1)
