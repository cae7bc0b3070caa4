#include "model/kernel_hook.h"

// Private headers: llama.cpp has no public way to read a cell's position.
#include <llama-kv-cache-iswa.h>
#include <llama-kv-cache.h>
#include <llama-memory-hybrid-iswa.h>
#include <llama-memory-hybrid.h>

#include <algorithm>
#include <set>

#include "kernels/memory.h"
#include "model/runtime.h"

namespace reame {
namespace {

void claim_weights(kernels::Claim claim) {
    if (const kernels::Api* api = own_kernels()) api->claim_weights(claim);
}

std::vector<const llama_kv_cache*> caches_of(const llama_memory_i* memory) {
    if (const auto* hybrid = dynamic_cast<const llama_memory_hybrid*>(memory))
        memory = hybrid->get_mem_attn();
    if (const auto* hybrid = dynamic_cast<const llama_memory_hybrid_iswa*>(memory))
        memory = hybrid->get_mem_attn();
    if (const auto* both = dynamic_cast<const llama_kv_cache_iswa*>(memory))
        return {both->get_base(), both->get_swa()};
    if (const auto* cache = dynamic_cast<const llama_kv_cache*>(memory)) return {cache};
    return {};
}

bool stores(const llama_kv_cache& cache, const ggml_tensor* keys) {
    return std::ranges::any_of(cache.get_layer_ids(), [&](auto layer) {
        return cache.get_k_storage(static_cast<int>(layer)) == keys;
    });
}

}  // namespace

void move_to_huge_pages(const llama_memory_i& memory) {
    std::set<ggml_backend_buffer_t> buffers;
    for (const llama_kv_cache* cache : caches_of(&memory)) {
        for (const auto layer : cache->get_layer_ids())
            buffers.insert(cache->get_k_storage(static_cast<int>(layer))->buffer);
    }
    for (ggml_backend_buffer_t buffer : buffers) {
        kernels::prefer_huge_pages(ggml_backend_buffer_get_base(buffer), ggml_backend_buffer_get_size(buffer),
                                   /*in_use=*/true);
    }
}

WeightClaim::WeightClaim(kernels::Claim claim) { claim_weights(claim); }

WeightClaim::~WeightClaim() { claim_weights({}); }

AttentionClaim::AttentionClaim(const ggml_threadpool* pool, const llama_memory_i& memory)
    : pool_(pool), caches_(caches_of(&memory)) {
    own_kernels()->attach(pool_, this);
}

AttentionClaim::~AttentionClaim() { own_kernels()->detach(pool_); }

void AttentionClaim::read(const ggml_tensor& keys, std::span<std::int32_t> positions) const {
    const auto owner =
        std::ranges::find_if(caches_, [&](const auto* cache) { return stores(*cache, keys.view_src); });
    if (owner == caches_.end()) return;
    const llama_kv_cells& cells = (*owner)->get_cells(0);  // Unified: all sequences have the same.
    for (std::uint32_t cell = 0; cell < std::min<std::size_t>(positions.size(), cells.size()); ++cell) {
        if (!cells.is_empty(cell)) positions[cell] = cells.pos_get(cell);
    }
}

}  // namespace reame
