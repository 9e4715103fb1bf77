"""The Lightning and Transformers callbacks, with the real packages."""

import pytest
import torch

from tests.trial.forked import Forker
from tests.trial.stand_in import StandIn

LIGHTNING = ("lightning_fit.py", {"metric": "score"})
TRANSFORMERS = ("transformers_train.py", {"metric": "eval_loss", "direction": "minimize"})
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def forker():
    models = ("transformers.models.llama.modeling_llama", "transformers.models.bert.modeling_bert")
    forker = Forker("lightning.pytorch", "transformers.trainer", *models)
    yield forker
    forker.close()


class Run:
    """The attempts of one trial."""

    def __init__(self, forker, folder, framework, *flags):
        self._forker, self._folder, self._flags = forker, folder, flags
        self._script, self._settings = framework
        self.attempts = []
        folder.mkdir()

    def attempt(self, *flags, cuda=False, **fields):
        resume = self.attempts[-1].checkpoints if self.attempts else ()
        attempt = StandIn(self._folder, number=len(self.attempts), resume=resume, **{**self._settings, **fields})
        self.attempts.append(attempt)
        return self._forker.run(attempt, self._script, self._folder / "weights.pt", *self._flags, *flags, cuda=cuda)

    @property
    def weights(self):
        return torch.load(self._folder / "weights.pt")

    @property
    def curve(self):
        metric = self._settings["metric"]
        reports = [report for attempt in self.attempts for report in attempt.of("report")]
        return [(report["step"], report["metrics"][metric]) for report in reports if metric in report["metrics"]]


def assert_same_training(run, fixed, tolerance=1e-5):
    assert [step for step, _ in run.curve] == [1, 2, 3, 4]
    assert dict(run.curve) == pytest.approx(dict(fixed.curve), abs=tolerance)
    torch.testing.assert_close(run.weights, fixed.weights, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("framework", "flags"),
    [
        pytest.param(LIGHTNING, [], id="lightning"),
        pytest.param(LIGHTNING, ["--plateau", "--workers=1"], id="lightning-plateau"),
        pytest.param(TRANSFORMERS, [], id="transformers-language"),
        pytest.param(TRANSFORMERS, ["--model=classifier", "--plateau"], id="transformers-classifier"),
        pytest.param(TRANSFORMERS, ["--model=classifier", "--own-loss"], id="transformers-own-loss"),
    ],
)
def test_run_resized_1_2_1_ends_like_a_fixed_one(forker, tmp_path, framework, flags):
    fixed, resized = (Run(forker, tmp_path / name, framework, *flags) for name in ("fixed", "resized"))
    fixed.attempt()

    first = resized.attempt(pause_at=1)
    second = resized.attempt("--signal", 1, 10, size=2)
    third = resized.attempt()

    assert_same_training(resized, fixed)
    assert first.of("started") == [{"kind": "started", "canPause": True, "canResize": True, "fromStep": 0}]
    assert [len(each.of("leaving")) for each in resized.attempts] == [1, 2, 0]
    assert second.of("checkpoint", "step")[-1] == 2
    assert [(each["partial"], each["final"]) for each in third.of("report")] == [(True, False), (False, True)]
    assert "updates=16" in third.output


@pytest.mark.parametrize("framework", [LIGHTNING, TRANSFORMERS], ids=["lightning", "transformers"])
def test_max_steps_ends_training_without_bending_the_schedule(forker, tmp_path, framework):
    whole, short = (Run(forker, tmp_path / name, framework) for name in ("whole", "short"))
    whole.attempt()
    attempt = short.attempt(maxSteps=2)
    assert short.curve == whole.curve[:2]
    assert attempt.of("report", "final") == [False, True]
    assert "updates=8" in attempt.output


def test_lightning_resumes_with_the_same_dropout(forker, tmp_path):
    fixed, paused = (Run(forker, tmp_path / name, LIGHTNING, "--dropout=0.3") for name in ("fixed", "paused"))
    fixed.attempt()
    paused.attempt(pause_at=2)
    paused.attempt()
    assert_same_training(paused, fixed, tolerance=0)


def test_lightning_epoch_without_validation_repeats_no_old_score(forker, tmp_path):
    run = Run(forker, tmp_path / "run", LIGHTNING, "--validate-every=2")
    run.attempt()
    assert [step for step, _ in run.curve] == [2, 4]


def test_lightning_with_several_loaders_pauses_but_keeps_its_size(forker, tmp_path):
    run = Run(forker, tmp_path / "run", LIGHTNING, "--two-loaders")
    first = run.attempt(pause_at=2)
    assert (first.of("started", "canResize"), first.of("warning", "reason")) == ([False], ["CannotResize"])
    assert "updates=16" in run.attempt().output
    assert [step for step, _ in run.curve] == [1, 2, 3, 4]


def test_transformers_checkpoint_is_a_pretrained_model_folder(forker, tmp_path):
    attempt = Run(forker, tmp_path / "run", TRANSFORMERS).attempt(pause_at=1)
    files = {path.name for path in (tmp_path / "run" / attempt.checkpoints[0]).iterdir()}
    assert files >= {"config.json", "model.safetensors", "trainer_state.json", "optimizer.pt", "scheduler.pt"}


def test_transformers_shows_the_names_it_has_when_the_objective_is_misspelt(forker, tmp_path):
    attempt = Run(forker, tmp_path / "run", TRANSFORMERS).attempt(metric="val_loss")
    assert "eval_loss" in attempt.of("report", "metrics")[0]


@needs_cuda
@pytest.mark.parametrize("framework", [LIGHTNING, TRANSFORMERS], ids=["lightning", "transformers"])
def test_run_moves_from_cuda_to_two_cpu_ranks_and_back(forker, tmp_path, framework):
    fixed, moved = (Run(forker, tmp_path / name, framework) for name in ("fixed", "moved"))
    assert "device=cuda" in fixed.attempt(cuda=True).output
    moved.attempt("--signal", 0, 6, cuda=True)
    moved.attempt(size=2, pause_at=3)
    assert "device=cuda" in moved.attempt(cuda=True).output
    assert_same_training(moved, fixed, tolerance=1e-4)
