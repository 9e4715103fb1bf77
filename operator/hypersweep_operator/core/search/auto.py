"""The sampler of a sweep that names none."""

from collections.abc import Iterator

import numpy as np

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.search import bohb
from hypersweep_operator.core.search.question import Question
from hypersweep_operator.core.search.space import Space


def propose(question: Question, space: Space, rng: np.random.Generator) -> Iterator[Params]:
    return bohb.propose(question, space, rng)
