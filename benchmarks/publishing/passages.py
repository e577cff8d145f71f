"""The Markdown that stands between `<!-- publish.py: name -->` and `<!-- end -->` in the pages."""

import statistics
import textwrap

from report import ratios, table_rows

from publishing import saved
from publishing.saved import items_of, mean_ratio, shape_of

LEAST_LONG_ROW = 10**5


def _table(lines):
    return "\n".join(table_rows(lines))


def _paragraph(text, indent=""):
    return textwrap.fill(" ".join(text.split()), 120, subsequent_indent=indent, break_on_hyphens=False)


def _case_columns(line):
    return {"Rows": line["rows"], "n": line["n"], "k": line["k"], "Items": items_of(line)}


def _where_behind(lines, best):
    leads = ratios(lines, f"{best}_us", "pytopk_us")
    places = [f"{shape_of(line)} ({items_of(line)}), by {1 / r - 1:.0%}" for line, r in leads if r < 1]
    if not places:
        return "No peer is ahead in any case."
    return f"It is behind the best peer at {'; and at '.join(places)}."


def headline():
    gpu, cpu = saved.gpu_cases(), saved.cpu_cases()
    model = saved.gpu_name().split()[1]
    on_gpu = f"""- **On an {model}, {mean_ratio(gpu, "torch"):.1f} times as fast as `torch.topk`**, and
        {mean_ratio(gpu, "best_sorted"):.1f} times the best of it, JAX, CUB and DeepSelect: GPU time, in
        geometric mean over [{len(gpu)} cases](docs/benchmarks.md)."""
    on_cpu = f"""- **On one CPU core, {mean_ratio(cpu, "numpy_argpartition"):.0f} times as fast as
        `np.argpartition`** and a sort, and {mean_ratio(cpu, "best_peer"):.1f} times the best of NumPy,
        PyTorch, JAX, FAISS and ONNX Runtime, over [{len(cpu)} cases](docs/cpu-benchmarks.md)."""
    return "\n".join(_paragraph(item, indent="  ") for item in (on_gpu, on_cpu))


def gpu_cases():
    lines = saved.gpu_cases()
    timed = {"pytopk": "pytopk", "unsorted": "Unsorted", "read": "Read", **saved.GPU_PEERS}
    table = _table(
        _case_columns(line) | {title: line[f"{name}_us"] for name, title in timed.items()} for line in lines
    )
    summary = f"""In geometric mean, pytopk is {mean_ratio(lines, "torch"):.1f} times as fast as `torch.topk`
        and {mean_ratio(lines, "best_sorted"):.2f} times as fast as the best of these peers, and takes
        {mean_ratio(lines, "pytopk", "read"):.1f} times a read. {_where_behind(lines, "best_sorted")}"""
    return f"{table}\n\n{_paragraph(summary)}"


def eager_calls():
    calls = {}
    for line in saved.eager_calls():
        names = {"Function": f"`{line['function']}`", "Array": line["array"]}
        calls.setdefault((line["array"], line["function"]), names)[shape_of(line)] = line["wall_us"]
    return _table(calls[key] for key in sorted(calls))


def _spread(title, rated, worst_of):
    worst, ratio = worst_of(rated, key=lambda pair: pair[1])
    return {
        "Ratio": title,
        "Points": len(rated),
        "Median": statistics.median(ratio for _, ratio in rated),
        "Worst": ratio,
        "Worst at": f"{shape_of(worst)}, {items_of(worst)}",
    }


def sweeps():
    def slowdown(title, lines):
        rated = [(line, line["ratio"]) for line in lines if line["variant"] not in usual]
        return _spread(title, rated, max)

    def by_length(title, lines):
        yield slowdown(f"{title}, long rows", [line for line in lines if line["n"] >= LEAST_LONG_ROW])
        yield slowdown(f"{title}, short rows", [line for line in lines if line["n"] < LEAST_LONG_ROW])

    usual = ("normal", "float32", "contiguous")
    data = saved.swept("data")
    hostile = [line for line in data if line["variant"].endswith("_sampled")]
    return _table(
        [
            _spread(
                "`grid`: speed-up over `torch.topk`",
                ratios(saved.swept("grid"), "torch_us", "pytopk_us"),
                min,
            ),
            slowdown("`borders`: slower side to faster", saved.swept("borders")),
            *by_length("`data`: time to normal data's", [line for line in data if line not in hostile]),
            slowdown("`data`: the same, built against the sample", hostile),
            *by_length("`types`: time to float32's", saved.swept("types")),
            slowdown("`layouts`: time to contiguous rows'", saved.swept("layouts")),
        ]
    )


def cpu_cases():
    lines = saved.cpu_cases()
    table = _table(
        {
            **_case_columns(line),
            "pytopk": line["pytopk_us"],
            "Read": line["read_us"],
            "Best peer": (saved.NUMPY_WAYS | saved.OTHER_CPU_PEERS)[line["best_peer"]],
            "Its time": line["best_peer_us"],
            "Speed-up": line["speedup"],
            "Two threads": line["two_thread_gain"],
        }
        for line in lines
    )
    summary = f"""In geometric mean, pytopk is {mean_ratio(lines, "best_peer"):.1f} times as fast as the best
        peer, {mean_ratio(lines, "numpy_argpartition"):.0f} times as fast as `np.argpartition` and
        {mean_ratio(lines, "torch"):.0f} times as fast as `torch.topk`. {_where_behind(lines, "best_peer")}"""
    return f"{table}\n\n{_paragraph(summary)}"


PASSAGES = {passage.__name__: passage for passage in (headline, gpu_cases, eager_calls, sweeps, cpu_cases)}
