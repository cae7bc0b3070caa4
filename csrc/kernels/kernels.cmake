# Compiles the kernels into every CPU backend, with that backend's instruction set.

file(GLOB kernel_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
list(FILTER kernel_sources EXCLUDE REGEX "/reference\\.cpp$") # It needs no instruction set.

foreach(backend ${CPU_BACKENDS})
  # AMX adds nothing to our kernels, which are slow to compile.
  if(backend STREQUAL ggml-cpu-sapphirerapids AND TARGET reame-kernels-ggml-cpu-cascadelake)
    target_sources(${backend} PRIVATE $<TARGET_OBJECTS:reame-kernels-ggml-cpu-cascadelake>)
    continue()
  endif()
  # Objects of their own, so that our language standard and warnings do not reach ggml's sources.
  set(kernels reame-kernels-${backend})
  add_library(${kernels} OBJECT ${kernel_sources})
  target_include_directories(${kernels} PRIVATE "${CMAKE_CURRENT_LIST_DIR}/..")
  target_include_directories(${kernels} SYSTEM PRIVATE "${LLAMA_DIR}/ggml/include" "${LLAMA_DIR}/ggml/src"
                                                       "${LLAMA_DIR}/ggml/src/ggml-cpu")
  target_compile_definitions(${kernels} PRIVATE $<TARGET_PROPERTY:${backend},COMPILE_DEFINITIONS>)
  # A compiler that may fuse a multiply with an add could round one width differently from another.
  target_compile_options(${kernels} PRIVATE $<TARGET_PROPERTY:${backend},COMPILE_OPTIONS> -ffp-contract=off)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    # There GCC would move loads ahead until the sums no longer fit in registers. clang knows no such option.
    target_compile_options(${kernels} PRIVATE -fno-schedule-insns -Wno-ignored-optimization-argument)
  endif()
  target_sources(${backend} PRIVATE $<TARGET_OBJECTS:${kernels}>)
endforeach()
