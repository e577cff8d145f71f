"""Arrays cut into chunks, and accumulators fed with them."""

import itertools
import pickle

import numpy as np

import pytopk


def cut(x, lengths, axis=-1):
    """Pairs of a chunk and its offset. A last chunk takes what the lengths leave."""
    starts = [0, *itertools.accumulate(lengths)]
    return list(zip(np.split(x, starts[1:], axis), starts, strict=True))


def shuffled(pieces, seed=0):
    return [pieces[number] for number in np.random.default_rng(seed).permutation(len(pieces))]


def fed(pieces, k, axis=-1, convert=lambda chunk: chunk, **order):
    accumulator = pytopk.Accumulator(k, axis, **order)
    for chunk, offset in pieces:
        accumulator.update(convert(chunk), offset)
    return accumulator


def accumulate(k, axis, order, offsets, workers, pickles=False, **chunks):
    """Deals the chunks to that many accumulators, and merges those."""
    pieces = list(zip(chunks.values(), offsets, strict=True))
    first, *others = (fed(pieces[worker::workers], k, axis, **order) for worker in range(workers))
    for other in others:
        first.merge(pickle.loads(pickle.dumps(other)) if pickles else other)
    return first.result()


def check_chunks(device, expected, pieces, k, axis=-1, *, routes=({},), workers=1, **order):
    __tracebackhide__ = True
    chunks = {f"chunk{number}": chunk for number, (chunk, _) in enumerate(pieces)}
    options = {"k": k, "axis": axis, "order": order, "offsets": [offset for _, offset in pieces]}
    device.check_call(accumulate, expected, routes, **options, workers=workers, **chunks)
