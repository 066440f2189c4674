"""The tutorial's replicated campaigns beside the same campaigns run one at a time."""

import sys
import tempfile
import time

from measure import run_process

import discovery_agent as agent

ONE_AT_A_TIME = (
    "import discovery_agent as a; "
    "[a.run_campaign(p, s, n) for p in a.POLICIES for s in a.SEEDS for n in a.NOISE_LEVELS]"
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        script = [sys.executable, "-m", "discovery_agent", "--output", folder]
        standard = min(run_process([sys.executable, "-c", ONE_AT_A_TIME]) for _ in range(3))
        default = min(run_process(script) for _ in range(3))
        many = run_process([*script, "--replicates", "400"])
    agent.run_campaign("ucb", 0, 0.15)  # warm up
    start = time.perf_counter()
    for seed in range(16):
        agent.run_campaign("ucb", seed, 0.15)
    alone = (time.perf_counter() - start) / 16
    start = time.perf_counter()
    agent.run_campaigns([("ucb", seed, 0.15) for seed in range(256)], 8)
    together = (time.perf_counter() - start) / 256
    print(f"\n18 campaigns one at a time: {standard}")
    print(f"Default run: {default}, {default.seconds / standard.seconds:.2f} times as long")
    print(f"400 seeds: {many}")
    print(
        f"A UCB campaign: {alone * 1e3:.0f} ms alone, {together * 1e3:.1f} ms among 256, "
        f"{alone / together:.0f} times faster"
    )


if __name__ == "__main__":
    main()
