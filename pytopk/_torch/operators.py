"""Each function as an operator in `torch.ops.pytopk`, with its shapes, derivatives and batching.

Axes count from the end, so that vmap can put its dimension in front.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import DispatchKey, Tensor
from torch._C import _functorch
from torch._functorch.autograd_function import VmapInfo
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from pytopk._selection import topk_grad
from pytopk._torch.kernels import Kernel

_LIBRARY = torch.library.Library("pytopk", "DEF")
_SELECTION = (
    "(Tensor x, Tensor? lengths, Tensor? ks, SymInt k, int axis, bool largest, bool sorted, str nan, "
    "str? by, ScalarType? index_dtype, str? device)"
)
# The dispatch keys of a call with nothing between autograd and the kernel.
_PLAIN_KEYS = {
    torch.DispatchKeySet(backend).add(autograd).raw_repr()
    for backend, autograd in [
        (DispatchKey.CPU, DispatchKey.AutogradCPU),
        (DispatchKey.CUDA, DispatchKey.AutogradCUDA),
    ]
}


def is_recorded() -> bool:
    """Whether torch.jit.trace or make_fx is at work. They would take an eager result for a constant."""
    return (
        torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
        or torch._C._dispatch_tls_is_dispatch_key_included(DispatchKey.PreDispatch)
        or torch.jit.is_tracing()
    )


def _along(shape: Sequence[int], axis: int, *extent: int) -> list[int]:
    axis += len(shape)
    return [*shape[:axis], *extent, *shape[axis + 1 :]]


def take(source: Tensor, positions: Tensor, axis: int, fill: int) -> Tensor:
    """`gather`, with `fill` where a position is out of range."""
    n = source.shape[axis]
    if not isinstance(n, torch.SymInt) and n == 0:
        return source.new_full(positions.shape, fill)
    positions = positions.long()
    within = positions.clamp(0, n - 1)
    return torch.where(within == positions, source.gather(axis, within), fill)


class Selected(torch.autograd.Function):  # type: ignore[misc]
    """Gives their gradient to values that were selected behind autograd's back."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, selection: tuple[Tensor, Tensor, int, int, bool]) -> Tensor:
        values, rows, ctx.n, ctx.axis, ctx.is_reshaped = selection
        ctx.save_for_backward(rows)
        return values

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (rows,) = ctx.saved_tensors
        return topk_grad(grad.reshape(rows.shape) if ctx.is_reshaped else grad, rows, ctx.n, ctx.axis), None


Selected._backward_cls.apply = Selected.backward  # which it would otherwise look up and check at each call


class Operator(torch.autograd.Function):  # type: ignore[misc]
    """The rules of one function. Eager calls use them from here, which is quicker than the dispatcher."""

    function: ClassVar[str]
    schema: ClassVar[str]
    count_position: ClassVar[int]  # of the input that is k or n
    operator: ClassVar[Any]
    kernel: ClassVar[Kernel]
    one_level: ClassVar[Any]  # the same rules, for inside a transform that is already being applied

    def __init_subclass__(cls) -> None:
        if "function" not in vars(cls):
            return
        name = f"pytopk::{cls.function}"
        _LIBRARY.define(cls.function + cls.schema, tags=[torch.Tag.pt2_compliant_tag])
        cls.operator = getattr(torch.ops.pytopk, cls.function).default
        cls.kernel = Kernel(cls.function, cls.operator)  # which changes the operator's hash, so comes first
        _LIBRARY.impl(cls.function, cls.kernel.run, "CompositeExplicitAutograd")
        torch.library.register_fake(name, cls.fake, lib=_LIBRARY)
        torch.library.register_vmap(name, cls.vmap, lib=_LIBRARY)
        _LIBRARY.impl(cls.function, cls._differentiate, "Autograd", with_keyset=True)
        # torch.jit.trace gives sizes as tensors, and would record the value of one that became an integer.
        _LIBRARY.define(f"{cls.function}_traced{cls.schema.replace('SymInt', 'Tensor')}")
        _LIBRARY.impl(
            f"{cls.function}_traced", lambda *inputs: cls.operator(*inputs), "CompositeImplicitAutograd"
        )
        # Compiled autograd needs a plain function.
        cls.backward = staticmethod(lambda ctx, *grads: cls.pull_back(ctx, *grads))
        rules = ("forward", "setup_context", "backward", "jvp")
        cls.one_level = type(
            cls.__name__, (_SingleLevelFunction,), {rule: staticmethod(getattr(cls, rule)) for rule in rules}
        )

    @classmethod
    def fake(cls, *inputs: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def call(cls, *inputs: Any) -> Any:
        """`apply`, whose general handling of arguments takes several times as long as a small call."""
        if not torch._C._are_functorch_transforms_active():
            if isinstance(inputs[cls.count_position], Tensor):
                return getattr(torch.ops.pytopk, f"{cls.function}_traced")(*inputs)
            return (cls.operator if is_recorded() else super(torch.autograd.Function, cls).apply)(*inputs)
        transform = retrieve_current_functorch_interpreter()
        if transform.key() == _functorch.TransformType.Vmap:
            return cls._call_under_vmap(transform, inputs)
        # functionalize has no rule for an autograd.Function.
        stack = _functorch.get_interpreter_stack()
        is_functionalized = any(each.key() == _functorch.TransformType.Functionalize for each in stack)
        return (cls.operator if is_functionalized else cls.apply)(*inputs)

    @classmethod
    def _differentiate(cls, keys: Any, x: Tensor, *others: Any) -> Any:
        """For calls of the operator. `register_autograd` would drop their tangents."""
        if forward_ad._current_level < 0 and not (x.requires_grad and torch.is_grad_enabled()):
            if keys.raw_repr() in _PLAIN_KEYS:
                return cls.kernel.run(x, *others)
            with torch._C._AutoDispatchBelowAutograd():
                return cls.operator(x, *others)
        if not torch._C._are_functorch_transforms_active():
            return super(torch.autograd.Function, cls).apply(x, *others)
        with enable_single_level_autograd_function():
            return cls.one_level.apply(x, *others)

    @classmethod
    def _call_under_vmap(cls, transform: Any, inputs: Sequence[Any]) -> Any:
        level = transform.level()

        def unwrap(value: Any) -> Any:
            return _functorch._unwrap_batched(value, level) if isinstance(value, Tensor) else (value, None)

        inputs, dims = zip(*map(unwrap, inputs), strict=True)
        with transform.lower():
            if all(dim is None for dim in dims):
                return cls.call(*inputs)
            results, _ = cls.vmap(VmapInfo(transform.batch_size(), transform.randomness()), dims, *inputs)
        if isinstance(results, Tensor):
            return _functorch._add_batch_dim(results, 0, level)
        return tuple(_functorch._add_batch_dim(result, 0, level) for result in results)

    @classmethod
    def forward(cls, *inputs: Any) -> Any:
        results = None if is_recorded() else cls.kernel.run(*inputs)
        if results is not None:
            return results
        # Autograd has switched both modes off, but outer transforms still need them.
        with (
            torch.enable_grad(),
            forward_ad._set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return cls.operator(*inputs)

    @classmethod
    def jvp(cls, ctx: Any, tangent: Tensor, *_: None) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):  # for the tangents of outer transforms
            return cls.push_forward(ctx, tangent)

    @classmethod
    def pull_back(cls, ctx: Any, grad: Any, *others: None) -> Any:
        raise NotImplementedError

    @classmethod
    def push_forward(cls, ctx: Any, tangent: Tensor) -> Any:
        raise NotImplementedError

    @classmethod
    def vmap(cls, info: Any, dims: Sequence[int | None], *inputs: Any) -> tuple[Any, int]:
        def batched(value: Any, dim: int | None) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.expand(info.batch_size, *value.shape) if dim is None else value.movedim(dim, 0)

        return cls.call(*map(batched, inputs, dims)), 0


class Selection(Operator):
    schema = f"{_SELECTION} -> (Tensor values, Tensor indices)"
    count_position = 3

    @staticmethod
    def shape(x: Tensor, lengths: Any, k: int, axis: int) -> list[int]:
        return _along(x.shape, axis, k)

    @staticmethod
    def as_rows(result: Tensor, axis: int) -> Tensor:
        """A result with the rank of x, and the winners along `axis`."""
        return result

    @classmethod
    def take(cls, source: Tensor, positions: Tensor, axis: int, fill: int) -> Tensor:
        return take(source, cls.as_rows(positions, axis), axis, fill).reshape(positions.shape)

    @classmethod
    def fake(cls, x: Tensor, lengths: Any, ks: Any, k: int, axis: int, *options: Any) -> Any:
        shape = cls.shape(x, lengths, k, axis)
        return x.new_empty(shape), x.new_empty(shape, dtype=options[-2] or torch.int64)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        axis = ctx.axis = inputs[4]
        ctx.n = inputs[0].shape[axis]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output[1])
        ctx.save_for_forward(output[1])

    @classmethod
    def pull_back(cls, ctx: Any, grad: Tensor | None, *_: None) -> Any:
        if grad is not None:
            axis = ctx.axis
            grad = topk_grad(cls.as_rows(grad, axis), cls.as_rows(ctx.saved_tensors[0], axis), ctx.n, axis)
        return grad, *(None,) * 10

    @classmethod
    def push_forward(cls, ctx: Any, tangent: Tensor) -> Any:
        return cls.take(tangent, ctx.saved_tensors[0], ctx.axis, 0), None


class TopK(Selection):
    function = "topk"


class KthValue(Selection):
    function = "kthvalue"

    @staticmethod
    def shape(x: Tensor, lengths: Any, k: int, axis: int) -> list[int]:
        return _along(x.shape, axis)

    @staticmethod
    def as_rows(result: Tensor, axis: int) -> Tensor:
        return result.unsqueeze(axis)


class SegmentedTopK(Selection):
    function = "segmented_topk"

    @staticmethod
    def shape(x: Tensor, lengths: Any, k: int, axis: int) -> list[int]:
        return [*x.shape[:-1], lengths.shape[-1] - 1, k]

    @staticmethod
    def as_rows(result: Tensor, axis: int) -> Tensor:
        return result.reshape(*result.shape[:-2], result.shape[-2] * result.shape[-1])


class TopKMask(Selection):
    function = "topk_mask"
    schema = f"{_SELECTION} -> Tensor"

    @classmethod
    def fake(cls, x: Tensor, *others: Any) -> Any:
        return x.new_empty(x.shape, dtype=torch.bool)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        """A mask has no gradient."""


class TopKGrad(Operator):
    function = "topk_grad"
    schema = "(Tensor grad_values, Tensor indices, SymInt n, int axis) -> Tensor"
    count_position = 2

    @classmethod
    def fake(cls, grad_values: Tensor, indices: Tensor, n: int, axis: int) -> Any:
        return grad_values.new_empty(_along(grad_values.shape, axis, n))

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        _, indices, ctx.n, ctx.axis = inputs
        ctx.save_for_backward(indices)
        ctx.save_for_forward(indices)

    @classmethod
    def pull_back(cls, ctx: Any, grad: Tensor, *_: None) -> Any:
        return take(grad, ctx.saved_tensors[0], ctx.axis, 0), None, None, None

    @classmethod
    def push_forward(cls, ctx: Any, tangent: Tensor) -> Any:
        return topk_grad(tangent, ctx.saved_tensors[0], ctx.n, ctx.axis)


SELECTIONS = {each.function: each for each in (TopK, KthValue, SegmentedTopK, TopKMask)}
