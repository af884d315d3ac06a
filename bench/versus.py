"""Times two sunkeel binaries side by side, at fixed tolerances and with no other tool.

Each figure is the best of several alternating runs. The exit status is 1 if NEW is more than 10% worse than OLD on a
workload, or cannot run one.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scenarios
from running import NoFigure, Sunkeel, absolute, gravity_field, parse
from scenarios import DAY, LOW_ORBIT, MOLNIYA, NO_ROWS

LARGEST_RATIO = 1.1
#: No further round starts after this long.
SECONDS_PER_WORKLOAD = 8


class Folders(NamedTuple):
    scratch: Path
    data: Path | None

    @property
    def field(self) -> Path:
        return gravity_field(self.data)


class Sample(NamedTuple):
    figure: float
    #: The final states, where the measure has them.
    answer: Any = None


def solving(sunkeel: Sunkeel, scenario: str, threads: int = 1) -> Sample:
    summary = sunkeel.run(scenario, threads)
    return Sample(summary["solve_seconds"], summary["final"])


def on_two_threads(sunkeel: Sunkeel, scenario: str) -> Sample:
    return solving(sunkeel, scenario, 2)


def whole_command(sunkeel: Sunkeel, scenario: str) -> Sample:
    summary = sunkeel.run(scenario)
    return Sample(summary["wall_seconds"], summary["final"])


def optimizing(sunkeel: Sunkeel, scenario: str) -> Sample:
    summary = sunkeel.run(scenario)
    return Sample(summary["optimize"]["seconds"], summary["final"])


def peak_memory(sunkeel: Sunkeel, scenario: str) -> Sample:
    return Sample(sunkeel.peak_mebibytes(scenario))


def cloud(folders: Folders, state: np.ndarray, end: float) -> str:
    scenarios.cloud(state, 0, folders.scratch)
    return scenarios.ensemble(state, end, 1e-13)


class Workload(NamedTuple):
    scenario: Callable[[Folders], str]
    measure: Callable[[Sunkeel, str], Sample] = solving
    unit: str = "s"


LOW, DIRECT = scenarios.at_500_km(0), scenarios.adaptive(1e-9, "dop853")
WORKLOADS = {
    "rk4-month": Workload(lambda _: scenarios.lit_craft(30 * DAY) + NO_ROWS),
    "rows": Workload(lambda _: scenarios.lit_craft(15 * DAY)),
    "chain": Workload(lambda _: scenarios.long_chain()),
    "memory": Workload(lambda _: scenarios.lit_craft(15 * DAY), peak_memory, "MiB"),
    "stiff-chain": Workload(lambda _: scenarios.stiff_chain(1e-5)),
    "low-orbit": Workload(lambda _: scenarios.orbit(LOW_ORBIT, 30 * DAY, 1e-13)),
    "low-orbit-dop853": Workload(lambda _: scenarios.compiled_gravity(LOW_ORBIT)),
    "eccentric": Workload(lambda _: scenarios.orbit(MOLNIYA, 90 * DAY, 1e-13)),
    "ensemble": Workload(lambda folders: cloud(folders, LOW_ORBIT, DAY)),
    "eccentric-ensemble": Workload(lambda folders: cloud(folders, MOLNIYA, 3 * DAY)),
    "threads": Workload(lambda folders: cloud(folders, LOW_ORBIT, DAY), on_two_threads),
    "harmonics": Workload(lambda folders: scenarios.harmonics(LOW_ORBIT, folders.field, 1e-11)),
    "mission": Workload(lambda folders: scenarios.mission(LOW, folders.field, "dop853", 1e-9)),
    "mission-orbit": Workload(lambda folders: scenarios.mission(LOW, folders.field, "orbit", 1e-9)),
    "decay-direct": Workload(lambda folders: scenarios.decay(LOW, folders.field, DIRECT, 10 * DAY)),
    "lifetime": Workload(lambda folders: scenarios.decay(LOW, folders.field, 'method = "averaged"')),
    "constellation": Workload(lambda folders: scenarios.constellation(scenarios.low_states(0, 100), folders.field)),
    "formula": Workload(lambda _: scenarios.typed_gravity(LOW_ORBIT)),
    "sail-transfer": Workload(lambda _: scenarios.sail_transfer(0.17, 1.5237), optimizing),
    "start-up": Workload(lambda _: scenarios.oscillators(1), whole_command),
    "loading": Workload(lambda _: scenarios.oscillators(20_000), whole_command),
}


def best(workload: Workload, scenario: str, new: Sunkeel, old: Sunkeel, rounds: int) -> tuple[Sample, Sample | None]:
    """The best sample of each binary. The old one has none if it cannot run the scenario."""
    new_samples, old_samples = [], []
    start = perf_counter()
    while len(new_samples) < rounds and perf_counter() - start < SECONDS_PER_WORKLOAD:
        new_samples.append(workload.measure(new, scenario))
        with suppress(NoFigure):
            old_samples.append(workload.measure(old, scenario))
    return min(new_samples, key=lambda own: own.figure), min(old_samples, key=lambda own: own.figure, default=None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", type=absolute)
    parser.add_argument("old", type=absolute)
    parser.add_argument("--rounds", type=int, default=9, help="the most runs of each binary")
    options = parse(parser, WORKLOADS)
    worse = []
    for name in options.workloads:
        workload = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as scratch:
            binaries = [Sunkeel(path, Path(scratch), not options.built_in) for path in (options.new, options.old)]
            try:
                scenario = workload.scenario(Folders(Path(scratch), options.data))
                new, old = best(workload, scenario, *binaries, options.rounds)
            except (NoFigure, OSError) as error:
                print(f"{name}: no figure: {error}", flush=True)
                worse.append(f"{name} (no figure)")
                continue
        line = f"{name}: new {new.figure:.4g} {workload.unit}"
        if old is None:
            line += "; the old binary cannot run it"
        else:
            ratio = new.figure / old.figure
            line += f"; old {old.figure:.4g} {workload.unit}; ratio {ratio:.2f}"
            if new.answer != old.answer:
                line += "; the final states differ"
            if ratio > LARGEST_RATIO:
                worse.append(f"{name} ({ratio:.2f})")
        print(line, flush=True)
    print(f"worse: {', '.join(worse)}" if worse else "none is more than 10% worse")
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
