import json

import pytest
import yaml

from hypersweep_operator.api.documents import kubectl_scalar, read_trees, resolved, write_document
from hypersweep_operator.api.manifest import ManifestError, load_manifests
from tests.api.cases import RESPELLED, SCALARS, STRUCTURES, TYPED, manifest

OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


def test_values_mean_what_they_mean_to_kubectl():
    spec = load_manifests(TYPED.encode())[0].spec
    assert json.dumps(spec.parameters["typed"].choices) == json.dumps([*SCALARS.values(), *STRUCTURES.values()])
    assert (spec.parameters["lr"].log, spec.budget.trials, spec.budget.deadline.hour) == (True, 100, 8)


@pytest.mark.parametrize(
    "data",
    [
        TYPED.encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        TYPED.replace("\n", "\r\n").encode(),
        f"---\n# nothing\n---\n{OTHER}---\n{TYPED}...\n---\n".encode(),
    ],
    ids=["bom", "utf-16", "crlf", "among-others"],
)
def test_file_as_really_saved_gives_the_same_sweep(data):
    assert load_manifests(data) == load_manifests(TYPED.encode())


def test_json_list_gives_each_sweep_in_order():
    data = json.dumps({"kind": "List", "items": [manifest("a"), manifest("b")]}, indent="\t").encode()
    assert [sweep.metadata.name for sweep in load_manifests(data)] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no document with kind: HyperSweep"),
        (OTHER, "no document with kind: HyperSweep"),
        ("method: grid", "hypersweep import"),
        (TYPED.replace("kind: HyperSweep", "kind: HyperSweeps"), "did you mean HyperSweep"),
        (TYPED.replace("    lr:", "    y:"), "put the name in quotes"),
        (TYPED.replace("max: 1,", "max: .inf,"), "spec.parameters.lr.max is inf"),
        (f"{TYPED}---{TYPED.replace('1e-4', '0')}", "Sweep 2: spec.parameters.lr.min is 0"),
        (f"{TYPED}      - {'[' * 40}{']' * 40}", "nested more than 32 deep"),
        ("a:\n\tb: 1", "Line 2, column 1: .* not tabs"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", "no-break spaces"),
        ("```yaml\na: 1\n```", "remove the ``` lines"),
        ("a: {{ value }}", "Line 1, column 5: .* cannot be a key"),
        ("a: &a [*a]", "has no anchor before it"),
        ("a: &a 1\n---\nb: *a", "has no anchor before it"),
        ("a: 1\nb: 1\n'a': 2", "Line 3, column 1: a is given twice, first on line 1"),
        ('{"kind": "HyperSweep", "kind": "HyperSweep"}', "kind is given twice"),
        ("{p: 0, <<: {p: 1}}", "<< would replace p above it"),
        (f"{TYPED}      - {{x: 1, y: 2}}", 'write "y" in quotes'),
        (f"{TYPED}    yes: {{value: 1}}\n    on: {{value: 1}}", "two keys here as true"),
        ("<<: 1", "<< needs a mapping"),
        ("a: \x01", "save the file as UTF-8"),
        (BOMB, "aliases expand to more than 2 MiB"),
        (TOWER, "nested more than 100 deep"),
        ("[" * 1_000_000, "nested more than 100 deep|nesting depth"),
        ("- " * 200, "nested more than 100 deep"),
        ("#" * (2**21 + 1), "larger than 2 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_unusable_file_is_refused_with_its_cause(text, message):
    with pytest.raises(ManifestError, match=message):
        load_manifests(text.encode())


@pytest.mark.parametrize("text", RESPELLED)
@pytest.mark.parametrize(
    "place",
    [
        "    a: {{values: [other, {}]}}",
        "    a: {{value: [{{b: {}}}]}}",
        "    a: {{value: 1, when: {{typed: [{}]}}}}",
        "  search: {{startFrom: [{{typed: {}}}]}}",
    ],
)
def test_value_that_yaml_would_respell_is_refused_with_both_mends(place, text):
    with pytest.raises(ManifestError) as caught:
        load_manifests((TYPED + place.format(text)).encode())
    assert f'write "{text}" in quotes if it is text, and otherwise {json.dumps(RESPELLED[text])}.' in str(caught.value)


def test_declared_type_allows_trailing_zeros_but_not_octal():
    added = "    a: {type: float, values: [1.25, 1.50]}\n  search: {startFrom: [{a: 1.50}]}"
    assert load_manifests((TYPED + added).encode())[0].spec.parameters["a"].choices == [1.25, 1.5]
    with pytest.raises(ManifestError, match=r"spec.parameters.a.max has 010, which YAML reads as 8"):
        load_manifests(f"{TYPED}    a: {{type: int, min: 1, max: 010}}".encode())


def test_text_outside_ascii_is_written_as_it_is():
    assert write_document({"größe": ["données", "学习率"]}) == "größe: [données, 学习率]\n"


def test_written_text_is_still_text_when_read():
    value = {text: [text, 1e-5] for text in (*SCALARS, "<<", "", "a: b", "${args}", "é\x85\u2028\n", *RESPELLED)}
    (tree,) = read_trees(write_document(value).encode())
    assert resolved(tree, lambda text, _: kubectl_scalar(text)) == value == yaml.safe_load(write_document(value))


def test_file_with_too_many_values_is_refused(monkeypatch):
    monkeypatch.setattr("hypersweep_operator.api.limits.FILE_VALUES", 3)
    assert read_trees(b"[1, 2]") == [["1", "2"]]
    with pytest.raises(ManifestError, match="more than 3 values"):
        read_trees(b"[1, 2, 3]")
