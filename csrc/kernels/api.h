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

/// What lies between the products of a BERT layer, as custom operations of ggml. A row is a token, and the
/// sources are listed in order. A token's result depends on its own text alone.
struct EncoderOperations {
    using Operation = void (*)(ggml_tensor* result, int thread, int threads, void* unused);

    static constexpr int kWidthStep = 16;  ///< Every row's length is a multiple of this.
    static constexpr int kMostHeadSize = 128;

    /// Queries by head, keys, values, the biases of queries and of values, and the row at which each text
    /// ends. The keys' bias would move all of a query's scores alike, which changes nothing.
    Operation attend;
    /// Rows and their bias. In place.
    Operation gelu;
    /// Rows, their bias and their residuals, whose sum is normalised; the norm's weights, bias and epsilon.
    Operation add_and_norm;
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
    const EncoderOperations* encoder;
};

}  // namespace reame::kernels

/// Offers the kernels to ggml, which must not yet have loaded a model. Null on an instruction set that
/// they do not cover.
extern "C" [[gnu::visibility("default")]] const reame::kernels::Api* reame_install_kernels();
