apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: ladder
spec:
  gpus: 1
  server:
    engine: simulated
    port: 31700
    args: [--load-time=100ms, --max-batch=2]
  workload:
    inputTokens: 16
    outputTokens: 32
