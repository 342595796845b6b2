image:
  # Built from deploy/image/Dockerfile.
  repository: farside
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

tokens:
  # A Secret whose key `tokens` is a token file. The first token is the gateway's, and needs every
  # scope. Empty for RELEASE-tokens, which is made once. Tools that only render the chart, such as
  # Argo CD, would make that afresh each time, and need a Secret of yours.
  existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes. The certificate needs the
  # names RELEASE-control and RELEASE-gateway. Empty for certificates from the tokens.
  secret: ""
  # Mutual TLS.
  verifyClients: false

control:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    # For the default limits on hosts, ranks and barrier waiters, all reached at once. Waiters on
    # connections of their own are two thirds of it.
    limits: {memory: 16Gi}
  # More variables, as in a container's `env`.
  env: []
  nodeSelector: {}
  tolerations: []
  history:
    # Keeps ended jobs and attempt numbers on a volume, which outlives the release.
    enabled: false
    size: 1Gi
    # Empty for the cluster's default.
    storageClass: ""

gateway:
  replicas: 1
  # Clients outside the cluster also need an ipBlock in networkPolicy.clients.
  serviceType: ClusterIP
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    # For its limit of 256 calls.
    limits: {memory: 768Mi}
  env: []
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Who may call the services, and who may read their metrics, as in a NetworkPolicy's `from`.
  clients: [{podSelector: {}}]
  scrapers: [{namespaceSelector: {}}]

monitoring:
  # These three need the Prometheus Operator. The PodMonitor finds the jobs of the namespace.
  serviceMonitor: false
  podMonitor: false
  alerts: false
  # The key of the tokens' Secret that the ServiceMonitor shows: a token with the scope `metrics`.
  # Empty for none, and then the control service leaves out the series that name a job.
  tokenKey: read
  # For those three, if your Prometheus selects by label.
  labels: {}
  # ConfigMaps for Grafana's sidecar.
  dashboards: false
  dashboardLabels: {grafana_dashboard: "1"}
