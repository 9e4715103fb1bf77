import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypersweep_operator.api.manifest import ManifestError, check_change, load_manifests, parse_manifest
from hypersweep_operator.api.spec import SweepSpec
from tests.api import cases
from tests.api.cases import manifest
from tests.api.damage import damaged

REFUSED = cases.REFUSED_BY_BOTH | cases.REFUSED_BY_PARSING


def refusal(document):
    with pytest.raises(ManifestError) as caught:
        load_manifests(document) if isinstance(document, bytes) else parse_manifest(document)
    return str(caught.value)


@pytest.mark.parametrize("name", cases.GOOD)
def test_good_manifest_survives_being_written_and_read_again(name):
    sweep = parse_manifest(manifest(**cases.GOOD[name]))
    assert parse_manifest(sweep.to_json()) == sweep


@pytest.mark.parametrize("name", REFUSED)
def test_bad_manifest_gets_one_line_that_names_the_field(name):
    sections, field = REFUSED[name]
    (line,) = refusal(manifest(**sections)).splitlines()
    assert field in line


@pytest.mark.parametrize(
    ("sections", "mend"),
    [
        ({"scheduler": {"maxStep": 3}}, "did you mean maxSteps?"),
        ({"search": {"maxSteps": 3}}, "did you mean spec.scheduler.maxSteps?"),
        (cases.lr(**cases.FLOAT, logg=True), "did you mean log?"),
        ({"objective": {"metric": "a", "direction": "maximise"}}, "did you mean maximize?"),
        ({"parameters": {"lr": [1, 2]}}, "write {values: [1, 2]}."),
        ({"budget": {"duration": 30}}, "such as 90s, 30m or 1h30m."),
    ],
)
def test_message_ends_with_the_mend(sections, mend):
    assert refusal(manifest(**sections)).endswith(mend)


def test_each_problem_has_its_own_line_up_to_a_limit():
    assert len(refusal(manifest(budget=None, **cases.sized(9))).splitlines()) == 2
    assert refusal(manifest(scheduler={f"x{n}": 1 for n in range(50)})).endswith("\n... and more.")


def test_users_text_cannot_steer_the_terminal():
    assert refusal(manifest(search={"\x1b[2J\n": 1})).isprintable()
    assert refusal(manifest(budget={"duration": "\x1b[2J\n"})).isprintable()


@pytest.mark.parametrize("name", ["a" * 64, "My_Sweep", ""])
def test_name_must_suit_kubernetes(name):
    assert refusal(manifest(name)).startswith("metadata.name")


def test_object_from_the_api_server_is_read_without_its_status():
    document = manifest() | {"status": {"phase": "FromTheFuture"}}
    document["metadata"] |= {"namespace": "team", "uid": "u", "managedFields": [{}], "resourceVersion": "7"}
    sweep = parse_manifest(document)
    assert (sweep.metadata.namespace, sweep.metadata.uid, sweep.status) == ("team", "u", None)


def test_stored_spec_loads_although_checks_across_fields_would_refuse_it():
    assert SweepSpec.model_validate(manifest(budget=None, **cases.sized(9))["spec"]).resources.per_trial.min == 9


def test_editable_fields_and_spelled_out_defaults_are_no_change():
    assert check_change(parse_manifest(manifest()).spec, parse_manifest(manifest(**cases.ALLOWED_EDITS)).spec) is None


@pytest.mark.parametrize("field", cases.REFUSED_EDITS)
def test_change_to_a_fixed_field_is_refused_by_name(field):
    with pytest.raises(ManifestError, match=rf"^{field}\S* cannot change"):
        check_change(parse_manifest(manifest()).spec, parse_manifest(manifest(**cases.REFUSED_EDITS[field])).spec)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(sorted(cases.GOOD.keys() - {"widest"})), st.integers().map(Random))
def test_damaged_manifest_is_read_or_refused_but_never_crashes(name, random):
    try:
        assert load_manifests(json.dumps(damaged(manifest(**cases.GOOD[name]), random)).encode())[0].spec.command
    except ManifestError as error:
        assert all(line.isprintable() for line in error.problems)
