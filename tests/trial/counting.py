"""A training loop, in the test's own process, whose whole state is two counts."""

import json

import hypersweep


class Counting:
    def __init__(self):
        self.state = {"trained": 0, "scheduled": 0}
        self.completed = False

    def save(self, folder):
        (folder / "state.json").write_text(json.dumps(self.state))

    def restore(self, folder):
        self.state = json.loads((folder / "state.json").read_text())

    def run(self, attempt, scores):
        trial = hypersweep.trial()
        trial.checkpoint_with(save=self.save, restore=self.restore)
        try:
            for step in trial.steps(len(scores)):
                self.state["trained"] += 1
                self.state["scheduled"] += 1
                trial.report({"score": scores[step - 1]})
            self.completed = True
        except SystemExit as leaving:
            assert leaving.code == 0
        attempt.close()
        return self
