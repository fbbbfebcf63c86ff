domain: d
descriptors:
  - {key: a, value: "x*y", share_threshold: true, descriptors: [{key: b, rate_limit: {unlimited: true}}]}
  - {key: a, shadow_mode: yes, quota_mode: no, rate_limit: {unit: day, requests_per_unit: 5, name: n, replaces: [{name: m}]}}
