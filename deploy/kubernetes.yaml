# The job `totals` on three machines. docs/machines.md says what to change, and why it is so.
apiVersion: v1
kind: ConfigMap
metadata:
  name: totals
  namespace: forebay
data:
  hosts: |
    totals-0.totals.forebay.svc.cluster.local:7400
    totals-1.totals.forebay.svc.cluster.local:7400
    totals-2.totals.forebay.svc.cluster.local:7400
---
apiVersion: v1
kind: Service
metadata:
  name: totals
  namespace: forebay
spec:
  clusterIP: None
  # No pod is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    app: totals
  ports:
    - name: peers
      port: 7400
    - name: http
      port: 9400
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: totals
  namespace: forebay
spec:
  podSelector:
    matchLabels:
      app: totals
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app: totals
      ports:
        - port: 7400
    # The page shows keys and values, and asks for no password.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9400
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: totals
  namespace: forebay
spec:
  serviceName: totals
  replicas: 3
  podManagementPolicy: Parallel
  # A rolling update would mix two releases in one run. Delete all pods to apply a change.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app: totals
  template:
    metadata:
      labels:
        app: totals
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: job
          image: example.com/totals:1
          args:
            - --hosts=/etc/forebay/hosts
            - --process=$(PROCESS)
            - --workers=4
            - --memory=4GiB
            - --input=kafka://kafka:9092/events
            - --output=s3://my-bucket/totals/output
            - --state=s3://my-bucket/totals/state
            - --cache=/var/cache/forebay
            - --at-end=follow
            - --http=$(POD_IP):9400
            - --log=json
          env:
            - name: PROCESS
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          # FOREBAY_SECRET, and the AWS_* variables unless the pod has a role.
          envFrom:
            - secretRef:
                name: totals
          ports:
            - name: peers
              containerPort: 7400
            - name: http
              containerPort: 9400
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
          resources:
            requests:
              cpu: "4"
              memory: 8Gi
            limits:
              memory: 8Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: hosts
              mountPath: /etc/forebay
              readOnly: true
            - name: cache
              mountPath: /var/cache/forebay
            - name: temporary
              mountPath: /tmp
      volumes:
        - name: hosts
          configMap:
            name: totals
        - name: cache
          emptyDir: {}
        - name: temporary
          emptyDir: {}
