# Written by `make generate` from the Rust types.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferencetrials.gpusweep.dev
spec:
  group: gpusweep.dev
  names:
    categories:
      - gpusweep
    kind: InferenceTrial
    plural: inferencetrials
    shortNames:
      - trial
      - trials
    singular: inferencetrial
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: ".spec.variant"
          name: Variant
          type: string
        - jsonPath: ".spec.layout.name"
          name: Layout
          type: string
        - jsonPath: ".status.phase"
          name: Phase
          type: string
        - jsonPath: ".status.summary.throughput"
          name: Throughput
          type: string
        - jsonPath: ".status.summary.load"
          name: Load
          type: string
        - jsonPath: ".status.summary.latency"
          name: Latency
          type: string
        - jsonPath: ".status.failure.reason"
          name: Reason
          type: string
        - jsonPath: ".metadata.creationTimestamp"
          name: Age
          type: date
        - jsonPath: ".spec.candidate"
          name: Candidate
          priority: 1
          type: string
        - jsonPath: ".spec.stage"
          name: Stage
          priority: 1
          type: string
        - jsonPath: ".status.node"
          name: Node
          priority: 1
          type: string
        - jsonPath: ".status.message"
          name: Message
          priority: 1
          type: string
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: "One repeat of one candidate of an InferenceSweep, with its results. The operator makes these."
          properties:
            spec:
              description: Which candidate a trial measures.
              properties:
                candidate:
                  description: "The candidate's name, which joins its variant, layout and matrix values."
                  type: string
                layout:
                  description: How the GPUs are divided among replicas.
                  properties:
                    decode:
                      description: "The replicas that generate replies, in a disaggregated layout."
                      nullable: true
                      properties:
                        dp:
                          description: Data-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                        ep:
                          description: "Whether experts are spread over a replica's GPUs."
                          type: boolean
                        gpusPerReplica:
                          description: "How many GPUs, or cores, each replica has."
                          format: uint32
                          minimum: 0
                          type: integer
                        nodes:
                          description: How many nodes each replica spans.
                          format: uint32
                          minimum: 0
                          type: integer
                        pp:
                          description: Pipeline-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                        replicas:
                          description: How many replicas run together.
                          format: uint32
                          minimum: 0
                          type: integer
                        tp:
                          description: Tensor-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                      required:
                        - dp
                        - ep
                        - gpusPerReplica
                        - nodes
                        - pp
                        - replicas
                        - tp
                      type: object
                    dp:
                      description: Data-parallel size.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    ep:
                      description: "Whether experts are spread over a replica's GPUs."
                      nullable: true
                      type: boolean
                    gpusPerReplica:
                      description: "How many GPUs, or cores, each replica has."
                      format: uint32
                      minimum: 0
                      type: integer
                    name:
                      description: "The layout's name."
                      type: string
                    nodes:
                      description: "How many nodes each replica spans. For a disaggregated layout, it is the larger of the two sides' numbers."
                      format: uint32
                      minimum: 0
                      type: integer
                    pp:
                      description: Pipeline-parallel size.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    prefill:
                      description: "The replicas that read prompts, in a disaggregated layout."
                      nullable: true
                      properties:
                        dp:
                          description: Data-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                        ep:
                          description: "Whether experts are spread over a replica's GPUs."
                          type: boolean
                        gpusPerReplica:
                          description: "How many GPUs, or cores, each replica has."
                          format: uint32
                          minimum: 0
                          type: integer
                        nodes:
                          description: How many nodes each replica spans.
                          format: uint32
                          minimum: 0
                          type: integer
                        pp:
                          description: Pipeline-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                        replicas:
                          description: How many replicas run together.
                          format: uint32
                          minimum: 0
                          type: integer
                        tp:
                          description: Tensor-parallel size.
                          format: uint32
                          minimum: 0
                          type: integer
                      required:
                        - dp
                        - ep
                        - gpusPerReplica
                        - nodes
                        - pp
                        - replicas
                        - tp
                      type: object
                    replicas:
                      description: "How many replicas run together. A disaggregated layout counts as one, with the GPUs of both sides."
                      format: uint32
                      minimum: 0
                      type: integer
                    router:
                      description: "The router that takes the load, if there is one."
                      nullable: true
                      properties:
                        kind:
                          description: Which router it is.
                          enum:
                            - vllm
                            - sglang
                            - simulated
                            - custom
                          type: string
                        policy:
                          description: "How it chooses a replica. It is absent if the router's own command decides that."
                          nullable: true
                          type: string
                      required:
                        - kind
                      type: object
                    tp:
                      description: Tensor-parallel size. A disaggregated layout has this and the next three fields for each side.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                  required:
                    - gpusPerReplica
                    - name
                    - nodes
                    - replicas
                  type: object
                matrix:
                  additionalProperties:
                    type: string
                  default: {}
                  description: The value of each matrix axis.
                  type: object
                repeat:
                  description: "Which repeat of the candidate this is, from 0."
                  format: uint32
                  minimum: 0
                  type: integer
                stage:
                  description: "With `objective.tune`: `screen` and `refine` trials have few replicas and short points. A `confirm` trial has the full size, and only it can be recommended."
                  enum:
                    - screen
                    - refine
                    - confirm
                    - ~
                  nullable: true
                  type: string
                variant:
                  description: "The variant's name."
                  type: string
              required:
                - candidate
                - layout
                - repeat
                - variant
              type: object
              x-kubernetes-validations:
                - message: a trial cannot be edited; edit its sweep
                  rule: self == oldSelf
            status:
              default:
                phase: Pending
              description: "A trial's state, and what it has measured."
              nullable: true
              properties:
                attempt:
                  default: 0
                  description: "The number of the latest attempt, from 1. Each attempt starts new servers."
                  format: uint32
                  minimum: 0
                  type: integer
                conditions:
                  description: "`Complete`, `Failed` and `Finished`, for `kubectl wait`. `Finished` is true in every final phase."
                  items:
                    description: Condition contains details for one aspect of the current state of this API Resource.
                    properties:
                      lastTransitionTime:
                        description: "lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable."
                        format: date-time
                        type: string
                      message:
                        description: message is a human readable message indicating details about the transition. This may be an empty string.
                        type: string
                      observedGeneration:
                        description: "observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance."
                        format: int64
                        type: integer
                      reason:
                        description: "reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty."
                        type: string
                      status:
                        description: "status of the condition, one of True, False, Unknown."
                        type: string
                      type:
                        description: type of condition in CamelCase or in foo.example.com/CamelCase.
                        type: string
                    required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                    type: object
                  type: array
                cutShort:
                  description: "The scenarios that ended before their last point, and why."
                  items:
                    description: A scenario whose remaining points were not measured.
                    properties:
                      message:
                        description: The figures that led to it.
                        type: string
                      reason:
                        description: "`CannotWin` or `Budget`."
                        enum:
                          - SloMissed
                          - PreciseEnough
                          - CannotWin
                          - Budget
                        type: string
                      scenario:
                        description: "The scenario's name."
                        type: string
                    required:
                      - message
                      - reason
                      - scenario
                    type: object
                  type: array
                earlierFailures:
                  description: The most recent failures after which the trial was asked to run again.
                  items:
                    description: Something that went wrong in one attempt.
                    properties:
                      at:
                        description: When it happened.
                        format: date-time
                        nullable: true
                        type: string
                      attempt:
                        description: The attempt in which it happened.
                        format: uint32
                        minimum: 0
                        type: integer
                      message:
                        description: What happened.
                        type: string
                      node:
                        description: The node on which it happened.
                        nullable: true
                        type: string
                      reason:
                        description: The kind of failure.
                        enum:
                          - ServerExited
                          - OutOfMemory
                          - StartupTimeout
                          - Stalled
                          - PortInUse
                          - WrongModel
                          - GpuBusy
                          - GpuNotReleased
                          - GpuFault
                          - GpuError
                          - ImagePullFailed
                          - Unschedulable
                          - NodeLost
                          - Evicted
                          - ClientFailed
                          - LaunchFailed
                          - AccessDenied
                          - Unreachable
                          - Misconfigured
                        type: string
                    required:
                      - attempt
                      - message
                      - reason
                    type: object
                  type: array
                engine:
                  description: "The engine that a trial's first server ran."
                  nullable: true
                  properties:
                    variables:
                      additionalProperties:
                        type: string
                      description: "The server's environment variables that engines and their libraries read, whether declared or inherited. Secrets appear as `[secret]`."
                      type: object
                    version:
                      description: The version that the running server reported. It is absent if the server has no route for that.
                      nullable: true
                      type: string
                  type: object
                failure:
                  description: Why a trial failed.
                  nullable: true
                  properties:
                    exitCode:
                      description: "The exit code. If a signal ended the process, it is 128 plus the signal's number."
                      format: int32
                      nullable: true
                      type: integer
                    hint:
                      description: What to try.
                      type: string
                    logTail:
                      description: The last lines of the log.
                      nullable: true
                      type: string
                    message:
                      description: What happened.
                      type: string
                    rank:
                      description: "Which of that replica's servers failed, if the replica spans nodes."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    reason:
                      description: The kind of failure.
                      enum:
                        - ServerExited
                        - OutOfMemory
                        - StartupTimeout
                        - Stalled
                        - PortInUse
                        - WrongModel
                        - GpuBusy
                        - GpuNotReleased
                        - GpuFault
                        - GpuError
                        - ImagePullFailed
                        - Unschedulable
                        - NodeLost
                        - Evicted
                        - ClientFailed
                        - LaunchFailed
                        - AccessDenied
                        - Unreachable
                        - Misconfigured
                      type: string
                    replica:
                      description: "The index of the replica that failed, from 0."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    role:
                      description: "`router` if the router failed. In a disaggregated layout, `prefill` or `decode` if a replica did."
                      enum:
                        - both
                        - prefill
                        - decode
                        - router
                      type: string
                    signal:
                      description: The signal that ended the process.
                      nullable: true
                      type: string
                  required:
                    - hint
                    - message
                    - reason
                  type: object
                finishedAt:
                  description: When the trial reached a final phase.
                  format: date-time
                  nullable: true
                  type: string
                gpuHours:
                  description: The GPU time that the trial has used. It is updated when the trial changes phase.
                  nullable: true
                  properties:
                    idle:
                      default: 0
                      description: "All other GPU-hours: pulling images, waiting for other pods, the time between points, and points that a fault interrupted."
                      format: double
                      type: number
                    loading:
                      default: 0
                      description: GPU-hours from starting the servers until all were healthy.
                      format: double
                      type: number
                    measuring:
                      default: 0
                      description: GPU-hours spent on the points that were stored.
                      format: double
                      type: number
                    stopping:
                      default: 0
                      description: GPU-hours spent stopping the servers.
                      format: double
                      type: number
                    total:
                      default: 0
                      description: The sum of all the activities.
                      format: double
                      type: number
                    warmup:
                      default: 0
                      description: GPU-hours spent on warm-up requests.
                      format: double
                      type: number
                  type: object
                incidents:
                  description: The infrastructure faults that happened during this trial.
                  items:
                    description: Something that went wrong in one attempt.
                    properties:
                      at:
                        description: When it happened.
                        format: date-time
                        nullable: true
                        type: string
                      attempt:
                        description: The attempt in which it happened.
                        format: uint32
                        minimum: 0
                        type: integer
                      message:
                        description: What happened.
                        type: string
                      node:
                        description: The node on which it happened.
                        nullable: true
                        type: string
                      reason:
                        description: The kind of failure.
                        enum:
                          - ServerExited
                          - OutOfMemory
                          - StartupTimeout
                          - Stalled
                          - PortInUse
                          - WrongModel
                          - GpuBusy
                          - GpuNotReleased
                          - GpuFault
                          - GpuError
                          - ImagePullFailed
                          - Unschedulable
                          - NodeLost
                          - Evicted
                          - ClientFailed
                          - LaunchFailed
                          - AccessDenied
                          - Unreachable
                          - Misconfigured
                        type: string
                    required:
                      - attempt
                      - message
                      - reason
                    type: object
                  type: array
                inputs:
                  description: "The dataset, trace, tokenizer and uploads that a trial's requests were made from."
                  nullable: true
                  properties:
                    changed:
                      description: "The file that has changed. It is set while the trial is stopping, to be measured again."
                      nullable: true
                      type: string
                    digests:
                      additionalProperties:
                        type: string
                      default: {}
                      description: "The SHA-256 of each file, by its path. The trial is measured again when one changes."
                      type: object
                    readAt:
                      description: When a client of the trial first read these versions of the files.
                      format: date-time
                      nullable: true
                      type: string
                    reruns:
                      description: How often the trial has been measured again because a later trial found that a file had changed.
                      format: uint32
                      minimum: 0
                      type: integer
                  type: object
                message:
                  description: What the trial is doing or waiting for.
                  type: string
                modelFiles:
                  description: "What a tuned sweep's server read of its model before it started. It shows which candidates cannot run."
                  nullable: true
                  properties:
                    config:
                      default: {}
                      description: "The model's `config.json`, without its lists."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    experts:
                      description: "The routed experts in each layer, which is 0 for a dense model."
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    weights:
                      description: The weights as they are on disk.
                      nullable: true
                      properties:
                        bits:
                          description: "The bits for each parameter of a checkpoint that is not quantized, where its files say."
                          format: double
                          nullable: true
                          type: number
                        bytes:
                          description: Their size.
                          format: double
                          type: number
                        isMeasured:
                          description: "True if the size is that of the files, and false if it is what their index states."
                          type: boolean
                      required:
                        - bytes
                        - isMeasured
                      type: object
                  type: object
                node:
                  description: "The first of `nodes`, once the servers are placed."
                  nullable: true
                  type: string
                nodes:
                  description: Every node of the latest attempt.
                  items:
                    type: string
                  type: array
                phase:
                  description: "The trial's phase. `Succeeded`, `Failed` and `Skipped` mean that it has ended."
                  enum:
                    - Pending
                    - Placing
                    - Starting
                    - WarmingUp
                    - Measuring
                    - Stopping
                    - Succeeded
                    - Failed
                    - Skipped
                  type: string
                points:
                  default: []
                  description: "The finished points, from all attempts."
                  items:
                    description: "One scenario at one load level, measured on all replicas at once."
                    properties:
                      api:
                        description: The API that was called.
                        enum:
                          - chat
                          - completions
                          - embeddings
                          - video
                          - images
                          - command
                        type: string
                      attempt:
                        description: The attempt in which the point was measured. Each attempt starts new servers.
                        format: uint32
                        minimum: 0
                        type: integer
                      cachedTokens:
                        description: Prompt tokens that the server says came from its prefix cache.
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      classes:
                        description: "Under `workload.mix`, the same figures for each class."
                        items:
                          description: "One class's part of a point. Its rates are over the whole point's time, so they add up to the point's."
                          properties:
                            cachedTokens:
                              description: Prompt tokens that the server says came from its prefix cache.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            downloadMs:
                              description: "For video: the milliseconds spent downloading the clip, which are not part of the latency."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            draftAcceptanceRate:
                              description: "Under speculative decoding: the fraction of the draft tokens that were accepted, by the counts in replies, or else by the engine's metrics."
                              format: double
                              nullable: true
                              type: number
                            engine:
                              description: "Figures from the engine's own Prometheus metrics."
                              nullable: true
                              properties:
                                busyShare:
                                  description: The fraction of the time in which a replica had a request running.
                                  format: double
                                  nullable: true
                                  type: number
                                draftAcceptanceRate:
                                  description: "The fraction of the draft tokens that were accepted, as the mean over the replicas."
                                  format: double
                                  nullable: true
                                  type: number
                                kvCacheUsage:
                                  description: "The fraction of one replica's KV cache that was in use."
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                                preemptions:
                                  description: Running requests that the engine put back in its queue.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                prefixCacheHits:
                                  description: Prompt tokens found in the prefix cache.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                prefixCacheQueries:
                                  description: Prompt tokens that were looked up in the prefix cache.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                queueDepth:
                                  description: The number of requests waiting in one replica.
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                                requestSeconds:
                                  description: "Behind a router: the seconds that those requests spent in the engine, added up."
                                  format: double
                                  nullable: true
                                  type: number
                                requests:
                                  description: "Behind a router: the requests that the engine finished."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                runningRequests:
                                  description: The number of requests running in one replica.
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                              type: object
                            firstAnswerMs:
                              description: "For replies that begin with reasoning: the milliseconds until the first chunk of the answer."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            generationMs:
                              description: "For video: the milliseconds spent generating."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            goodputPerSecond:
                              description: Requests per second that met every limit of the SLO.
                              format: double
                              nullable: true
                              type: number
                            imageTokens:
                              description: The tokens that the server counts for the synthetic pictures of one message.
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            inputTokens:
                              description: "Prompt tokens of the successful requests, by the server's count."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            inputTokensPerSecond:
                              description: "For embeddings: the input tokens divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            inputs:
                              description: "For embeddings: the inputs of the successful requests."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            inputsPerSecond:
                              description: "For embeddings: the inputs divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            itlMs:
                              description: "Inter-token latency, in milliseconds. Each gap between two chunks that hold tokens is one sample."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            latencyMs:
                              description: "The milliseconds from sending a request until its last chunk, or until a poll shows that its video job has completed."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            limits:
                              description: The limits of that SLO.
                              nullable: true
                              properties:
                                latencyMs:
                                  description: "The longest acceptable time for the whole request, in milliseconds."
                                  format: double
                                  nullable: true
                                  type: number
                                percentiles:
                                  description: The limits on means and percentiles.
                                  nullable: true
                                  properties:
                                    itl:
                                      description: For the gaps between chunks. Text only.
                                      nullable: true
                                      properties:
                                        mean:
                                          description: The longest acceptable mean.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p50:
                                          description: The longest acceptable median.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p90:
                                          description: The longest acceptable 90th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p95:
                                          description: The longest acceptable 95th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p99:
                                          description: The longest acceptable 99th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of mean, p50, p90, p95 and p99"
                                          rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                    latency:
                                      description: For the whole request.
                                      nullable: true
                                      properties:
                                        mean:
                                          description: The longest acceptable mean.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p50:
                                          description: The longest acceptable median.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p90:
                                          description: The longest acceptable 90th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p95:
                                          description: The longest acceptable 95th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p99:
                                          description: The longest acceptable 99th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of mean, p50, p90, p95 and p99"
                                          rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                    tpot:
                                      description: For the time per output token. Text only.
                                      nullable: true
                                      properties:
                                        mean:
                                          description: The longest acceptable mean.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p50:
                                          description: The longest acceptable median.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p90:
                                          description: The longest acceptable 90th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p95:
                                          description: The longest acceptable 95th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p99:
                                          description: The longest acceptable 99th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of mean, p50, p90, p95 and p99"
                                          rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                    ttft:
                                      description: For the time to the first token. Text only.
                                      nullable: true
                                      properties:
                                        mean:
                                          description: The longest acceptable mean.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p50:
                                          description: The longest acceptable median.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p90:
                                          description: The longest acceptable 90th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p95:
                                          description: The longest acceptable 95th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                        p99:
                                          description: The longest acceptable 99th percentile.
                                          maxLength: 32
                                          nullable: true
                                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of mean, p50, p90, p95 and p99"
                                          rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                  type: object
                                  x-kubernetes-validations:
                                    - message: "set at least one of ttft, tpot, itl and latency"
                                      rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                                tpotMs:
                                  description: "The longest acceptable time per output token, in milliseconds."
                                  format: double
                                  nullable: true
                                  type: number
                                ttftMs:
                                  description: "The longest acceptable time to the first token, in milliseconds."
                                  format: double
                                  nullable: true
                                  type: number
                              type: object
                            name:
                              description: "The class's name."
                              type: string
                            outputTokens:
                              description: "Reply tokens of the successful requests, by the server's count."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            outputTokensPerSecond:
                              description: "The output tokens divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            promptsUsed:
                              description: "How many of its dataset's prompts the trial had used by the end of this point."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            queueMs:
                              description: "For video: the milliseconds before generation began."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            requestTimes:
                              description: "A packed histogram of its requests' TTFT, TPOT and latency together."
                              nullable: true
                              type: string
                            requests:
                              description: "The measured requests, without the warm-up."
                              properties:
                                assumed:
                                  description: "For `api: command`: the number of requests that the program was told to send, if neither it nor the engine counted any. These are not included in `ok`."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                failed:
                                  description: The number of requests that failed.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                                failedByKind:
                                  additionalProperties:
                                    format: uint64
                                    minimum: 0
                                    type: integer
                                  description: "The failed requests, counted by what went wrong."
                                  type: object
                                ok:
                                  description: The number of requests that succeeded.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                              required:
                                - failed
                                - ok
                              type: object
                            requestsPerSecond:
                              description: "Successful requests per second. If `requests.assumed` is set, it is calculated from that."
                              format: double
                              nullable: true
                              type: number
                            slo:
                              description: "How it did against its SLO. This is absent if it has none, or got no request."
                              nullable: true
                              properties:
                                attainment:
                                  description: The fraction of requests that succeeded and met every limit on a request.
                                  format: double
                                  type: number
                                interval:
                                  description: The 95% interval of the attainment.
                                  nullable: true
                                  properties:
                                    basis:
                                      description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                      enum:
                                        - withinRun
                                        - acrossRestarts
                                      type: string
                                    high:
                                      description: The upper end of the interval.
                                      format: double
                                      type: number
                                    low:
                                      description: The lower end of the interval.
                                      format: double
                                      type: number
                                  required:
                                    - basis
                                    - high
                                    - low
                                  type: object
                                met:
                                  description: "True if enough requests met the limits, every percentile met its limit, and the server's queue was not growing."
                                  type: boolean
                                needed:
                                  description: The fraction that the SLO requires. It is absent if the SLO only limits percentiles.
                                  format: double
                                  nullable: true
                                  type: number
                                percentile:
                                  description: "The percentile that was furthest over its limit, or else nearest to it."
                                  nullable: true
                                  properties:
                                    limitMs:
                                      description: "The limit, in milliseconds."
                                      format: double
                                      type: number
                                    measuredMs:
                                      description: "What was measured, in milliseconds."
                                      format: double
                                      type: number
                                    statistic:
                                      description: "Its mean, or one of its percentiles."
                                      enum:
                                        - mean
                                        - p50
                                        - p90
                                        - p95
                                        - p99
                                      type: string
                                    time:
                                      description: The time that is limited.
                                      enum:
                                        - ttft
                                        - tpot
                                        - itl
                                        - latency
                                      type: string
                                  required:
                                    - limitMs
                                    - measuredMs
                                    - statistic
                                    - time
                                  type: object
                                rejudged:
                                  description: "True if the point was measured under another SLO, and `gpusweep report` judged it by this one."
                                  type: boolean
                                undecided:
                                  description: "True if no limit was seen to be broken, but too little was measured or stored to say that the SLO is met."
                                  type: boolean
                              required:
                                - attainment
                                - met
                              type: object
                            steady:
                              description: "Its figures in the point's steady part."
                              nullable: true
                              properties:
                                durationSeconds:
                                  description: "The length of the steady part, in seconds."
                                  format: double
                                  type: number
                                goodputInterval:
                                  description: "The 95% interval of this part's goodput."
                                  nullable: true
                                  properties:
                                    basis:
                                      description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                      enum:
                                        - withinRun
                                        - acrossRestarts
                                      type: string
                                    high:
                                      description: The upper end of the interval.
                                      format: double
                                      type: number
                                    low:
                                      description: The lower end of the interval.
                                      format: double
                                      type: number
                                  required:
                                    - basis
                                    - high
                                    - low
                                  type: object
                                goodputPerSecond:
                                  description: Requests per second that met every limit of the SLO.
                                  format: double
                                  nullable: true
                                  type: number
                                inputsPerSecond:
                                  description: "For embeddings: inputs per second."
                                  format: double
                                  nullable: true
                                  type: number
                                latencyMs:
                                  description: "The time for a whole request, in milliseconds, for requests within the steady part."
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    p50:
                                      format: double
                                      nullable: true
                                      type: number
                                    p90:
                                      format: double
                                      nullable: true
                                      type: number
                                    p95:
                                      format: double
                                      nullable: true
                                      type: number
                                    p99:
                                      format: double
                                      nullable: true
                                      type: number
                                  required:
                                    - mean
                                  type: object
                                outputTokensPerSecond:
                                  description: "Output tokens per second. A chunk's tokens are taken to have been generated evenly since the previous chunk."
                                  format: double
                                  nullable: true
                                  type: number
                                ranked:
                                  description: "True if the point's score comes from this part. Points that an earlier release stored are ranked by their overall figures."
                                  type: boolean
                                requestsPerSecond:
                                  description: Successful requests per second. A request that was served only partly within the steady part counts in proportion.
                                  format: double
                                  type: number
                                throughputInterval:
                                  description: "The 95% interval of this part's throughput."
                                  nullable: true
                                  properties:
                                    basis:
                                      description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                      enum:
                                        - withinRun
                                        - acrossRestarts
                                      type: string
                                    high:
                                      description: The upper end of the interval.
                                      format: double
                                      type: number
                                    low:
                                      description: The lower end of the interval.
                                      format: double
                                      type: number
                                  required:
                                    - basis
                                    - high
                                    - low
                                  type: object
                                tpotMs:
                                  description: "Time per output token, in milliseconds, for requests within the steady part."
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    p50:
                                      format: double
                                      nullable: true
                                      type: number
                                    p90:
                                      format: double
                                      nullable: true
                                      type: number
                                    p95:
                                      format: double
                                      nullable: true
                                      type: number
                                    p99:
                                      format: double
                                      nullable: true
                                      type: number
                                  required:
                                    - mean
                                  type: object
                                ttftMs:
                                  description: "Time to first token, in milliseconds, for requests within the steady part."
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    p50:
                                      format: double
                                      nullable: true
                                      type: number
                                    p90:
                                      format: double
                                      nullable: true
                                      type: number
                                    p95:
                                      format: double
                                      nullable: true
                                      type: number
                                    p99:
                                      format: double
                                      nullable: true
                                      type: number
                                  required:
                                    - mean
                                  type: object
                              required:
                                - durationSeconds
                                - requestsPerSecond
                              type: object
                            templateTokens:
                              description: "The tokens that the server adds to each synthetic prompt, such as a chat template."
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            tpotMs:
                              description: "Time per output token, in milliseconds: the time from the first chunk to the last token, divided by the tokens after that chunk. Each streamed request gives one sample."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            ttftMs:
                              description: "Time to first token, in milliseconds. It ends at the first chunk with text, reasoning or a tool call, or at the first token if there is no such chunk."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                          required:
                            - name
                          type: object
                        type: array
                      clientCpu:
                        description: The fraction of one core that the busiest client used.
                        format: double
                        nullable: true
                        type: number
                      cutShort:
                        description: Why the point ended before its planned length.
                        nullable: true
                        properties:
                          message:
                            description: The figures that led to it.
                            type: string
                          reason:
                            description: The reason for ending early.
                            enum:
                              - SloMissed
                              - PreciseEnough
                              - CannotWin
                              - Budget
                            type: string
                        required:
                          - message
                          - reason
                        type: object
                      downloadMs:
                        description: "For video: the milliseconds spent downloading the clip, which are not part of the latency."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      draftAcceptanceRate:
                        description: "Under speculative decoding: the fraction of the draft tokens that were accepted, by the counts in replies, or else by the engine's metrics."
                        format: double
                        nullable: true
                        type: number
                      durationSeconds:
                        description: The seconds from the first request to the last reply.
                        format: double
                        type: number
                      energyJoules:
                        description: "The energy that all the trial's GPUs used, in joules. It is absent unless it is known for each GPU."
                        format: double
                        nullable: true
                        type: number
                      energyPerRequestJoules:
                        description: "The energy for each successful request, in joules."
                        format: double
                        nullable: true
                        type: number
                      energyPerTokenJoules:
                        description: "The energy for each output token, or for embeddings each input token, in joules."
                        format: double
                        nullable: true
                        type: number
                      engine:
                        description: "Figures from the engine's own Prometheus metrics."
                        nullable: true
                        properties:
                          busyShare:
                            description: The fraction of the time in which a replica had a request running.
                            format: double
                            nullable: true
                            type: number
                          draftAcceptanceRate:
                            description: "The fraction of the draft tokens that were accepted, as the mean over the replicas."
                            format: double
                            nullable: true
                            type: number
                          kvCacheUsage:
                            description: "The fraction of one replica's KV cache that was in use."
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                              - mean
                              - peak
                            type: object
                          preemptions:
                            description: Running requests that the engine put back in its queue.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          prefixCacheHits:
                            description: Prompt tokens found in the prefix cache.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          prefixCacheQueries:
                            description: Prompt tokens that were looked up in the prefix cache.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          queueDepth:
                            description: The number of requests waiting in one replica.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                              - mean
                              - peak
                            type: object
                          requestSeconds:
                            description: "Behind a router: the seconds that those requests spent in the engine, added up."
                            format: double
                            nullable: true
                            type: number
                          requests:
                            description: "Behind a router: the requests that the engine finished."
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          runningRequests:
                            description: The number of requests running in one replica.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                              - mean
                              - peak
                            type: object
                        type: object
                      firstAnswerMs:
                        description: "For replies that begin with reasoning: the milliseconds until the first chunk of the answer."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      generationMs:
                        description: "For video: the milliseconds spent generating."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      goodputInterval:
                        description: The 95% interval of the goodput.
                        nullable: true
                        properties:
                          basis:
                            description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                            enum:
                              - withinRun
                              - acrossRestarts
                            type: string
                          high:
                            description: The upper end of the interval.
                            format: double
                            type: number
                          low:
                            description: The lower end of the interval.
                            format: double
                            type: number
                        required:
                          - basis
                          - high
                          - low
                        type: object
                      goodputPerSecond:
                        description: Requests per second that met every limit of the SLO.
                        format: double
                        nullable: true
                        type: number
                      gpuModels:
                        description: "The models of the GPUs that it was measured on, where they are known."
                        items:
                          type: string
                        type: array
                      gpus:
                        description: The readings of each GPU during the point.
                        items:
                          description: "One GPU over a point's measured window. A reading that the driver did not give is absent."
                          properties:
                            eccErrors:
                              description: "The number of new ECC errors, both corrected and uncorrected."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            energyFromPower:
                              description: "True if the GPU has no energy counter, so that the energy was calculated from its power readings."
                              type: boolean
                            energyJoules:
                              description: "The energy that the GPU used, in joules. It is absent unless the readings cover the whole point."
                              format: double
                              nullable: true
                              type: number
                            memoryBytes:
                              description: The mean and the peak of this reading during the point.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            memoryClockMhz:
                              description: The mean and the peak of this reading during the point.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            powerCappedSeconds:
                              description: "The seconds that the GPU spent at its power limit, which is normal under full load."
                              format: double
                              nullable: true
                              type: number
                            powerWatts:
                              description: The mean and the peak of this reading during the point.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            processes:
                              description: The number of compute processes on the GPU.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            replica:
                              default: 0
                              description: The index of the replica that had this GPU.
                              format: uint32
                              minimum: 0
                              type: integer
                            smClockMhz:
                              description: The mean and the peak of this reading during the point.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            temperatureCelsius:
                              description: The mean and the peak of this reading during the point.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            throttleReasons:
                              description: "Every reason for lowered clocks that was seen, except for being idle."
                              items:
                                type: string
                              type: array
                            throttledSeconds:
                              description: The seconds in which heat or the power brake slowed the GPU down.
                              format: double
                              nullable: true
                              type: number
                            utilizationPercent:
                              description: The percentage of time in which a kernel was running.
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                peak:
                                  format: double
                                  type: number
                              required:
                                - mean
                                - peak
                              type: object
                            uuid:
                              default: ""
                              description: "The GPU's UUID."
                              type: string
                            xids:
                              description: "The XID events, which are the driver's error reports."
                              items:
                                format: uint64
                                minimum: 0
                                type: integer
                              type: array
                          type: object
                        type: array
                      imageTokens:
                        description: The tokens that the server counts for the synthetic pictures of one message.
                        format: uint32
                        minimum: 0
                        nullable: true
                        type: integer
                      inputTokens:
                        description: "Prompt tokens of the successful requests, by the server's count."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      inputTokensPerSecond:
                        description: "For embeddings: the input tokens divided by the point's duration."
                        format: double
                        nullable: true
                        type: number
                      inputs:
                        description: "For embeddings: the inputs of the successful requests."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      inputsPerSecond:
                        description: "For embeddings: the inputs divided by the point's duration."
                        format: double
                        nullable: true
                        type: number
                      itlMs:
                        description: "Inter-token latency, in milliseconds. Each gap between two chunks that hold tokens is one sample."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      latencyMs:
                        description: "The milliseconds from sending a request until its last chunk, or until a poll shows that its video job has completed."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      lengthSpread:
                        description: "The standard deviation of the lengths divided by their mean, for prompts or replies, whichever gives more."
                        format: double
                        nullable: true
                        type: number
                      limitedBy:
                        description: The side that limited this point. It is absent if neither was shown to be at its limit.
                        nullable: true
                        properties:
                          message:
                            description: The figures that show it.
                            type: string
                          role:
                            description: "`prefill` or `decode`."
                            enum:
                              - both
                              - prefill
                              - decode
                              - router
                            type: string
                          transfer:
                            description: "True if decode was waiting for the KV cache to arrive, which no ratio of the sides improves."
                            type: boolean
                        required:
                          - message
                          - role
                        type: object
                      load:
                        description: The load over all replicas. One field is set.
                        properties:
                          concurrency:
                            description: The number of requests in flight.
                            format: uint32
                            minimum: 0
                            nullable: true
                            type: integer
                          rate:
                            description: Requests per second.
                            format: double
                            nullable: true
                            type: number
                          traceSpeed:
                            description: How many times faster than recorded a trace was replayed.
                            format: double
                            nullable: true
                            type: number
                        type: object
                      measuredIn:
                        description: "The trial that measured the point, if this one took it over after an edit of the listed loads. `attempt` is then that trial's."
                        nullable: true
                        type: string
                      node:
                        description: "The node that the servers ran on, or the first if there were several."
                        nullable: true
                        type: string
                      outputTokens:
                        description: "Reply tokens of the successful requests, by the server's count."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      outputTokensPerSecond:
                        description: "The output tokens divided by the point's duration."
                        format: double
                        nullable: true
                        type: number
                      promptSizing:
                        description: The method that gave the synthetic prompts their length in tokens.
                        enum:
                          - tokenizer
                          - server
                          - usage
                          - words
                          - ~
                        nullable: true
                        type: string
                      promptsLeft:
                        description: How many requests the dataset had left at the end of this point.
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      promptsUsed:
                        description: "How many of the dataset's prompts the trial had used by the end of this point."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      purpose:
                        description: "In a concurrency ladder or a rate search, short points `explore`. Long points `confirm` the best load, and give the score."
                        enum:
                          - explore
                          - confirm
                          - ~
                        nullable: true
                        type: string
                      queueMs:
                        description: "For video: the milliseconds before generation began."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      rateError:
                        description: The relative standard error of the rate that a search finds with points of this length.
                        format: double
                        nullable: true
                        type: number
                      replicas:
                        description: "The same figures for each replica. Behind a router, a replica has only those under `engine`."
                        items:
                          description: "One replica's part of a point."
                          properties:
                            cachedTokens:
                              description: Prompt tokens that the server says came from its prefix cache.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            downloadMs:
                              description: "For video: the milliseconds spent downloading the clip, which are not part of the latency."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            draftAcceptanceRate:
                              description: "Under speculative decoding: the fraction of the draft tokens that were accepted, by the counts in replies, or else by the engine's metrics."
                              format: double
                              nullable: true
                              type: number
                            durationSeconds:
                              description: "From its first request to its last reply. Behind a router, it is the point's duration."
                              format: double
                              type: number
                            engine:
                              description: "Figures from the engine's own Prometheus metrics."
                              nullable: true
                              properties:
                                busyShare:
                                  description: The fraction of the time in which a replica had a request running.
                                  format: double
                                  nullable: true
                                  type: number
                                draftAcceptanceRate:
                                  description: "The fraction of the draft tokens that were accepted, as the mean over the replicas."
                                  format: double
                                  nullable: true
                                  type: number
                                kvCacheUsage:
                                  description: "The fraction of one replica's KV cache that was in use."
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                                preemptions:
                                  description: Running requests that the engine put back in its queue.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                prefixCacheHits:
                                  description: Prompt tokens found in the prefix cache.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                prefixCacheQueries:
                                  description: Prompt tokens that were looked up in the prefix cache.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                queueDepth:
                                  description: The number of requests waiting in one replica.
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                                requestSeconds:
                                  description: "Behind a router: the seconds that those requests spent in the engine, added up."
                                  format: double
                                  nullable: true
                                  type: number
                                requests:
                                  description: "Behind a router: the requests that the engine finished."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                runningRequests:
                                  description: The number of requests running in one replica.
                                  nullable: true
                                  properties:
                                    mean:
                                      format: double
                                      type: number
                                    peak:
                                      format: double
                                      type: number
                                  required:
                                    - mean
                                    - peak
                                  type: object
                              type: object
                            firstAnswerMs:
                              description: "For replies that begin with reasoning: the milliseconds until the first chunk of the answer."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            generationMs:
                              description: "For video: the milliseconds spent generating."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            goodputPerSecond:
                              description: Requests per second that met every limit of the SLO.
                              format: double
                              nullable: true
                              type: number
                            imageTokens:
                              description: The tokens that the server counts for the synthetic pictures of one message.
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            index:
                              format: uint32
                              minimum: 0
                              type: integer
                            inputTokens:
                              description: "Prompt tokens of the successful requests, by the server's count."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            inputTokensPerSecond:
                              description: "For embeddings: the input tokens divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            inputs:
                              description: "For embeddings: the inputs of the successful requests."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            inputsPerSecond:
                              description: "For embeddings: the inputs divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            itlMs:
                              description: "Inter-token latency, in milliseconds. Each gap between two chunks that hold tokens is one sample."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            latencyMs:
                              description: "The milliseconds from sending a request until its last chunk, or until a poll shows that its video job has completed."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            outputTokens:
                              description: "Reply tokens of the successful requests, by the server's count."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            outputTokensPerSecond:
                              description: "The output tokens divided by the point's duration."
                              format: double
                              nullable: true
                              type: number
                            queueMs:
                              description: "For video: the milliseconds before generation began."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            requests:
                              description: "The measured requests, without the warm-up."
                              properties:
                                assumed:
                                  description: "For `api: command`: the number of requests that the program was told to send, if neither it nor the engine counted any. These are not included in `ok`."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                failed:
                                  description: The number of requests that failed.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                                failedByKind:
                                  additionalProperties:
                                    format: uint64
                                    minimum: 0
                                    type: integer
                                  description: "The failed requests, counted by what went wrong."
                                  type: object
                                ok:
                                  description: The number of requests that succeeded.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                              required:
                                - failed
                                - ok
                              type: object
                            requestsPerSecond:
                              description: "Successful requests per second. If `requests.assumed` is set, it is calculated from that."
                              format: double
                              nullable: true
                              type: number
                            role:
                              description: "`prefill` or `decode`, in a disaggregated layout."
                              enum:
                                - both
                                - prefill
                                - decode
                                - router
                              type: string
                            templateTokens:
                              description: "The tokens that the server adds to each synthetic prompt, such as a chat template."
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            tpotMs:
                              description: "Time per output token, in milliseconds: the time from the first chunk to the last token, divided by the tokens after that chunk. Each streamed request gives one sample."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            ttftMs:
                              description: "Time to first token, in milliseconds. It ends at the first chunk with text, reasoning or a tool call, or at the first token if there is no such chunk."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                          required:
                            - durationSeconds
                            - index
                          type: object
                        type: array
                      requestTimes:
                        description: "A packed histogram of the requests' TTFT, TPOT and latency together, from which `gpusweep report --slo` judges other limits. In a mix, each class has its own."
                        nullable: true
                        type: string
                      requests:
                        description: "The measured requests, without the warm-up."
                        properties:
                          assumed:
                            description: "For `api: command`: the number of requests that the program was told to send, if neither it nor the engine counted any. These are not included in `ok`."
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          failed:
                            description: The number of requests that failed.
                            format: uint64
                            minimum: 0
                            type: integer
                          failedByKind:
                            additionalProperties:
                              format: uint64
                              minimum: 0
                              type: integer
                            description: "The failed requests, counted by what went wrong."
                            type: object
                          ok:
                            description: The number of requests that succeeded.
                            format: uint64
                            minimum: 0
                            type: integer
                        required:
                          - failed
                          - ok
                        type: object
                      requestsPerSecond:
                        description: "Successful requests per second. If `requests.assumed` is set, it is calculated from that."
                        format: double
                        nullable: true
                        type: number
                      router:
                        description: "The router's use of the CPU during a point."
                        nullable: true
                        properties:
                          busiestThread:
                            description: "The fraction of the time in which its busiest thread was running, or waiting for a core."
                            format: double
                            type: number
                          cores:
                            description: "The cores that it used, on average."
                            format: double
                            type: number
                        required:
                          - busiestThread
                          - cores
                        type: object
                      routing:
                        default: equalShares
                        description: How requests were shared among the replicas.
                        enum:
                          - equalShares
                          - leastOpen
                        type: string
                      scenario:
                        description: "The scenario's name."
                        type: string
                      search:
                        description: "The step of the rate search that the point belongs to. A `probe` is not ranked."
                        enum:
                          - probe
                          - bracket
                          - bisect
                          - ~
                        nullable: true
                        type: string
                      sendLagMs:
                        description: "How late the requests of a `rate` or `trace` were sent, in milliseconds. Their latencies include this delay."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      sides:
                        description: How busy each side of a disaggregated layout was.
                        items:
                          description: "One side of a disaggregated layout. Each figure is a mean over the point and the side's replicas."
                          properties:
                            busyShare:
                              description: The fraction of the time in which a replica had a request running.
                              format: double
                              nullable: true
                              type: number
                            gpuUtilizationPercent:
                              description: The percentage of the time in which a GPU was running a kernel.
                              format: double
                              nullable: true
                              type: number
                            kvCacheUsage:
                              description: "The fraction of one replica's KV cache that was in use."
                              format: double
                              nullable: true
                              type: number
                            latencyMs:
                              description: "The milliseconds that a request spent on this side, by the engine's own count."
                              format: double
                              nullable: true
                              type: number
                            queueDepth:
                              description: The number of requests waiting in one replica.
                              format: double
                              nullable: true
                              type: number
                            role:
                              description: "`prefill` or `decode`."
                              enum:
                                - both
                                - prefill
                                - decode
                                - router
                              type: string
                            runningRequests:
                              description: The number of requests running in one replica.
                              format: double
                              nullable: true
                              type: number
                          required:
                            - role
                          type: object
                        type: array
                      slo:
                        description: "How the point did against `objective.slo`. In a mix, each request is judged by its class's SLO, and every class must meet its own."
                        nullable: true
                        properties:
                          attainment:
                            description: The fraction of requests that succeeded and met every limit on a request.
                            format: double
                            type: number
                          interval:
                            description: The 95% interval of the attainment.
                            nullable: true
                            properties:
                              basis:
                                description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: The upper end of the interval.
                                format: double
                                type: number
                              low:
                                description: The lower end of the interval.
                                format: double
                                type: number
                            required:
                              - basis
                              - high
                              - low
                            type: object
                          met:
                            description: "True if enough requests met the limits, every percentile met its limit, and the server's queue was not growing."
                            type: boolean
                          needed:
                            description: The fraction that the SLO requires. It is absent if the SLO only limits percentiles.
                            format: double
                            nullable: true
                            type: number
                          percentile:
                            description: "The percentile that was furthest over its limit, or else nearest to it."
                            nullable: true
                            properties:
                              limitMs:
                                description: "The limit, in milliseconds."
                                format: double
                                type: number
                              measuredMs:
                                description: "What was measured, in milliseconds."
                                format: double
                                type: number
                              statistic:
                                description: "Its mean, or one of its percentiles."
                                enum:
                                  - mean
                                  - p50
                                  - p90
                                  - p95
                                  - p99
                                type: string
                              time:
                                description: The time that is limited.
                                enum:
                                  - ttft
                                  - tpot
                                  - itl
                                  - latency
                                type: string
                            required:
                              - limitMs
                              - measuredMs
                              - statistic
                              - time
                            type: object
                          rejudged:
                            description: "True if the point was measured under another SLO, and `gpusweep report` judged it by this one."
                            type: boolean
                          undecided:
                            description: "True if no limit was seen to be broken, but too little was measured or stored to say that the SLO is met."
                            type: boolean
                        required:
                          - attainment
                          - met
                        type: object
                      startedAt:
                        description: When the first request was sent.
                        format: date-time
                        type: string
                      steady:
                        description: "The figures for the time in which the full load was on, without its build-up and its end. Candidates are ranked by these. This is absent if that time was too short."
                        nullable: true
                        properties:
                          durationSeconds:
                            description: "The length of the steady part, in seconds."
                            format: double
                            type: number
                          goodputInterval:
                            description: "The 95% interval of this part's goodput."
                            nullable: true
                            properties:
                              basis:
                                description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: The upper end of the interval.
                                format: double
                                type: number
                              low:
                                description: The lower end of the interval.
                                format: double
                                type: number
                            required:
                              - basis
                              - high
                              - low
                            type: object
                          goodputPerSecond:
                            description: Requests per second that met every limit of the SLO.
                            format: double
                            nullable: true
                            type: number
                          inputsPerSecond:
                            description: "For embeddings: inputs per second."
                            format: double
                            nullable: true
                            type: number
                          latencyMs:
                            description: "The time for a whole request, in milliseconds, for requests within the steady part."
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p95:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                              - mean
                            type: object
                          outputTokensPerSecond:
                            description: "Output tokens per second. A chunk's tokens are taken to have been generated evenly since the previous chunk."
                            format: double
                            nullable: true
                            type: number
                          ranked:
                            description: "True if the point's score comes from this part. Points that an earlier release stored are ranked by their overall figures."
                            type: boolean
                          requestsPerSecond:
                            description: Successful requests per second. A request that was served only partly within the steady part counts in proportion.
                            format: double
                            type: number
                          throughputInterval:
                            description: "The 95% interval of this part's throughput."
                            nullable: true
                            properties:
                              basis:
                                description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: The upper end of the interval.
                                format: double
                                type: number
                              low:
                                description: The lower end of the interval.
                                format: double
                                type: number
                            required:
                              - basis
                              - high
                              - low
                            type: object
                          tpotMs:
                            description: "Time per output token, in milliseconds, for requests within the steady part."
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p95:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                              - mean
                            type: object
                          ttftMs:
                            description: "Time to first token, in milliseconds, for requests within the steady part."
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p95:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                              - mean
                            type: object
                        required:
                          - durationSeconds
                          - requestsPerSecond
                        type: object
                      templateTokens:
                        description: "The tokens that the server adds to each synthetic prompt, such as a chat template."
                        format: uint32
                        minimum: 0
                        nullable: true
                        type: integer
                      throughputInterval:
                        description: "The 95% interval of the throughput, in output tokens per second for text, inputs per second for embeddings, and otherwise in requests per second."
                        nullable: true
                        properties:
                          basis:
                            description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                            enum:
                              - withinRun
                              - acrossRestarts
                            type: string
                          high:
                            description: The upper end of the interval.
                            format: double
                            type: number
                          low:
                            description: The lower end of the interval.
                            format: double
                            type: number
                        required:
                          - basis
                          - high
                          - low
                        type: object
                      tpotMs:
                        description: "Time per output token, in milliseconds: the time from the first chunk to the last token, divided by the tokens after that chunk. Each streamed request gives one sample."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      ttftMs:
                        description: "Time to first token, in milliseconds. It ends at the first chunk with text, reasoning or a tool call, or at the first token if there is no such chunk."
                        nullable: true
                        properties:
                          mean:
                            format: double
                            type: number
                          p50:
                            format: double
                            nullable: true
                            type: number
                          p90:
                            format: double
                            nullable: true
                            type: number
                          p95:
                            format: double
                            nullable: true
                            type: number
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      turns:
                        description: "For conversations: the main figures of each turn."
                        items:
                          description: The requests that had the same place in their conversations.
                          properties:
                            cachedTokens:
                              description: Prompt tokens that the server says came from its prefix cache.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            inputTokens:
                              description: "Prompt tokens of the successful requests, history included, by the server's count."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            lastTurn:
                              description: "Turns after the eighth are grouped. The entry then covers those from `turn` to this one."
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            latencyMs:
                              description: "The time for a whole request, in milliseconds."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            outputTokens:
                              description: Reply tokens of the successful requests.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            requests:
                              properties:
                                assumed:
                                  description: "For `api: command`: the number of requests that the program was told to send, if neither it nor the engine counted any. These are not included in `ok`."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                failed:
                                  description: The number of requests that failed.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                                failedByKind:
                                  additionalProperties:
                                    format: uint64
                                    minimum: 0
                                    type: integer
                                  description: "The failed requests, counted by what went wrong."
                                  type: object
                                ok:
                                  description: The number of requests that succeeded.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                              required:
                                - failed
                                - ok
                              type: object
                            sloAttainment:
                              description: The fraction of the requests that met every limit of the SLO.
                              format: double
                              nullable: true
                              type: number
                            tpotMs:
                              description: "Time per output token, in milliseconds."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            ttftMs:
                              description: "Time to first token, in milliseconds."
                              nullable: true
                              properties:
                                mean:
                                  format: double
                                  type: number
                                p50:
                                  format: double
                                  nullable: true
                                  type: number
                                p90:
                                  format: double
                                  nullable: true
                                  type: number
                                p95:
                                  format: double
                                  nullable: true
                                  type: number
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            turn:
                              description: Counted from 1.
                              format: uint32
                              minimum: 0
                              type: integer
                          required:
                            - requests
                            - turn
                          type: object
                        type: array
                      valid:
                        description: Whether the figures can be trusted. Only valid points are ranked.
                        type: boolean
                      warmupRequests:
                        description: "How many unmeasured requests led into the measured ones. Only the figures under `engine` include them."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      warnings:
                        default: []
                        description: "Why the point is not valid, and what else to know about it."
                        items:
                          properties:
                            message:
                              description: What was seen.
                              type: string
                            reason:
                              description: "The kind of warning, in CamelCase."
                              type: string
                          required:
                            - message
                            - reason
                          type: object
                        type: array
                    required:
                      - api
                      - attempt
                      - durationSeconds
                      - load
                      - scenario
                      - startedAt
                      - valid
                    type: object
                  type: array
                progress:
                  description: "Internal state, which lets the trial continue after a restart. It can change between releases."
                  properties:
                    accountedUntil:
                      description: "Up to when `gpuHours` counts."
                      format: date-time
                      nullable: true
                      type: string
                    awaitsAdmissionSince:
                      description: "Since when they have waited there. That time does not count towards `placement.timeout`."
                      format: date-time
                      nullable: true
                      type: string
                    budget:
                      description: The budget that cut the trial short. It goes on when that changes.
                      nullable: true
                      properties:
                        gpuHours:
                          description: "The limit on the GPUs that trials hold, multiplied by the hours that they hold them."
                          format: double
                          maximum: 1000000000
                          minimum: 0.000001
                          nullable: true
                          type: number
                        wallTime:
                          description: The limit on the time during which any trial is running or waiting for a node. Time spent suspended does not count.
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                      type: object
                      x-kubernetes-validations:
                        - message: "set gpuHours, wallTime or both"
                          rule: has(self.gpuHours) || has(self.wallTime)
                    deviceClass:
                      description: "The class of the devices that the attempt's pods claim."
                      nullable: true
                      type: string
                    deviceOffset:
                      description: "The first of that set's devices that a screening trial has."
                      format: uint32
                      minimum: 0
                      type: integer
                    ending:
                      description: What follows once the servers have stopped.
                      enum:
                        - Succeed
                        - Fail
                        - Retry
                        - Replace
                        - Pause
                        - ~
                      nullable: true
                      type: string
                    failingSince:
                      description: When one server of a replica was first seen to have failed.
                      format: date-time
                      nullable: true
                      type: string
                    firstSlots:
                      additionalProperties:
                        format: uint32
                        minimum: 0
                        type: integer
                      description: "By scenario, the concurrency for each replica at which a screening trial begins."
                      type: object
                    gpusPerNode:
                      description: The size of node that the servers are spread for.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    lane:
                      description: "Which set of one machine's devices and ports the trial has."
                      format: uint32
                      minimum: 0
                      type: integer
                    notBefore:
                      description: The end of the back-off before the next attempt.
                      format: date-time
                      nullable: true
                      type: string
                    placingSince:
                      description: "When the search for a node began, over attempts that were given up."
                      format: date-time
                      nullable: true
                      type: string
                    queue:
                      description: "The queue that the attempt's servers wait in."
                      nullable: true
                      properties:
                        kind:
                          description: "The system that manages the queue. The chart's value `queues` must list it."
                          enum:
                            - kueue
                            - volcano
                            - kai
                          type: string
                        name:
                          description: "A LocalQueue of the sweep's namespace for Kueue, or a Queue for Volcano and KAI."
                          maxLength: 63
                          minLength: 1
                          pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
                          type: string
                      required:
                        - kind
                        - name
                      type: object
                    queueWithoutTopology:
                      description: "A Kueue queue that has been found to have no topology, and so cannot be asked to keep servers on one node."
                      nullable: true
                      type: string
                    queuedSince:
                      description: "The same, but never restarted while other trials are in the way."
                      format: date-time
                      nullable: true
                      type: string
                    retries:
                      description: Faults since the last point that were answered with another attempt.
                      format: uint32
                      minimum: 0
                      type: integer
                    retryKey:
                      description: "The sweep's limits and retry request when the trial last ran. A failed trial runs again when they change."
                      type: string
                    sharing:
                      description: "How the attempt's GPUs are shared with other pods, if they are."
                      enum:
                        - TimeSlicing
                        - Mps
                        - ~
                      nullable: true
                      type: string
                    since:
                      description: "When the current phase, or wait within it, began."
                      format: date-time
                      nullable: true
                      type: string
                    stopSeconds:
                      description: "How long the running servers may take to stop, kept in case the sweep is edited."
                      format: uint32
                      minimum: 0
                      type: integer
                    unsuitableNodes:
                      description: "Nodes on which the servers could not all be scheduled, though their queue had admitted them."
                      items:
                        type: string
                      type: array
                    yielded:
                      description: Whether a node has been left to a trial that had waited longer.
                      type: boolean
                  type: object
                quality:
                  description: "How well a trial answered the questions of `spec.quality`. One repeat answers for its candidate."
                  nullable: true
                  properties:
                    cutOff:
                      description: "How many replies reached `quality.maxTokens`. They are not right."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    failed:
                      description: How many requests failed. They are not right.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    interval:
                      description: A 95% confidence interval.
                      nullable: true
                      properties:
                        basis:
                          description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                          enum:
                            - withinRun
                            - acrossRestarts
                          type: string
                        high:
                          description: The upper end of the interval.
                          format: double
                          type: number
                        low:
                          description: The lower end of the interval.
                          format: double
                          type: number
                      required:
                        - basis
                        - high
                        - low
                      type: object
                    marks:
                      description: "A letter for each question, in order: `r` for right, `w` for wrong, `c` for cut off and `f` for failed."
                      type: string
                    mistakes:
                      description: The first few answers that were not right.
                      items:
                        description: An answer that was not right. Long text is shortened.
                        properties:
                          expected:
                            description: The right answer.
                            type: string
                          index:
                            description: "The question's place in `marks`, from 0."
                            format: uint32
                            minimum: 0
                            type: integer
                          question:
                            description: The question.
                            type: string
                          reply:
                            description: "The reply without its reasoning, or the error of a request that failed."
                            type: string
                        required:
                          - expected
                          - index
                          - question
                          - reply
                        type: object
                      type: array
                    questions:
                      default: ""
                      description: "A digest of the questions, or of the command. Scores are compared only where it is the same."
                      type: string
                    samples:
                      description: "How many questions were asked. It is absent if `quality.command` did not say."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    score:
                      default: 0
                      description: "The share of right answers, or the score that `quality.command` gave."
                      format: double
                      type: number
                    settings:
                      default: ""
                      description: A digest of the settings that the questions were asked with. They are asked again when it changes.
                      type: string
                  type: object
                qualityVerdict:
                  description: "What `spec.quality` makes of a trial's candidate. It follows the spec and the baseline as they change."
                  nullable: true
                  properties:
                    baseline:
                      description: The candidate that it was compared with.
                      nullable: true
                      type: string
                    drop:
                      description: "The baseline's score less its own."
                      format: double
                      nullable: true
                      type: number
                    dropInterval:
                      description: A 95% confidence interval.
                      nullable: true
                      properties:
                        basis:
                          description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                          enum:
                            - withinRun
                            - acrossRestarts
                          type: string
                        high:
                          description: The upper end of the interval.
                          format: double
                          type: number
                        low:
                          description: The lower end of the interval.
                          format: double
                          type: number
                      required:
                        - basis
                        - high
                        - low
                      type: object
                    message:
                      description: The figures that led to it.
                      type: string
                    outcome:
                      description: "`Passed`; `Inconclusive`, which passes too; `TooLow`; `NoBaseline`; `AwaitingBaseline`; or `Unanswered`."
                      enum:
                        - Passed
                        - Inconclusive
                        - TooLow
                        - NoBaseline
                        - AwaitingBaseline
                        - Unanswered
                      type: string
                    settings:
                      default: ""
                      description: "The digest of the current settings. A `quality` that has another is out of date."
                      type: string
                  required:
                    - message
                    - outcome
                  type: object
                replicas:
                  default: []
                  description: The servers of the latest attempt.
                  items:
                    description: "One server, from its start to its stop."
                    properties:
                      cachesFilled:
                        description: "The caches that gained files while it loaded, such as `weights` or `triton`."
                        items:
                          type: string
                        type: array
                      devices:
                        description: "Model, driver and power limit of each GPU."
                        items:
                          description: A GPU that a replica ran on.
                          properties:
                            driver:
                              description: "The driver's version."
                              nullable: true
                              type: string
                            memoryBytes:
                              description: "The GPU's total memory, in bytes."
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            model:
                              description: The product name.
                              nullable: true
                              type: string
                            powerLimitWatts:
                              description: "The GPU's power limit, in watts."
                              format: double
                              nullable: true
                              type: number
                            uuid:
                              description: "The GPU's UUID."
                              type: string
                          required:
                            - uuid
                          type: object
                        type: array
                      gpuModel:
                        description: "The model of its GPUs, from the driver or else from its node's labels."
                        nullable: true
                        type: string
                      gpuNote:
                        description: "What could not be read about the GPUs, and why."
                        nullable: true
                        type: string
                      gpus:
                        default: []
                        description: "The UUIDs of its GPUs. If the driver does not give those, `gpusweep run` lists device or core numbers."
                        items:
                          type: string
                        type: array
                      gpusReleased:
                        description: "True if the GPUs' memory use went back to what it was before the start. It is absent if that is unknown."
                        nullable: true
                        type: boolean
                      gpusShared:
                        description: "True if its node's labels say that the GPUs are time-sliced or shared through MPS."
                        type: boolean
                      gpusWereFree:
                        description: True if the GPUs were shown to be free before the start. It is absent if that is unknown.
                        nullable: true
                        type: boolean
                      imageId:
                        description: "The image that it ran, with its digest, as the kubelet gives it."
                        nullable: true
                        type: string
                      index:
                        default: 0
                        description: "The index of the replica that this server belongs to, from 0. Decode replicas are numbered after the prefill replicas."
                        format: uint32
                        minimum: 0
                        type: integer
                      node:
                        description: The node that it ran on.
                        nullable: true
                        type: string
                      port:
                        default: 0
                        description: "The server's HTTP port."
                        format: uint16
                        maximum: 65535
                        minimum: 0
                        type: integer
                      rank:
                        description: "If the replica spans nodes, which of its servers this is. Rank 0 is the leader."
                        format: uint32
                        minimum: 0
                        nullable: true
                        type: integer
                      releaseSeconds:
                        description: The seconds from the exit of the last process until the memory was free.
                        format: double
                        nullable: true
                        type: number
                      role:
                        description: "`prefill` or `decode` in a disaggregated layout, or `router`."
                        enum:
                          - both
                          - prefill
                          - decode
                          - router
                        type: string
                      startupSeconds:
                        description: "The seconds from starting the process until it was healthy. In a replica that spans nodes, only the leader has this."
                        format: double
                        nullable: true
                        type: number
                      stopSeconds:
                        description: The seconds from the first signal until the last process had exited.
                        format: double
                        nullable: true
                        type: number
                      stoppedBy:
                        description: The last signal that was needed to stop the server. It is absent if the server ended by itself.
                        enum:
                          - SIGINT
                          - SIGTERM
                          - SIGKILL
                          - ~
                        nullable: true
                        type: string
                      warmStart:
                        description: "True if its caches of weights and kernels had files before the start, and gained none while it loaded. False if one gained files. It is absent if that is unknown."
                        nullable: true
                        type: boolean
                    type: object
                  type: array
                router:
                  description: The router of the latest attempt.
                  nullable: true
                  properties:
                    cachesFilled:
                      description: "The caches that gained files while it loaded, such as `weights` or `triton`."
                      items:
                        type: string
                      type: array
                    devices:
                      description: "Model, driver and power limit of each GPU."
                      items:
                        description: A GPU that a replica ran on.
                        properties:
                          driver:
                            description: "The driver's version."
                            nullable: true
                            type: string
                          memoryBytes:
                            description: "The GPU's total memory, in bytes."
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          model:
                            description: The product name.
                            nullable: true
                            type: string
                          powerLimitWatts:
                            description: "The GPU's power limit, in watts."
                            format: double
                            nullable: true
                            type: number
                          uuid:
                            description: "The GPU's UUID."
                            type: string
                        required:
                          - uuid
                        type: object
                      type: array
                    gpuModel:
                      description: "The model of its GPUs, from the driver or else from its node's labels."
                      nullable: true
                      type: string
                    gpuNote:
                      description: "What could not be read about the GPUs, and why."
                      nullable: true
                      type: string
                    gpus:
                      default: []
                      description: "The UUIDs of its GPUs. If the driver does not give those, `gpusweep run` lists device or core numbers."
                      items:
                        type: string
                      type: array
                    gpusReleased:
                      description: "True if the GPUs' memory use went back to what it was before the start. It is absent if that is unknown."
                      nullable: true
                      type: boolean
                    gpusShared:
                      description: "True if its node's labels say that the GPUs are time-sliced or shared through MPS."
                      type: boolean
                    gpusWereFree:
                      description: True if the GPUs were shown to be free before the start. It is absent if that is unknown.
                      nullable: true
                      type: boolean
                    imageId:
                      description: "The image that it ran, with its digest, as the kubelet gives it."
                      nullable: true
                      type: string
                    index:
                      default: 0
                      description: "The index of the replica that this server belongs to, from 0. Decode replicas are numbered after the prefill replicas."
                      format: uint32
                      minimum: 0
                      type: integer
                    node:
                      description: The node that it ran on.
                      nullable: true
                      type: string
                    port:
                      default: 0
                      description: "The server's HTTP port."
                      format: uint16
                      maximum: 65535
                      minimum: 0
                      type: integer
                    rank:
                      description: "If the replica spans nodes, which of its servers this is. Rank 0 is the leader."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    releaseSeconds:
                      description: The seconds from the exit of the last process until the memory was free.
                      format: double
                      nullable: true
                      type: number
                    role:
                      description: "`prefill` or `decode` in a disaggregated layout, or `router`."
                      enum:
                        - both
                        - prefill
                        - decode
                        - router
                      type: string
                    startupSeconds:
                      description: "The seconds from starting the process until it was healthy. In a replica that spans nodes, only the leader has this."
                      format: double
                      nullable: true
                      type: number
                    stopSeconds:
                      description: The seconds from the first signal until the last process had exited.
                      format: double
                      nullable: true
                      type: number
                    stoppedBy:
                      description: The last signal that was needed to stop the server. It is absent if the server ended by itself.
                      enum:
                        - SIGINT
                        - SIGTERM
                        - SIGKILL
                        - ~
                      nullable: true
                      type: string
                    warmStart:
                      description: "True if its caches of weights and kernels had files before the start, and gained none while it loaded. False if one gained files. It is absent if that is unknown."
                      nullable: true
                      type: boolean
                  type: object
                setupKey:
                  description: A hash of all that the trial measures but its listed loads. A new trial with the same key takes over its points.
                  nullable: true
                  type: string
                simulated:
                  default: false
                  description: True if the figures come from the simulated engine.
                  type: boolean
                startedAt:
                  description: When the first attempt began.
                  format: date-time
                  nullable: true
                  type: string
                summary:
                  description: "The best valid point of the first scenario, as `kubectl get` shows it."
                  nullable: true
                  properties:
                    latency:
                      description: The median latency of a request.
                      type: string
                    load:
                      description: The load that it was measured at.
                      type: string
                    throughput:
                      description: "The throughput, with its unit."
                      type: string
                  required:
                    - latency
                    - load
                    - throughput
                  type: object
                superseded:
                  description: "True once an edit has taken this trial out of its sweep. It keeps its results, but is not ranked."
                  type: boolean
                timeline:
                  description: "The trial's most recent phases, in order."
                  items:
                    description: A stretch of time that a trial spent in one phase.
                    properties:
                      from:
                        description: When it began.
                        format: date-time
                        type: string
                      holdsGpus:
                        description: Whether the trial held GPUs. This is false while it waited for a node.
                        type: boolean
                      phase:
                        description: The phase.
                        enum:
                          - Pending
                          - Placing
                          - Starting
                          - WarmingUp
                          - Measuring
                          - Stopping
                          - Succeeded
                          - Failed
                          - Skipped
                        type: string
                      to:
                        description: When it ended. This is absent while the phase lasts.
                        format: date-time
                        nullable: true
                        type: string
                    required:
                      - from
                      - holdsGpus
                      - phase
                    type: object
                  type: array
              required:
                - phase
              type: object
          required:
            - spec
          title: InferenceTrial
          type: object
      served: true
      storage: true
      subresources:
        status: {}
