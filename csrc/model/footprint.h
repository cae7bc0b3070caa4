#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace reame {

/// What a model will ask of memory.
struct Footprint {
    std::int64_t weight_bytes = 0;
    std::int64_t bytes_read = 0;   ///< Of those, by a pass of one token.
    std::int64_t kv_values = 0;    ///< The keys and values that each token leaves.
    bool quantizes_kv = false;     ///< Whether its heads are whole blocks of a quantised KV type.
    std::int64_t state_bytes = 0;  ///< The recurrent state of each slot.
    int vocabulary = 0;
    int trained_context = 0;
    bool embeds = false;
    std::int64_t matrix_bytes = 0;  ///< Of the weights that are multiplied.
    /// The bytes of those that our kernels decline when they are offered all, by their format.
    std::map<std::string, std::int64_t> declined;
};

/// Reads no weights. Throws with llama.cpp's reason.
[[nodiscard]] Footprint footprint_of(const std::string& path);

}  // namespace reame
