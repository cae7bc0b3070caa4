#include "kernels/weight_buffer.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <cstring>

#include "kernels/matmul.h"
#include "kernels/memory.h"

namespace reame::kernels {
namespace {

// A buffer's context is its mapping, which has room to start the weights on a huge page.

void* base_of(ggml_backend_buffer_t buffer) { return align_up(buffer->context, kHugePage); }

void release(ggml_backend_buffer_t buffer) { munmap(buffer->context, buffer->size + kHugePage); }

void clear(ggml_backend_buffer_t buffer, std::uint8_t value) {
    std::memset(base_of(buffer), value, buffer->size);
}

void set_tensor(ggml_backend_buffer_t /*buffer*/, ggml_tensor* tensor, const void* data, std::size_t offset,
                std::size_t size) {
    const Matmul* matmul = matmul_for(*tensor);
    GGML_ASSERT(matmul != nullptr && offset == 0 && size == ggml_nbytes(tensor));
    matmul->pack(*tensor, data);
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, std::size_t size) {
    void* mapping =
        mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    prefer_huge_pages(mapping, size + kHugePage, /*in_use=*/false);
    // llama.cpp locks only the buffers that it can read. As there, too low a limit is no error.
    if (current_claim() == Claim::kRepackAndLock) mlock(align_up(mapping, kHugePage), size);

    ggml_backend_buffer_i interface{};
    interface.free_buffer = release;
    interface.get_base = base_of;
    interface.set_tensor = set_tensor;
    interface.clear = clear;
    return ggml_backend_buffer_init(type, interface, mapping, size);
}

std::size_t size_of(ggml_backend_buffer_type_t /*type*/, const ggml_tensor* tensor) {
    const Matmul* matmul = matmul_for(*tensor);
    return matmul != nullptr ? matmul->packed_size(*tensor) : ggml_nbytes(tensor);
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

Claim& current_claim() {
    thread_local Claim claim = Claim::kNone;
    return claim;
}

}  // namespace reame::kernels

#endif
