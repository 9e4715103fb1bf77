"""The Kubernetes driver: workers are pods, and the journal is a custom resource."""
