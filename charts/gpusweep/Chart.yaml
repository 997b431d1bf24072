apiVersion: v2
name: gpusweep
description: Measures which layout of replicas serves a model best on your GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
