set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Wshadow)

include(kernels/kernels.cmake)

# Everything that needs neither llama.cpp nor Python.
file(GLOB core_sources CONFIGURE_DEPENDS prefix/*.cpp draft/*.cpp sampling/*.cpp engine/*.cpp)
add_library(reame-core STATIC ${core_sources})
target_include_directories(reame-core PUBLIC .)
target_link_libraries(reame-core PUBLIC Threads::Threads PRIVATE vendor::hash ${CMAKE_DL_LIBS})

file(GLOB model_sources CONFIGURE_DEPENDS model/*.cpp)
add_library(reame-model STATIC ${model_sources})
target_include_directories(reame-model PUBLIC .)
target_include_directories(reame-model SYSTEM PRIVATE "${LLAMA_DIR}/src")
target_compile_definitions(reame-model PRIVATE REAME_LLAMA_COMMIT="${LLAMA_COMMIT}")
target_link_libraries(reame-model PRIVATE llama llama-chat ${CMAKE_DL_LIBS})

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
pybind11_add_module(_native NO_EXTRAS ${binding_sources})
target_compile_options(_native PRIVATE -O1) # Glue alone; this halves its compile time.
target_link_libraries(_native PRIVATE reame-core reame-model)

add_subdirectory(../tests/native tests) # From here, so that it has the settings above.
