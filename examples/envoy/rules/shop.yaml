# In the format of Envoy's ratelimit service. Try: penstock validate examples/envoy/rules
domain: shop
descriptors:
  - key: remote_address
    rate_limit: {unit: minute, requests_per_unit: 100}

  # Envoy's :path includes the query, so each spelling would otherwise have a counter of its own.
  - key: path
    value: /login*
    share_threshold: true
    descriptors:
      - key: remote_address
        rate_limit: {name: login, unit: hour, requests_per_unit: 5}
