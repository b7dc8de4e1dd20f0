"""Measure runkeel from outside, beside other systems. Run it alone on a quiet machine.

Each workload's samples are saved as soon as it ends, in place of its earlier ones.
"""

import argparse
import datetime
import json
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import uvloop

from tests.benchmarks import memory, page, sharing, sleepers, soak, speed, streams
from tests.benchmarks.bench import Bench
from tests.benchmarks.mail.workload import mail
from tests.benchmarks.page import Report
from tests.benchmarks.peers import PEERS
from tests.benchmarks.processes import ROOT, ModelServer, install_peers
from tests.support.servers import Postgres

STANDARD = {
    "compare": speed.compare,
    "depth": speed.depth,
    "capped": speed.capped,
    "open": speed.open_1000,
    "scale": speed.scale,
    "idle": speed.idle,
    "embedded": speed.embedded,
    "startup": speed.startup,
    "waiting": memory.waiting,
    "backlog": memory.backlog,
    "large": speed.large,  # Last, because the disk is busy with its gigabytes for a while after.
}
ONLY_IF_NAMED = {
    "mail": mail,
    "open-5000": speed.open_5000,
    "soak": soak.soak,
    "tenants": sharing.tenants,
    "urgent": sharing.urgent,
    "sleepers": sleepers.sleepers,
    "streams": streams.streams,
}
WORKLOADS = STANDARD | ONLY_IF_NAMED
USUAL_PEERS = [name for name, peer in PEERS.items() if peer.default]
ROUNDS = 5
SAVED = ROOT / ".bench"


def arguments() -> argparse.Namespace:
    listing = "\n".join(
        f"  {name:10} {workload.__doc__}{'' if name in STANDARD else ' (only if named)'}"
        for name, workload in WORKLOADS.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD")
    add("--peers", nargs="*", choices=PEERS, default=USUAL_PEERS, help="those of compare")
    add("--repeat", type=int, default=ROUNDS, help="rounds behind each median")
    add("--size", type=float, default=1, help="try the workloads at this part of their size")
    add("--json", type=Path, help="the file of samples: .bench/full.json, or trial.json beside it")
    add("--saved", action="store_true", help="report the saved samples instead of measuring")
    add("--write-docs", action="store_true", help="update their parts of the performance page")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {', '.join(sorted(unknown))}: see --help")
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")
    if not 0 < args.size <= 1:
        parser.error("--size must be above 0, and at most 1")
    if args.write_docs and is_trial(args):
        parser.error(f"--write-docs needs the full size, and at least {ROUNDS} rounds")
    args.json = args.json or SAVED / ("trial.json" if is_trial(args) else "full.json")
    if args.saved and not args.json.exists():
        parser.error(f"nothing is saved in {args.json}")
    return args


def is_trial(args: argparse.Namespace) -> bool:
    return args.size != 1 or args.repeat < ROUNDS


def options_of(args: argparse.Namespace, workload: str) -> list[str]:
    """Return the options that a reader would need to measure the same."""
    options = []
    if args.repeat != ROUNDS:
        options += ["--repeat", str(args.repeat)]
    if args.size != 1:
        options += ["--size", str(args.size)]
    if workload == "compare" and args.peers != USUAL_PEERS:
        options += ["--peers", *args.peers]
    return options


def measure(args: argparse.Namespace, workloads: list[str]) -> Iterator[tuple[str, Report]]:
    """Run each workload, and yield its report unless it failed."""
    if "mail" in workloads or ("compare" in workloads and args.peers):
        install_peers()
    # Each open run holds a socket in the worker and another in the model server.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else min(10_000, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    started = time.monotonic()
    with Postgres(fsync=True) as postgres, ModelServer() as model:
        for position, name in enumerate(workloads, 1):
            bench = Bench(postgres, model, args.peers, args.repeat, args.size, started=started)
            bench.log(f"[{position}/{len(workloads)}] {WORKLOADS[name].__doc__}")
            try:
                uvloop.run(WORKLOADS[name](bench))
            except Exception:  # One broken workload should not cost the minutes of the others.
                traceback.print_exc()
                model.restart()
                continue
            report = Report(
                options=options_of(args, name),
                date=datetime.date.today().isoformat(),
                machine=page.machine(),
                versions=page.versions(bench.results),
                results=bench.results,
                is_trial=is_trial(args),
            )
            yield name, report


def read_saved(file: Path) -> dict[str, Report]:
    return json.loads(file.read_text()) if file.exists() else {}


def save(file: Path, workload: str, report: Report) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")  # So that an interruption cannot cost the earlier samples.
    draft.write_text(json.dumps(read_saved(file) | {workload: report}, indent=1) + "\n")
    draft.replace(file)


def main() -> None:
    args = arguments()
    if args.saved:
        saved = read_saved(args.json)
        workloads = args.workloads or list(saved)
        reports = {name: saved[name] for name in workloads if name in saved}
    else:
        workloads, reports = args.workloads or list(STANDARD), {}
        for name, report in measure(args, workloads):
            reports[name] = report
            save(args.json, name, report)
            if args.write_docs:
                page.write_docs(read_saved(args.json), fresh=[name])
    print(f"\n{page.for_terminal(reports)}")
    if args.write_docs:
        written = page.write_docs(read_saved(args.json), fresh=list(reports))
        print(f"Parts written in {page.PAGE.relative_to(ROOT)}: {', '.join(written) or 'none'}")
    if missing := [name for name in workloads if name not in reports]:
        sys.exit(f"these workloads have no figures: {', '.join(missing)}")


if __name__ == "__main__":
    main()
