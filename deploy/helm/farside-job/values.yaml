# The release's name is the job's.

# An image with farside and your program, whose user is a number other than 0; see
# deploy/image/Dockerfile.heat.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
# The program and its arguments, which are passed as they are.
command: []

pods: 2
ranksPerPod: 2
# How often a failed job starts again, as a new attempt.
retries: 0
# For a program that survives lost hosts: how often each Pod is replaced in the running job, in place
# of `retries`.
replacements: 0
# How long the first Pod waits for the last to be scheduled and pulled.
joinTimeout: 10m

control:
  # HOST:PORT of a control service. If empty, Pod 0 serves one, and a gateway on port 7401.
  address: ""
  # A Secret with the job's token. With no address it may be empty, and RELEASE-token is made.
  tokenSecret: ""
  tokenKey: job

tls:
  # A Secret with ca.crt, and for mutual TLS or Pod 0's services also tls.crt and tls.key. Pod 0's
  # certificate needs the name RELEASE-0.RELEASE.
  secret: ""
  showCertificate: false

# Segments count toward a Pod's memory.
resources: {}
# As in a Pod or its container.
env: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  # Lets the ranks write to volumes.
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch

networkPolicy:
  # The data plane has no authentication, so only the job's own Pods and gateways may reach it.
  enabled: true
  # As in a NetworkPolicy's `from`.
  gateways:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: farside, app.kubernetes.io/component: gateway}
  # Who may call Pod 0's services.
  clients: [{podSelector: {}}]
  scrapers: [{namespaceSelector: {}}]
