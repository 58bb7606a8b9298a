image:
  # Build it from the Dockerfile and push it where the cluster can pull it.
  repository: localhost/tidemill
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# As in a Pod. Checks and notifications run this image in each workflow's namespace, and look for these Secrets there.
imagePullSecrets: []

# Empty: every namespace, under a ClusterRole. Otherwise a Role in each of these, and no cluster-wide rights.
watchNamespaces: []

# The next three are cluster-scoped. Turn them all off to install with rights in one namespace only.
crds:
  # The CRDs upgrade with the chart and stay after an uninstall. Only one release in a cluster can own them.
  install: true
admissionPolicy:
  # Only those who may create Jobs in a watched namespace may define what a Workflow runs there.
  enabled: true
  # With enabled=false: whether the policy of another release covers the watched namespaces. Without either, no name is believed.
  external: false
attach:
  # Lets the operator attach to its workers and checkers. Without it, each task and each check of a sensor gets a Job.
  enabled: true
aggregatedRoles:
  # Adds Tidemill's kinds to the built-in roles view, edit and admin.
  enabled: true

operator:
  # False leaves only the three above and the starter role, for a cluster whose teams run their own operators.
  enabled: true

# One leads; the others keep a warm cache and wait for the Lease.
replicas: 2

server:
  # Copies every log and run into the store, and serves them. Without it they are gone once they are pruned.
  enabled: true
  # Where people open the shared UI, such as https://tidemill.example.com. Links lead there, even if another release serves it.
  url: ""
  # More than one needs store.url. All serve reads, and one copies.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  serviceAccount:
    # For a workload identity that may use the bucket, such as eks.amazonaws.com/role-arn.
    annotations: {}
  # Who may call the server through the API server. It answers only those who may also read a namespace's StoreKeys.
  proxySubjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
  # More arguments for `tidemill server`.
  extraArgs: []

ui:
  # One web UI for everybody, at server.url, in which each person has their own rights. With no server.url, use a port-forward.
  enabled: false
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # How long after signing in a person must do so again.
  sessionLifetime: 12h
  # A link to your logging system, as for `tidemill ui --log-url`.
  logUrl: ""
  # With no issuerUrl, people sign in with a Kubernetes token.
  oidc:
    issuerUrl: ""
    clientId: ""
    # A Secret in the release's namespace with the key client-secret. Empty means a public client.
    clientSecret: ""
    # A ConfigMap there with the key ca.crt, if the provider's certificate is not from a public authority.
    caConfigMap: ""
    # Empty means openid, email and profile, with groups and offline_access if the provider lists them.
    scopes: []
    # The next five are as the API server's --oidc- options.
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
    requiredClaims: {}
  # Both take their host from server.url.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # Empty means the controller's default certificate.
    tlsSecret: ""
  httpRoute:
    enabled: false
    # The Gateway's HTTPS listener, as in an HTTPRoute.
    parentRefs: []
    annotations: {}
  # With networkPolicy.enabled: the peers that may call the UI, and where its provider is. Empty means any address.
  networkPolicy:
    from: []
    provider:
      to: []
      ports: [443]

store:
  # s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or az://CONTAINER/PREFIX. Empty means the volume.
  url: ""
  # How long a run and its logs are kept after the run has ended.
  retention: 90d
  # How long a task's files are kept. Those of a run that has not ended stay.
  filesRetention: 7d
  # How long code and environments are kept once no workflow or run names them. At least 1h.
  codeRetention: 7d
  # How much code, environments and files each namespace may have. Runs and logs do not count.
  quota: 5Gi
  # A Secret in the release's namespace whose keys become the server's environment, such as AWS_SECRET_ACCESS_KEY.
  credentialsSecret: ""
  # More of that environment, such as AWS_REGION or AWS_ENDPOINT_URL.
  env: {}
  # The claim stays after an uninstall.
  volume:
    size: 10Gi
    # Empty means the cluster's default. It cannot change once the claim exists.
    storageClassName: ""
    # A claim of your own in the release's namespace, in place of the two above.
    existingClaim: ""

# Past this many finished Jobs in all, the oldest succeeded ones are deleted.
maxFinishedJobs: 5000
# The rate that all sensor checks with a Job share. A default controller manager starts about 3 Jobs a second in all.
checksPerSecond: 2
# More arguments for `tidemill operator`.
extraArgs: []

taskPods:
  # Gives every task defaults that pass the `restricted` Pod Security level, among them user 65532.
  restricted: false
  # `{metadata, spec}` under every pod that Tidemill starts; the container is `main`. A workflow's own fields win.
  template: {}
helperPods:
  # The same, for built-in checks and notifications only. They always pass `restricted` unless this undoes it.
  template: {}

# The operator's container. Its memory grows with the runs and Jobs that it keeps, so there is no default limit.
resources:
  requests: {cpu: 50m, memory: 128Mi}
# The pods of the operator, the server and the UI, as in a Pod. Of `affinity`, the last two take only nodeAffinity.
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# A constraint with no labelSelector gets the operator's. The server's pods always get their own.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}

podDisruptionBudget:
  # A drain takes one replica at a time. There is no budget for a single replica.
  enabled: true

networkPolicy:
  # Confines the pods of the operator and the server to the flows below, and to task pods that call the server.
  enabled: false
  # NetworkPolicy peers that may scrape them. Empty means nobody.
  metricsFrom:
    - namespaceSelector: {}
  apiServer:
    # Peers, such as an ipBlock, for the addresses in `kubectl get endpointslice kubernetes`. Empty means any address.
    to: []
    ports: [443, 6443]
    # Peers from which the API server's proxy calls the server. Empty means any address.
    from: []
  # Where the server may call when store.url is set. A workload identity's credentials come from port 80, or 988 on GKE.
  bucket:
    to: []
    ports: [443, 80, 988]

serviceMonitor:
  # Needs the Prometheus Operator's CRDs. Without it the pods carry prometheus.io annotations.
  enabled: false
  interval: 30s
  # Those that your Prometheus selects by.
  labels: {}
prometheusRule:
  # The alerts of files/alerts.yaml. Needs the Prometheus Operator's CRDs.
  enabled: false
  labels: {}
dashboards:
  # The dashboards of files/dashboards in a ConfigMap, for Grafana's sidecar.
  enabled: false
  # Empty means the release's namespace.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
