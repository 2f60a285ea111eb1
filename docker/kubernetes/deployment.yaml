apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcrib-filesystem
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      # A Service named `toolcrib` would otherwise set TOOLCRIB_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        # A CSI driver applies this to a ReadWriteMany claim only with `fsGroupPolicy: File`.
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: toolcrib-filesystem
          args: [/data]
          envFrom:
            - configMapRef: {name: toolcrib-filesystem}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          # As --check: fails while a volume is not writable.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
          lifecycle:
            # SIGTERM closes the port, so first let the ingress learn that this replica is going.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: state, mountPath: /state}
            - {name: secrets, mountPath: /run/secrets/toolcrib, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: toolcrib-data}
        - name: state
          persistentVolumeClaim: {claimName: toolcrib-state}
        - name: secrets
          secret: {secretName: toolcrib}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcrib-filesystem
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: toolcrib-filesystem
