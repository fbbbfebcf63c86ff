limits:
  a: &base {rate: 5/1.5s, burst: 9, per: [user, ip], max_wait: 1min30s, cost: tokens}
  b: {<<: *base, algorithm: leaky-bucket, cost: 2, when: {ip: [10.0.0.0/8, "::1"], path: "/a*?"}}
  c: {rate: 1/day, algorithm: fixed-window, starts: epoch, utc_offset: "+08:00"}
  d: {rate: unlimited}
policies:
  p: {limits: [a, c, d]}
