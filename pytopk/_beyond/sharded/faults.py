"""One error for all ranks, from a report of each."""

import json
from typing import NamedTuple

import torch
from numpy.exceptions import AxisError

from pytopk._beyond.sharded.terms import Terms

# An error travels as the first of these that it is.
_ERRORS = (AxisError, ValueError, TypeError, MemoryError, torch.cuda.OutOfMemoryError, RuntimeError)


class _Report(NamedTuple):
    terms: Terms | None  # unless the arguments were bad
    length: int
    error_type: type[Exception] | None
    cause: str


def write_report(terms: Terms | None, length: int, error: Exception | None) -> bytes:
    """The cause comes last, so that it may be cut short."""
    number, cause = None, ""
    if error is not None:
        number = next((number for number, known in enumerate(_ERRORS) if isinstance(error, known)), -1)
        cause = str(error) if isinstance(error, _ERRORS) and str(error) else repr(error)
    return f"{json.dumps([terms, length, number])}\n{cause}".encode(errors="replace")


def _read_report(report: bytes) -> _Report:
    facts, _, cause = report.decode(errors="ignore").partition("\n")
    terms, length, number = json.loads(facts)
    return _Report(terms and Terms(*terms), length, None if number is None else _ERRORS[number], cause)


def find_fault(written: list[bytes], global_ranks: list[int]) -> Exception:
    """Wrong arguments go before other failures, since a wrong k may be why memory ran out."""
    reports = [_read_report(report) for report in written]

    def name(rank: int) -> str:
        return f"rank {rank}" + ("" if global_ranks[rank] == rank else f" (global rank {global_ranks[rank]})")

    agreed = [report.terms for report in reports if report.terms is not None]
    if len(agreed) == len(reports):
        for rank, terms in enumerate(agreed):
            for field, own, first in zip(Terms._fields, terms, agreed[0], strict=True):
                if own != first:
                    message = f"{name(rank)} has {field}={own!r}, but {name(0)} has {field}={first!r}"
                    return (TypeError if field == "dtype" else ValueError)(message)
        if misfit := agreed[0].misfit(sum(report.length for report in reports)):
            return ValueError(misfit)
    return next(
        report.error_type(f"{name(rank)}: {report.cause}")
        for rank, report in sorted(enumerate(reports), key=lambda entry: entry[1].terms is not None)
        if report.error_type is not None
    )
