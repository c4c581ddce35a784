# A user's CMake project. scripts/checks/packages copies it, and puts the programs beside it.
cmake_minimum_required(VERSION 4.4)
project(user CXX)

find_package(coexec ${REQUESTED_VERSION} REQUIRED)
foreach(name first loopback_echo)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE coexec::coexec)
endforeach()
