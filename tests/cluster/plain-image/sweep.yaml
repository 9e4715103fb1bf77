apiVersion: hypersweep.dev/v1alpha1
kind: HyperSweep
metadata: {name: unchanged}
spec:
  objective: {metric: val_loss, direction: minimize}
  parameters:
    lr: {values: [0.5, 0.01, 0.001, 0.0001]}
    batch: {value: 32}
  search:
    algorithm: grid
    startFrom: [{lr: 0.5}]
  scheduler: {algorithm: asha-stop, maxSteps: 16, reductionFactor: 2}
  budget: {trials: 4}
  template:
    spec:
      containers:
      - name: trainer
        image: hypersweep-plain-python
        imagePullPolicy: Never
        command: [python3, /train.py, "--epochs=1000", "${args}"]
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
