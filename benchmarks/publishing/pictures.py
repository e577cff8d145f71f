"""The manual's pictures. They bring their own background, so that they read on light and dark pages."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm
from report import cell, ratios

from publishing import saved
from publishing.saved import items_of, shape_of

WIDTH_INCHES = 8.4  # about a README's column
OURS, READ, FAINT = "#0072b2", "#b4b9bf", "#57606a"
# Okabe and Ito's colours, which stay apart for the colour-blind. The markers differ too.
PEER_STYLES = [("#d55e00", "s"), ("#cc79a7", "v"), ("#009e73", "D"), ("#e69f00", "^"), ("#444444", "P")]
TIMES = "\N{MULTIPLICATION SIGN}"
STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": READ,
    "ytick.left": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "svg.fonttype": "none",  # text, not outlines
    "svg.hashsalt": "pytopk",  # the same results give the same file
}


def _figure(title, height, *grid, **options):
    figure, axes = plt.subplots(*grid, figsize=(WIDTH_INCHES, height), **options)
    figure.suptitle(title, x=0.01, ha="left", fontsize=10.5, weight="bold")
    return figure, axes


def _median_case(lines):
    """By the lead over the best peer, so that no case is picked for looking good."""
    leads = sorted(ratios(lines, "best_sorted_us", "pytopk_us"), key=lambda pair: pair[1])
    return leads[(len(leads) - 1) // 2][0]


def headline():
    title = f"GPU time of a sorted top-k on an {saved.gpu_name()}, in µs (shorter is better)"
    figure, panels = _figure(title, 3.5, 2, len(saved.JOBS) // 2, sharey=True)
    for panel, (job, job_name) in zip(panels.flat, saved.JOBS.items(), strict=True):
        line = _median_case([line for line in saved.gpu_cases() if line["job"] == job])
        other = saved.fastest(line, saved.GPU_PEERS.keys() - {"torch"})
        times = [line[f"{name}_us"] for name in ("torch", other, "pytopk", "read")]
        names = ["torch.topk", "Best other", "pytopk", "Plain read"]
        bars = panel.barh(names, times, 0.75, color=[PEER_STYLES[0][0], PEER_STYLES[3][0], OURS, READ])
        labels = [cell(time) for time in times]
        labels[1] += f" {saved.GPU_PEERS[other]}"
        panel.bar_label(bars, labels, padding=3, fontsize=8, in_layout=False)[2].set_weight("bold")
        panel.set_title(job_name, weight="bold", pad=24)
        case = f"{shape_of(line)}\n{items_of(line)}"
        panel.text(0, 1.04, case, transform=panel.transAxes, size=8, color=FAINT, in_layout=False)
        panel.set(xticks=[], xlim=(0, 1.35 * max(times)), ylim=(3.5, -0.5))
        panel.spines.bottom.set_visible(False)
    note = (
        f"Rows {TIMES} row length. Each job shows its median case by the lead over the best peer, "
        "on its own scale. Others: JAX, CUB, DeepSelect."
    )
    figure.supxlabel(note, x=0.01, ha="left", size=8, color=FAINT)
    return figure


def beside_peers(title, lines, peers):
    figure, axes = _figure(title, 1.3 + 0.2 * len(lines))
    places = np.arange(len(lines))
    axes.axvline(1, color=READ, linewidth=2.5, label="Plain read")
    styles = [(OURS, "o"), *PEER_STYLES]
    for (name, label), (color, marker) in zip(({"pytopk": "pytopk"} | peers).items(), styles, strict=False):
        reads = [(line[f"{name}_us"] or np.nan) / line["read_us"] for line in lines]
        ours = name == "pytopk"
        axes.plot(reads, places, marker, color=color, ms=8 if ours else 5, label=label, zorder=4 - ours)
    axes.set_yticks(places, [f"{shape_of(line)}, {items_of(line)}" for line in lines], size=8)
    axes.set(xscale="log", ylim=(len(lines) - 0.4, -0.6))
    axes.set_xlabel("Time over a plain read, on a log scale (left is better)")
    axes.xaxis.set_major_formatter(f"{{x:g}}{TIMES}")
    axes.grid(color="#eaecef")
    figure.legend(
        loc="outside lower right", ncols=len(peers) + 2, frameon=False, handletextpad=0.4, columnspacing=1
    )
    return figure


def _short(size):
    return f"{size // 10**6}M" if size >= 10**6 else f"{size // 1000}K" if size >= 1000 else str(size)


def speedup_map():
    rated = ratios(saved.swept("map"), "torch_us", "pytopk_us")
    ns, ks = (sorted({line[size] for line, _ in rated}) for size in "nk")
    items = max(line["rows"] * line["n"] for line, _ in rated)
    title = f"Speed-up over torch.topk in GPU time on an {saved.gpu_name('gpu-sweep.csv')}, for float32"
    figure, panels = _figure(title, 4.6, 1, 2, sharey=True)
    reach = max(max(speedup, 1 / speedup) for _, speedup in rated)
    shades = LogNorm(1 / reach, reach)  # white for a draw, red for a loss
    for panel, is_batch in zip(panels, (False, True), strict=True):
        cells = np.full((len(ks), len(ns)), np.nan)
        for line, speedup in rated:
            if (line["rows"] > 1) == is_batch:
                row, column = ks.index(line["k"]), ns.index(line["n"])
                cells[row, column] = speedup
                color = "white" if abs(shades(speedup) - 0.5) > 0.3 else "black"
                label = f"{speedup:.{1 if speedup < 9.95 else 0}f}"
                panel.text(column, row, label, ha="center", va="center", size=8, color=color)
        panel.imshow(cells, "RdBu", shades, aspect="auto", interpolation="none", origin="lower")
        panel.set_xticks(range(len(ns)), map(_short, ns), size=7.5)
        panel.set_yticks(range(len(ks)), map(_short, ks), size=7.5)
        panel.set_title(f"As many rows as make {_short(items)} items" if is_batch else "One row")
        panel.set_xlabel("n, the length of a row")
    panels[0].set_ylabel("k", rotation=0)
    return figure


def draw_all(folder):
    with plt.rc_context(STYLE):
        cpu_peers = saved.OTHER_CPU_PEERS | {"numpy": "NumPy's best"}
        pictures = {
            "headline": headline(),
            "gpu-peers": beside_peers(
                f"GPU time on an {saved.gpu_name()}", saved.gpu_cases(), saved.GPU_PEERS
            ),
            "gpu-map": speedup_map(),
            "cpu-peers": beside_peers("Wall time on one CPU thread", saved.cpu_cases(), cpu_peers),
        }
        for name, figure in pictures.items():
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})
