#include "kernels/weight_buffer.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <cstring>
#include <vector>

#include "kernels/matmul.h"
#include "kernels/memory.h"
#include "kernels/panel.h"

namespace reame::kernels {
namespace {

// A buffer's context is its mapping, which has room to start the weights on a huge page.

void* base_of(ggml_backend_buffer_t buffer) { return align_up(buffer->context, kHugePage); }

void release(ggml_backend_buffer_t buffer) { munmap(buffer->context, buffer->size + kHugePage); }

void clear(ggml_backend_buffer_t buffer, std::uint8_t value) {
    std::memset(base_of(buffer), value, buffer->size);
}

void set_tensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* data, std::size_t offset,
                std::size_t size) {
    const Matmul* matmul = matmul_for(*tensor);
    GGML_ASSERT(matmul != nullptr && offset == 0 && size == ggml_nbytes(tensor));
    matmul->pack(*tensor, data);
    tensor->extra = buffer;
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, std::size_t size) {
    void* mapping =
        mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    if (current_claim().huge_pages) prefer_huge_pages(mapping, size + kHugePage, /*in_use=*/false);
    // llama.cpp locks only the buffers that it can read. As there, too low a limit is no error.
    if (current_claim().lock) mlock(align_up(mapping, kHugePage), size);

    ggml_backend_buffer_i interface{};
    interface.free_buffer = release;
    interface.get_base = base_of;
    interface.set_tensor = set_tensor;
    interface.clear = clear;
    return ggml_backend_buffer_init(type, interface, mapping, size);
}

std::size_t size_of(ggml_backend_buffer_type_t /*type*/, const ggml_tensor* tensor) {
    const Matmul* matmul = matmul_for(*tensor);
    if (matmul == nullptr) return ggml_nbytes(tensor);
    return tensor->ne[2] * panels_of(tensor->ne[1]) * (tensor->ne[0] / matmul->block_columns) *
           matmul->packed_bytes;
}

}  // namespace

ggml_backend_buffer_type_i weight_buffer_interface() {
    ggml_backend_buffer_type_i interface{};
    interface.get_name = [](ggml_backend_buffer_type_t /*type*/) { return "REAME"; };
    interface.get_alignment = [](ggml_backend_buffer_type_t /*type*/) { return std::size_t{kCacheLine}; };
    interface.alloc_buffer = allocate;
    interface.get_alloc_size = size_of;
    return interface;
}

bool is_packed_product(const ggml_tensor& node) {
    if (node.op != GGML_OP_MUL_MAT && node.op != GGML_OP_MUL_MAT_ID) return false;
    const ggml_tensor& weights = *node.src[0];
    return weights.buffer != nullptr && weights.buffer->iface.set_tensor == set_tensor && is_packed(weights);
}

void give_back(ggml_tensor& weights) {
    // llama.cpp repacks quantised matrices itself, so it reads them in no other way.
    GGML_ASSERT(!ggml_is_quantized(weights.type));
    const std::size_t size = ggml_type_size(weights.type);
    const std::int64_t panel_rows = panels_of(weights.ne[1]) * kPanelRows;
    std::vector<std::byte> panel(kPanelRows * weights.nb[1]);
    auto* to = static_cast<std::byte*>(weights.data);
    const std::byte* from = to;
    for (std::int64_t row = 0; row < panel_rows * weights.ne[2]; ++row, from += weights.nb[1]) {
        // A panel of floats is its rows, transposed. Those that only fill it up are dropped.
        if (row % kPanelRows == 0) std::memcpy(panel.data(), from, panel.size());
        if (row % panel_rows >= weights.ne[1]) continue;
        for (std::int64_t column = 0; column < weights.ne[0]; ++column, to += size)
            std::memcpy(to, &panel[((column * kPanelRows) + (row % kPanelRows)) * size], size);
    }
    weights.extra = nullptr;
}

Claim& current_claim() {
    thread_local Claim claim;
    return claim;
}

}  // namespace reame::kernels

#endif
