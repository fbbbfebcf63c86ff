limits: {it: {rate: 5/s}}
gate: {trusted_proxies: [10.0.0.0/8, "::1"], deny_status: 403, attributes: {user: {header: X-User, default: none}}}
