# After eval "$(ipupy sdk)", run: cmake -B build && cmake --build build && cd build && ./heat && ./layer
cmake_minimum_required(VERSION 3.13)
project(examples CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(poplar REQUIRED)
find_package(poplibs REQUIRED)

add_custom_command(OUTPUT heat_codelets.gp
  COMMAND popc_bin -O3 "${CMAKE_CURRENT_SOURCE_DIR}/heat_codelets.cpp" -o heat_codelets.gp
  DEPENDS heat_codelets.cpp
  VERBATIM)
add_executable(heat heat.cpp heat_codelets.gp)
target_link_libraries(heat poplar)

add_executable(layer layer.cpp)
target_link_libraries(layer poplar poputil popops poplin popnn)
