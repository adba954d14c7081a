"""The thresholds of `track`. One set serves every graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    most_periods: int = 1000  # there are about two fits for each
    # Beyond the first number of periods, each needs on average the second number of links. With a link or two
    # in each, any partition loses to one group, and false mergers are found.
    few_periods: int = 20
    least_links: int = 5
    change_cost: float = 3.0  # nats for any change of partition: e^-3 is a 5% test
    n_options: int = 6  # the groups that a node may move between while the partition holds
    first_move_rate: float = 0.02  # the chance of a node's move in a period, before it is estimated
    least_move_rate: float = 1e-4
    n_rate_steps: int = 8  # of expectation-maximisation


SETTINGS = Settings()
