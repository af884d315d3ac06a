"""Times a sunkeel binary beside other tools, and prints both figures, their ratio and its target for each workload.

The exit status is 1 if a target is missed or an answer is wrong. docs/performance.md describes the method.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

# The peers read these when they are imported.
os.environ.update(BRAHE_NETWORK_MODE="offline", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import peers
import scenarios
import transfer
from running import NoFigure, Sunkeel, Timed, absolute, gravity_field, parse
from scenarios import DAY, LOW_ORBIT, MOLNIYA, NO_ROWS

#: Tightest first, in half decades.
ORBIT_TOLERANCES = [10 ** (-k / 2) for k in range(30, 13, -1)]
#: Ours, and the peer's.
Figures = tuple[float, float]


@dataclass
class Bench(Sunkeel):
    data: Path | None
    seed: int


def distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.linalg.norm(a - b, axis=-1).max())


def require_near(found: np.ndarray, expected: np.ndarray, within: float) -> None:
    if not (off := distance(found, expected)) <= within:
        raise NoFigure(f"off by {off:.3g}, allowed {within:.3g}")


def loosest(
    solve: Callable[[float], Timed], tolerances: list[float], truth: np.ndarray, within: float
) -> Callable[[], Timed]:
    """The tightest tolerances may fail on rounding. After the first that holds, this stops at the first failure."""
    best, why = None, ""
    for tolerance in tolerances:
        try:
            require_near(solve(tolerance)[1], truth, within)
            best = tolerance
        except NoFigure as error:
            why = f"{error}, at tolerance {tolerance:.1e}"
            if best:
                break
    if best is None:
        raise NoFigure(why)
    return partial(solve, best)


def fastest(*runs: Callable[[], Timed]) -> Callable[[], Timed]:
    return min(runs, key=lambda run: run()[0])


def race(ours: Callable[[], Timed], peer: Callable[[], Timed], rounds: int = 7) -> Figures:
    times = np.array([(ours()[0], peer()[0]) for _ in range(rounds)])
    return times[:, 0].min(), times[:, 1].min()


def race_if_near(ours: Callable[[], Timed], peer: Callable[[], Timed], within: float) -> Figures:
    require_near(ours()[1], peer()[1], within)
    return race(ours, peer)


def rk4_month(bench: Bench) -> Figures:
    ours = partial(bench.final, scenarios.lit_craft(30 * DAY) + NO_ROWS)
    return race_if_near(ours, peers.fused("rk4-month", bench.scratch), 0.5)


def supervisor(bench: Bench) -> Figures:
    supervised = partial(bench.final, scenarios.lit_craft(30 * DAY) + NO_ROWS)
    return race_if_near(supervised, partial(supervised, flags=["--in-process"]), 0)


def chain(bench: Bench) -> Figures:
    ours = partial(bench.final, scenarios.long_chain(), ["m5000.mass.position"])
    return race_if_near(ours, peers.fused("chain", bench.scratch), 1e-8)


def memory(bench: Bench) -> Figures:
    return bench.peak_mebibytes(scenarios.lit_craft(150 * DAY)), bench.peak_mebibytes(scenarios.lit_craft(15 * DAY))


def stiff_chain(bench: Bench) -> Figures:
    masses, tolerances, within = scenarios.stiff_masses(), [10 ** (-k / 2) for k in range(16, 5, -1)], 1e-4
    keys = [f"m{i}.mass.position" for i in range(len(masses.mass))]
    radau, bdf = (peers.scipy_chain(*masses, 20.0, method) for method in ("Radau", "BDF"))
    truth = radau(1e-8)[1]
    peer = fastest(loosest(radau, tolerances, truth, within), loosest(bdf, tolerances, truth, within))
    ours = loosest(lambda tolerance: bench.final(scenarios.stiff_chain(tolerance), keys), tolerances, truth, within)
    return race(ours, peer, 3)


def one_orbit(state: np.ndarray, end: float, bench: Bench) -> Figures:
    state = scenarios.varied(state, bench.seed)
    truth = peers.true_orbit(state, end)
    sides = (lambda tolerance: bench.final(scenarios.orbit(state, end, tolerance)), peers.heyoka_orbit(state, end))
    ours, peer = (loosest(solve, ORBIT_TOLERANCES, truth, 0.1) for solve in sides)
    return race(ours, peer, 15)


def ensemble(state: np.ndarray, end: float, bench: Bench) -> Figures:
    heyoka = peers.heyoka_ensemble(scenarios.cloud(state, bench.seed, bench.scratch), end)
    truth = heyoka(1e-17)[1]
    sides = (lambda tolerance: bench.members(scenarios.ensemble(state, end, tolerance)), heyoka)
    ours, peer = (loosest(solve, ORBIT_TOLERANCES, truth, 0.01) for solve in sides)
    return race(ours, peer)


def threads(bench: Bench) -> Figures:
    truth = peers.heyoka_ensemble(scenarios.cloud(LOW_ORBIT, bench.seed, bench.scratch), DAY)(1e-17)[1]
    two, one = (partial(bench.members, scenarios.ensemble(LOW_ORBIT, DAY, 1e-13), count) for count in (2, 1))
    require_near(two()[1], truth, 0.1)
    return race_if_near(two, one, 0)


def harmonics(bench: Bench) -> Figures:
    state, field = scenarios.varied(LOW_ORBIT, bench.seed), gravity_field(bench.data)
    sides = (
        lambda tolerance: bench.final(scenarios.harmonics(state, field, tolerance)),
        peers.brahe_harmonics(state, DAY),
    )
    # The two Earths turn differently, so each side is held to its own converged answer. validation/orbits.py holds
    # ours to Orekit's.
    truths = [solve(1e-14)[1] for solve in sides]
    require_near(truths[0], truths[1], 200)
    ours, peer = (loosest(solve, ORBIT_TOLERANCES[2:], truth, 0.1) for solve, truth in zip(sides, truths, strict=True))
    return race(ours, peer, 5)


def mission(bench: Bench) -> Figures:
    """Three days at 500 km with every usual force, to 10 m, by the quicker of our two methods."""
    state, field = scenarios.at_500_km(bench.seed), gravity_field(bench.data)
    tolerances, peer = [10.0**-k for k in range(12, 5, -1)], peers.brahe_mission(state, 3 * DAY)

    def solve(method: str, tolerance: float) -> Timed:
        return bench.final(scenarios.mission(state, field, method, tolerance))

    truth, peers_truth = solve("dop853", 1e-13)[1], peer(1e-14)[1]
    require_near(truth, peers_truth, 2000)  # Drag moves it about 20 km, and the two Earths turn differently.
    ours = fastest(*(loosest(partial(solve, method), tolerances, truth, 10) for method in ("dop853", "orbit")))
    return race(ours, loosest(peer, [1e-13, *tolerances], peers_truth, 10), 5)


def lifetime(bench: Bench) -> Figures:
    """About a year and a half of decay to 150 km, to 2% of that time."""
    scenario = partial(scenarios.decay, scenarios.at_500_km(bench.seed), gravity_field(bench.data))
    averaged = bench.run(scenario('method = "averaged"'))
    direct = bench.run(scenario(scenarios.adaptive(1e-9, "dop853")))
    if not abs(averaged["time"] / direct["time"] - 1) <= 0.02:
        raise NoFigure(f"down after {averaged['time'] / DAY:.1f} d, and directly after {direct['time'] / DAY:.1f} d")
    return averaged["solve_seconds"], direct["solve_seconds"]


def constellation(bench: Bench) -> Figures:
    """A hundred craft in one scenario for a turn, against every tenth of them alone."""
    states, field = scenarios.low_states(bench.seed, 100), gravity_field(bench.data)
    keys = {name: f"{name}.body.position" for name in list(states)[::10]}
    seconds, together = bench.final(scenarios.constellation(states, field), list(keys.values()))
    alone = [bench.final(scenarios.constellation({name: states[name]}, field), [key]) for name, key in keys.items()]
    require_near(together, np.ravel([position for _, position in alone]), 1)
    return seconds, 10 * sum(time for time, _ in alone)


def constellation_size(bench: Bench) -> Figures:
    """The time for each craft among 10,000, against that among 100."""
    field = gravity_field(bench.data)

    def for_each(count: int) -> float:
        scenario = scenarios.constellation(scenarios.low_states(bench.seed, count), field)
        return bench.final(scenario, ["s0.body.position"])[0] / count

    # A long run meets all the machine's disturbances, so it is set against the mean of short ones and not their best.
    before = [for_each(100) for _ in range(20)]
    return for_each(10_000), float(np.mean(before + [for_each(100) for _ in range(20)]))


def formula(bench: Bench) -> Figures:
    """The low orbit's month with gravity typed as a formula, against the compiled module."""
    state = scenarios.varied(LOW_ORBIT, bench.seed)
    typed, compiled = scenarios.typed_gravity(state), scenarios.compiled_gravity(state)
    return race_if_near(partial(bench.final, typed), partial(bench.final, compiled), 1)


def sail_transfer(bench: Bench) -> Figures:
    """The quickest sail from Earth's orbit to Mars's, to 2e-4 of its time."""
    lightness, radius = 0.17, 1.5237
    if bench.seed:
        lightness += np.random.default_rng(bench.seed).uniform(-0.03, 0.03)
    peer = transfer.casadi_sail(lightness, radius)

    def ours() -> Timed:
        summary = bench.run(scenarios.sail_transfer(lightness, radius))
        return summary["optimize"]["seconds"], np.array([summary["time"]])

    truth = peer()[1]
    require_near(ours()[1], truth, 2e-4 * truth[0])
    return race(ours, peer, 5)


class Workload(NamedTuple):
    measure: Callable[[Bench], Figures]
    peer: str
    #: The largest acceptable ratio of our figure to the peer's.
    target: float
    unit: str = "s"


WORKLOADS = {
    "rk4-month": Workload(rk4_month, "hand-written C", 2.5),
    "supervisor": Workload(supervisor, "--in-process", 1.1),
    "chain": Workload(chain, "hand-written C", 1.5),
    "memory": Workload(memory, "a tenth of the run", 1.1, "MiB"),
    "stiff-chain": Workload(stiff_chain, "SciPy", 0.05),
    "low-orbit": Workload(partial(one_orbit, LOW_ORBIT, 30 * DAY), "heyoka", 0.6),
    "eccentric": Workload(partial(one_orbit, MOLNIYA, 90 * DAY), "heyoka", 1.0),
    "ensemble": Workload(partial(ensemble, LOW_ORBIT, DAY), "heyoka batch", 0.8),
    "eccentric-ensemble": Workload(partial(ensemble, MOLNIYA, 3 * DAY), "heyoka batch", 1.0),
    "threads": Workload(threads, "one thread", 0.6),
    "harmonics": Workload(harmonics, "brahe", 0.15),
    "mission": Workload(mission, "brahe", 0.06),
    "lifetime": Workload(lifetime, "our dop853", 0.04),
    "constellation": Workload(constellation, "each alone", 1.0),
    "constellation-size": Workload(constellation_size, "one of 100", 1.3),
    "formula": Workload(formula, "the compiled module", 2.5),
    "sail-transfer": Workload(sail_transfer, "CasADi with IPOPT", 2.0),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=absolute)
    parser.add_argument("--seed", type=int, default=0, help="varies the orbits")
    options = parse(parser, WORKLOADS)
    missed = []
    for name in options.workloads:
        measure, peer, target, unit = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.binary, Path(scratch), not options.built_in, options.data, options.seed)
            try:
                ours, theirs = measure(bench)
            except (NoFigure, OSError) as error:
                print(f"{name}: no figure: {error}", flush=True)
                missed.append(f"{name} (no figure)")
                continue
        ratio = ours / theirs
        print(f"{name}: {ours:.4g} {unit}; {peer}: {theirs:.4g} {unit}; ratio {ratio:.2f}, target {target}", flush=True)
        if ratio > target:
            missed.append(f"{name} ({ratio:.2f} > {target})")
    print(f"missed: {', '.join(missed)}" if missed else "all targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
