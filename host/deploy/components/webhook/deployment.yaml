apiVersion: apps/v1
kind: Deployment
metadata:
  name: bailiff
  namespace: bailiff
spec:
  template:
    spec:
      containers:
        - name: bailiff
          ports:
            - {name: webhook, containerPort: 8443}
          # Keeps answering until the Service has stopped sending reviews here.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: tls, mountPath: /etc/bailiff/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: bailiff-tls}
