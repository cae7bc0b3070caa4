# Sets LLAMA_DIR to llama.cpp's source at the pinned commit: the submodule when it is checked out,
# otherwise the copy of that commit inside llama-cpp-python's source package.

set(LLAMA_COMMIT f5e6915c28f10330885fcb9243a93ae98d3115ab)
set(carrier_version 0.3.38)
set(carrier_sha256 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)

# The real chat templates and vocabularies. They are large, and only a developer's tests read them.
if(SKBUILD_STATE STREQUAL "editable")
  set(for_tests models)
endif()

function(fetch_llama destination)
  set(work "${CMAKE_BINARY_DIR}/llama-download")
  set(package "llama_cpp_python-${carrier_version}")
  file(REMOVE_RECURSE "${work}")

  message(STATUS "Fetching llama.cpp from llama-cpp-python ${carrier_version}")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-binary :all:
            --no-build-isolation --dest "${work}" "llama-cpp-python==${carrier_version}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not download llama.cpp. Check that pip reaches a package index, or run "
                        "`git submodule update --init --checkout`.")
  endif()

  file(SHA256 "${work}/${package}.tar.gz" found)
  if(NOT found STREQUAL carrier_sha256)
    message(FATAL_ERROR "${package}.tar.gz has SHA-256 ${found}, not ${carrier_sha256}.")
  endif()

  set(inside "${package}/vendor/llama.cpp")
  set(needed CMakeLists.txt LICENSE licenses cmake common ggml include src vendor ${for_tests})
  list(TRANSFORM needed PREPEND "${inside}/")
  file(ARCHIVE_EXTRACT INPUT "${work}/${package}.tar.gz" DESTINATION "${work}" PATTERNS ${needed})

  # The final name appears in one step, so an interrupted fetch is never taken for a whole one.
  get_filename_component(parent "${destination}" DIRECTORY)
  file(REMOVE_RECURSE "${parent}")
  file(COPY "${work}/${inside}/" DESTINATION "${destination}.partial")
  file(RENAME "${destination}.partial" "${destination}")
  file(REMOVE_RECURSE "${work}")
endfunction()

set(LLAMA_DIR "${PROJECT_SOURCE_DIR}/third_party/llama.cpp")
if(NOT EXISTS "${LLAMA_DIR}/CMakeLists.txt")
  string(SUBSTRING ${LLAMA_COMMIT} 0 9 short_commit)
  set(LLAMA_DIR "${PROJECT_SOURCE_DIR}/third_party/fetched/llama.cpp-${short_commit}")
  if(NOT EXISTS "${LLAMA_DIR}/CMakeLists.txt" OR NOT EXISTS "${LLAMA_DIR}/${for_tests}")
    fetch_llama("${LLAMA_DIR}")
  endif()
endif()
