"""Makes the kinds of mistake that people make in a file."""

import copy

ODD = [None, True, 0, -1, 0.5, 1e300, 10**30, "", "x", "1", "\x1b\n", [], [[]], [None], [{}], {}, {"a": 1}, {"a": {}}]


def damaged(document, random):
    """A copy with one value replaced or removed."""
    document = copy.deepcopy(document)
    parent, key = random.choice(list(_places(document)))
    if random.random() < 0.15:
        del parent[key]
    else:
        parent[key] = random.choice(ODD)
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from _places(item)
