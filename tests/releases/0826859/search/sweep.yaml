apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: search
spec:
  gpus: 1
  server:
    engine: simulated
    port: 31800
    args: [--load-time=100ms, --max-batch=4]
  workload:
    inputTokens: 16
    outputTokens: 16
    requests: 50
  objective:
    slo: {ttft: 150ms, attainment: 0.9}
    search: {}
