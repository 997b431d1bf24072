# Lets Argo CD show a sweep's health. Merge this into its ConfigMap:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file manifests/argo-cd/health.yaml
data:
  resource.customizations.health.gpusweep.dev_InferenceSweep: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local by_phase = {Succeeded = "Healthy", Failed = "Degraded", Suspended = "Suspended"}
    return {status = by_phase[status.phase] or "Progressing", message = status.message}
