"""Simulated relay records of faults on a 230 kV line between two sources.

The network is solved in phasors before and after the fault. A decaying DC offset keeps each current continuous.
There are no travelling waves, arcs or saturating transformers, so real records are harder than these.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FAULTS = ("none", "AG", "BG", "CG", "AB", "BC", "CA", "ABG", "BCG", "CAG", "ABC")
CHANNELS = ("VA", "VB", "VC", "IA", "IB", "IC")  # kV and kA at the sending end
OMEGA = 2 * np.pi * 50
PEAK_KV = 230 * np.sqrt(2 / 3)
PHASES = np.exp(-2j * np.pi / 3 * np.arange(3))
NOISE_DB = 30

Phasors = NDArray[np.complex128]


def impedance(positive: complex, zero: complex) -> Phasors:
    """Return the (3, 3) phase impedances, in ohms, of a transposed element with these sequence impedances."""
    return positive * np.eye(3) + (zero - positive) / 3


LINE = 150 * impedance(0.03 + 0.35j, 0.25 + 1.1j)  # 150 km
NEAR_SOURCE = impedance(1.5 + 18j, 2.5 + 24j)
FAR_SOURCE = impedance(2.0 + 25j, 3.0 + 33j)


def fault_admittance(fault: str, ohms: float) -> NDArray[np.float64]:
    """Return the (3, 3) admittance of a star of resistors from the faulted phases, earthed if the name ends in G."""
    faulted = np.array([phase in fault for phase in "ABC"], float)
    star = np.diag(faulted)
    if faulted.any() and not fault.endswith("G"):
        star -= np.outer(faulted, faulted) / faulted.sum()
    return star / ohms


def relay_phasors(admittance: NDArray[np.float64], position: float, load_angle: float) -> Phasors:
    """Return the three voltages and three currents at the relay, for a fault `position` of the way along the line."""
    near, far = PEAK_KV * PHASES, PEAK_KV * PHASES * np.exp(-1j * load_angle)
    left = np.linalg.inv(NEAR_SOURCE + position * LINE)
    right = np.linalg.inv(FAR_SOURCE + (1 - position) * LINE)
    at_fault = np.linalg.solve(left + right + admittance, left @ near + right @ far)
    current = left @ (near - at_fault)
    return np.concatenate([near - NEAR_SOURCE @ current, current])


def simulate_record(fault: str, random: np.random.Generator, rate: float = 3200.0) -> pd.DataFrame:
    """Return four cycles sampled at `rate` Hz, with a fault that starts during the second."""
    ohms, position = 10 ** random.uniform(-1, 2), random.uniform(0.05, 0.95)
    load_angle, inception = np.radians(random.uniform(-20, 20)), random.uniform(0.02, 0.04)
    before = relay_phasors(np.zeros((3, 3)), position, load_angle)
    after = relay_phasors(fault_admittance(fault, ohms), position, load_angle)

    seconds = np.arange(round(0.08 * rate)) / rate
    first_angle = random.uniform(0, 2 * np.pi)
    since = seconds[:, None] - inception
    values = (np.where(since < 0, before, after) * np.exp(1j * (OMEGA * seconds[:, None] + first_angle))).real

    jump = ((before - after)[3:] * np.exp(1j * (OMEGA * inception + first_angle))).real
    loop = (NEAR_SOURCE + position * LINE)[0, 0] + ohms
    values[:, 3:] += (since >= 0) * jump * np.exp(-np.abs(since) * OMEGA * loop.real / loop.imag)

    rms = np.sqrt(np.mean(values**2, axis=0))
    values += random.normal(size=values.shape) * rms * 10 ** (-NOISE_DB / 20)
    return pd.DataFrame(values, index=pd.Index(seconds, name="seconds"), columns=CHANNELS)


def simulate(per_class: int, seed: int, rate: float = 3200.0) -> tuple[list[pd.DataFrame], list[str]]:
    """Return `per_class` records of each fault type, and their labels."""
    random = np.random.default_rng(seed)
    labels = list(FAULTS) * per_class
    return [simulate_record(fault, random, rate) for fault in labels], labels
