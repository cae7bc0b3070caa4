#pragma once

#include <string>

#include "kernels/api.h"

namespace reame {

/// Loads the best CPU backend that lies beside this library, and silences llama.cpp. Runs once.
void start_runtime();

/// The address of a function that the CPU backend exports, or null.
[[nodiscard]] void* cpu_backend_symbol(const char* name);

template <typename Function>
[[nodiscard]] Function* cpu_backend_function(const char* name) {
    return reinterpret_cast<Function*>(cpu_backend_symbol(name));
}

/// Our kernels in the CPU backend, or null if they do not cover its instruction set.
[[nodiscard]] const kernels::Api* own_kernels();

/// The instruction sets that the CPU backend was compiled for, such as "AVX2,F16C,FMA".
[[nodiscard]] std::string cpu_backend_features();

/// The first error that llama.cpp logged on this thread since the last call, or `fallback`.
[[nodiscard]] std::string take_llama_error(const std::string& fallback);

/// Drops the error of a failure that was handled, lest it be blamed for a later one.
void forget_llama_error();

}  // namespace reame
