"""Other libraries' top-k on one thread, sorted and with indices.

Each peer maps a workload to a call without arguments, or to None if it does not suit the case. Only the call
is timed. Imports are local so that a peer that is not selected need not be installed.
"""

import functools
import os

import numpy as np
import torch

# With shorter rows, a Python loop over them costs more than the selection.
SHORTEST_LOOPED_ROW = 128
ONNX_OPSET = 24


def _sorting_is_hopeless(case):
    """Sorting long rows whole for a few winners takes seconds, and loses to any selection."""
    return case.n > 2**16 and 16 * case.k <= case.n


def _on_last_axis(select, workload):
    """Adapts `select(x, k)`, which works along the last axis of a NumPy array."""
    x, k, axis = workload.array, workload.case.k, workload.case.axis
    if x is None:
        return None
    if axis == -1:
        return functools.partial(select, x, k)
    return lambda: [part.swapaxes(axis, -1) for part in select(x.swapaxes(axis, -1), k)]


def _take(x, indices):
    return x[indices] if x.ndim == 1 else np.take_along_axis(x, indices, -1)


def _by_argsort(x, k):
    # For short integers "stable" means a radix sort, which is the faster.
    kind = "stable" if x.itemsize <= 2 and x.dtype.kind != "f" else None
    indices = x.argsort(kind=kind)[..., : -k - 1 : -1]
    return _take(x, indices), indices


def _by_argpartition(x, k):
    winners = x.argpartition(-k)[..., -k:]
    values, order = _by_argsort(_take(x, winners), k)
    return values, _take(winners, order)


def _by_partition_and_mask(x, k):
    if x.ndim == 1:
        candidates = np.flatnonzero(x >= np.partition(x, -k)[-k])
        values, order = _by_argsort(x[candidates], k)
        return values, candidates[order]
    shape = (*x.shape[:-1], k)
    values, indices = np.empty(shape, x.dtype), np.empty(shape, np.int64)
    for row in np.ndindex(x.shape[:-1]):
        values[row], indices[row] = _by_partition_and_mask(x[row], k)
    return values, indices


def _by_argmax(x, k):
    indices = x.argmax(-1, keepdims=True)
    return _take(x, indices), indices


def numpy_argsort(workload):
    return None if _sorting_is_hopeless(workload.case) else _on_last_axis(_by_argsort, workload)


def numpy_top_k(workload):
    return None if workload.case.data == "mostly_nan" else _on_last_axis(np.top_k, workload)  # NaN is last


def numpy_mask(workload):
    case = workload.case
    if case.data == "mostly_nan" or (case.rows > 1 and case.n < SHORTEST_LOOPED_ROW):
        return None
    return _on_last_axis(_by_partition_and_mask, workload)


def numpy_argmax(workload):
    return _on_last_axis(_by_argmax, workload) if workload.case.k == 1 else None


def torch_topk(workload):
    if workload.tensor is None:
        return None
    return functools.partial(torch.topk, workload.tensor, workload.case.k, workload.case.axis)


@functools.cache
def _load_jax():
    os.environ["PJRT_NPROC"] = "1"  # the size of XLA's thread pool
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def jax_top_k(workload):
    case = workload.case
    # On the CPU, XLA selects only in float32, and sorts other types.
    if workload.array is None or (case.dtype != "float32" and _sorting_is_hopeless(case)):
        return None
    jax = _load_jax()
    x = jax.block_until_ready(jax.device_put(workload.array))
    compiled = jax.jit(lambda x: jax.lax.top_k(x, case.k, axis=case.axis)).lower(x).compile()
    return lambda: jax.block_until_ready(compiled(x))


def faiss_heap(workload):
    # Its heap starts full of the lowest finite float, which neither NaN nor -inf displaces.
    if workload.case.dtype != "float32" or workload.case.data in ("mostly_nan", "mostly_minus_inf"):
        return None
    import faiss

    faiss.omp_set_num_threads(1)

    def select(x, k):
        return [part.reshape(*x.shape[:-1], k) for part in faiss.kmax(x.reshape(-1, x.shape[-1]), k)]

    return _on_last_axis(select, workload)


def onnx_top_k(workload):
    x, case = workload.array, workload.case
    if x is None or case.data == "mostly_nan":  # TopK gives NaN no rank
        return None
    import onnxruntime
    from onnx import TensorProto, helper

    item_type = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node("TopK", ["x", "k"], ["values", "indices"], axis=case.axis)],
        "topk",
        inputs=[helper.make_tensor_value_info("x", item_type, x.shape)],
        outputs=[
            helper.make_tensor_value_info("values", item_type, None),
            helper.make_tensor_value_info("indices", TensorProto.INT64, None),
        ],
        initializer=[helper.make_tensor("k", TensorProto.INT64, [1], [case.k])],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", ONNX_OPSET)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return functools.partial(runtime.run, None, {"x": x})


PEERS = {
    "numpy_argsort": numpy_argsort,
    "numpy_argpartition": functools.partial(_on_last_axis, _by_argpartition),
    "numpy_top_k": numpy_top_k,
    "numpy_mask": numpy_mask,
    "numpy_argmax": numpy_argmax,
    "torch": torch_topk,
    "jax": jax_top_k,
    "faiss": faiss_heap,
    "onnx": onnx_top_k,
}
