# A pipeline with no state but its tables. Replicas share the topic's partitions. See docs/install.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: frazil
data:
  pipeline.sql: |
    CREATE SECRET token FROM ENV 'CATALOG_TOKEN';
    CREATE CONNECTION lake TO ICEBERG CATALOG (
      CATALOG TYPE = 'REST', URL = 'http://catalog:8181', TOKEN = SECRET token);
    CREATE CONNECTION kafka TO KAFKA (BROKER = 'kafka:9092');
    CREATE SOURCE clicks FROM KAFKA CONNECTION kafka (TOPIC = 'clicks') FORMAT JSON;
    CREATE SINK clicks FROM clicks INTO ICEBERG CATALOG CONNECTION lake (TABLE 'web.clicks');
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frazil
spec:
  replicas: 2
  selector:
    matchLabels: { app: frazil }
  template:
    metadata:
      labels: { app: frazil }
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: frazil
          image: frazil:latest
          imagePullPolicy: IfNotPresent
          args: [run, /etc/frazil/pipeline.sql, --memory=1GiB, --log-format=json, --http-port=6876, --listen=0.0.0.0]
          envFrom:
            - secretRef: { name: frazil }
          ports:
            - { name: http, containerPort: 6876 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: "1", memory: 1536Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/frazil, readOnly: true }
            - { name: spill, mountPath: /tmp }
      volumes:
        - { name: pipeline, configMap: { name: frazil } }
        - { name: spill, emptyDir: {} }
