# The probe fleet on Kubernetes. docs/deploy.md has the commands, and makes the secret `dropqueue`.
apiVersion: v1
kind: Service
metadata: {name: dropqueue-redis}
spec:
  clusterIP: None
  selector: {app: dropqueue-redis}
  ports: [{name: redis, port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: dropqueue-redis}
spec:
  serviceName: dropqueue-redis
  replicas: 1
  selector:
    matchLabels: {app: dropqueue-redis}
  template:
    metadata:
      labels: {app: dropqueue-redis}
    spec:
      automountServiceAccountToken: false
      # The image's own user. Its entry point will not take over a volume that holds lost+found, as a new one does.
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: redis
          image: redis:8
          args: [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction,
                 --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: dropqueue, key: redis-password}
          ports: [{containerPort: 6379}]
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 4Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dropqueue-monitor}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: dropqueue-monitor}
  template:
    metadata:
      labels: {app: dropqueue-monitor}
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true # the pod's pause process then acts as init
      securityContext: {runAsNonRoot: true}
      volumes: [{name: secret, secret: {secretName: dropqueue}}]
      containers:
        - name: monitor
          image: dropqueue-monitor
          imagePullPolicy: IfNotPresent
          envFrom: [{configMapRef: {name: dropqueue, optional: true}}]
          env:
            - {name: DROPQUEUE_REDIS_URL, value: "redis://dropqueue-redis:6379/0"}
            - {name: DROPQUEUE_REDIS_PASSWORD_FILE, value: /run/secrets/dropqueue/redis-password}
            # Fixed, so that a replaced monitor leaves unfinished work running.
            - {name: DROPQUEUE_BATCH_TOKEN, value: kubernetes}
            # The page has no login, so only `kubectl port-forward` may reach it.
            - {name: DROPQUEUE_WEB_BIND, value: 127.0.0.1}
          readinessProbe:
            exec:
              command: [sh, -c, "find /tmp/alive -newermt '30 seconds ago' | grep -q ."]
            periodSeconds: 2
          livenessProbe:
            exec:
              command: [sh, -c, "find /tmp/alive -newermt '30 seconds ago' | grep -q ."]
            initialDelaySeconds: 60
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: secret, mountPath: /run/secrets/dropqueue, readOnly: true}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dropqueue-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: dropqueue-worker}
  template:
    metadata:
      labels: {app: dropqueue-worker}
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true
      securityContext: {runAsNonRoot: true}
      volumes: [{name: secret, secret: {secretName: dropqueue}}]
      containers:
        - name: worker
          image: dropqueue-worker
          imagePullPolicy: IfNotPresent
          envFrom: [{configMapRef: {name: dropqueue, optional: true}}]
          env:
            - {name: DROPQUEUE_REDIS_URL, value: "redis://dropqueue-redis:6379/0"}
            - {name: DROPQUEUE_REDIS_PASSWORD_FILE, value: /run/secrets/dropqueue/redis-password}
          livenessProbe:
            exec:
              command: [sh, -c, "find /tmp/alive -newermt '30 seconds ago' | grep -q ."]
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: secret, mountPath: /run/secrets/dropqueue, readOnly: true}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: dropqueue-history}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dropqueue-watch}
spec:
  replicas: 0 # make it 1 to watch the list in the config map dropqueue-lists
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: dropqueue-watch}
  template:
    metadata:
      labels: {app: dropqueue-watch}
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      volumes:
        - {name: secret, secret: {secretName: dropqueue}}
        - {name: lists, configMap: {name: dropqueue-lists}}
        - {name: history, persistentVolumeClaim: {claimName: dropqueue-history}}
      containers:
        - name: watch
          image: dropqueue-worker
          imagePullPolicy: IfNotPresent
          command: [dropqueue, watch]
          envFrom: [{configMapRef: {name: dropqueue, optional: true}}]
          env:
            - {name: DROPQUEUE_REDIS_URL, value: "redis://dropqueue-redis:6379/0"}
            - {name: DROPQUEUE_REDIS_PASSWORD_FILE, value: /run/secrets/dropqueue/redis-password}
            - {name: DROPQUEUE_FILE, value: /lists/sites.csv}
            - name: DROPQUEUE_NOTIFY
              valueFrom:
                secretKeyRef: {name: dropqueue-notify, key: urls, optional: true}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: secret, mountPath: /run/secrets/dropqueue, readOnly: true}
            - {name: lists, mountPath: /lists, readOnly: true}
            - {name: history, mountPath: /data}
