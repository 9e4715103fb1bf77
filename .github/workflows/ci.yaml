name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # The runners have no GPU, and the CUDA build would fill their disks.
  TORCH_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  check:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets: [lint test, test-cluster]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # The upgrade test builds the last release from the history.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0 # Its default node runs Kubernetes 1.34.
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          create-args: -c conda-forge seaweedfs
          init-shell: none
      - name: Install
        run: |
          mkdir -p .cache/tools/bin
          ln -s "$MAMBA_ROOT_PREFIX/envs/tools/bin/weed" .cache/tools/bin
          sudo apt-get update -qq
          sudo apt-get install -y -qq dataset-fashion-mnist
          python3 -m venv .venv
          .venv/bin/pip install -q --index-url "$TORCH_INDEX_URL" "$(grep ^torch== requirements-demo.txt)"
      - run: make ${{ matrix.targets }}
        env:
          HYPERSWEEP_CLUSTER: kind
