"""Measure runkeel from outside, beside other systems. Run it alone on a quiet machine."""

import argparse
import datetime
import json
import resource
import sys
import traceback
from pathlib import Path

import uvloop

from tests.benchmarks import memory, page, sharing, sleepers, speed, streams
from tests.benchmarks.bench import Bench
from tests.benchmarks.peers import PEERS
from tests.benchmarks.processes import ModelServer, install_peers
from tests.support.servers import Postgres

STANDARD = {
    "compare": speed.compare,
    "writes": speed.writes,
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
EXTENDED = {"open-5000": speed.open_5000, "soak": memory.soak}
# Each of these has a part of the page to itself.
SEPARATE = {
    "tenants": sharing.tenants,
    "urgent": sharing.urgent,
    "sleepers": sleepers.sleepers,
    "streams": streams.streams,
}
WORKLOADS = STANDARD | EXTENDED | SEPARATE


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
    usual = [name for name, peer in PEERS.items() if peer.default]
    parser.add_argument("workloads", nargs="*", default=list(STANDARD), metavar="WORKLOAD")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=usual)
    parser.add_argument("--repeat", type=int, default=3, help="samples behind each median")
    parser.add_argument(
        "--size", type=float, default=1, help=f"try {', '.join(SEPARATE)} at this part of full size"
    )
    parser.add_argument("--json", type=Path, help="write every sample to this file")
    parser.add_argument("--from-json", type=Path, help="report that file instead of measuring")
    parser.add_argument(
        "--write-docs", action="store_true", help="update docs/explanation/performance.md"
    )
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {', '.join(sorted(unknown))}: see --help")
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")
    if args.write_docs and not args.from_json and block(args.workloads) is None:
        choices = [" ".join(EXTENDED), *SEPARATE]
        parser.error(f"--write-docs needs the default workloads, or one of: {', '.join(choices)}")
    if not 0 < args.size <= 1:
        parser.error("--size must be above 0, and at most 1")
    if args.write_docs and args.size != 1:
        parser.error("--write-docs needs the full size")
    return args


def block(workloads: list[str]) -> str | None:
    """The part of the page that these workloads fill. A part holds one whole invocation."""
    if len(workloads) == 1 and workloads[0] in SEPARATE:
        return workloads[0]
    if set(workloads) == set(EXTENDED):
        return "extended"
    return "figures" if set(workloads) >= set(STANDARD) else None


def measure(args: argparse.Namespace) -> dict:
    peers = args.peers if "compare" in args.workloads else []
    if peers:
        install_peers()
    # Each open run holds a socket in the worker and another in the model server.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else min(10_000, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    failed = []
    with Postgres(fsync=True) as postgres, ModelServer() as model:
        bench = Bench(postgres, model, peers, args.repeat, args.size)
        for position, name in enumerate(args.workloads, 1):
            bench.log(f"[{position}/{len(args.workloads)}] {WORKLOADS[name].__doc__}")
            try:
                uvloop.run(WORKLOADS[name](bench))
            except Exception:  # One broken workload should not cost the minutes of the others.
                traceback.print_exc()
                failed.append(name)
                model.restart()
    chosen = [] if args.workloads == list(STANDARD) else list(args.workloads)
    if args.repeat != 3:
        chosen.append(f"--repeat {args.repeat}")
    if args.size != 1:
        chosen.append(f"--size {args.size}")
    return {
        "command": f'make bench ARGS="{" ".join(chosen)}"' if chosen else "make bench",
        "date": datetime.date.today().isoformat(),
        "machine": page.machine(),
        "versions": page.versions(peers),
        "workloads": args.workloads,
        "failed": failed,
        "results": bench.results,
    }


def main() -> None:
    args = arguments()
    report = json.loads(args.from_json.read_text()) if args.from_json else measure(args)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    print(f"\n{page.tables(report)}")
    if args.write_docs:
        if (part := block(report["workloads"])) is None:
            sys.exit("that invocation fills no whole part of the page")
        page.write_docs(report, part)
    if report["failed"]:
        sys.exit(f"these workloads failed, and their figures are missing: {report['failed']}")


if __name__ == "__main__":
    main()
