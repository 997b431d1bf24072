# Finds the best layout for DeepSeek-V3 on two nodes of eight H200s with vLLM: plain TP, expert
# parallelism with data-parallel attention, or prefill and decode on a node each.
#
# The weights are about 640 GiB in FP8, so a replica needs at least eight 141 GB GPUs. Layouts that
# span nodes need RDMA: change `rdma/ib` to the name under which your nodes offer their adapters.
#   gpusweep plan deepseek-v3-vllm.yaml --check --model-config DeepSeek-V3/config.json
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: deepseek-cache
spec:
  # Both nodes read it at once.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Ti}
---
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: deepseek-v3
spec:
  gpus: 16
  placement: {gpusPerNode: 8}
  layouts:
    # Latent attention has one KV head, so TP copies the cache to every GPU. DP does not.
    - {tp: 8}
    - {dp: 8, ep: true}
    - {tp: 2, dp: 4, ep: true}
    # Half as many experts on each GPU leave more room for the cache, but tokens cross the network.
    - {dp: 16, ep: true, nodes: 2}
    - prefill: {dp: 8, ep: true}
      decode: {dp: 8, ep: true}
  # Every layout is measured behind the router, so that all have the same extra hop.
  router: {kind: vllm, image: "vllm/vllm-router:v0.1.17", policy: power_of_two}
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: deepseek-ai/DeepSeek-V3-0324
    args: [--max-model-len, 16384]
    env:
      # With these caches on the volume, the model is downloaded and compiled once for all trials.
      - {name: HF_HOME, value: /cache/huggingface}
      - {name: VLLM_CACHE_ROOT, value: /cache/vllm}
    # The first trial downloads the weights.
    health: {timeout: 3h}
    # vLLM starts an API process for each DP rank.
    resourcesPerGpu: {cpu: 10, memory: 128Gi}
    podTemplate:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: server
            resources:
              limits: {rdma/ib: "1"}
            # RDMA locks the memory that it sends.
            securityContext: {capabilities: {add: [IPC_LOCK]}}
            volumeMounts:
              - {name: cache, mountPath: /cache}
        volumes:
          - {name: cache, persistentVolumeClaim: {claimName: deepseek-cache}}
  workload:
    api: chat
    scenarios:
      - {name: chat, inputTokens: {mean: 1000, stddev: 300}, outputTokens: 500}
      - {name: documents, inputTokens: {mean: 8000, stddev: 1500}, outputTokens: 500}
  objective:
    slo: {ttft: 3s, tpot: 50ms}
    earlyStop: {precision: 0.03, dropLosers: true}
