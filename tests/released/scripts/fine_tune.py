"""A tiny model under `hypersweep.transformers`."""

import gate
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

import hypersweep
from hypersweep.transformers import SweepCallback


class Gate(TrainerCallback):
    def on_step_begin(self, args, state, control, **kwargs):
        gate.wait()


torch.manual_seed(0)
data = [{"input_ids": row, "labels": row} for row in (torch.randint(8, (32, 1)) + torch.arange(4)) % 8]
config = LlamaConfig(vocab_size=8, hidden_size=4, intermediate_size=4, num_hidden_layers=1, num_attention_heads=1)
arguments = TrainingArguments(
    output_dir="output",
    learning_rate=hypersweep.trial().params["x"],
    num_train_epochs=3,
    per_device_train_batch_size=8,
    eval_strategy="epoch",
    save_strategy="no",
    disable_tqdm=True,
    use_cpu=True,
)
trainer = Trainer(LlamaForCausalLM(config), arguments, train_dataset=data, eval_dataset=data, callbacks=[Gate()])
trainer.add_callback(SweepCallback(trainer))
trainer.train()
