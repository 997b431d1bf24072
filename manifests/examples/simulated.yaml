# A sweep that needs no GPU and no model: which layout of four pretend GPUs serves the most tokens?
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
