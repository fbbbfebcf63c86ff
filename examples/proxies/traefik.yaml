# Limits a service on port 9000, with penstock serving rules.yaml.
# Run, in this folder: traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080

providers:
  file:
    filename: traefik-routes.yaml
