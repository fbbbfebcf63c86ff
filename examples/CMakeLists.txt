foreach(example checkout orders)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE penstock::penstock)
endforeach()
