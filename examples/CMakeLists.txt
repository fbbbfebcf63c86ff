add_executable(checkout checkout.cpp)
target_link_libraries(checkout PRIVATE penstock::penstock)
