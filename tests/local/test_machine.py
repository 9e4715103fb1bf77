import asyncio
import os

import pytest

from hypersweep_operator.api.base import UserError
from hypersweep_operator.api.spec import Storage, SweepSpec
from hypersweep_operator.local import folder
from hypersweep_operator.local.container import local_container
from hypersweep_operator.local.machine import fit_pool, storage_notice


def spec(container=None, **resources):
    return SweepSpec(
        objective={"metric": "score", "direction": "maximize"},
        parameters={"x": {"value": 1}},
        resources=resources,
        template={"spec": {"containers": [container or {"command": ["true"]}]}},
    )


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(count):
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {index}\n" for index in range(count)))
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


def test_without_a_gpu_no_more_processes_stand_in_than_there_are_cores(gpus):
    pool = fit_pool(spec(total=10_000), None)
    assert pool.stands_in and pool.spec.resources.total <= os.cpu_count()
    assert "a CPU process stands in" in pool.notice and "--total" in pool.notice
    assert fit_pool(spec(total=1), 500).spec.resources.total == 500


def test_pool_is_cut_to_the_visible_gpus(gpus, monkeypatch):
    gpus(4)
    assert fit_pool(spec(total=8), None).gpus == ("0", "1", "2", "3")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,3")
    pool = fit_pool(spec(total=8), None)
    assert (pool.gpus, pool.spec.resources.total, pool.stands_in) == (("1", "3"), 2, False)
    with pytest.raises(UserError, match="--total is 3, but this machine has 2 GPUs"):
        fit_pool(spec(total=8), 3)


def test_variables_are_expanded_as_the_kubelet_would(monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "shell")
    monkeypatch.delenv("TOKEN", raising=False)
    secret = {"secretKeyRef": {"name": "a", "key": "b"}}
    env = [{"name": "A", "value": "a"}, {"name": "B", "value": "$(A)b"}, {"name": "TOKEN", "valueFrom": secret}]
    container = local_container(spec({"command": ["$(B)", "$$(B)"], "args": ["$(FROM_SHELL)"], "env": env}))
    assert container.command == ["ab", "$(B)", "$(FROM_SHELL)"]
    assert container.missing == ["TOKEN"]


@pytest.mark.parametrize(
    ("wanted", "used"),
    [("v2", "v2"), ("{here}/v2", "v2"), ("/only/in/image", "."), ("/only/in/image/v2", "v2"), ("{here}/empty", ".")],
)
def test_the_working_folder_is_the_one_that_holds_the_script(tmp_path, monkeypatch, wanted, used):
    monkeypatch.chdir(tmp_path)
    for name in ("v2", "empty"):
        (tmp_path / name).mkdir()
    for name in ("fit.py", "v2/fit.py"):
        (tmp_path / name).touch()
    wanted = wanted.format(here=tmp_path)
    container = local_container(spec({"command": ["python", "fit.py"], "workingDir": wanted}))
    assert container.folder == (tmp_path / used).resolve()
    assert bool(container.notices) == (not (tmp_path / wanted / "fit.py").exists())


def test_a_relative_working_folder_that_is_missing_is_refused():
    with pytest.raises(UserError, match="workingDir is nowhere"):
        local_container(spec({"command": ["true"], "workingDir": "nowhere"}))


def test_each_field_that_only_a_pod_can_honour_is_named():
    sweep = spec({"command": ["true"], "image": "a", "envFrom": [{"secretRef": {"name": "a"}}], "ports": []})
    sweep.template["spec"]["containers"].append({"name": "proxy"})
    sweep.template["spec"]["initContainers"] = [{"name": "fetch"}]
    (notice,) = local_container(sweep).notices
    assert notice.endswith("cannot honour envFrom, the container proxy, initContainers.")


def test_store_with_no_driver_here_is_pointed_out():
    def notice(url):
        return storage_notice(spec().model_copy(update={"storage": Storage(url=url)}))

    assert "no log will be kept" in notice("nowhere://bucket")
    assert notice("memory://bucket") is None


def test_second_run_in_the_same_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_LOCK_TRIES", 1)
    with asyncio.run(folder.FileJournal.lock(tmp_path)).file, pytest.raises(UserError, match="is using"):
        asyncio.run(folder.FileJournal.lock(tmp_path))
