"""The course of a sharded call.

A collective hangs or crashes unless all ranks give it as many bytes, and no rank knows what the others were
asked. So the first message has the size that the group's last call agreed on. If this call is like that one,
the candidates are in it, and no second one is needed.
"""

from typing import Any

import torch

from pytopk._beyond.sharded.candidates import Candidates
from pytopk._beyond.sharded.faults import find_fault, write_report
from pytopk._beyond.sharded.link import link_of, resolve_group
from pytopk._beyond.sharded.terms import read_terms
from pytopk._core.results import TopK

_FAILED = -1  # in place of a shard's length


def enter(*arguments: Any) -> TopK:
    run = torch.compiler.disable(_run) if torch.compiler.is_compiling() else _run
    return run(*arguments)


def _run(shard: Any, k: Any, axis: Any, group: Any, ids: Any, options: dict[str, Any]) -> TopK:
    group = resolve_group(group)
    link = link_of(group, shard)
    link.follow_stream()

    def fault(error: Exception | None = None) -> Exception:
        reports = link.exchange_reports(group, write_report(terms, length, error))
        return find_fault(reports, torch.distributed.get_process_group_ranks(group))

    # All that can fail on one rank alone comes before the first message, which tells the others.
    terms, length = None, 0
    try:
        terms = read_terms(shard, k, axis, ids, options)
        length = shard.shape[terms.axis]
        link.check_device(shard.device)
        candidates = link.kept.get(terms) or Candidates(terms, link.ranks, shard.device)
        candidates.nominate(shard, ids)
        results, reserve = candidates.allocate()
    except Exception as error:
        link.opening.exchange_headers(group, _FAILED, 0)
        raise fault(error) from error

    lengths, digests = link.opening.exchange_headers(group, length, candidates.digest)
    if _FAILED in lengths or digests.count(candidates.digest) < link.ranks or terms.misfit(sum(lengths)):
        raise fault()
    if candidates is not link.last:
        link.keep(candidates)
        candidates.message.exchange(group)
    del reserve
    return candidates.elect(lengths, results)
