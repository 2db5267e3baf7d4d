"""How well final answers are classified: python -m benchmarks.attention FILE [--misses]

FILE has one {"text": …, "state": …} to a line.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import get_args

from roost.attention import classify
from roost.attention.rules import State
from roost.sessions.api import NEEDS_YOU

CLASSES = {"needs you": NEEDS_YOU, "mere consent": ("needs_approval",)}


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})" if whole else "none"


def report(pairs: Counter[tuple[str, str]]) -> str:
    """`pairs` counts each (label, verdict)."""
    states = list(dict.fromkeys([*get_args(State), *(label for label, _ in pairs)]))
    rows = [f"accuracy: {share(sum(pairs[state, state] for state in states), pairs.total())}", ""]
    rows += [f"| label \\ verdict | {' | '.join(states)} |", "|---" * (len(states) + 1) + "|"]
    for label in states:
        rows.append(f"| {label} | {' | '.join(str(pairs[label, got]) for got in states)} |")
    rows.append("")
    for name, members in CLASSES.items():
        both = sum(pairs[label, got] for label in members for got in members)
        judged = sum(pairs[label, got] for label in states for got in members)
        labelled = sum(pairs[label, got] for label in members for got in states)
        rows.append(f"{name}: precision {share(both, judged)}, recall {share(both, labelled)}")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each text that was misjudged")
    given = parser.parse_args()
    examples = [json.loads(row) for row in given.file.read_text().split("\n") if row.strip()]
    if not examples:
        parser.error(f"{given.file} has no examples")
    judged = [(example, classify(example["text"])) for example in examples]
    for example, verdict in judged if given.misses else ():
        if verdict.state != example["state"]:
            print(f"{example['state']}, not {verdict}: {example['text']!r}\n")
    print(report(Counter((example["state"], verdict.state) for example, verdict in judged)))
    times = []
    for example in examples:  # again, now that the patterns have been compiled
        began = time.thread_time()
        classify(example["text"])
        times.append((time.thread_time() - began) * 1000)
    print(f"time: median {statistics.median(times):.2f} ms, longest {max(times):.2f} ms")


if __name__ == "__main__":
    main()
