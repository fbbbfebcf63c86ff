penstock_embed_script(script queue memory writes records clock lines moves)
penstock_layer(queue PUBLIC penstock_engine PRIVATE absl::time)
target_include_directories(penstock_queue PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
