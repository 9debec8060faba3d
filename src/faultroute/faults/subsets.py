"""Drawing uniform subsets of an exact size, quickly."""

import numpy as np
from numpy.typing import NDArray

from faultroute.support.arrays import Mask
from faultroute.support.compiling import kernel


def fail_uniformly(random: np.random.Generator, count: int, live: Mask) -> None:
    """Overwrite each row of `live` so that exactly `count` entries, chosen uniformly, are false."""
    if not 0 <= count <= live.shape[1]:
        raise ValueError(f"cannot fail {count} of {live.shape[1]}")
    if count:
        noise = np.empty(-(-live.shape[1] // 4), np.uint64)
        _fail_rows(random.bit_generator.random_raw(len(live)), count, live, noise, noise.view(np.uint16))


def _random_word(seed: np.uint64, position: int) -> np.uint64:
    """SplitMix64, whose words can be computed in any order and so several at once."""
    word = seed + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _fail_rows(
    seeds: NDArray[np.uint64], count: int, live: Mask, noise: NDArray[np.uint64], noise_quarters: NDArray[np.uint16]
) -> None:
    # A coin for each entry vectorizes, and lands near the count; random entries then flip until it is met.
    # Neither stage prefers any entry, so every subset is equally likely.
    size = live.shape[1]
    threshold = count * 2**16 // size
    for row in range(len(live)):
        seed, entries = seeds[row], live[row]
        for position in range(len(noise)):
            noise[position] = _random_word(seed, position)
        failed = 0
        for entry in range(size):
            entries[entry] = noise_quarters[entry] >= threshold
            failed += noise_quarters[entry] < threshold
        position = len(noise)
        while failed != count:
            entry = np.int64(_random_word(seed, position) % np.uint64(size))  # type: ignore[assignment]
            position += 1
            revive = failed > count
            failed += np.int64(entries[entry]) - revive  # type: ignore[assignment]
            entries[entry] = revive
