"""A tiny model under `hypersweep.lightning`."""

import gate
import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import hypersweep
from hypersweep.lightning import SweepCallback


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(3, 1)

    def training_step(self, batch):
        gate.wait()
        return torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("score", -torch.nn.functional.mse_loss(self.net(batch[0]), batch[1]))

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=hypersweep.trial().params["x"], momentum=0.5)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)]


lightning.seed_everything(0)
inputs = torch.randn(32, 3)
data = TensorDataset(inputs, inputs.sum(1, keepdim=True))
quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False, "logger": False}
trainer = lightning.Trainer(max_epochs=3, accelerator="cpu", callbacks=[SweepCallback()], **quiet)
trainer.fit(Regression(), DataLoader(data, batch_size=8, shuffle=True), DataLoader(data, batch_size=8))
