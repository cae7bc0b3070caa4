# What only tests and benchmarks need.

add_library(reame-scripted STATIC EXCLUDE_FROM_ALL scripted_backend.cpp)
target_include_directories(reame-scripted PUBLIC .)
target_link_libraries(reame-scripted PUBLIC reame-core)

add_executable(reame-stress EXCLUDE_FROM_ALL stress.cpp)
target_link_libraries(reame-stress PRIVATE reame-scripted)

if(REAME_TEST_MODULE_DIR)
  add_library(reame-probes STATIC instruction_count.cpp kernel_probe.cpp mtp_probe.cpp tokenizer_probe.cpp ../../csrc/kernels/reference.cpp)
  target_link_libraries(reame-probes PRIVATE reame-model llama llama-chat)

  file(GLOB test_binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
  pybind11_add_module(_testing NO_EXTRAS ${test_binding_sources})
  target_compile_options(_testing PRIVATE -O1)
  target_link_libraries(_testing PRIVATE reame-scripted reame-probes)
  install(TARGETS _testing LIBRARY DESTINATION "${REAME_TEST_MODULE_DIR}")
endif()
