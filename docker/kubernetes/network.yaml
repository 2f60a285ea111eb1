apiVersion: v1
kind: Service
metadata:
  name: toolcrib-filesystem
spec:
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: toolcrib-filesystem
spec:
  # One of `kubectl get ingressclass`. Without a class, controllers may ignore the Ingress.
  ingressClassName: nginx
  tls:
    - hosts: [mcp.example.com]
      secretName: toolcrib-tls
  rules:
    - host: mcp.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: toolcrib-filesystem
                port: {name: http}
