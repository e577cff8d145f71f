"""The saved results, and the names that readers see for their parts."""

import statistics
from pathlib import Path

from report import is_time, load_csv, ratios

FOLDER = Path(__file__).parents[1] / "results"

JOBS = {
    "moe": "Expert routing",
    "rowwise": "Medium rows",
    "sampling": "Token sampling",
    "attention": "Sparse attention",
    "retrieval": "Retrieval",
    "vector": "One long vector",
    "bigk": "Large k",
    "hard": "Hard data",
}
GPU_PEERS = {"torch": "torch.topk", "jax": "JAX", "cub": "CUB", "deepselect": "DeepSelect"}
NUMPY_WAYS = {
    "numpy_argsort": "NumPy argsort",
    "numpy_argpartition": "NumPy argpartition",
    "numpy_top_k": "NumPy top_k",
    "numpy_mask": "NumPy partition and mask",
    "numpy_argmax": "NumPy argmax",
}
OTHER_CPU_PEERS = {"torch": "torch.topk", "jax": "JAX", "faiss": "FAISS", "onnx": "ONNX Runtime"}


def fastest(line, peers):
    return min((peer for peer in peers if is_time(line[f"{peer}_us"])), key=lambda peer: line[f"{peer}_us"])


def gpu_name(file="gpu.csv"):
    return load_csv(FOLDER / file)[0]["gpu"]


def gpu_cases():
    return [line for line in load_csv(FOLDER / "gpu.csv") if line["job"]]


def eager_calls():
    return [line for line in load_csv(FOLDER / "gpu.csv") if line["function"]]


def swept(mode):
    if lines := [line for line in load_csv(FOLDER / "gpu-sweep.csv") if line["mode"] == mode]:
        return lines
    raise ValueError(f"gpu-sweep.csv lacks the mode {mode!r}: save a sweep of all the modes")


def cpu_cases():
    """With the column `numpy_us`, for the best of NumPy's ways."""
    lines = load_csv(FOLDER / "cpu.csv")
    return [line | {"numpy_us": line[f"{fastest(line, NUMPY_WAYS)}_us"]} for line in lines]


def mean_ratio(lines, numerator, denominator="pytopk"):
    return statistics.geometric_mean(r for _, r in ratios(lines, f"{numerator}_us", f"{denominator}_us"))


def shape_of(line):
    return f"{line['rows']:,} \N{MULTIPLICATION SIGN} {line['n']:,}, k={line['k']:,}"


def items_of(line):
    """The type, and whatever else is not as usual."""
    notes = [line["dtype"], line.get("data"), line.get("variant")]
    if line.get("axis") == 0 or line.get("layout") == "first_axis":
        notes.append("axis 0")
    return ", ".join(note.replace("_", " ") for note in notes if note not in (None, "normal"))
