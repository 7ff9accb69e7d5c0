# setup.py runs this where Nav2 is installed, and installs the library itself.
cmake_minimum_required(VERSION 3.20)
project(astar_planner_nav2 C CXX)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development)
find_package(lifecycle_msgs REQUIRED)
find_package(nav2_core REQUIRED)
find_package(nav2_costmap_2d REQUIRED)
find_package(pluginlib REQUIRED)

add_library(${PROJECT_NAME} SHARED planner.cpp python.cpp)
target_compile_features(${PROJECT_NAME} PRIVATE cxx_std_17)
target_compile_options(${PROJECT_NAME} PRIVATE -Wall -Wextra)
target_compile_definitions(${PROJECT_NAME} PRIVATE PYTHON_EXECUTABLE="${Python3_EXECUTABLE}")
target_link_libraries(${PROJECT_NAME} PRIVATE
  Python3::Python pluginlib::pluginlib ${lifecycle_msgs_TARGETS} ${CMAKE_DL_LIBS})
# The interpreter outlives every planner, and holds pointers into this library.
target_link_options(${PROJECT_NAME} PRIVATE LINKER:-z,nodelete)
# A component container lends its plugins no symbols.
target_link_options(${PROJECT_NAME} PRIVATE LINKER:--no-undefined)

if(TARGET nav2_core::nav2_core)
  target_compile_features(${PROJECT_NAME} PRIVATE cxx_std_20)
  target_link_libraries(${PROJECT_NAME} PRIVATE nav2_core::nav2_core)
else()
  # Jazzy's nav2_core exports no target.
  target_include_directories(${PROJECT_NAME} SYSTEM PRIVATE
    ${nav2_core_INCLUDE_DIRS} ${nav2_costmap_2d_INCLUDE_DIRS})
  target_link_libraries(${PROJECT_NAME} PRIVATE
    ${nav2_costmap_2d_TARGETS} ${nav2_costmap_2d_LIBRARIES})
endif()
