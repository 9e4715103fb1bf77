"""Elastic, with real processes and real DDP."""

import json
from collections import defaultdict

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import hypersweep
from hypersweep.torch import Elastic
from tests.trial.stand_in import StandIn

SCRIPT = "elastic_loop.py"
SAMPLES = 4 * 64 + 3
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def seen(folder):
    return sorted(json.loads(line) for line in (folder / "seen.jsonl").read_text().splitlines())


def global_batches(folder):
    """For each update, its samples and its learning rate. A sample that a rank only borrowed counts once."""
    samples, rates = defaultdict(list), {}
    for update, _, indices, rate, _ in seen(folder):
        borrowed = len(indices) == 1 and samples[update][:1] == indices
        samples[update] += [] if borrowed else indices
        rates[update] = rate
    return [(samples[update], rates[update]) for update in samples]


def assert_same_training(folder, fixed, tolerance=1e-6):
    assert global_batches(folder) == global_batches(fixed)
    weights, expected = (torch.load(each / "weights.pt") for each in (folder, fixed))
    torch.testing.assert_close(weights, expected, atol=tolerance, rtol=0)


def scores(*attempts):
    return [metrics["score"] for attempt in attempts for metrics in attempt.of("report", "metrics")]


@pytest.fixture(scope="module")
def fixed(forker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixed")
    return folder, forker.run(StandIn(folder), SCRIPT, folder)


def test_every_epoch_has_each_sample_once_in_a_new_order(fixed):
    batches = [samples for samples, _ in global_batches(fixed[0])]
    epochs = [tuple(index for batch in batches[start : start + 5] for index in batch) for start in (0, 5, 10, 15)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(SAMPLES))] * 4
    assert len(set(epochs)) == 4


def test_sizes_1_4_2_with_a_change_in_mid_epoch_train_like_size_1(forker, fixed, tmp_path):
    one = forker.run(StandIn(tmp_path, pause_at=1), SCRIPT, tmp_path)
    four = forker.run(StandIn(tmp_path, number=2, size=4, resume=one.checkpoints), SCRIPT, tmp_path, "--signal", 2, 12)
    two = forker.run(StandIn(tmp_path, number=3, size=2, resume=four.checkpoints), SCRIPT, tmp_path, "--loader")

    assert_same_training(tmp_path, fixed[0])
    assert scores(one, four, two) == pytest.approx(scores(fixed[1]), abs=1e-6)
    assert "backend=gloo model=DistributedDataParallel" in four.output
    assert [(each["step"], each["partial"]) for each in two.of("report")] == [(3, True), (4, False)]


def test_signal_to_one_of_two_ranks_stops_both_at_one_update_with_one_checkpoint(forker, tmp_path):
    attempt = forker.run(StandIn(tmp_path, size=2), SCRIPT, tmp_path, "--signal", 1, 3)
    assert [line[:2] for line in seen(tmp_path)[-2:]] == [[3, 0], [3, 1]]
    assert [each["kind"] for each in attempt.events[-3:]] == ["checkpoint", "leaving", "leaving"]
    assert [path.name for path in (tmp_path / "trial-7/attempt-1").iterdir()] == ["step-0"]


def test_members_leave_together_when_only_the_second_is_told_to(forker, fixed, tmp_path):
    leader, second = StandIn(tmp_path, size=2), StandIn(tmp_path, size=2, orders={"order": "pause"})
    own = leader.environment
    alone = {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
    leader.environment = lambda rank, port: {**(second.environment if rank else own)(rank, port), **alone}
    forker.run(leader, SCRIPT, tmp_path)
    assert [each["kind"] for each in second.close().events] == ["hello", "leaving"]
    assert leader.of("checkpoint", "partial") == [True]

    forker.run(StandIn(tmp_path, number=2, resume=leader.checkpoints), SCRIPT, tmp_path)
    assert_same_training(tmp_path, fixed[0])


def test_accumulating_uneven_parts_trains_like_whole_batches(forker, fixed, tmp_path):
    forker.run(StandIn(tmp_path, size=3), SCRIPT, tmp_path, "--micro", 7)
    assert_same_training(tmp_path, fixed[0])


def test_resume_at_the_same_size_is_exact_even_with_dropout(forker, tmp_path):
    flags = ("--dropout", 0.3, "--loader")
    forker.run(StandIn(None), SCRIPT, tmp_path / "whole", *flags)
    first = forker.run(StandIn(tmp_path), SCRIPT, tmp_path / "paused", *flags, "--signal", 0, 7)
    forker.run(StandIn(tmp_path, number=2, resume=first.checkpoints), SCRIPT, tmp_path / "paused", *flags)
    assert_same_training(tmp_path / "paused", tmp_path / "whole", tolerance=0)


def test_steps_of_a_few_batches_go_on_through_the_epochs(forker, fixed, tmp_path):
    first = forker.run(StandIn(tmp_path), SCRIPT, tmp_path, "--count", 3, "--signal", 0, 4)
    forker.run(StandIn(tmp_path, number=2, resume=first.checkpoints), SCRIPT, tmp_path, "--count", 3)
    assert [each for each, _ in global_batches(tmp_path)] == [each for each, _ in global_batches(fixed[0])[:12]]


def test_best_checkpoint_loads_with_plain_torch_and_earns_its_score(fixed):
    folder, attempt = fixed
    best = max(attempt.of("report"), key=lambda report: report["metrics"]["score"])
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Dropout(0), nn.Linear(16, 1))
    model.load_state_dict(torch.load(folder / best["checkpoint"] / "model.pt"))
    inputs = torch.randn(SAMPLES, 8, generator=torch.Generator().manual_seed(0))[:3]
    loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True).sin())
    assert -loss.item() == pytest.approx(best["metrics"]["score"])


def test_threads_change_in_place_in_a_cpu_pool(forker, tmp_path):
    def grow(attempt, event):
        if event["kind"] == "report":
            attempt.tell(threads=2, until=None)

    attempt = StandIn(tmp_path, resource="cpu", orders={"threads": 1, "until": 1}, on_event=grow)
    forker.run(attempt, SCRIPT, tmp_path)
    assert [line[4] for line in seen(tmp_path)] == [1] * 5 + [2] * 15
    assert attempt.of("warning") == []


@pytest.mark.parametrize(
    ("resource", "stands_in", "halts"),
    [
        ("nvidia.com/gpu", "", ["NoCudaDevice"]),
        ("nvidia.com/mig-1g.10gb", "", ["NoCudaDevice"]),
        ("amd.com/gpu", "", ["NoCudaDevice"]),
        ("nvidia.com/gpu", "1", []),
        ("example.com/licence", "", []),
    ],
)
def test_sweep_halts_if_its_gpus_have_no_device(forker, tmp_path, resource, stands_in, halts):
    attempt = StandIn(None, resource=resource, maxSteps=1)
    forker.run(attempt, SCRIPT, tmp_path, env={"HYPERSWEEP_CPU_STANDS_IN": stands_in}, check=False)
    assert attempt.of("halt", "reason") == halts
    assert attempt.of("report", "step") == ([] if halts else [1])


def test_sweep_halts_if_a_script_is_started_alone_on_two_gpus(forker, tmp_path):
    attempt = forker.run(StandIn(None, size=2), SCRIPT, tmp_path, ranks=1, env={"WORLD_SIZE": "1"}, check=False)
    assert attempt.of("halt", "reason") == ["UnusedGpus"]
    assert attempt.of("report") == []


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DataLoader([1]), {"global_batch": 1}, "chooses the samples itself"),
        ([], {"global_batch": 1}, "is empty"),
        ([1], {"global_batch": 32.0}, "global_batch is 32.0"),
        ([1], {"global_batch": 2, "drop_last": True}, "leaves no batch"),
    ],
)
def test_bad_batches_are_explained(data, options, message):
    model = nn.Linear(1, 1)
    run = Elastic(hypersweep.trial(), model, torch.optim.SGD(model.parameters(), lr=0.1))
    with pytest.raises((TypeError, ValueError), match=message):
        next(run.batches(data, **options))


def test_mean_evaluates_and_puts_each_layer_back_in_its_mode():
    model = nn.Sequential(nn.Dropout(0.9), nn.BatchNorm1d(1, eps=1e-12).eval())
    run = Elastic(hypersweep.trial(), model, torch.optim.SGD(model.parameters(), lr=0.1))
    data = TensorDataset(torch.arange(5.0).view(5, 1), torch.zeros(5))
    assert run.mean(lambda output, _: output, data, batch=3) == pytest.approx(2)
    assert run.mean(lambda batch: batch["x"], [{"x": 1}, {"x": 2}]) == 1.5
    assert [layer.training for layer in model] == [True, False]


@needs_cuda
def test_nccl_at_one_rank_trains_like_the_cpu(forker, fixed, tmp_path):
    attempt = forker.run(StandIn(tmp_path), SCRIPT, tmp_path, "--group", "--micro", 7, cuda=True)
    assert "device=cuda backend=nccl model=DistributedDataParallel" in attempt.output
    assert_same_training(tmp_path, fixed[0], tolerance=1e-4)


@needs_cuda
def test_checkpoints_move_from_cuda_to_the_cpu_and_back(forker, fixed, tmp_path):
    first = forker.run(StandIn(tmp_path), SCRIPT, tmp_path, "--signal", 0, 7, cuda=True)
    second = forker.run(StandIn(tmp_path, number=2, size=2, resume=first.checkpoints, pause_at=3), SCRIPT, tmp_path)
    third = forker.run(StandIn(tmp_path, number=3, resume=second.checkpoints), SCRIPT, tmp_path, "--loader", cuda=True)
    assert ["device=cuda" in each.output for each in (first, second, third)] == [True, False, True]
    assert {each.device.type for each in torch.load(tmp_path / first.checkpoints[0] / "model.pt").values()} == {"cpu"}
    assert_same_training(tmp_path, fixed[0], tolerance=1e-4)
