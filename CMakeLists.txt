cmake_minimum_required(VERSION 3.24)
project(pytopk LANGUAGES CXX)

option(PYTOPK_CUDA "Build the GPU kernels" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)
include(cmake/PythonPackages.cmake)

file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
# Packing the scalar parts of this code into vectors only slows them.
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
file(GLOB_RECURSE other_host_sources CONFIGURE_DEPENDS src/common/*.cpp src/cuda/*.cpp)
add_library(native STATIC ${cpu_sources} ${other_host_sources})
target_include_directories(native PUBLIC src)
target_link_libraries(native PRIVATE Threads::Threads)
target_compile_definitions(native INTERFACE PYTOPK_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")

if(PYTOPK_CUDA)
  include(cmake/Cuda.cmake)
  file(GLOB kernel_sources CONFIGURE_DEPENDS src/cuda/*.cu src/cuda/kernels/*.cu)
  add_library(kernels STATIC ${kernel_sources})
  target_include_directories(kernels PRIVATE src INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_options(kernels PRIVATE --expt-relaxed-constexpr)
  target_link_libraries(native PRIVATE kernels ${CMAKE_DL_LIBS})
  string(REPLACE ";" " " architectures "${CMAKE_CUDA_ARCHITECTURES}")
  target_compile_definitions(native PRIVATE PYTOPK_CUDA_ARCHITECTURES="${architectures}")
endif()

include(cmake/Headers.cmake)
install_header(cuda/public/block.cuh pytopk/block.cuh)

find_package_file(dlpack_header apache-tvm-ffi include/dlpack/dlpack.h)
cmake_path(GET dlpack_header PARENT_PATH dlpack_folder)

file(GLOB_RECURSE cython_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} pytopk/*.pyx)
foreach(source IN LISTS cython_sources)
  add_cython_module(${source} module)
  target_include_directories(${module} PRIVATE src ${dlpack_folder})
endforeach()
target_include_directories(pytopk._jax.handler PRIVATE pytopk/_jax)

# One module alone links src/, so that a process holds one copy of the kernels and of the CUDA runtime.
target_link_libraries(pytopk._core.engine PRIVATE native)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(pytopk._core.engine PRIVATE LINKER:--exclude-libs,ALL)
endif()
