"""Checks across fields. They are not validators of the models, because a journal's stored spec must always load."""

from collections.abc import Iterator

from hypersweep_operator.api.checks.method import method_problems
from hypersweep_operator.api.checks.pool import pool_problems
from hypersweep_operator.api.checks.space import space_problems
from hypersweep_operator.api.checks.template import template_problems
from hypersweep_operator.api.spec import SweepSpec


def find_problems(spec: SweepSpec) -> Iterator[str]:
    for check in (space_problems, method_problems, pool_problems, template_problems):
        yield from check(spec)
