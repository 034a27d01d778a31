cmake_minimum_required(VERSION 3.24)
project(examples CXX)

find_package(xnngraph REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)  # Debian's libstb-dev

add_executable(classify classify.cc)
target_compile_features(classify PRIVATE cxx_std_20)
target_include_directories(classify SYSTEM PRIVATE "${STB_INCLUDE_DIR}")
target_link_libraries(classify PRIVATE xnngraph::runtime)

add_executable(chat chat.cc)
target_compile_features(chat PRIVATE cxx_std_20)
target_link_libraries(chat PRIVATE xnngraph::tasks)
