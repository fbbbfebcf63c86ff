# For the programs in this folder: penstock serve --rules examples/clients/rules.yaml
limits:
  per-user: {rate: 2/min, per: user}
  one-at-a-time: {concurrency: 1, per: user}

breakers:
  payments: {failure_rate: 30%}

policies:
  order: {limits: [per-user, one-at-a-time], breaker: payments}
