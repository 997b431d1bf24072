# Compares three layouts of the video model MiniMax-H3 on 8 GPUs, for each of its two variants.
# Each trial makes 32 clips, and the whole sweep takes about ten hours.
#
# It needs two PersistentVolumeClaims: `models`, with room for about 135 GiB per variant, and `media`,
# which holds keyframe.png, reference.png and reference.mp3.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: minimax-h3
spec:
  gpus: 8
  layouts:
    - {tp: 8}
    - {tp: 4}
    - {tp: 2}
  variants:
    - name: FL2VA
      args: [--model-variant, fl2va]
      workload:
        body:
          task: fl2va
          prompt: A red kite rises over a beach at dawn.
          conditions:
            - {type: image, role: keyframe, frame_index: 0, uri: "file:///media/keyframe.png"}
          target: {aspect_ratio: auto}
    - name: Ref2VA
      args: [--model-variant, ref2va]
      workload:
        body:
          task: ref2va
          prompt: <Picture 1> dances to <Audio 1>.
          conditions:
            - {type: image, role: reference, uri: "file:///media/reference.png"}
            - {type: audio, role: reference, uri: "file:///media/reference.mp3"}
          target: {aspect_ratio: "16:9"}
  server:
    engine: sglang-diffusion
    # The image must have the sglang[diffusion] extra.
    image: lmsysorg/sglang:v1.0.1
    model: MiniMaxAI/MiniMax-H3
    args: [--ulysses-degree, 1, --performance-mode, speed]
    env:
      - {name: HF_HOME, value: /models}
    # The first trial of each variant also downloads its weights.
    health: {timeout: 2h}
    resourcesPerGpu: {cpu: 8, memory: 128Gi}
    podTemplate:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: server
            volumeMounts:
              - {name: models, mountPath: /models}
              - {name: media, mountPath: /media, readOnly: true}
        volumes:
          - {name: models, persistentVolumeClaim: {claimName: models}}
          - {name: media, persistentVolumeClaim: {claimName: media}}
  workload:
    api: video
    requests: 32
    body:
      seed: 1
      target: {short_edge: 768, duration_seconds: 5}
