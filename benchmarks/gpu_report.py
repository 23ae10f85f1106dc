"""Tries Trickbench on this machine's GPU, and writes one report that you can send us.

It runs the `gpu` tests, races hand-tuned PyTorch loops and takes quick verdicts, in under eight
minutes. It needs neither Qt nor DALI, and runs from a clone that has not been installed.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from gpu import cifar
from gpu.document import write_report
from gpu.findings import PROBLEMS, Recorder, Section
from gpu.parts import PARTS
from gpu.supervisor import run_part


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda",
        help="cuda is the first visible GPU; cpu is a small rehearsal",
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"), help="the report's file")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(PARTS),
        default=list(PARTS),
        metavar="PART",
        help=f"run only these parts: {', '.join(PARTS)}",
    )
    parser.add_argument("--minutes", type=float, default=7.8, help="the time for all parts")
    parser.add_argument("--cifar", type=Path, help="a folder of CIFAR-10, to race its speedrun")
    # The script starts itself with this, once for each part.
    parser.add_argument("--findings", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.minutes > 0:
        parser.error("--minutes must be above 0.")
    return arguments


def make_report(names: list[str], device: str, seconds: float, out: Path) -> bool:
    """Runs the parts in turn, and returns whether all went well.

    Each gets its share of the time that is left. The report is written again after each, so an
    interrupted run still leaves one.
    """
    deadline = time.monotonic() + seconds
    sections = {name: Section(PARTS[name].title) for name in names}
    write_report(out, device, sections.values())
    for place, name in enumerate(names):
        share = PARTS[name].share / sum(PARTS[later].share for later in names[place:])
        allowed = share * max(deadline - time.monotonic(), 0)
        print(f"{PARTS[name].title}, in at most {allowed:.0f} s: ", end="", flush=True)
        arguments = [__file__, "--device", device, "--only", name, "--minutes", allowed / 60]
        run_part(arguments, allowed, sections[name])
        print(sections[name].summary, flush=True)
        write_report(out, device, sections.values())
    findings = [finding for section in sections.values() for finding in section.findings]
    return not any(finding.outcome in PROBLEMS for finding in findings)


def main() -> None:
    arguments = parse_arguments()
    seconds = 60 * arguments.minutes
    if arguments.findings:
        recorder = Recorder(arguments.findings, deadline=time.monotonic() + seconds)
        PARTS[arguments.only[0]].run(arguments.device, recorder)
        return
    if arguments.cifar:
        os.environ[cifar.VARIABLE] = str(arguments.cifar.absolute())
    names = [name for name in PARTS if name in arguments.only]
    try:
        went_well = make_report(names, arguments.device, seconds, arguments.out)
    except OSError as error:
        sys.exit(f"Cannot write {error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(f"\nInterrupted. The parts that had ended are in {arguments.out}.")
    print(f"The report is in {arguments.out}.")
    sys.exit(0 if went_well else 1)


if __name__ == "__main__":
    main()
