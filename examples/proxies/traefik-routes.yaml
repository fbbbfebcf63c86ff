http:
  middlewares:
    penstock:
      forwardAuth:
        address: http://127.0.0.1:7420/v1/gate/web
        trustForwardHeader: false

  routers:
    shop:
      rule: PathPrefix(`/`)
      middlewares: [penstock]
      service: shop

  services:
    shop:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:9000
