import pytest

from tests.released import interface, samples

SLOW = {"frameworks"}  # Importing them takes ten seconds.
PARTS = [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in interface.PARTS]


@pytest.mark.parametrize("release", samples.RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("part", PARTS)
def test_all_that_a_release_documented_is_still_there(part, release, tmp_path):
    """Additions are free. A removal breaks users' programs: it needs a changelog entry, and its line deleted."""
    lines = (line.partition(": ") for line in (release / "interface.txt").read_text().splitlines())
    released = {shown for name, _, shown in lines if name == part}
    assert released
    assert sorted(released - set(interface.PARTS[part](samples.HERE.parents[1], release, tmp_path))) == []
