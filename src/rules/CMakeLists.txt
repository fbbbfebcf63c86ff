penstock_layer(rules
  SOURCES
    breaker.cpp checks.cpp describe.cpp key_id.cpp limit.cpp load.cpp matcher.cpp name.cpp quantities.cpp
    rulebook.cpp source.cpp yaml_json.cpp yaml_tree.cpp
    envoy/describe.cpp envoy/domains.cpp envoy/read.cpp
  PUBLIC penstock_text penstock_algorithms absl::flat_hash_map absl::flat_hash_set
  PRIVATE yaml-cpp nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::xxhash)
