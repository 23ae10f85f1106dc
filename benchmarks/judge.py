"""Judges pairs of real commands whose truth is known: identical, slowed down, and made worse.

python benchmarks/judge.py [REPEATS]
"""

import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

from rounds import report

from workbench_core.spec.protocol.verdicts import Verdict
from workbench_core.studies.conduct import add_seeds, conduct
from workbench_core.studies.judging.question import commands_question

SCRIPT = Path(__file__).with_name("judged_script.py")
COMMAND = shlex.join([sys.executable, str(SCRIPT), "--seed", "{seed}"])
CLAIMS = ("better", "worse")


def judge(change: str, repeats: int) -> list[Verdict]:
    """Each repeat is a new judgement with the default five seeds."""
    question = commands_question(COMMAND, f"{COMMAND} {change}", "accuracy")
    rows = [conduct(question).rows[0] for _ in range(repeats)]
    return [row for row in rows if isinstance(row, Verdict)]


def count(title: str, outcomes: list[bool]) -> None:
    print(f"{title:<52}{sum(outcomes):>9} of {len(outcomes)}", flush=True)


def main(repeats: int) -> None:
    began = time.monotonic()
    identical = judge("", repeats)
    findings = [(each.speed, each.memory, each.quality) for each in identical]
    claimed = [any(finding.verdict in CLAIMS for finding in three) for three in findings]
    count("Identical commands: any difference claimed", claimed)
    report("  seconds a run", [1 / speed for each in identical for speed in each.speed.old])

    slower = judge("--slowdown 0.2", max(repeats // 4, 1))
    count("A planted 20% slowdown: found", [each.speed.verdict == "worse" for each in slower])
    report("  speed, new / old", [each.speed.estimate or 0 for each in slower])
    settled = [
        add_seeds(each.study, 5).rows[0] if each.speed.verdict == "unclear" else each
        for each in slower
    ]
    found = [each.speed.verdict == "worse" for each in settled]
    count("  found, with 5 more seeds where it was unclear", found)

    worse = judge("--samples 500", max(repeats // 4, 1))
    count("A planted loss of accuracy: found", [each.quality.verdict == "worse" for each in worse])
    report("  points, new - old", [100 * (each.quality.estimate or 0) for each in worse], 1)
    print(f"The benchmark took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(TRICKBENCH_HOME=home, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        main(int(sys.argv[1]) if sys.argv[1:] else 20)
