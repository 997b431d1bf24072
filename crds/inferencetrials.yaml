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
                  description: "The readable name of the layout, variant and matrix cell."
                  type: string
                layout:
                  description: How the GPUs are carved.
                  properties:
                    gpusPerReplica:
                      description: "GPUs, or cores, of each."
                      format: uint32
                      minimum: 0
                      type: integer
                    name:
                      description: "As written, or made from the numbers."
                      type: string
                    nodes:
                      description: Nodes per replica.
                      format: uint32
                      minimum: 0
                      type: integer
                    pp:
                      description: Pipeline-parallel size.
                      format: uint32
                      minimum: 0
                      type: integer
                    replicas:
                      description: Servers that run together.
                      format: uint32
                      minimum: 0
                      type: integer
                    tp:
                      description: Tensor-parallel size.
                      format: uint32
                      minimum: 0
                      type: integer
                  required:
                    - gpusPerReplica
                    - name
                    - nodes
                    - pp
                    - replicas
                    - tp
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
              description: "Where a trial stands, and what it has measured."
              nullable: true
              properties:
                attempt:
                  default: 0
                  description: How many times the trial has been placed.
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
                        description: The figures behind that.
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
                  description: The latest failures that were followed by a request to run the trial again.
                  items:
                    description: Something that went wrong in one attempt.
                    properties:
                      at:
                        description: When it happened.
                        format: date-time
                        nullable: true
                        type: string
                      attempt:
                        description: The attempt that met it.
                        format: uint32
                        minimum: 0
                        type: integer
                      message:
                        description: What happened.
                        type: string
                      node:
                        description: Where it happened.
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
                      description: "The variables that engines and their libraries read, declared or inherited. A secret is `[secret]`."
                      type: object
                    version:
                      description: As the running server gave it; absent if it has no route for that.
                      nullable: true
                      type: string
                  type: object
                failure:
                  description: Why a trial failed.
                  nullable: true
                  properties:
                    exitCode:
                      description: "The exit code as a shell gives it: 128 plus the number of a fatal signal."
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
                      description: "Which of that replica's servers, where the layout has `nodes`."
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
                      description: The index of the replica at fault.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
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
                  description: "What the trial has used, up to its latest change of phase."
                  nullable: true
                  properties:
                    idle:
                      default: 0
                      description: "The rest: pulling images, waiting for other pods, between points, and points that a fault spoilt."
                      format: double
                      type: number
                    loading:
                      default: 0
                      description: From starting the servers until all were healthy.
                      format: double
                      type: number
                    measuring:
                      default: 0
                      description: Serving the points that were stored.
                      format: double
                      type: number
                    stopping:
                      default: 0
                      description: In the stop ladder.
                      format: double
                      type: number
                    total:
                      default: 0
                      description: The sum of the others.
                      format: double
                      type: number
                    warmup:
                      default: 0
                      description: Serving the warm-up requests.
                      format: double
                      type: number
                  type: object
                incidents:
                  description: The faults of the infrastructure that this trial met.
                  items:
                    description: Something that went wrong in one attempt.
                    properties:
                      at:
                        description: When it happened.
                        format: date-time
                        nullable: true
                        type: string
                      attempt:
                        description: The attempt that met it.
                        format: uint32
                        minimum: 0
                        type: integer
                      message:
                        description: What happened.
                        type: string
                      node:
                        description: Where it happened.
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
                      description: "The file that has changed, while the trial stops to start afresh."
                      nullable: true
                      type: string
                    digests:
                      additionalProperties:
                        type: string
                      default: {}
                      description: "The SHA-256 of each file, by its path. The trial is measured again when one changes."
                      type: object
                    readAt:
                      description: When a client of the trial first had these.
                      format: date-time
                      nullable: true
                      type: string
                    reruns:
                      description: How often the trial has started afresh because a later one had other files.
                      format: uint32
                      minimum: 0
                      type: integer
                  type: object
                message:
                  description: What the trial is doing or waiting for.
                  type: string
                node:
                  description: "The first of those, once the servers are placed."
                  nullable: true
                  type: string
                nodes:
                  description: Every node of the latest attempt.
                  items:
                    type: string
                  type: array
                phase:
                  description: "Succeeded, Failed and Skipped are final."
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
                  description: "The finished points, of every attempt."
                  items:
                    description: "One scenario at one load level, measured on all replicas at once."
                    properties:
                      api:
                        description: The API that was called.
                        enum:
                          - chat
                          - completions
                          - video
                          - images
                          - command
                        type: string
                      attempt:
                        description: "The trial's attempt, and so the start of its servers, that this was measured in."
                        format: uint32
                        minimum: 0
                        type: integer
                      cachedTokens:
                        description: Prompt tokens that the server says came from its prefix cache.
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      clientCpu:
                        description: The share of one core that the busiest client used.
                        format: double
                        nullable: true
                        type: number
                      cutShort:
                        description: Why the point ended before its planned length.
                        nullable: true
                        properties:
                          message:
                            description: The figures behind it.
                            type: string
                          reason:
                            description: The kind of reason.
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
                        description: "Video: the time downloading the clip, which is not part of the latency."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      durationSeconds:
                        description: From the first request sent to the last reply.
                        format: double
                        type: number
                      energyJoules:
                        description: "The energy of all the trial's GPUs; absent unless it is known for each."
                        format: double
                        nullable: true
                        type: number
                      energyPerRequestJoules:
                        description: Per successful request.
                        format: double
                        nullable: true
                        type: number
                      energyPerTokenJoules:
                        description: Per output token.
                        format: double
                        nullable: true
                        type: number
                      engine:
                        description: "From the engine's own metrics."
                        nullable: true
                        properties:
                          kvCacheUsage:
                            description: "The share of one replica's KV cache in use."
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
                            description: Prompt tokens looked up there.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          queueDepth:
                            description: Requests waiting in one replica.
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
                        description: "Time to the first chunk of the answer, where a reply began with reasoning."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      generationMs:
                        description: "Video: the time generating."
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
                            description: "Only `acrossRestarts` includes the difference between one start of a server and the next."
                            enum:
                              - withinRun
                              - acrossRestarts
                            type: string
                          high:
                            description: Its upper end.
                            format: double
                            type: number
                          low:
                            description: Its lower end.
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
                        description: Each GPU over the measured window.
                        items:
                          description: "One GPU over a point's measured window. A reading that NVML did not give is absent."
                          properties:
                            eccErrors:
                              description: Corrected and uncorrected ECC errors.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            energyFromPower:
                              description: "True where the energy counter was missing, and power was integrated instead."
                              type: boolean
                            energyJoules:
                              description: Absent unless readings cover the window.
                              format: double
                              nullable: true
                              type: number
                            memoryBytes:
                              description: "One reading over a point's measured window."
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
                              description: "One reading over a point's measured window."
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
                              description: "Time held at the power limit, which is normal under full load."
                              format: double
                              nullable: true
                              type: number
                            powerWatts:
                              description: "One reading over a point's measured window."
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
                              description: Compute processes on the GPU.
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
                              description: "One reading over a point's measured window."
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
                              description: "One reading over a point's measured window."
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
                              description: "Every reason for lowered clocks that was seen, but idleness."
                              items:
                                type: string
                              type: array
                            throttledSeconds:
                              description: "Time slowed by heat or by the hardware's power brake."
                              format: double
                              nullable: true
                              type: number
                            utilizationPercent:
                              description: The share of time in which any kernel ran.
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
                              description: As NVML gives it.
                              type: string
                            xids:
                              description: The XID events that were seen.
                              items:
                                format: uint64
                                minimum: 0
                                type: integer
                              type: array
                          type: object
                        type: array
                      inputTokens:
                        description: "Prompt tokens of the successful requests, by the server's count."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      itlMs:
                        description: "The gaps between chunks that hold tokens, pooled over requests."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      latencyMs:
                        description: "From sending a request to its last chunk, or to the poll that shows a video job completed."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      lengthSpread:
                        description: "The standard deviation of the prompts' or the replies' lengths over their mean, whichever is larger."
                        format: double
                        nullable: true
                        type: number
                      load:
                        description: The load over all replicas. One field is set.
                        properties:
                          concurrency:
                            description: Requests in flight.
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
                      node:
                        description: "The node that the servers of that attempt ran on; the first, if there were several."
                        nullable: true
                        type: string
                      outputTokens:
                        description: "Reply tokens of the successful requests, by the server's count."
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      outputTokensPerSecond:
                        description: "Reply tokens over the point's duration."
                        format: double
                        nullable: true
                        type: number
                      promptSizing:
                        description: What made the synthetic prompts as long as asked.
                        enum:
                          - tokenizer
                          - server
                          - usage
                          - words
                          - ~
                        nullable: true
                        type: string
                      promptsLeft:
                        description: The requests that its dataset had left by then.
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      promptsUsed:
                        description: How far into its dataset the trial had come by the end of this point.
                        format: uint64
                        minimum: 0
                        nullable: true
                        type: integer
                      purpose:
                        description: "The point's part in a ladder or a search. Short ones `explore`, and long ones `confirm` and give the score."
                        enum:
                          - explore
                          - confirm
                          - ~
                        nullable: true
                        type: string
                      queueMs:
                        description: "Video: the time before generation began."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      rateError:
                        description: "The standard error, as a share, of the rate that a search finds with points of this length."
                        format: double
                        nullable: true
                        type: number
                      replicas:
                        description: The same figures for each replica.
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
                              description: "Video: the time downloading the clip, which is not part of the latency."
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
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            durationSeconds:
                              description: From its first request to its last reply.
                              format: double
                              type: number
                            engine:
                              description: "From the engine's own metrics."
                              nullable: true
                              properties:
                                kvCacheUsage:
                                  description: "The share of one replica's KV cache in use."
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
                                  description: Prompt tokens looked up there.
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                queueDepth:
                                  description: Requests waiting in one replica.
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
                              description: "Time to the first chunk of the answer, where a reply began with reasoning."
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
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            generationMs:
                              description: "Video: the time generating."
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
                            itlMs:
                              description: "The gaps between chunks that hold tokens, pooled over requests."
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
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            latencyMs:
                              description: "From sending a request to its last chunk, or to the poll that shows a video job completed."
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
                              description: "Reply tokens over the point's duration."
                              format: double
                              nullable: true
                              type: number
                            queueMs:
                              description: "Video: the time before generation began."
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
                                  description: "Those that an `api: command` was told to send, where neither it nor the engine counted any. They are not in `ok`."
                                  format: uint64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                failed:
                                  description: Those that did not.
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
                                  description: Those that succeeded.
                                  format: uint64
                                  minimum: 0
                                  type: integer
                              required:
                                - failed
                                - ok
                              type: object
                            requestsPerSecond:
                              description: "Successful requests per second. It rests on `requests.assumed` where that is set."
                              format: double
                              nullable: true
                              type: number
                            templateTokens:
                              description: "The tokens that the server adds to each synthetic prompt, such as a chat template."
                              format: uint32
                              minimum: 0
                              nullable: true
                              type: integer
                            tpotMs:
                              description: "The time from the first chunk to the last token, over the tokens after that chunk. One sample per streamed request."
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
                                p99:
                                  format: double
                                  nullable: true
                                  type: number
                              required:
                                - mean
                              type: object
                            ttftMs:
                              description: "Time to the first chunk with text, reasoning or a tool call; in a reply with none, to its first token."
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
                            - requests
                          type: object
                        type: array
                      requests:
                        description: "The measured requests, without the warm-up."
                        properties:
                          assumed:
                            description: "Those that an `api: command` was told to send, where neither it nor the engine counted any. They are not in `ok`."
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          failed:
                            description: Those that did not.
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
                            description: Those that succeeded.
                            format: uint64
                            minimum: 0
                            type: integer
                        required:
                          - failed
                          - ok
                        type: object
                      requestsPerSecond:
                        description: "Successful requests per second. It rests on `requests.assumed` where that is set."
                        format: double
                        nullable: true
                        type: number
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
                        description: "The point's part in `objective.search`. A `probe` is not ranked."
                        enum:
                          - probe
                          - bracket
                          - bisect
                          - ~
                        nullable: true
                        type: string
                      sendLagMs:
                        description: "How late requests were sent under `rate` or `trace`. Their latencies include this."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      slo:
                        description: "How the point did against `objective.slo`."
                        nullable: true
                        properties:
                          attainment:
                            description: The share of requests that met every limit.
                            format: double
                            type: number
                          interval:
                            description: The 95% interval of the attainment.
                            nullable: true
                            properties:
                              basis:
                                description: "Only `acrossRestarts` includes the difference between one start of a server and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: Its upper end.
                                format: double
                                type: number
                              low:
                                description: Its lower end.
                                format: double
                                type: number
                            required:
                              - basis
                              - high
                              - low
                            type: object
                          met:
                            description: "Whether the attainment is the one asked for, with a queue that is not growing."
                            type: boolean
                          needed:
                            description: The share that the SLO asks for.
                            format: double
                            nullable: true
                            type: number
                        required:
                          - attainment
                          - met
                        type: object
                      startedAt:
                        description: When the first request was sent.
                        format: date-time
                        type: string
                      steady:
                        description: "The part of the point after every loop's ramp and before any loop's drain; absent if that is too short to go by."
                        nullable: true
                        properties:
                          durationSeconds:
                            description: The length of the steady part.
                            format: double
                            type: number
                          goodputInterval:
                            description: "The 95% interval of this part's goodput."
                            nullable: true
                            properties:
                              basis:
                                description: "Only `acrossRestarts` includes the difference between one start of a server and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: Its upper end.
                                format: double
                                type: number
                              low:
                                description: Its lower end.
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
                          latencyMs:
                            description: "A percentile is absent where a `command` did not give it, or gave it only for each replica."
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
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                              - mean
                            type: object
                          outputTokensPerSecond:
                            description: "Each chunk's tokens are spread over the time since the chunk before it."
                            format: double
                            nullable: true
                            type: number
                          ranked:
                            description: "True if the point's score comes from this part. Points that an earlier release stored are ranked by their whole."
                            type: boolean
                          requestsPerSecond:
                            description: Each request is spread over the time in which it was served.
                            format: double
                            type: number
                          throughputInterval:
                            description: "The 95% interval of this part's throughput."
                            nullable: true
                            properties:
                              basis:
                                description: "Only `acrossRestarts` includes the difference between one start of a server and the next."
                                enum:
                                  - withinRun
                                  - acrossRestarts
                                type: string
                              high:
                                description: Its upper end.
                                format: double
                                type: number
                              low:
                                description: Its lower end.
                                format: double
                                type: number
                            required:
                              - basis
                              - high
                              - low
                            type: object
                          tpotMs:
                            description: "A percentile is absent where a `command` did not give it, or gave it only for each replica."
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
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                              - mean
                            type: object
                          ttftMs:
                            description: "A percentile is absent where a `command` did not give it, or gave it only for each replica."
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
                        description: "The 95% interval of the throughput, in output tokens per second for text and else in requests per second."
                        nullable: true
                        properties:
                          basis:
                            description: "Only `acrossRestarts` includes the difference between one start of a server and the next."
                            enum:
                              - withinRun
                              - acrossRestarts
                            type: string
                          high:
                            description: Its upper end.
                            format: double
                            type: number
                          low:
                            description: Its lower end.
                            format: double
                            type: number
                        required:
                          - basis
                          - high
                          - low
                        type: object
                      tpotMs:
                        description: "The time from the first chunk to the last token, over the tokens after that chunk. One sample per streamed request."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      ttftMs:
                        description: "Time to the first chunk with text, reasoning or a tool call; in a reply with none, to its first token."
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
                          p99:
                            format: double
                            nullable: true
                            type: number
                        required:
                          - mean
                        type: object
                      valid:
                        description: Whether the figures can be trusted. Only valid points are ranked.
                        type: boolean
                      warmupRequests:
                        description: "Requests at the point's load that led into the measured ones. Only the engine's figures include them."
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
                      - requests
                      - scenario
                      - startedAt
                      - valid
                    type: object
                  type: array
                progress:
                  description: What the state machine needs to carry on after a restart. Not part of the interface.
                  properties:
                    accountedUntil:
                      description: "Up to when `gpuHours` counts."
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
                    gpusPerNode:
                      description: The size of node that the servers are spread for.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    lane:
                      description: "Which share of one machine's devices and ports the trial has."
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
                    queuedSince:
                      description: "The same, but never restarted while other trials are in the way."
                      format: date-time
                      nullable: true
                      type: string
                    retries:
                      description: Faults that were answered with another attempt.
                      format: uint32
                      minimum: 0
                      type: integer
                    retryKey:
                      description: "The sweep's limits and retry request when the trial last ran. A failed trial runs again when they change."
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
                    yielded:
                      description: Whether a node has been left to a trial that had waited longer.
                      type: boolean
                  type: object
                replicas:
                  default: []
                  description: The servers of the latest attempt.
                  items:
                    description: "One server, from its start to its stop."
                    properties:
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
                              description: All of its memory.
                              format: uint64
                              minimum: 0
                              nullable: true
                              type: integer
                            model:
                              description: The product name.
                              nullable: true
                              type: string
                            powerLimitWatts:
                              description: The limit in force.
                              format: double
                              nullable: true
                              type: number
                            uuid:
                              description: As NVML gives it.
                              type: string
                          required:
                            - uuid
                          type: object
                        type: array
                      gpuModel:
                        description: "The model of its GPUs, from NVML or else from its node's labels."
                        nullable: true
                        type: string
                      gpuNote:
                        description: "What could not be read about the GPUs, and why."
                        nullable: true
                        type: string
                      gpus:
                        default: []
                        description: "UUIDs where NVML gives them; otherwise, on one machine, device or core numbers."
                        items:
                          type: string
                        type: array
                      gpusReleased:
                        description: Whether GPU memory went back to its baseline; absent if that is unknown.
                        nullable: true
                        type: boolean
                      gpusShared:
                        description: "True if its node's labels say that the GPUs are time-sliced or shared through MPS."
                        type: boolean
                      gpusWereFree:
                        description: True if the GPUs were shown to be free before the start; absent if that is unknown.
                        nullable: true
                        type: boolean
                      imageId:
                        description: "The image that it ran, with its digest, as the kubelet gives it."
                        nullable: true
                        type: string
                      index:
                        default: 0
                        format: uint32
                        minimum: 0
                        type: integer
                      node:
                        description: The node that it ran on.
                        nullable: true
                        type: string
                      port:
                        default: 0
                        format: uint16
                        maximum: 65535
                        minimum: 0
                        type: integer
                      rank:
                        description: "Which of its replica's servers this is, where the layout has `nodes`. 0 leads."
                        format: uint32
                        minimum: 0
                        nullable: true
                        type: integer
                      releaseSeconds:
                        description: From the last process being gone until the memory was back.
                        format: double
                        nullable: true
                        type: number
                      startupSeconds:
                        description: From starting the process to its first healthy answer. Only a leader is asked.
                        format: double
                        nullable: true
                        type: number
                      stopSeconds:
                        description: From the first signal until the last process was gone.
                        format: double
                        nullable: true
                        type: number
                      stoppedBy:
                        description: The last signal that was needed; absent if the server ended by itself.
                        enum:
                          - SIGINT
                          - SIGTERM
                          - SIGKILL
                          - ~
                        nullable: true
                        type: string
                    type: object
                  type: array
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
                      description: With its unit.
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
                  description: "Its latest phases, in order."
                  items:
                    description: A stretch of time that a trial spent in one phase.
                    properties:
                      from:
                        description: When it began.
                        format: date-time
                        type: string
                      holdsGpus:
                        description: False while the trial waited for a node.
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
                        description: When it ended; absent while it lasts.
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
