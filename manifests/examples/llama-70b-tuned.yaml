# Searches vLLM's layouts and flags for Llama 3.3 70B on eight 80 GB GPUs, for the most requests within an SLO.
# `gpusweep plan` estimates the trials and GPU-hours that this takes.
#
# The model is gated, so first put your Hugging Face token in a Secret:
#   kubectl create secret generic hugging-face --from-literal=token=...
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shared-model-cache
spec:
  # Screening trials run side by side, and may get different nodes.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 300Gi}
---
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: llama-70b-tuned
spec:
  gpus: 8
  layouts:
    - {tp: 8}
    - {tp: 4}
    - {tp: 2}
  # FP8 changes the model's answers, so each variant gets a winner of its own.
  variants:
    - name: BF16
    - name: FP8
      args: [--quantization, fp8]
  matrix:
    - {flag: --max-num-seqs, values: [64, 128, 256, 512, 1024]}
    - {flag: --max-num-batched-tokens, values: [512, 1024, 2048, 4096, 8192, 16384]}
    - {flag: --gpu-memory-utilization, values: [0.85, 0.89, 0.92, 0.95]}
  exclude:
    # 141 GB of weights leave too little room on two GPUs for the KV cache.
    - {variant: BF16, layout: tp2x4}
    # vLLM refuses fewer tokens in a step than requests in a batch.
    - {matrix: {--max-num-seqs: 1024, --max-num-batched-tokens: 512}}
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: meta-llama/Llama-3.3-70B-Instruct
    args: [--max-model-len, 16384]
    env:
      # With these caches on the volume, the model is downloaded and compiled once for all trials.
      - {name: HF_HOME, value: /cache/huggingface}
      - {name: VLLM_CACHE_ROOT, value: /cache/vllm}
      - name: HF_TOKEN
        valueFrom:
          secretKeyRef: {name: hugging-face, key: token}
    health: {timeout: 1h}
    resourcesPerGpu: {cpu: 8, memory: 64Gi}
    podTemplate:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: server
            volumeMounts:
              - {name: cache, mountPath: /cache}
        volumes:
          - {name: cache, persistentVolumeClaim: {claimName: shared-model-cache}}
  workload:
    api: chat
    inputTokens: 1024
    outputTokens: 256
  objective:
    slo: {ttft: 2s, tpot: 50ms}
    tune: {finalists: 2}
  repeats: 2
  budget: {gpuHours: 100}
