# penstock replay --rules examples/access-log.yaml --policy site examples/access.log
limits:
  per-client: {rate: 1/s, burst: 5, per: ip}
  logins:
    rate: 3/min
    algorithm: sliding-log
    per: ip
    when: {method: POST, path: /login}
policies:
  site: {limits: [per-client, logins]}
