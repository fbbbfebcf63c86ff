add_executable(penstock main.cpp replay_command.cpp serve_command.cpp validate_command.cpp)
target_compile_definitions(penstock PRIVATE PENSTOCK_VERSION="${PROJECT_VERSION}")
target_link_libraries(penstock PRIVATE penstock_replay penstock_server CLI11::CLI11 spdlog::spdlog)
