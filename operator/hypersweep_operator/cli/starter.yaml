# Check it:       hypersweep validate sweep.yaml
# Run it here:    hypersweep run sweep.yaml
# On a cluster:   kubectl apply -f sweep.yaml
apiVersion: hypersweep.dev/v1alpha1
kind: HyperSweep
metadata:
  name: my-sweep
spec:
  # Your script prints a line such as "epoch 3 val_accuracy=0.91", or calls trial.report().
  objective:
    metric: val_accuracy
    direction: maximize

  parameters:
    lr: {type: float, min: 1e-4, max: 1e-1, log: true}
    batch_size: {values: [32, 64, 128]}
    # layers: {type: int, min: 1, max: 4}
    # optimizer: {values: [sgd, adam]}
    # momentum: {type: float, min: 0.5, max: 0.99, when: {optimizer: [sgd]}}

  # Poor trials are paused or stopped at steps 1, 3 and 9. A step is usually an epoch.
  scheduler:
    maxSteps: 27

  # The sweep ends at whichever comes first.
  budget:
    trials: 50
    duration: 1h

  resources:
    total: 2  # GPUs for the whole sweep.
    # name: cpu  # Count cores in place of GPUs.
    # perTrial: {min: 1, max: 2}  # Let the best trials grow. The script needs hypersweep.torch or a callback.
  # launch: perRank  # Start the command once for each GPU, as hypersweep.torch needs in order to grow.

  # On a cluster, pausing and resizing need a place for checkpoints: a claim, or url: s3://bucket/prefix.
  # storage: {claimName: checkpoints}

  # An ordinary pod template. The image needs python3, and nothing of HyperSweep.
  template:
    spec:
      containers:
        - name: trainer
          image: my-image:latest
          # ${flags} becomes --batch_size=64 --lr=0.01, for argparse and click.
          # For Hydra, use ${args_hydra}. "${params.lr}" is one value.
          command: [python3, train.py, "${flags}"]
