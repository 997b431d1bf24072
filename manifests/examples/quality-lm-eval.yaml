# Compares BF16 with FP8 on vLLM, and excludes FP8 if lm-eval finds it worse on GSM8K.
#
# The client pod installs lm-eval and downloads GSM8K, so it needs the internet. To save that GPU
# time, build both into an image of your own.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: quality-lm-eval
spec:
  gpus: 2
  variants:
    - name: BF16
    - name: FP8
      args: [--quantization, fp8]
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: Qwen/Qwen2.5-7B-Instruct
  workload:
    inputTokens: 1024
    outputTokens: 256
  objective:
    acrossVariants: true
  quality:
    baseline: BF16
    maxDrop: 0.02
    image: python:3.12
    command:
      - sh
      - -ec
      - |
        export HOME=/tmp
        python3 -m venv /tmp/venv
        /tmp/venv/bin/pip install -q 'lm-eval[api]'
        /tmp/venv/bin/python - <<'END'
        import json, os, lm_eval
        run = lm_eval.simple_evaluate(
            model="local-chat-completions",
            model_args={
                "model": os.environ["SWEEP_MODEL"],
                "base_url": os.environ["SWEEP_URL"] + "/v1/chat/completions",
                "num_concurrent": 32,
            },
            tasks=["gsm8k"],
            apply_chat_template=True,
        )
        score = run["results"]["gsm8k"]["exact_match,flexible-extract"]
        samples = run["n-samples"]["gsm8k"]["effective"]
        with open(os.environ["SWEEP_RESULT_FILE"], "w") as file:
            json.dump({"score": float(score), "samples": samples}, file)
        END
