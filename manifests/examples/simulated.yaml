# Finds which layout of four simulated GPUs serves the most tokens. It needs no GPU and no model.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: simulated
spec:
  gpus: 4
  server:
    engine: simulated
  workload:
    inputTokens: 256
    outputTokens: 32
    concurrency: [4, 64]
