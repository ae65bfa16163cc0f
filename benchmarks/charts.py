"""Turns the results of `race.py --json FILE` into the tables and charts of the docs.

    python charts.py FILE ../docs/images

Of repeated results for a contender and workload, the last counts.
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

from contenders import OURS

Track = dict[str, dict[str, dict]]
STYLES = {
    OURS: ("Kentroid", "#0072b2", "o"),
    f"{OURS}-fast": ("Kentroid, fast", "#56b4e9", "D"),
    "sklearn": ("scikit-learn", "#e69f00", "s"),
    "intelex": ("Intel's", "#d55e00", "^"),
    "faiss": ("Faiss", "#009e73", "v"),
    "superkmeans": ("SuperKMeans", "#cc79a7", "P"),
}


def read(path: Path) -> dict[str, Track]:
    tracks: dict[str, Track] = defaultdict(lambda: defaultdict(dict))
    for line in map(json.loads, path.read_text().splitlines()):
        tracks[line["track"]][line["workload"]] |= line["results"]
    return tracks


def seconds(result: dict) -> float:
    """A contender that was stopped counts as taking the limit."""
    return result["seconds"] if "seconds" in result else float(result["error"].split()[1])


def excess(row: dict[str, dict], name: str) -> float:
    return 100 * (row[name]["inertia"] / row[OURS]["inertia"] - 1)


def cell(row: dict[str, dict], name: str, inertia: bool) -> str:
    if name not in row:
        return ""
    if "seconds" not in row[name]:
        return f">{seconds(row[name]):g}"
    return f"{row[name]['seconds']:.3g}" + (f", {excess(row, name):+.2f}%" if inertia and name != OURS else "")


def table(title: str, track: Track, peers: list[str]) -> None:
    """Seconds, inertia above Kentroid's, and the time of the fastest of `peers` over Kentroid's."""
    names = [name for name in STYLES if any(name in row for row in track.values())]
    print(f"\n{title}\n\n| workload |", *(f"{STYLES[name][0]} |" for name in names), "ratio |")
    print("|---" * (len(names) + 2) + "|")
    ratios = []
    for workload, row in track.items():
        ratios.append(min(seconds(row[name]) for name in peers if name in row) / row[OURS]["seconds"])
        print(f"| {workload} |", *(f"{cell(row, name, title != 'predict')} |" for name in names), f"{ratios[-1]:.1f} |")
    print(f"\nlowest {min(ratios):.1f}, geometric mean {statistics.geometric_mean(ratios):.1f}")


def relative_times(axes: plt.Axes, track: Track, name: str, heights: list[float]) -> None:
    label, color, marker = STYLES[name]
    rows = [row for row in track.values() if "seconds" in row.get(name, {})]
    times = [row[name]["seconds"] / row[OURS]["seconds"] for row in rows]
    axes.scatter(times, heights, label=label, color=color, marker=marker, s=140 if name == OURS else 40, alpha=0.85)


def finish(axes: plt.Axes, title: str, path: Path) -> None:
    axes.set(xscale="log", xlabel="time, as a multiple of Kentroid's (left is faster)", title=title)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.figure.savefig(path, dpi=110, bbox_inches="tight")


def same_chart(track: Track, path: Path) -> None:
    axes = plt.subplots(figsize=(7, 4.5))[1]
    for name in list(STYLES)[2:]:
        places = [place for place, row in enumerate(track.values()) if "seconds" in row.get(name, {})]
        relative_times(axes, track, name, places)
    axes.axvline(1, color=STYLES[OURS][1], linewidth=3, label=STYLES[OURS][0])
    axes.set_yticks(range(len(track)), list(track))
    axes.invert_yaxis()
    finish(axes, "20 iterations from the same centers", path)


def default_chart(track: Track, path: Path) -> None:
    axes = plt.subplots(figsize=(7, 4.5))[1]
    for name in STYLES:
        relative_times(
            axes, track, name, [excess(row, name) for row in track.values() if "seconds" in row.get(name, {})]
        )
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylabel("inertia above Kentroid's (lower is better)")
    axes.yaxis.set_major_formatter("{x:g}%")
    finish(axes, f"Default settings: one mark for each of {len(track)} workloads", path)


def main() -> None:
    tracks, images = read(Path(sys.argv[1])), Path(sys.argv[2])
    for title, track in tracks.items():
        table(title, track, list(STYLES)[2:4] if title == "default" else list(STYLES)[2:])
    for title, chart in {"same": same_chart, "default": default_chart}.items():
        if title in tracks:
            chart(tracks[title], images / f"{title}.png")


if __name__ == "__main__":
    main()
