apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: interrupted
spec:
  gpus: 1
  repeats: 3
  server:
    engine: simulated
    port: 31900
    args: [--load-time=100ms]
  workload:
    inputTokens: 16
    outputTokens: 32
    concurrency: [1, 2]
    requests: 8
