#pragma once

#include <vector>

#include "kernels/api.h"

class llama_kv_cache;
struct llama_memory_i;

namespace reame {

/// Attention reads the cells of a KV cache all over the place, and on small pages it would wait for each.
void move_to_huge_pages(const llama_memory_i& memory);

/// While it lives, the weights that this thread loads go to our kernels as `claim` says.
class WeightClaim {
public:
    explicit WeightClaim(kernels::Claim claim);
    WeightClaim(const WeightClaim&) = delete;
    WeightClaim& operator=(const WeightClaim&) = delete;
    ~WeightClaim();
};

/// While it lives, our kernels compute the attention of the context that has `pool` and `memory`.
class AttentionClaim final : private kernels::CellPositions {
public:
    AttentionClaim(const ggml_threadpool* pool, const llama_memory_i& memory);
    ~AttentionClaim() override;

private:
    void read(const ggml_tensor& keys, std::span<std::int32_t> positions) const override;

    const ggml_threadpool* pool_;
    std::vector<const llama_kv_cache*> caches_;
};

}  // namespace reame
