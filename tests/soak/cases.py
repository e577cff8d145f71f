"""A case: one call and its answer, which follow from a number."""

import math

import numpy as np
from support.chunks import accumulate, cut, shuffled
from support.data import all_orderings
from support.devices import describe, label
from support.family import offsets_of
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, poisoned
from support.oracle import Ranking, scattered, stable_segmented_topk

import pytopk
from pytopk import TopK, compat
from soak.dice import FAITHFUL_LAYOUTS, Dice
from soak.routes import GPU_STRATEGIES, cpu_route, gpu_route

FUNCTIONS = {
    "topk": 38,
    "kthvalue": 16,
    "topk_mask": 12,
    "segmented_topk": 14,
    "topk_grad": 6,
    "accumulator": 8,
    "compat": 6,
}
_TAKE_DEVICE = ("topk", "kthvalue", "topk_mask", "segmented_topk")
_MOST_SLOTS = 2**20  # of results that are mostly padding


def numpy_top_k(x, k, **options):
    return compat.numpy.top_k(x, k, **options)


def torch_topk(x, k, axis, **options):
    return compat.torch.topk(x, k, axis, **options)


def torch_kthvalue(x, k, axis, **options):
    return compat.torch.kthvalue(x, k, axis, **options)


class Case:
    """`function(**arguments)` must give `expected`, once `library` holds the NumPy arrays among those.

    The arrays named `values` and `indices`, if both are there, are its `out`. It runs under the overrides
    of `route`, or under none at all if that is None.
    """

    def __init__(self, number, library):
        self.number, self._library = number, library
        self._dice = dice = Dice(number)
        self.name = dice.pick(_TAKE_DEVICE) if library.device else dice.weighted(FUNCTIONS)
        self.function = getattr(pytopk, self.name, None)
        self.dtype = dice.pick(library.dtypes)
        self._order = dice.pick(all_orderings(self.dtype))
        self.arguments, self.layout = {}, "contiguous"
        self._strategies = GPU_STRATEGIES["whole"]
        self._choose_place()
        getattr(self, f"_draw_{self.name}")()
        self._choose_route()

    def __str__(self):
        arguments = label({name: describe(each) for name, each in self.arguments.items()})
        route = label({**(self.route or {}), "cpu_threads": self.threads})
        return f"{self._library.name} {self.function.__name__} {arguments}; route {route}"

    def _choose_place(self):
        dice, library = self._dice, self._library
        self.device, self.has_stream = library.device, False
        if library.on_gpu and self.name in _TAKE_DEVICE:
            self.device = "cpu" if dice.chance(0.01) else None
            self.has_stream = library.is_eager and dice.chance(0.05)
        if self.device:
            self.arguments["device"] = self.device
        # Where the host cannot see the integers, those out of range are clamped or skipped.
        self._strays = library.on_gpu and not self.device and dice.chance(0.2)

    def _choose_route(self):
        dice, library = self._dice, self._library
        self.threads = dice.pick([1, 2, 3, 4, 5, 7, 8])
        if not (library.on_gpu or library.device):
            self.route = cpu_route(dice)
        else:
            self.route = gpu_route(dice, self._strategies if library.is_eager else {})
        if self.name == "topk_grad":
            self.route["split"] = dice.pick([0, 0, 2, 4])
        tiled_share = 0.4 if library.device else 0.06
        self.is_tiled = (
            self.name in _TAKE_DEVICE
            and not library.on_gpu
            and self.arguments["x"].nbytes > 200
            and dice.chance(tiled_share)
        )
        if self.is_tiled:
            self.route["tile_bytes"] = max(self.arguments["x"].nbytes // dice.between(2, 8), 100)
        elif dice.chance(0.15):
            self.route = None
        # Whether it is one plan on the arrays as they lie, which `explain` can tell.
        is_one_call = self.name in (*_TAKE_DEVICE, "topk_grad")
        self.is_direct = is_one_call and library.is_eager and not (self.device or self.is_tiled)

    def _add(self, name, array, layouts=LAYOUTS):
        layout, self.arguments[name] = self._dice.laid_out(array, self._library.accepts, layouts)
        if name == "x":
            self.layout = layout
        return self.arguments[name]

    def _add_integers(self, name, integers, layouts=LAYOUTS):
        return self._add(name, self._dice.retyped(np.asarray(integers)), layouts)

    def _rows(self, least_n=0, may_flatten=True):
        """An array, and the axis of its rows."""
        dice = self._dice
        rows, n, is_outer = dice.form()
        n = max(n, least_n)
        if may_flatten and dice.chance(0.08):
            shape = dice.extents(max(rows * n, least_n), dice.between(1, 3))
            return dice.items((math.prod(shape),), self.dtype).reshape(shape), None
        others = () if rows == 1 and dice.chance(0.5) else dice.extents(rows, dice.pick([1, 1, 1, 2, 3]))
        axis = dice.between(0, len(others) - 1) if is_outer and others else len(others)
        x = np.moveaxis(dice.items((*others, n), self.dtype), -1, axis)
        return x, axis - x.ndim * dice.between(0, 1)

    def _add_rows(self, **kind):
        x, axis = self._rows(**kind)
        self.arguments["axis"] = axis
        x = self._add("x", x)
        if axis is None:
            return x, axis, (), x.size
        return x, axis, tuple(np.delete(x.shape, axis).tolist()), x.shape[axis]

    def _add_lengths(self, rows, n):
        if not self._dice.chance(0.25):
            return None
        self._strategies = GPU_STRATEGIES["ragged"]
        halvings = self._dice.rng.integers(0, self._dice.pick([1, 12]), rows)
        return self._add_integers("lengths", self._dice.rng.integers(-1, n + 3, rows) >> halvings)

    def _add_k_or_ks(self, rows, least, n):
        dice = self._dice
        self._strategies = GPU_STRATEGIES["kth"]
        k = self.arguments["k"] = dice.k(least, n)
        if rows and dice.chance(0.25):
            margin = 3 * self._strays
            return self._add_integers("k", dice.rng.integers(least - margin, k + margin + 1, rows))
        return k

    def _add_ids(self, shape, axis):
        """Distinct within a row, so that unsorted results can be compared."""
        dice = self._dice
        if not dice.chance(0.15):
            return None
        if axis is None or dice.chance(0.5):
            ids = dice.rng.permutation(math.prod(shape)).reshape(shape)
        else:
            ids = dice.rng.permutation(shape[axis]).reshape(shape[axis], *[1] * (len(shape[axis:]) - 1))
        return self._add_integers("ids", ids + dice.pick([0, 0, 2**40]), FAITHFUL_LAYOUTS)

    def _expect_pair(self, expected):
        if "ids" not in self.arguments and self._dice.chance(0.3):
            self.arguments["index_dtype"] = "int32"
            expected = expected._replace(indices=expected.indices.astype(np.int32))
        self.expected = expected

    def _padded_k(self, rows, n):
        return self._dice.k(0, min(2 * n + 5, _MOST_SLOTS // max(rows, 1)))

    def _draw_topk(self):
        dice, order = self._dice, self._order
        x, axis, rows, n = self._add_rows()
        lengths, ids = self._add_lengths(rows, n), self._add_ids(x.shape, axis)
        k = dice.k(0, n) if lengths is None else self._padded_k(math.prod(rows), n)
        self.arguments |= {"k": k, "sorted": dice.chance(0.75), **order}
        if lengths is None and ids is None:
            self._expect_pair(pytopk.reference.topk(x, k, axis, **order))
        else:
            self._expect_pair(Ranking(x, axis, lengths, **order).topk(k, ids))
        if self._library.is_eager and dice.chance(0.2):
            for name, part in zip(TopK._fields, self.expected, strict=True):
                self._add(name, poisoned(part.shape, part.dtype), WRITABLE_LAYOUTS)

    def _draw_kthvalue(self):
        x, axis, rows, n = self._add_rows(least_n=1)
        k, keepdims = self._add_k_or_ks(rows, 1, n), self._dice.chance(0.3)
        self.arguments |= {"keepdims": keepdims, **self._order}
        self._expect_pair(_kept(Ranking(x, axis, **self._order).kthvalue(k), x, axis, keepdims))

    def _draw_topk_mask(self):
        x, axis, rows, n = self._add_rows()
        lengths = self._add_lengths(rows, n)
        self.arguments |= self._order
        self.expected = Ranking(x, axis, lengths, **self._order).mask(self._add_k_or_ks(rows, 0, n))

    def _draw_segmented_topk(self):
        dice = self._dice
        self._strategies = GPU_STRATEGIES["segments"]
        if dice.chance(0.06):  # a k too large for one block, among several long segments
            n, count, k = dice.between(150_000, 350_000), dice.between(5, 12), dice.between(5500, 9000)
        else:
            n = dice.item_count() - 1
            count = dice.spread(n + 2) - dice.chance(0.01)
            k = self._padded_k(count, n if dice.chance(0.3) else n // max(count, 1))
        shares = dice.rng.random(count) ** dice.pick([0, 1, 8, 200]) + 1e-9
        start = dice.between(0, n // 8)
        offsets = offsets_of(dice.rng.multinomial(n - start, shares / shares.sum()) if count else [], start)
        x = self._add("x", dice.items((n + dice.between(0, 3),), self.dtype))
        if self._strays:
            offsets[0], offsets[-1] = -2, n + 9
        offsets, ids = self._add_integers("offsets", offsets, FAITHFUL_LAYOUTS), self._add_ids(x.shape, None)
        self.arguments |= {"k": k, "sorted": dice.chance(0.75), **self._order}
        self._expect_pair(stable_segmented_topk(x, offsets, k, ids, **self._order))

    def _draw_topk_grad(self):
        dice = self._dice
        self._strategies = {}
        x, axis = self._rows(may_flatten=False)
        n = x.shape[axis]
        slots = np.arange(dice.k(0, n))
        values = self._add("grad_values", x.take(slots, axis))
        indices = dice.rng.permuted(np.indices(x.shape)[axis], axis=axis).take(slots, axis)
        if dice.chance(0.3):
            indices[dice.rng.random(indices.shape) < 0.1] = dice.pick([-5, n]) if self._strays else -1
        indices = self._add_integers("indices", indices, FAITHFUL_LAYOUTS)
        self.arguments |= {"n": n, "axis": axis}
        self.expected = scattered(values, indices, n, axis)

    def _draw_accumulator(self):
        dice = self._dice
        x, axis = self._rows(may_flatten=False)
        n = x.shape[axis]
        cuts = sorted(
            dice.between(0, n) if dice.chance(0.7) else dice.k(0, n) for _ in range(dice.between(0, 6))
        )
        pieces = shuffled(cut(x, np.diff([0, *cuts]).tolist(), axis), self.number)
        for number, (chunk, _) in enumerate(pieces):
            self._add(f"chunk{number}", chunk, FAITHFUL_LAYOUTS)
        k = dice.k(0, n + 2)
        self.function, self.expected = accumulate, pytopk.reference.topk(x, min(k, n), axis, **self._order)
        offsets = [start for _, start in pieces]
        self.arguments |= {"k": k, "axis": axis, "order": self._order, "offsets": offsets}
        self.arguments |= {"workers": dice.between(1, 3), "pickles": dice.chance(0.1)}

    def _draw_compat(self):
        dice, largest = self._dice, self._order["largest"]
        has_dim = self._library.name.startswith("torch") and dice.chance(0.8)
        x, axis, _, n = self._add_rows(least_n=1, may_flatten=not has_dim)
        k = self.arguments["k"] = dice.k(1, n)
        if not has_dim:
            self.function = numpy_top_k
            self.arguments |= {"mode": "largest" if largest else "smallest", "sorted": dice.chance(0.75)}
            self.expected = pytopk.reference.topk(x, k, axis, largest=largest, nan="last")
        elif dice.chance(0.5):
            self.function = torch_topk
            self.arguments |= {"largest": largest, "sorted": dice.chance(0.75)}
            self.expected = pytopk.reference.topk(x, k, axis, largest=largest)
        else:
            self.function, keepdims = torch_kthvalue, dice.chance(0.5)
            self.arguments["keepdim"] = keepdims
            self.expected = _kept(Ranking(x, axis, largest=False).kthvalue(k), x, axis, keepdims)


def _kept(result, x, axis, keepdims):
    axes = tuple(range(x.ndim)) if axis is None else axis
    return TopK(*(np.expand_dims(part, axes) for part in result)) if keepdims else result
