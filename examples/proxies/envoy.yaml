# Limits a service on port 9000 through the gate, with penstock serving rules.yaml.
# Run: envoy -c examples/proxies/envoy.yaml
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8080}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                # Without this, the client's own X-Forwarded-For would pass for its address.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: shop}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      http_service:
                        server_uri: {uri: "http://127.0.0.1:7420", cluster: penstock, timeout: 0.25s}
                        path_prefix: /v1/gate/web
                      # Add each header that the rules map to an attribute.
                      allowed_headers:
                        patterns:
                          - exact: x-forwarded-for
                      status_on_error: {code: ServiceUnavailable}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9000}}}
    - name: penstock
      load_assignment:
        cluster_name: penstock
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 7420}}}
