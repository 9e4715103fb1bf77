# A quick sweep for `make demo`: hypersweep run examples/digits.yaml, from the root of the checkout.
# Without a GPU, a CPU process stands in for each.
apiVersion: hypersweep.dev/v1alpha1
kind: HyperSweep
metadata:
  name: digits
spec:
  objective: {metric: val_accuracy, direction: maximize}
  parameters:
    lr: {type: float, min: 1.0e-3, max: 1.0, log: true}
    momentum: {type: float, min: 0.5, max: 0.95}
    weight_decay: {type: float, min: 1.0e-6, max: 1.0e-2, log: true}
    hidden: {values: [64, 128, 256]}
    batch: {value: 32}
  search: {algorithm: random, seed: 1}
  scheduler: {algorithm: asha, minSteps: 3, maxSteps: 81, reductionFactor: 3}
  budget: {trials: 27}
  resources:
    name: nvidia.com/gpu
    total: 2
    perTrial: {min: 1, max: 2}
    # Gives the leader any GPU that would stand idle. `auto` would see that so small a model gains nothing.
    policy: top-job
  launch: perRank
  template:
    spec:
      containers:
      - name: trainer
        image: hypersweep-trainer
        imagePullPolicy: IfNotPresent
        command: [python, trainer-image/trainers/digits.py]
