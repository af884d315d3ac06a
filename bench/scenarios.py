"""The benchmark's problems, as the text of scenario files."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

MU, RADIUS, J2 = 3.986004415e14, 6378136.3, 1.0826267e-3
AU, MU_SUN, FLUX, LIGHT_SPEED = 149597870700.0, 1.32712440041e20, 1361.0, 299792458.0
DAY = 86400.0
LOW_ORBIT = np.array([7000e3, 0, 0, 0, 4690, 5910])
MOLNIYA = np.array([0, -3096.7e3, -6184.0e3, 10014.0, 0, 0])
NO_ROWS = "[output]\ntrajectory = false\n"
#: The bounds and the first guess of a sail's time of flight, in days, and the first guess of its cone angle in degrees.
SHORTEST, GUESS, LONGEST, CONE = 100, 300, 900, 35


class Chain(NamedTuple):
    """Masses in a line, with a spring between each and the next."""

    position: np.ndarray
    mass: np.ndarray
    stiffness: np.ndarray
    damping: np.ndarray


def adaptive(tolerance: float, method: str = "orbit") -> str:
    return f'method = "{method}"\nrtol = {tolerance}\natol = {1e3 * tolerance}'


def varied(state: np.ndarray, seed: int) -> np.ndarray:
    """A nearby state. Seed 0 gives the state itself."""
    if seed == 0:
        return state
    return state + np.random.default_rng(seed).uniform(-1, 1, 6) * [5e4, 5e4, 5e4, 50, 50, 50]


def circular(radius: float, inclination: float, node: float, phase: float) -> np.ndarray:
    x = np.array([np.cos(node), np.sin(node), 0])
    y = np.array([-np.sin(node) * np.cos(inclination), np.cos(node) * np.cos(inclination), np.sin(inclination)])
    position = radius * (x * np.cos(phase) + y * np.sin(phase))
    return np.r_[position, np.sqrt(MU / radius) * (y * np.cos(phase) - x * np.sin(phase))]


def at_500_km(seed: int) -> np.ndarray:
    return circular(6878e3, *np.random.default_rng(seed).uniform([0.5, 0, 0], [1.7, 6, 6]))


def craft(
    state: np.ndarray, end: float, solver: str, gravity: str = f"j2 = {J2}", time: str = "", environment: str = ""
) -> str:
    return f"""[time]
{time}
end = {end}
[solver]
{solver}
[environment]
central_body = "earth"
mu = {MU}
radius = {RADIUS}
{environment}
[modules.gravity]
{gravity}
[entities.sat.body]
position = {state[:3].tolist()}
velocity = {state[3:].tolist()}
mass = 1000
"""


def orbit(state: np.ndarray, end: float, tolerance: float) -> str:
    return craft(state, end, adaptive(tolerance)) + NO_ROWS


def lit_craft(end: float) -> str:
    """J2 and light pressure, in fixed steps that are each recorded."""
    text = craft(LOW_ORBIT, end, 'method = "rk4"\ndt = 10', environment=f"sun_position = [{AU}, 0, 0]")
    return text + '[modules.srp]\nshadow = "none"\n[entities.sat.sphere]\narea = 20\ncr = 1.3\n'


def harmonics(state: np.ndarray, field: Path, tolerance: float) -> str:
    gravity = f"field = {json.dumps(str(field))}\ndegree = 70\norder = 70"
    return craft(state, DAY, adaptive(tolerance), gravity, 'epoch = "2000-01-01T12:00:00 TAI"') + NO_ROWS


def cloud(state: np.ndarray, seed: int, folder: Path) -> np.ndarray:
    """4,096 states about this one. They are also written to the table that `ensemble` reads."""
    states = state + np.random.default_rng(seed).normal(size=(4096, 6)) * [1e4, 1e4, 1e4, 10, 10, 10]
    header = ",".join(f"sat.body.{field}.{part}" for field in ("position", "velocity") for part in "xyz")
    np.savetxt(folder / "cloud.csv", states, "%.17g", ",", header=header, comments="")
    return states


def ensemble(state: np.ndarray, end: float, tolerance: float) -> str:
    return orbit(state, end, tolerance) + '[ensemble]\ntable = "cloud.csv"\n'


def springs(chain: Chain, rest_length: float, end: float, solver: str) -> str:
    links = range(len(chain.mass) - 1)
    groups = json.dumps([[f"m{i}", f"s{i}", f"m{i + 1}"] for i in links])
    lines = [f"[time]\nend = {end}\n[solver]\n{solver}\n{NO_ROWS}[modules.springs]\ngroups = {groups}"]
    for i, (position, mass) in enumerate(zip(chain.position, chain.mass, strict=True)):
        lines.append(f"[entities.m{i}.mass]\nposition = {position}\nvelocity = 0\nmass = {mass}")
    for i in links:
        lines.append(f"[entities.s{i}.spring]\nstiffness = {chain.stiffness[i]}\ndamping = {chain.damping[i]}")
        lines.append(f"rest_length = {rest_length}")
    return "\n".join(lines) + "\n"


def long_chain() -> str:
    i = np.arange(10_000)
    return springs(Chain(i + 0.01 * (i % 5), 1 + i % 3, 100 + i % 7, 0.1 + 0 * i), 1, 10, 'method = "rk4"\ndt = 0.01')


def stiff_masses() -> Chain:
    i = np.arange(1000)
    return Chain(np.sin(i / 3.0), 1.0 + i % 3, np.where(i % 2, 1e8, 100.0)[:-1], np.where(i % 2, 1e5, 1.0)[:-1])


def stiff_chain(tolerance: float) -> str:
    return springs(stiff_masses(), 0, 20, f'method = "stiff"\nrtol = {tolerance}\natol = {tolerance}')


def oscillators(count: int) -> str:
    """One step, so that nearly all the time goes to starting, reading and writing."""
    entities = (f"b{i}.oscillator = {{ position = 1, velocity = 0, omega = 3 }}\n" for i in range(count))
    return f"[time]\nend = 0.01\n[solver]\ndt = 0.01\n{NO_ROWS}[modules.oscillator]\n[entities]\n{''.join(entities)}"


def fleet(states: dict[str, np.ndarray], end: float, solver: str, field: Path, degree: int, area: float = 1) -> str:
    """Craft of 100 kg under a gravity field, air, light with shadows, Sun and Moon."""
    text = f"""[time]
epoch = "2000-03-01T00:00:00 UTC"
end = {end}
[solver]
{solver}
{NO_ROWS}[environment]
central_body = "earth"
f107 = 150
ap = 15
[modules.drag]
[modules.srp]
[modules.gravity]
field = {json.dumps(str(field))}
degree = {degree}
order = {degree}
third_bodies = ["sun", "moon"]
"""
    for name, state in states.items():
        text += f"""[entities.{name}]
body = {{ position = {state[:3].tolist()}, velocity = {state[3:].tolist()}, mass = 100 }}
drag = {{ area = {area}, cd = 2.2 }}
sphere = {{ area = {area}, cr = 1.3 }}
"""
    return text


def mission(state: np.ndarray, field: Path, method: str, tolerance: float) -> str:
    return fleet({"sat": state}, 3 * DAY, adaptive(tolerance, method), field, 20)


def decay(state: np.ndarray, field: Path, solver: str, end: float = 3650 * DAY) -> str:
    stop = '[[events]]\nname = "entry"\nwatch = "sat.body.altitude"\ncrosses = "150 km"\naction = "stop"\n'
    return fleet({"sat": state}, end, solver, field, 4, 1.5) + stop


def low_states(seed: int, count: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    return {f"s{i}": circular(*random.uniform([6900e3, 0, 0, 0], [7200e3, 1.8, 6, 6])) for i in range(count)}


def constellation(states: dict[str, np.ndarray], field: Path) -> str:
    return fleet(states, 6000, adaptive(1e-10, "dop853"), field, 8)


def compiled_gravity(state: np.ndarray) -> str:
    return craft(state, 30 * DAY, adaptive(1e-12, "dop853")) + NO_ROWS


def typed_gravity(state: np.ndarray) -> str:
    """The same as `compiled_gravity`, with the force as a formula."""
    formulas = f"""[parameters]
r = "= sat.body.position"
r2 = "= dot(r, r)"
q = "= 1.5 * {J2} * environment.radius^2 / r2"
side = "= 1 + q * (1 - 5 * r.z^2 / r2)"
[entities.sat.applied]
acceleration = "= -environment.mu / (r2 * sqrt(r2)) * [r.x * side, r.y * side, r.z * (side + 2 * q)]"
"""
    return compiled_gravity(state).replace(f"[modules.gravity]\nj2 = {J2}", "[modules.loads]") + formulas


def sail_transfer(lightness: float, radius: float) -> str:
    """The fastest transfer of an ideal sail from a circle of 1 au to one of this radius, in au."""
    mass = 10
    goals = {"radius": radius * AU, "radial_velocity": 0, "speed": (MU_SUN / (radius * AU)) ** 0.5}
    text = f"""[time]
end = "{GUESS} d"
[solver]
method = "dop853"
rtol = 1e-8
atol = 1e-4
[environment]
central_body = "sun"
mu = {MU_SUN}
[modules.gravity]
[modules.srp]
[entities.sat.body]
position = [{AU}, 0, 0]
velocity = [0, {AU / (AU**3 / MU_SUN) ** 0.5}, 0]
mass = {mass}
[entities.sat.sail]
area = {lightness * MU_SUN / AU**2 * mass * LIGHT_SPEED / (2 * FLUX)}
cone = "{CONE if radius > 1 else -CONE} deg"
{NO_ROWS}[optimize]
minimize = "time.end"
[optimize.vary]
"time.end" = {{ min = "{SHORTEST} d", max = "{LONGEST} d" }}
[optimize.controls]
"sat.sail.cone" = {{ min = "-90 deg", max = "90 deg" }}
"""
    for key, value in goals.items():
        text += f'[[optimize.goals]]\nvalue = "sat.body.{key}"\nequals = {value}\n'
    return text
