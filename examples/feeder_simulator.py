"""Write simulated meter readings and true bus voltages of a 33-bus feeder to a CSV file.

    python examples/feeder_simulator.py case33bw.csv

It needs pandapower and not ranvier, so it can run in an environment of its own. Every load of `case33bw` is scaled by
a common factor of 0.3 to 1.2 and its own of 0.7 to 1.3. The meters read the substation's P and Q with 1% noise, and
the voltage at four buses with 0.002 p.u. of noise.
"""

import argparse

import numpy as np
import pandas as pd

CASES = 3000
METERED_BUSES = [17, 21, 24, 32]


def simulate(cases: int = CASES, seed: int = 0) -> pd.DataFrame:
    """Return a row per power flow: the columns "meter ...", then "bus 0" to "bus 32" in p.u."""
    import pandapower
    from pandapower.networks import case33bw

    random, grid = np.random.default_rng(seed), case33bw()
    nominal = grid.load[["p_mw", "q_mvar"]].to_numpy().copy()
    rows = []
    for _ in range(cases):
        factors = random.uniform(0.3, 1.2) * random.uniform(0.7, 1.3, (len(nominal), 1))
        grid.load[["p_mw", "q_mvar"]] = nominal * factors
        pandapower.runpp(grid, numba=False, recycle={"bus_pq": True, "gen": False, "trafo": False})
        voltages = grid.res_bus["vm_pu"].to_numpy()
        power = grid.res_ext_grid[["p_mw", "q_mvar"]].to_numpy()[0] * random.normal(1, 0.01, 2)
        rows.append([*power, *random.normal(voltages[METERED_BUSES], 0.002), *voltages])
    meters = ["meter P", "meter Q", *(f"meter V{bus}" for bus in METERED_BUSES)]
    return pd.DataFrame(rows, columns=[*meters, *(f"bus {bus}" for bus in grid.bus.index)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="the CSV file to write")
    parser.add_argument("--cases", type=int, default=CASES, help=f"the power flows to run (default: {CASES})")
    options = parser.parse_args()
    simulate(options.cases).to_csv(options.path, index=False)
