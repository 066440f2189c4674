"""Sequential Monte Carlo: draws from a posterior whose prior is a standard normal."""

from collections.abc import Callable

import numpy as np

PRIOR_DRAWS = 192
PARTICLES = 64
MOVES = 2  # Metropolis steps after each tempering step
MAX_STAGES = 30


def sample_posterior(
    log_likelihood: Callable[[np.ndarray], np.ndarray], size: int, rng: np.random.Generator
) -> np.ndarray:
    """[PARTICLES, size] equally weighted draws, in random order.

    The likelihood is let in by powers, each as large as leaves half the particles in play.
    Weighting prior draws in one go would leave a single survivor beyond about 20 results.
    """
    z = rng.standard_normal((PRIOR_DRAWS, size))
    fit, power, stride = log_likelihood(z), 0.0, 0.6
    for stages_left in range(MAX_STAGES, 0, -1):
        steps = (1 - power) * np.geomspace(1, 1e-4 if stages_left > 1 else 1, 50)
        weights = np.exp(steps[:, None] * (fit - fit.max()))
        weights /= weights.sum(1, keepdims=True)
        enough = 1 / np.square(weights).sum(1) >= PARTICLES / 2
        choice = enough.argmax() if enough.any() else -1
        power, weight = power + steps[choice], weights[choice]

        # Moves leave a normal fitted to the particles invariant (Crank-Nicolson proposals).
        centre = weight @ z
        spread = np.sqrt(1.1 * weight @ np.square(z - centre) + 0.01)
        ticks = (np.arange(PARTICLES) + rng.random()) / PARTICLES
        keep = np.searchsorted(weight.cumsum(), ticks).clip(max=len(z) - 1)
        z, fit = z[keep], fit[keep]
        for _ in range(MOVES):
            old = (z - centre) / spread
            new = np.sqrt(1 - stride**2) * old + stride * rng.standard_normal(z.shape)
            trial = centre + spread * new
            trial_fit = log_likelihood(trial)
            log_odds = power * (trial_fit - fit) + (z**2 - trial**2 + new**2 - old**2).sum(1) / 2
            accept = np.log(rng.random(PARTICLES)) < log_odds
            z[accept], fit[accept] = trial[accept], trial_fit[accept]
            stride = float(np.clip(stride * np.exp(accept.mean() - 0.35), 0.1, 0.95))
        if choice == 0:
            break
    return rng.permutation(z)
