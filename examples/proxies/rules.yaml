# For Caddy, Traefik and Envoy: penstock serve --rules examples/proxies/rules.yaml
limits:
  per-client: {rate: 100/min, per: ip}
  # The glob also covers /login/ and /login;x, which many frameworks take for /login.
  login: {rate: 5/h, per: ip, when: {path: "/login*"}}

policies:
  web: {limits: [per-client, login]}

gate:
  trusted_proxies: [127.0.0.1]
