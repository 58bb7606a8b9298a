# Copied from the chart by `make generate`.
# All that the server may do in a namespace it watches.
# It patches a run to mark it as stored. Creating, with a status, brings a pruned run back.
- apiGroups: [tidemill.dev]
  resources: [workflowruns]
  verbs: [get, list, watch, create, patch]
- apiGroups: [tidemill.dev]
  resources: [workflowruns/status]
  verbs: [patch]
# It keeps the code and environments that Workflows pin.
- apiGroups: [tidemill.dev]
  resources: [workflows]
  verbs: [get, list]
# A pod that calls is traced to its run through its Job.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, create]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# A namespace's UID tells it from an earlier one of the same name.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [store.tidemill.dev]
  resources: [storekeys]
  verbs: [get, list, watch, create, patch]
