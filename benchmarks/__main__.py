"""Run the benchmarks, and print a Markdown table."""

import argparse
import inspect
import json
import platform
from importlib.metadata import version
from pathlib import Path

import joblib

import slb
from benchmarks import (
    choices,
    comparisons,
    context,
    fitting,
    gauntlet,
    inference,
    live,
    logs,
    steps,
    waits,
)

USUAL = [
    steps.oracle,
    steps.particles,
    steps.others,
    steps.replays,
    inference.passes,
    inference.fit,
    inference.long_log,
    fitting.baum_welch,
    fitting.whole_model,
    context.context,
    context.people,
    fitting.order,
    fitting.reports,
    logs.reading,
    logs.advice,
    live.live,
    comparisons.figure,
    comparisons.cores,
    comparisons.learners,
    comparisons.growth,
    comparisons.rivals,
    gauntlet.planning,
    choices.design,
    waits.start,
    waits.slider,
]
LONG = [gauntlet.gauntlet, waits.book]
BY_NAME = {benchmark.__name__: benchmark for benchmark in [*USUAL, *LONG]}


def read_instance(path: str) -> slb.SwitchingBandit:
    """Read a bandit from a JSON file."""
    try:
        arrays = json.loads(Path(path).read_bytes())
        observations = slb.ObservationModel(arrays["probabilities"], arrays["rewards"])
        return slb.SwitchingBandit(arrays["transitions"], observations)
    except KeyError as error:
        raise argparse.ArgumentTypeError(f"{path} lacks {error}") from None
    except (OSError, TypeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{path} is not an instance: {error}") from None


def main() -> None:
    """Run the benchmarks that the command line names."""
    on_any = [name for name, run in BY_NAME.items() if inspect.signature(run).parameters]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:10} {run.__doc__}" for name, run in BY_NAME.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", help="which to run; by default all but gauntlet and book"
    )
    parser.add_argument(
        "--instance",
        type=read_instance,
        metavar="FILE",
        help="JSON with transitions[s][s'], probabilities[s][a][v] and rewards[v], to use in "
        + ", ".join(on_any),
    )
    arguments = parser.parse_args()
    given = [] if arguments.instance is None else [arguments.instance]
    allowed = on_any if given else list(BY_NAME)
    for name in set(arguments.names) - set(allowed):
        parser.error(f"{name!r} is not one of {', '.join(allowed)}")

    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "hmmlearn"))
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores"
    print(f"{machine}; Python {platform.python_version()}, {versions}\n")
    print("| work | measured |\n|---|---|")
    for name in arguments.names or [name for name in allowed if BY_NAME[name] in USUAL]:
        for row in BY_NAME[name](*given):
            print(row, flush=True)


if __name__ == "__main__":
    main()
