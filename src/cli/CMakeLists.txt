penstock_sources(sources)
add_executable(penstock ${sources})
target_compile_definitions(penstock PRIVATE PENSTOCK_VERSION="${PROJECT_VERSION}")
target_link_libraries(penstock PRIVATE penstock_replay penstock_server CLI11::CLI11 PkgConfig::httplib nlohmann_json::nlohmann_json absl::time)
