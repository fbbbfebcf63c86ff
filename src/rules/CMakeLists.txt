penstock_layer(rules
  SOURCES describe.cpp limit.cpp load.cpp matcher.cpp name.cpp quantities.cpp rulebook.cpp text.cpp yaml_tree.cpp
  PUBLIC penstock_algorithms absl::flat_hash_map absl::flat_hash_set absl::strings fmt::fmt
  PRIVATE yaml-cpp)
