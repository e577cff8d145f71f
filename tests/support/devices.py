"""Runs one problem in every way that a device has, and compares each result bit for bit."""

import contextlib

import numpy as np
import pytest

import pytopk
from pytopk import _testing
from support import cuda
from support.data import bits
from support.layouts import POISON, poisoned
from support.oracle import array_mismatch, mismatch, stable_topk

# A route is a set of overrides for `_testing.forced`.
# Each of these comes with the counter that proves that its fallback ran.
FALLBACKS = [
    ({"strategy": "block", "fault": "too_few"}, "rescans"),
    ({"strategy": "block", "fault": "too_many"}, "tightenings"),
    ({"strategy": "columns", "fault": "too_few"}, "rescans"),
    ({"strategy": "columns", "fault": "too_many"}, "rescans"),
    ({"strategy": "grid", "fault": "too_few"}, "radix_selects"),
    ({"strategy": "grid", "fault": "too_many"}, "radix_selects"),
    ({"strategy": "radix"}, "radix_selects"),
]
ROUTES = [
    {},
    {"strategy": "lanes"},
    {"strategy": "warp"},
    {"strategy": "warp", "split": 8},
    {"strategy": "block", "split": 1},
    {"strategy": "block", "split": 4},
    {"strategy": "columns"},
    {"strategy": "grid"},
    {"strategy": "sort"},
    *(route for route, _ in FALLBACKS),
]
FAULTS = [{"fault": "too_few"}, {"fault": "too_many"}]
RAGGED_ROUTES = [{}, *FAULTS]
KTH_ROUTES = [*ROUTES, *FAULTS, *({"strategy": "bracket", **route} for route in RAGGED_ROUTES)]

CPU_ROUTES = [
    *({"instruction_set": name} for name in _testing.INSTRUCTION_SETS),
    *({"instruction_set": name, "all_cpu_threads": True, "threads": 3} for name in _testing.INSTRUCTION_SETS),
    *FAULTS,
    {"fault": "too_few", "all_cpu_threads": True, "threads": 2},
    {"fault": "too_many", "all_cpu_threads": True, "threads": 7},
]
# Starting threads is most of a small call's time, and the family's tests make many.
FAMILY_CPU_ROUTES = [
    *({"instruction_set": name} for name in _testing.INSTRUCTION_SETS),
    {"all_cpu_threads": True, "threads": 3},
    {"fault": "too_few"},
    {"fault": "too_many", "all_cpu_threads": True, "threads": 2},
]


@contextlib.contextmanager
def using_threads(count):
    previous = pytopk.get_num_threads()
    pytopk.set_num_threads(count)
    try:
        yield
    finally:
        pytopk.set_num_threads(previous)


def most_for_lanes(dtype):
    """The greatest k that the lanes strategy takes."""
    return min(16, 32 // dtype.itemsize)


def label(options):
    return ",".join(f"{name}={value}" for name, value in options.items()) or "default"


def applicable(routes, x, k, axis=-1, **options):
    """The routes that can run a problem on the GPU."""
    usable = []
    for route in routes:
        try:
            with _testing.forced(**route):
                pytopk.explain(x, k, axis, **options)
            usable.append(route)
        except _testing.NotApplicable:
            assert route.get("strategy") not in (None, "radix", "sort"), f"{label(route)} must take any input"
    assert usable, f"none of {routes} applies with k={k}"
    return usable


@contextlib.contextmanager
def following(route, case=""):
    """Forces a route, and names it in any error."""
    try:
        with _testing.forced(**route):
            yield label(route)
    except Exception as error:
        error.add_note(f"route {label(route)} {case}")
        raise


@contextlib.contextmanager
def _following_on_cpu(route, case):
    forced = {name: value for name, value in route.items() if name != "threads"}
    with using_threads(route.get("threads", 1)), following(forced, case):
        yield


def _each_part(function, result):
    return pytopk.TopK(*map(function, result)) if isinstance(result, pytopk.TopK) else function(result)


def _fail_on(case, problems):
    """`problems` pairs each route's name with what is wrong with its result, if anything."""
    __tracebackhide__ = True
    if lines := [f"  {name}: {problem}" for name, problem in problems if problem]:
        pytest.fail("\n".join([case, *lines]), pytrace=False)


def describe(argument):
    if isinstance(argument, np.ndarray):
        return f"({argument.dtype} shape={argument.shape} strides={argument.strides})"
    return argument


def result_mismatch(result, expected, arguments):
    """Describes the first difference in the result of a call of any function, if there is one."""
    if not isinstance(expected, pytopk.TopK):
        return array_mismatch(result, expected)
    if result.indices.dtype != expected.indices.dtype:
        return f"the indices are {result.indices.dtype}, not {expected.indices.dtype}"
    return mismatch(result, expected, arguments.get("axis", -1), arguments.get("sorted", True))


COUNTERS = ("rescans", "tightenings", "radix_selects")


class FallbackCounts:
    """Counters on the GPU, which the kernels add to when a route carries `counts=address`."""

    def __init__(self):
        self._mirror = cuda.Mirror(np.zeros(len(COUNTERS), np.uint32))
        self.address = self._mirror.address()

    def read(self):
        return dict(zip(COUNTERS, self._mirror.download().tolist(), strict=True))


each_fallback = pytest.mark.parametrize(
    ("route", "counter"), FALLBACKS, ids=[label(route) for route, _ in FALLBACKS]
)


def checked_counts(route, x, k, **options):
    """Checks one route on the GPU, and returns how often each fallback ran."""
    counts = FallbackCounts()
    GPU.check(x, k, routes=[{**route, "counts": counts.address}], **options)
    return counts.read()


class Device:
    def check(
        self, x, k, axis=-1, *, expected=None, routes=ROUTES, sorted=True, index_dtype="int64", **order
    ):
        """Fails unless every route gives `expected`, by default the answer of the device's oracle."""
        __tracebackhide__ = True
        if expected is None:
            expected = self.oracle(x, k, axis, **order)
        options = {**order, "sorted": sorted, "index_dtype": np.dtype(index_dtype)}
        case = f"{x.dtype} shape={x.shape} strides={x.strides} k={k} axis={axis} {label(options)}"
        results = self.results(x, k, axis, expected.indices.shape, routes, options, case)
        _fail_on(case, ((name, mismatch(result, expected, axis, sorted)) for name, result in results))

    def check_call(self, function, expected, routes, **arguments):
        """Fails unless any function of the family gives `expected` on every route."""
        __tracebackhide__ = True
        case = f"{function.__name__} {label({name: describe(each) for name, each in arguments.items()})}"
        results = self.call_results(function, arguments, routes, case)
        _fail_on(case, ((name, result_mismatch(result, expected, arguments)) for name, result in results))


class Cpu(Device):
    """`topk` on each of its routes, and both reference methods, against NumPy."""

    oracle = staticmethod(stable_topk)

    def results(self, x, k, axis, shape, routes, options, case):
        for route in CPU_ROUTES:
            out = poisoned(shape, x.dtype), poisoned(shape, options["index_dtype"])
            with _following_on_cpu(route, case):
                pytopk.topk(x, k, axis, out=out, **options)
            yield label(route), out
        for method in ("partial_sort", "heap"):
            yield method, pytopk.reference.topk(x, k, axis, method=method, **options)

    def call_results(self, function, arguments, routes, case):
        for route in FAMILY_CPU_ROUTES:
            with _following_on_cpu(route, case):
                result = _each_part(np.asarray, function(**arguments))
            yield label(route), result
            # The next call may be given the same memory.
            _each_part(lambda part: bits(part).fill(POISON), result)

    def routes(self, x, k, axis=-1):
        """A context manager for each way in which `topk` can run the problem here."""
        return [following({})]

    @contextlib.contextmanager
    def holding(self, *arrays):
        """The arrays as they are on this device. What is written to them shows on the host afterwards."""
        yield arrays


class Gpu(Device):
    """Each route that applies, on a copy with the same layout, against the reference."""

    oracle = staticmethod(pytopk.reference.topk)

    def results(self, x, k, axis, shape, routes, options, case):
        source = cuda.Mirror(x).export()
        routes = applicable(routes, source, k, axis, **options)
        outs = [cuda.Mirror(poisoned((len(routes), *shape), t)) for t in (x.dtype, options["index_dtype"])]
        for number, route in enumerate(routes):
            out = tuple(mirror.export(mirror.host[number], type(source)) for mirror in outs)
            with following(route, case):
                pytopk.topk(source, k, axis, out=out, **options)
                cuda.synchronize()  # so that a fault is blamed on its own route
        results = zip(*(mirror.download() for mirror in outs), strict=True)
        return zip(map(label, routes), results, strict=True)

    def call_results(self, function, arguments, routes, case):
        arrays = {name: each for name, each in arguments.items() if isinstance(each, np.ndarray)}
        if "x" not in arrays or arrays["x"].dtype.isnative:
            placed, fetch = {name: cuda.Mirror(x).export() for name, x in arrays.items()}, cuda.take_result
        else:  # DLPack cannot describe the results
            placed, fetch = {"device": "cuda"}, np.asarray
        ran = False
        for route in routes:
            try:
                with following(route, case):
                    result = _each_part(fetch, function(**arguments | placed))
            except _testing.NotApplicable:
                assert "strategy" in route, f"{label(route)} must take any input: {case}"
                continue
            ran = True
            yield label(route), result
        assert ran, f"none of {routes} applies: {case}"

    def routes(self, x, k, axis=-1):
        return map(following, applicable(ROUTES, x, k, axis, device="cuda"))

    @contextlib.contextmanager
    def holding(self, *arrays):
        # One mirror for each allocation, so that arrays which overlap on the host overlap on the GPU.
        owners = [x if x.base is None else x.base for x in arrays]
        mirrors = {id(owner): cuda.Mirror(owner) for owner in owners}
        yield [mirrors[id(owner)].export(x) for x, owner in zip(arrays, owners, strict=True)]
        for mirror in mirrors.values():
            mirror.download()


CPU, GPU = Cpu(), Gpu()
