include(${CMAKE_CURRENT_LIST_DIR}/library_dependencies.cmake)

if(PENSTOCK_COMMAND)
  find_package(CLI11 REQUIRED)
  find_package(simdjson REQUIRED)
  find_package(ZLIB REQUIRED)
  pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  find_file(dygraphs dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
  find_path(protozero protozero/pbf_reader.hpp REQUIRED)
endif()

# We use no coroutines, and Asio 1.74's header for them does not compile with GCC 12's library.
add_compile_definitions(BOOST_ASIO_DISABLE_CO_AWAIT BOOST_ASIO_NO_DEPRECATED)
