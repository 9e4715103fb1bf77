"""Output that the libraries themselves printed, on tiny synthetic data. `docs/tasks/output.md` names their versions."""

from pathlib import Path

import pytest

from tests.agent.output.reading import curve, halt, read

SAMPLES = Path(__file__).with_name("samples")


def sample(name):
    return (SAMPLES / f"{name}.txt").read_bytes()


@pytest.mark.parametrize("slowly", [False, True])
@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        ("keras", "val_loss", {1: 0.9063, 2: 0.7106, 3: 0.5525}),
        ("keras-two-fits", "val_loss", {1: 0.868, 2: 0.7086, 3: 0.5787, 4: 0.5031}),
        ("lightning", "val_loss", {1: 0.523, 2: 0.418, 3: 0.363}),
        ("lightning", "test_loss", {3: 0.35019344091415405}),
        ("lightning-rich", "val_loss", {2: 0.356}),
        ("transformers", "eval_loss", {1: 0.6953, 2: 0.6944, 3: 0.694}),
        ("transformers-steps", "eval_loss", {1: 0.6962, 2: 0.6938, 3: 0.692, 4: 0.6916}),
        ("xgboost", "validation_1-logloss", {1: 0.57965, 6: 0.47862, 11: 0.47518, 12: 0.4805}),
        ("xgboost-cv", "test-logloss", {1: 0.59758, 2: 0.55138, 3: 0.51517, 4: 0.49853}),
        ("lightgbm", "auc", {2: 0.824269, 4: 0.876826, 6: 0.856331}),
        ("lightgbm", "training's auc", {2: 0.880306, 4: 0.916196, 6: 0.928619}),
        ("lightgbm-cv", "auc", {1: 0.850507, 2: 0.849415, 3: 0.84943}),
        ("catboost", "test", {1: 0.5818229, 11: 0.3820017, 21: 0.365621, 30: 0.3785792}),
        ("catboost", "bestTest", {1: 0.3588705841}),
        ("sklearn-mlp", "Validation score", {1: 0.8, 2: 0.9, 3: 0.9, 4: 0.9}),
        ("sklearn-sgd", "Avg. loss", {1: 8.198445, 2: 6.918733, 3: 6.133969}),
        ("sklearn-histogram", "val loss", {1: 0.66278, 2: 0.63614, 3: 0.61922}),
        ("sklearn-cv", "test", {1: pytest.approx((0.806 + 0.774 + 0.797) / 3)}),
        ("sklearn-report", "accuracy", {1: 0.82}),
        ("fastai", "accuracy", {1: 0.75, 2: 0.9375, 3: 0.9375, 4: 0.96875}),
        ("ultralytics", "box_loss", {18: 1.547, 19: 1.352, 20: 1.49}),
        ("sb3", "rollout/ep_rew_mean", {1: 25, 2: 30, 3: 26.6}),
        ("sb3-eval", "eval/mean_reward", {1: 105, 2: 102}),
    ],
)
def test_a_librarys_output_is_read(name, metric, expected, slowly):
    assert dict(curve(metric, sample(name), slowly=slowly)) == expected


def test_gradient_boostings_table_is_read_by_its_iterations():
    assert curve("Train Loss", sample("sklearn-boosting"))[-2:] == [(10, 0.8537), (20, 0.6897)]


@pytest.mark.parametrize(
    ("name", "metric", "ending"),
    [("keras", "accuracy", [(3, 0.6528), (4, 0.7292)]), ("ultralytics", "mAP50", [(20, 0.247), (21, 0.497)])],
)
def test_a_final_evaluation_with_another_value_needs_the_scoring_to_be_last(name, metric, ending):
    assert halt(metric, sample(name))[0] == "FinalEvaluation"
    assert curve(metric, sample(name), scoring="last")[-2:] == ending


def test_validating_the_best_weights_again_with_nearly_their_score_is_no_new_value():
    assert curve("mAP50", sample("ultralytics").replace(b"0.497", b"0.249")) == [(18, 0), (19, 0.247), (20, 0.247)]


def test_a_grid_search_inside_the_script_is_refused():
    assert halt("score", sample("sklearn-grid"))[0] == "SeveralFolds"


def test_a_column_of_a_classification_report_is_no_metric():
    assert not read("f1-score", sample("sklearn-report")).reports
