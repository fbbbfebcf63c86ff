# Limits a service on port 9000 through Envoy's rate limit filter.
# Run: penstock serve --rules examples/envoy/rules --grpc 127.0.0.1:8081
#      envoy -c examples/envoy/envoy.yaml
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
                normalize_path: true
                merge_slashes: true
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      rate_limits:
                        - actions:
                            - remote_address: {}
                        - actions:
                            - request_headers: {header_name: ":path", descriptor_key: path}
                            - remote_address: {}
                      routes:
                        - match: {prefix: /}
                          route: {cluster: shop}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: shop
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: penstock}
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
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
