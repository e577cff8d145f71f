"""What is sent, and what is kept between calls."""

import gc
import weakref
from unittest import mock

from support.data import make

import pytopk
from sharded.calls import (
    among,
    tensor,
)


def record_messages(rank, calls):
    """The bytes that this rank gives to each collective of each call."""
    from pytopk._beyond.sharded import message

    group, sizes = rank.dist.new_group(), []
    for n, k in calls:
        with mock.patch.object(message, "_all_gather", wraps=message._all_gather) as gather:
            pytopk.sharded_topk(tensor(rank, make((4, n))), k, group=group)
        sizes.append([call.args[1].nbytes for call in gather.call_args_list])
    return sizes


@among("gloo", "nccl")
def test_a_repeated_call_sends_one_message_of_k_candidates(world):
    five, six = (16 + 4 * k * (4 + 8) for k in (5, 6))
    for sizes in world.run(record_messages, [(100, 5), (100, 5), (9000, 5), (100, 6), (100, 6), (100, 5)]):
        assert sizes == [[16, five], [five], [five], [five, six], [six], [six, five]]


def select_many_ks(rank, ks):
    from pytopk._beyond.sharded.link import link_of

    shard = tensor(rank, make((100, 1000)))
    for k in ks:
        pytopk.sharded_topk(shard, k)
    return [each.message.received.nbytes for each in link_of(rank.dist.group.WORLD, None).kept.values()]


@among("gloo")
def test_the_kept_buffers_are_bounded(world):
    for sizes in world.run(select_many_ks, [300, 301, 302, 303, 1000]):
        assert 0 < sum(sizes) <= 4 << 20


def outlives_its_group(rank):
    from pytopk._beyond.sharded.link import link_of

    group = rank.dist.new_group()
    pytopk.sharded_topk(tensor(rank, make(9)), 2, group=group)
    link = weakref.ref(link_of(group, None))
    rank.dist.barrier()
    rank.dist.destroy_process_group(group)
    del group
    gc.collect()
    return link() is not None


@among("gloo")
def test_buffers_go_with_their_group(world):
    assert not any(world.run(outlives_its_group))
