"""A Weights & Biases sweep file as the spec of a HyperSweep."""

import re
import shlex

from hypersweep_operator.api.wording import shown
from hypersweep_operator.cli.importers.source import Json, Options, Source, present
from hypersweep_operator.cli.importers.wandb_space import wandb_parameters

_METHODS = {"grid": "grid", "random": "random", "bayes": "gp"}
_DEFAULT_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
_VARIABLE = re.compile(r"\$\{envvar:([A-Za-z_][A-Za-z0-9_]*)\}")
_ARGUMENTS = re.compile(r"\$\{args(_no_(hyphens|equals|boolean_flags)|_(append|override)_hydra|_json(_file)?)?\}")


def wandb_spec(file: Source, options: Options) -> Json:
    file.ignore("apiVersion")
    file.require("method", "parameters")
    method = file.text("method")
    if method not in _METHODS:
        file.refuse("method", f"is {shown(method)}, which cannot be imported: use grid, random or bayes.")
    objective = _objective(file, options)
    parameters = wandb_parameters(file.section("parameters"), grid=method == "grid")
    container = {
        "name": "trainer",
        "image": file.text("image_uri") or options.image,
        "command": _command(file, options),
    }
    if options.total is None:
        file.warnings.append("The file names no pool, so trials run one at a time on one GPU: choose with --total.")
    return {
        "objective": objective,
        "parameters": parameters,
        "search": {"algorithm": _METHODS[method]},
        "scheduler": _scheduler(file.section("early_terminate")),
        "budget": present(trials=file.count("run_cap", 0) or None),
        "resources": {"total": 1},
        "metrics": {},
        "template": {"spec": {"containers": [present(**container)]}},
    }


def _objective(file: Source, options: Options) -> Json:
    if "metrics" in file and not options.metric:
        file.refuse("metrics", "lists several objectives, but a sweep has one: choose with --metric and --direction.")
    metric = file.section("metric")
    name = options.metric or metric.text("name")
    if not name:
        metric.refuse("name", "is missing, but a sweep needs an objective: pass --metric and --direction.")
    metric.ignore("name")
    if "goal" not in metric and not options.direction:
        metric.warn("goal", "is missing, which to W&B means minimize: choose with --direction.")
    metric.warn("name", f"is not read from wandb.log: the script must also print a line such as 'epoch 3 {name}=0.5'.")
    target = metric.number("target") if "target" in metric else None
    return present(metric=name, direction=metric.text("goal", "minimize"), target=target)


def _command(file: Source, options: Options) -> list[str]:
    written = file.items("command") or _DEFAULT_COMMAND
    if any(isinstance(word, list | dict) for word in written):
        file.refuse("command", "has an item that is a list or a mapping: put it in quotes.")
    words = [str(word) for word in written if word != "${env}"]
    program = file.text("program")
    if not (program := options.program or program) and any("${program}" in word for word in words):
        file.refuse("program", "is missing, so there is nothing to run: name the training script with --program.")
    if words and "=" in words[0]:
        words.insert(0, "env")
    words = [word.replace("${interpreter}", "python3").replace("${program}", program) for word in words]
    if not any(map(_ARGUMENTS.search, words)):
        file.warn(
            "command",
            "has no ${args}, so the script must be reading wandb.config. EVERY TRIAL WILL BE THE SAME until you add "
            '${args}, or call wandb.init(config=json.loads(os.environ["HYPERSWEEP_PARAMS"])).',
        )
    dotted = [name for name in file.data["parameters"] if "." in name]
    if dotted and any("${args_json" in word for word in words):
        file.warn("command", f"passes JSON, in which a name with dots, such as {dotted[0]}, becomes nested mappings.")
    if variables := sorted({name for word in words for name in _VARIABLE.findall(word)}):
        file.warn("command", f"reads {', '.join(variables)}, so it runs under sh -c: on a cluster, add them to env.")
        return ["sh", "-c", " ".join(["exec", *map(_for_shell, words)])]
    return words


def _for_shell(word: str) -> str:
    if _ARGUMENTS.fullmatch(word):
        return word
    # Variables are at the odd places.
    parts = _VARIABLE.split(word)
    return (
        "".join(f'"${part}"' if place % 2 else part and shlex.quote(part) for place, part in enumerate(parts)) or "''"
    )


def _scheduler(rule: Source) -> Json:
    if not rule.data:
        return {"algorithm": "none"}
    if (kind := rule.text("type", "hyperband")) != "hyperband":
        rule.refuse("type", f"is {shown(kind)}, which cannot be imported: use hyperband, or remove early_terminate.")
    eta = rule.number("eta", 3)
    factor = max(2, round(eta))
    if factor != eta:
        rule.warn("eta", f"is {eta:g}, and becomes {factor}: the factor is a whole number, 2 or more.")
    if "max_iter" in rule and ("s" in rule or "min_iter" not in rule):
        first = rule.count("max_iter") // factor ** min(rule.count("s"), 64)
        rule.warn("max_iter", "places the first rung. Later rungs go on past it, unless you set scheduler.maxSteps.")
    else:
        first = rule.count("min_iter")
    first = max(1, first)
    rungs = ", ".join(str(first * factor**power) for power in range(3))
    rule.warn(
        "",
        f"becomes asha-stop at steps {rungs}, and so on. W&B counted the times that the metric was logged; a step here "
        "is the epoch or step number on the line, if there is one.",
    )
    if rule.get("strict") is False:
        rule.warn("strict", "is false, but a trial is judged by its value at the rung, and not by its best so far.")
    return {"algorithm": "asha-stop", "minSteps": first, "reductionFactor": factor}
