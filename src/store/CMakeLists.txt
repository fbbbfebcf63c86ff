penstock_embed_script(redis/script step alike bucket convert window storage slots guards)
penstock_embed_script(redis/script board)
penstock_embed_script(redis/script pins)

penstock_layer(store
  PUBLIC penstock_rules penstock_redis
  PRIVATE PkgConfig::xxhash)
target_include_directories(penstock_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
