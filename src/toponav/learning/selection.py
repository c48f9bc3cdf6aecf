"""Ways to choose among actions by their values."""

import numpy as np

from toponav.geometry import Array


def softmax(values: Array, temperature: float) -> Array:
    """Return the probability of each action, higher for a higher value."""
    weights = np.exp((values - values.max()) / temperature)
    return np.asarray(weights / weights.sum())
