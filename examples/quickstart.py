"""Train a small network to read the frequency of a noisy, distorted mains voltage. The signal is simulated.

python examples/quickstart.py
"""

import numpy as np

import ranvier as rv

NOMINAL = 50  # Hz
SAMPLE_RATE = 800  # Hz
SAMPLES = 96  # six cycles


def simulate(records: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Voltage records (records, time, 1 channel), and how far each one's frequency is from nominal, in Hz."""
    random = np.random.default_rng(seed)
    deviation = random.uniform(-2, 2, (records, 1))
    seconds = np.arange(SAMPLES) / SAMPLE_RATE
    phase = 2 * np.pi * ((NOMINAL + deviation) * seconds + random.random((records, 1)))
    voltage = random.uniform(0.9, 1.1, (records, 1)) * np.sin(phase) + 0.1 * np.sin(3 * phase)
    return random.normal(voltage, 0.05)[..., None], deviation


def main() -> None:
    x, y = simulate(20_000, seed=0)
    model = rv.Sequential(
        [rv.Conv1D(32, 16, stride=4, activation="relu"), rv.GRU(48), rv.Dense(1)],
        input_shape=(SAMPLES, 1),
        seed=0,
    )
    model.fit(x, y, optimizer=rv.Adam(rv.OneCycle(5e-3)), epochs=20, batch_size=64, validation=0.1)

    new_x, new_y = simulate(1_000, seed=1)
    estimate = model.predict(new_x)
    for true, read in zip(new_y[:3, 0], estimate[:3, 0], strict=True):
        print(f"{NOMINAL + true:.2f} Hz was read as {NOMINAL + read:.2f} Hz")
    print(f"Mean error on {len(new_x):,} new simulated records: {np.abs(estimate - new_y).mean():.3f} Hz")


if __name__ == "__main__":
    main()
