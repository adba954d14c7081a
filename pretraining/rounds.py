"""The curriculum: a long round from a random start, and short ones that dwell on the hardest cases."""

from typing import NamedTuple

from fastrel.models.darm.settings import SETTINGS
from pretraining import blockmodels, examples, latent
from pretraining.examples import Mixture
from pretraining.public import part_of_public


class Round(NamedTuple):
    """The encoder is trained, and then the decoder on its codes."""

    seed: int
    n_steps: tuple[int, int]  # of each
    rates: tuple[float, float]
    with_groups: dict[int, Mixture]  # for the encoder from each of these steps on; the last for the decoder
    near_noise: Mixture  # small graphs with faint groups or none, for the decoder
    told: float  # how often the decoder is given K


_USUAL: Mixture = {
    part_of_public: 30,
    latent.topics: 20,
    examples.communities: 24,
    blockmodels.restaurant: 7,
    blockmodels.close_groups: 2,
    blockmodels.two_modes: 1,
    latent.heterophilous: 4,
    examples.groups_off_the_links: 4,
    examples.social: 4,
    latent.nearest_neighbours: 3.5,
    latent.roles: 1.5,
}
_NEAR_NOISE: Mixture = {
    examples.noise: 66,
    examples.faint: 17,
    examples.groups_off_the_links: 13,
    examples.without_links: 4,
}
ROUNDS = [
    Round(
        0,
        (5100, 3000),
        SETTINGS.cold_rates,
        {0: _USUAL, 2700: _USUAL | {latent.broad_fields: 11}},
        _NEAR_NOISE,
        0.3,
    ),
    Round(
        10,
        (500, 900),
        (0.0012, 0.0015),
        {0: _USUAL | {latent.broad_fields: 5, examples.distracted: 26}},
        _NEAR_NOISE | {examples.faint: 60},
        0.55,
    ),
    # The decoder sits this one out: from so few new decodings it would forget more than it learned.
    Round(
        20,
        (260, 0),
        (0.0006, 0.0),
        {
            0: _USUAL
            | {
                latent.broad_fields: 5,
                examples.distracted: 14,
                examples.with_fragments: 18,
                examples.without_links: 4,
            }
        },
        {},
        0.55,
    ),
]
