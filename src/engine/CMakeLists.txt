penstock_layer(engine SOURCES engine.cpp planner.cpp watcher.cpp PUBLIC penstock_store)
