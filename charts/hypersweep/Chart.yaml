apiVersion: v2
name: hypersweep
description: Elastic hyperparameter search for Kubernetes.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [hyperparameter-search, machine-learning, gpu, operator]
annotations:
  artifacthub.io/license: Apache-2.0
