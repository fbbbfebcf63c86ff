# Two components: `library`, for find_package(penstock), and `command`, which is also the .deb.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

list(TRANSFORM library_layers PREPEND penstock_ OUTPUT_VARIABLE archives)
set_target_properties(penstock_library PROPERTIES EXPORT_NAME penstock)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/penstock)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)

install(TARGETS penstock_library penstock_headers ${archives} EXPORT penstock-targets
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/penstock INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT penstock-targets NAMESPACE penstock:: DESTINATION ${package_folder})
install(DIRECTORY include/penstock TYPE INCLUDE)
write_basic_package_version_file(penstock-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/penstock-config.cmake cmake/library_dependencies.cmake
  ${PROJECT_BINARY_DIR}/penstock-config-version.cmake DESTINATION ${package_folder})

if(NOT PENSTOCK_COMMAND)
  return()
endif()
install(TARGETS penstock COMPONENT command)
# These have fixed places on a machine, so only the package has them.
install(FILES packaging/penstock.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES packaging/rules.yaml packaging/environment DESTINATION /etc/penstock COMPONENT service EXCLUDE_FROM_ALL)
# The notices of the code that is compiled in.
foreach(package libabsl-dev libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev libcli11-dev libfmt-dev
    libjs-dygraphs libprotozero-dev libsimdjson-dev libxxhash-dev nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${package} COMPONENT service EXCLUDE_FROM_ALL)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL command service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/conffiles)
# For the `kill` with which the unit reloads.
set(CPACK_DEBIAN_PACKAGE_DEPENDS procps)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS redis-server)
set(CPACK_PACKAGE_CONTACT "The penstock maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Rate limits, circuit breakers and queues for a fleet, on Redis")
set(CPACK_PACKAGE_DESCRIPTION "A server for HTTP, Envoy and Redis clients, with tools to replay a log and advise rules.")
set(CPACK_STRIP_FILES ON)
include(CPack)
