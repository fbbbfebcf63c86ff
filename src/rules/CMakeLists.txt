penstock_layer(rules
  SOURCES describe.cpp limit.cpp load.cpp matcher.cpp name.cpp quantities.cpp rulebook.cpp yaml_tree.cpp
  PUBLIC penstock_text penstock_algorithms absl::flat_hash_map absl::flat_hash_set
  PRIVATE yaml-cpp)
