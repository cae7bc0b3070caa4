cmake_minimum_required(VERSION 3.25)
project(reame LANGUAGES C CXX)

option(REAME_PORTABLE "Build a CPU backend for every instruction set, not the host's alone" OFF)
set(REAME_BACKENDS "" CACHE STRING "Build only these of the portable backends, such as haswell;alderlake")
# The module works only beside the extension, in "reame". To test a wheel that must not contain it, name a
# folder outside the wheel by its absolute path, and copy the module in once the wheel is installed.
set(REAME_TEST_MODULE_DIR "" CACHE STRING "Where to install reame._testing. It is not built if this is empty")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

find_program(CCACHE ccache)
if(CCACHE)
  # With paths taken from the source folder, another clone or the source package reuses the objects.
  set(CMAKE_C_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Every library is installed beside the extension, and looks for the others there alone.
if(APPLE)
  set(CMAKE_INSTALL_RPATH "@loader_path")
else()
  set(CMAKE_INSTALL_RPATH "$ORIGIN")
endif()

include(cmake/LlamaSource.cmake)
include(cmake/Llama.cmake)
add_subdirectory(csrc)

install(TARGETS _native llama ggml ggml-base ${CPU_BACKENDS} LIBRARY DESTINATION reame)
install(FILES "${LLAMA_DIR}/LICENSE" DESTINATION reame/licenses RENAME llama.cpp.txt)
install(FILES "${LLAMA_DIR}/licenses/LICENSE-jsonhpp" DESTINATION reame/licenses RENAME json.txt)
