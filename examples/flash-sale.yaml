# A shop during a flash sale. Try: penstock validate examples/flash-sale.yaml
limits:
  per-user: {rate: 5/s, per: user}
  site: {rate: 1000/s}
  # Exactly two discounted items a day for each user; the day turns over at midnight in Shanghai.
  daily-deal: {rate: 2/day, per: user, algorithm: fixed-window, utc_offset: "+08:00"}
  # Calls to the payment provider leave evenly, and wait up to two seconds for their turn.
  payments: {rate: 50/s, burst: 100, algorithm: leaky-bucket, max_wait: 2s}

policies:
  checkout: {limits: [per-user, site]}
  browse: {limits: [site]}
  buy-deal: {limits: [daily-deal, per-user, site]}
