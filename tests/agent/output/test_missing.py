"""Scripts that do not print the objective, or not yet."""

import pytest

from tests.agent.output.reading import Reading, read


def epochs_until_it_gives_up(reading, printed, template="epoch {}"):
    for epoch in range(1, 201):
        reading.feed(f"{template.format(epoch)} {printed}=0.5\n")
        if reading.gave_up:
            return epoch
    return None


@pytest.mark.parametrize(
    ("metric", "printed", "epochs"),
    [
        ("accuracy", "acc", 4),
        ("val_accuracy", "val_acc", 4),
        ("val/loss", "eval_loss", 4),
        ("val_acuracy", "val_accuracy", 4),
        ("f1", "val_loss", 32),
        ("val_loss", "loss", 32),
        ("val_top5", "train_top5", 32),
        ("test_loss", "val_loss", 32),
    ],
)
def test_the_clearer_the_misspelling_the_sooner_it_gives_up(metric, printed, epochs):
    reading = Reading(metric, maxSteps=30)
    assert epochs_until_it_gives_up(reading, printed) == epochs
    assert repr(metric) in reading.missing.message and f"gave: {printed}." in reading.missing.message
    assert bool(reading.warnings) == (epochs > 5)


@pytest.mark.parametrize(("options", "template"), [({}, "epoch {}"), ({"maxSteps": 1}, "epoch {}/200")])
def test_a_script_that_will_end_by_itself_may_give_the_objective_last(options, template):
    reading = Reading("bleu", **options)
    assert epochs_until_it_gives_up(reading, "val_loss", template) is None
    reading.feed("bleu=0.3\n")
    assert reading.finish() == [(200, 0.3)]


@pytest.mark.parametrize(
    "source", ['print(f"accuracy: {score}")', "print({'accuracy': score})", 'print(f"{accuracy=}")']
)
def test_a_script_whose_source_has_the_name_is_not_given_up(tmp_path, source):
    (tmp_path / "train.py").write_text(source)
    reading = Reading("accuracy", command=["python", str(tmp_path / "train.py")], maxSteps=3)
    assert epochs_until_it_gives_up(reading, "val_acc") is None and not reading.warnings


def test_a_command_with_a_second_program_is_not_given_up():
    reading = Reading("accuracy", command=["sh", "-c", "./train && ./evaluate"], maxSteps=3)
    assert epochs_until_it_gives_up(reading, "acc") is None


def test_the_scripts_settings_are_not_offered_as_metrics():
    message = read("f1", "patience=50, batch=16\nepoch 1 loss=0.5\n").missing.message
    assert "It gave: loss." in message


def test_a_pretrained_models_value_is_no_result():
    reading = read("acc", "Loaded weights with acc=0.99\nEpoch 1\nloss=0.5\n")
    assert not reading.reports and "from before its training" in reading.missing.message


def test_names_that_are_printed_with_no_sign_are_offered_too():
    assert "It gave: train acc, test acc." in read("acc", "Epoch 1: train acc 0.9, test acc 0.8\n").missing.message
