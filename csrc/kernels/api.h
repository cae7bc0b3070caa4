#pragma once

#include <cstdint>
#include <span>

struct ggml_tensor;
struct ggml_threadpool;

namespace reame::kernels {

/// What becomes of the weights of a model that is being loaded.
struct Claim {
    bool repack = false;  ///< Without it they stay ggml's, and the rest means nothing.
    bool lock = false;
    bool huge_pages = false;
};

/// Where the cells of a KV cache stand in their sequences, which ggml does not tell attention.
class CellPositions {
public:
    CellPositions() = default;
    CellPositions(const CellPositions&) = delete;
    CellPositions& operator=(const CellPositions&) = delete;
    virtual ~CellPositions() = default;

    /// Writes the position of each cell of the cache that `keys` views. It writes nothing for a cache
    /// that it does not know, whose cells are then summed in memory order.
    virtual void read(const ggml_tensor& keys, std::span<std::int32_t> positions) const = 0;
};

/// All that a CPU backend exports of its kernels.
struct Api {
    /// The version and the instruction set. It changes whenever any bit of a result may.
    const char* name;
    const char* instruction_set;
    /// Applies to the models that the calling thread loads from now on.
    void (*claim_weights)(Claim claim);
    /// Whether these weights are packed in a form from which a graph can look up rows.
    bool (*reads_rows)(const ggml_tensor& table);
    /// Takes over attention in the graphs that run on `pool`. `positions` must live until `detach`.
    void (*attach)(const ggml_threadpool* pool, const CellPositions* positions);
    void (*detach)(const ggml_threadpool* pool);
};

}  // namespace reame::kernels

/// Offers the kernels to ggml, which must not yet have loaded a model. Null on an instruction set that
/// they do not cover.
extern "C" [[gnu::visibility("default")]] const reame::kernels::Api* reame_install_kernels();
