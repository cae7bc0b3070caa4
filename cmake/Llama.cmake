# Builds llama.cpp, unpatched, from LLAMA_DIR. Defines:
#   llama, ggml, ggml-base   shared libraries, under names of our own
#   llama-chat               the chat templates of llama.cpp's `common`, static
#   CPU_BACKENDS             the ggml-cpu modules, one for each instruction set that is built

if(REAME_BACKENDS)
  set(REAME_PORTABLE ON)
  set(wanted ${REAME_BACKENDS})
else()
  # A backend for each set of our kernels, for ggml's AMX kernels, and for the CPUs too old for any. ggml's
  # others differ from these in code that our kernels replace, and not every compiler can build them.
  set(wanted sse42 sandybridge ivybridge haswell alderlake skylakex cascadelake sapphirerapids
             armv8.0_1 armv8.2_2 armv8.6_1 apple_m1 apple_m2_m3)
endif()

set(BUILD_SHARED_LIBS ON)
set(GGML_BACKEND_DL ON)
set(GGML_CPU_ALL_VARIANTS ${REAME_PORTABLE})
set(GGML_CCACHE OFF) # The top-level file chooses the launcher.
set(GGML_OPENMP OFF) # ggml's own thread pool spares the wheel a copy of libgomp.
set(GGML_METAL OFF)
set(GGML_BLAS OFF)
set(GGML_ACCELERATE OFF)
set(LLAMA_ALL_WARNINGS OFF)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_OPENSSL OFF)
set(LLAMA_SUBPROCESS OFF)
# Left unset, these would describe Reame's repository and force a rebuild after every commit.
set(LLAMA_BUILD_COMMIT ${LLAMA_COMMIT})
set(LLAMA_BUILD_NUMBER 0)

if(REAME_PORTABLE)
  set(GGML_NATIVE OFF)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # On x86 a loadable backend cannot use GGML_NATIVE, so ask the compiler what the host has.
  set(GGML_NATIVE OFF)
  execute_process(
    COMMAND "${CMAKE_C_COMPILER}" -march=native -dM -E -x c /dev/null
    OUTPUT_VARIABLE host_macros COMMAND_ERROR_IS_FATAL ANY)
  set(features SSE42 AVX AVX2 BMI2 FMA F16C AVX_VNNI AVX512 AVX512_VBMI AVX512_VNNI AVX512_BF16
               AMX_TILE AMX_INT8)
  set(macros SSE4_2 AVX AVX2 BMI2 FMA F16C AVXVNNI AVX512BW AVX512VBMI AVX512VNNI AVX512BF16
             AMX_TILE AMX_INT8)
  foreach(feature macro IN ZIP_LISTS features macros)
    string(REGEX MATCH "__${macro}__" found "${host_macros}")
    string(COMPARE NOTEQUAL "${found}" "" GGML_${feature})
  endforeach()
else()
  set(GGML_NATIVE ON)
endif()

set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # llama.cpp's option() calls honour the variables above.
add_subdirectory("${LLAMA_DIR}" llama.cpp EXCLUDE_FROM_ALL SYSTEM)

get_directory_property(CPU_BACKENDS DIRECTORY "${LLAMA_DIR}/ggml/src" BUILDSYSTEM_TARGETS)
list(FILTER CPU_BACKENDS INCLUDE REGEX "^ggml-cpu")
list(FILTER CPU_BACKENDS EXCLUDE REGEX "-feats$")

if(REAME_PORTABLE)
  string(REPLACE ";" "|" wanted "${wanted}")
  set(wanted "-(${wanted})$")
  set(unwanted_backends ${CPU_BACKENDS})
  list(FILTER unwanted_backends EXCLUDE REGEX "${wanted}")
  list(FILTER CPU_BACKENDS INCLUDE REGEX "${wanted}")
  if(NOT CPU_BACKENDS)
    message(FATAL_ERROR "REAME_BACKENDS names none of this architecture's backends: ${unwanted_backends}")
  endif()
  # ggml depends on every backend, and CMake cannot remove a target. It can empty one.
  file(CONFIGURE OUTPUT empty.c CONTENT "")
  foreach(backend ${unwanted_backends})
    set_target_properties(${backend} ${backend}-feats PROPERTIES
      SOURCES "${CMAKE_CURRENT_BINARY_DIR}/empty.c" COMPILE_OPTIONS "")
  endforeach()
endif()

# ggml's backend for i8mm also asks for SVE, which our kernels do not use and Linux on Apple's CPUs lacks.
if(ggml-cpu-armv8.6_1 IN_LIST CPU_BACKENDS)
  get_target_property(options ggml-cpu-armv8.6_1 COMPILE_OPTIONS)
  string(REPLACE "+sve" "" options "${options}")
  set_target_properties(ggml-cpu-armv8.6_1 PROPERTIES COMPILE_OPTIONS "${options}")
  target_compile_options(ggml-cpu-armv8.6_1-feats PRIVATE -UGGML_USE_SVE)
endif()

# Other names than llama-cpp-python's libraries have, so that both load into one process.
foreach(library llama ggml ggml-base ${CPU_BACKENDS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME reame-${library})
  foreach(unwanted VERSION SOVERSION PUBLIC_HEADER)
    set_property(TARGET ${library} PROPERTY ${unwanted})
  endforeach()
endforeach()

set_source_files_properties("${LLAMA_DIR}/ggml/src/ggml-cpu/ggml-cpu.c" TARGET_DIRECTORY ggml-base
  PROPERTIES COMPILE_OPTIONS
  "--include=${PROJECT_SOURCE_DIR}/csrc/model/yielding_spin.h;--include=${PROJECT_SOURCE_DIR}/csrc/kernels/fusion.h")

# No arithmetic runs in libllama, and -O3 would add minutes to a first build.
target_compile_options(llama PRIVATE -O2)

# `common` without its command line, downloader and HTTP client, which take longest to compile.
get_target_property(chat_sources llama-common SOURCES)
list(FILTER chat_sources EXCLUDE REGEX
     "^(arg|console|debug|download|file-lock|hf-cache|imatrix-loader|preset|subproc)\\.|\\.h(pp)?$")
list(TRANSFORM chat_sources PREPEND "${LLAMA_DIR}/common/" REGEX "^[^/]")
add_library(llama-chat STATIC ${chat_sources})
target_include_directories(llama-chat SYSTEM PUBLIC "${LLAMA_DIR}/common")
target_link_libraries(llama-chat PUBLIC llama llama-common-base vendor::nlohmann vendor::sheredom)
target_compile_options(llama-chat PRIVATE -O1)
set_target_properties(llama-chat PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
