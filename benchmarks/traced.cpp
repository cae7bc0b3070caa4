// Runs operations on one thread, each between two calls of `mark`, for benchmarks/arm_estimate.py to trace.
// The arguments come in threes: "own" or "stock", a type of weights or "attention", and a number of tokens.

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <span>
#include <string>
#include <vector>

#include "kernels/api.h"

extern "C" [[gnu::noinline]] void mark() { asm volatile(""); }

namespace {

constexpr int kRows = 16;
constexpr int kColumns = 512;
constexpr int kCells = 64;
constexpr int kHeadSize = 64;
constexpr int kHeads = 3;  // They share one head of keys and values.

class Operation final : private reame::kernels::CellPositions {
public:
    explicit Operation(bool own) : own_(own) {}

    void multiply(const std::string& type_name, int tokens) {
        auto type = GGML_TYPE_F32;
        while (type_name != ggml_type_name(type)) type = static_cast<ggml_type>(type + 1);
        ggml_tensor* weights =
            zeros(ggml_new_tensor_2d(context(), type, kColumns, kRows), own_ ? "REAME" : "CPU_REPACK");
        run(ggml_mul_mat(context(), weights,
                         zeros(ggml_new_tensor_2d(context(), GGML_TYPE_F32, kColumns, tokens))));
    }

    void attend(int tokens) {
        ggml_tensor* queries = zeros(ggml_new_tensor_3d(context(), GGML_TYPE_F32, kHeadSize, tokens, kHeads));
        ggml_tensor* cache = zeros(ggml_new_tensor_3d(context(), GGML_TYPE_F16, kHeadSize, 1, kCells));
        cache = ggml_permute(context(), cache, 0, 2, 1, 3);  // As llama.cpp views it.
        ggml_tensor* mask = zeros(ggml_new_tensor_2d(context(), GGML_TYPE_F16, kCells, tokens));
        run(ggml_flash_attn_ext(context(), queries, cache, cache, mask, 1, 0, 0));
    }

private:
    [[nodiscard]] ggml_context* context() const { return context_.get(); }

    static ggml_backend_buffer_type_t buffer_type(const std::string& name) {
        auto* extras = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
            ggml_backend_reg_get_proc_address(ggml_backend_cpu_reg(), "ggml_backend_dev_get_extra_bufts"));
        for (auto* type = extras(nullptr); *type != nullptr; ++type) {
            if (name == ggml_backend_buft_name(*type)) return *type;
        }
        return ggml_backend_cpu_buffer_type();
    }

    /// No branch of a product depends on its data.
    ggml_tensor* zeros(ggml_tensor* tensor, const std::string& buffer_name = "CPU") {
        ggml_backend_buffer_type_t type = buffer_type(buffer_name);
        const auto& buffer = buffers_.emplace_back(
            ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, tensor)));
        ggml_backend_tensor_alloc(buffer.get(), tensor, ggml_backend_buffer_get_base(buffer.get()));
        const std::vector<char> bytes(ggml_nbytes(tensor));
        ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
        return tensor;
    }

    void run(ggml_tensor* node) {
        ggml_cgraph* graph = ggml_new_graph_custom(context(), 16, /*grads=*/false);
        ggml_build_forward_expand(graph, zeros(node));
        ggml_threadpool_params one_thread = ggml_threadpool_params_default(1);
        ggml_threadpool* pool = ggml_threadpool_new(&one_thread);
        if (own_) reame_install_kernels()->attach(pool, this);
        ggml_cplan plan = ggml_graph_plan(graph, 1, pool);
        std::vector<std::uint8_t> work(plan.work_size);
        plan.work_data = work.data();
        // All layers but the first find the plan of attention made.
        if (own_ && node->op == GGML_OP_FLASH_ATTN_EXT) ggml_graph_compute(graph, &plan);
        mark();
        ggml_graph_compute(graph, &plan);
        mark();
        if (own_) reame_install_kernels()->detach(pool);
        ggml_threadpool_free(pool);
    }

    void read(const ggml_tensor& /*keys*/, std::span<std::int32_t> /*positions*/) const override {}

    bool own_;
    ggml_context_ptr context_{ggml_init({.mem_size = 1U << 16U, .mem_buffer = nullptr, .no_alloc = true})};
    std::vector<ggml_backend_buffer_ptr> buffers_;
};

}  // namespace

int main(int count, char** arguments) {
    ggml_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*user*/) {}, nullptr);
    reame_install_kernels();
    const std::vector<std::string> words(arguments + 1, arguments + count);
    for (std::size_t i = 0; i + 2 < words.size(); i += 3) {
        Operation operation(words[i] == "own");
        if (words[i + 1] == "attention") {
            operation.attend(std::stoi(words[i + 2]));
        } else {
            operation.multiply(words[i + 1], std::stoi(words[i + 2]));
        }
    }
}
