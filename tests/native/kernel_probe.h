#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Runs one operation as a ggml graph of its own, so that tests and benchmarks reach a kernel as a model does.

namespace reame::probe {

enum class Kernels : std::uint8_t { kOwn, kStock, kReference };

struct Launch {
    Kernels kernels = Kernels::kOwn;
    int threads = 1;
    int runs = 1;
    bool counted = false;
};

struct Result {
    std::vector<float> values;
    double seconds = 0;  ///< Of the quickest run, without packing or set-up. The reference is not timed.
    std::optional<std::int64_t> instructions;  ///< Of as many runs again, if the launch is `counted`.
};

/// A contiguous array, with its outermost dimension first.
struct Array {
    std::string type;  ///< As ggml names it: "f32", "q4_K".
    std::vector<std::int64_t> shape;
    std::span<const std::uint8_t> bytes;
};

/// (rows, columns) by (..., tokens, columns), giving (..., tokens, rows). With `experts`, which is (tokens,
/// chosen), it is (experts, rows, columns) by (tokens, 1 or chosen, columns), giving (tokens, chosen, rows).
[[nodiscard]] Result multiply(const Array& weights, const Array& activations,
                              const std::optional<Array>& experts, const Launch& launch);

struct Attention {
    Array queries;                    ///< (slices, tokens, heads, size)
    Array keys;                       ///< (cells, heads, size)
    Array values;                     ///< (cells, heads, size)
    std::optional<Array> mask;        ///< (slices, 1, tokens, columns)
    std::optional<Array> cell_lists;  ///< (slices, columns)
    std::optional<Array> sinks;       ///< (heads)
    std::vector<std::int32_t> positions;
    float scale = 1;
    float max_bias = 0;
    float softcap = 0;
};

/// Gives (slices, tokens, heads, size of a value).
[[nodiscard]] Result attend(const Attention& attention, const Launch& launch);

}  // namespace reame::probe
