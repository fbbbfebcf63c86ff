# For nginx: penstock serve --rules examples/proxies/nginx-rules.yaml
limits:
  per-client: {rate: 100/min, per: ip}
  # The glob also covers /login/ and /login;x, which many frameworks take for /login.
  login: {rate: 5/h, per: ip, when: {path: "/login*"}}

policies:
  web: {limits: [per-client, login]}

gate:
  trusted_proxies: [127.0.0.1]
  # nginx would turn a 429 into a 500. nginx.conf turns this into a 429.
  deny_status: 403
