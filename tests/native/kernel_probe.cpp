#include "kernel_probe.h"

#include <ggml-alloc.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>

#include "instruction_count.h"
#include "kernels/memory.h"
#include "kernels/reference.h"
#include "model/kernel_threads.h"
#include "model/runtime.h"

namespace reame::probe {
namespace {

ggml_type type_named(const std::string& name) {
    for (int type = 0; type < GGML_TYPE_COUNT; ++type) {
        const char* known = ggml_type_name(static_cast<ggml_type>(type));
        if (known != nullptr && name == known) return static_cast<ggml_type>(type);
    }
    throw std::invalid_argument("unknown type " + name);
}

ggml_backend_buffer_type_t own_buffer_type() {
    ggml_backend_dev_t device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    auto* list = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts"));
    return list(device)[0];
}

class Graph final : private kernels::CellPositions {
public:
    Graph(const Launch& launch, std::span<const std::int32_t> positions)
        : launch_(launch), positions_(positions) {
        if (launch.kernels == Kernels::kOwn && own_kernels() == nullptr) {
            throw std::runtime_error("the kernels do not cover this instruction set");
        }
    }

    [[nodiscard]] ggml_context* context() const { return context_.get(); }

    ggml_tensor* input(const Array& array, ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type()) {
        const std::vector<std::int64_t> shape(array.shape.rbegin(), array.shape.rend());
        ggml_tensor* tensor =
            ggml_new_tensor(context(), type_named(array.type), static_cast<int>(shape.size()), shape.data());
        if (array.bytes.size() != ggml_nbytes(tensor))
            throw std::invalid_argument("an array does not match its shape");
        allocate(tensor, type);
        ggml_backend_tensor_set(tensor, array.bytes.data(), 0, array.bytes.size());
        return tensor;
    }

    ggml_tensor* input(const std::optional<Array>& array) { return array ? input(*array) : nullptr; }

    /// With heads outside tokens or cells, as llama.cpp views them.
    ggml_tensor* by_head(const Array& array) { return ggml_permute(context(), input(array), 0, 2, 1, 3); }

    Result result(ggml_tensor* node, void (*reference)(const ggml_tensor&)) {
        allocate(node, ggml_backend_cpu_buffer_type());
        Result result;
        if (launch_.kernels == Kernels::kReference) {
            reference(*node);
        } else {
            result = compute(node);
        }
        const auto* floats = static_cast<const float*>(node->data);
        result.values.assign(floats, floats + ggml_nelements(node));
        return result;
    }

private:
    static constexpr std::size_t kTensors = 16;

    void allocate(ggml_tensor* tensor, ggml_backend_buffer_type_t type) {
        const auto& buffer = buffers_.emplace_back(
            ggml_backend_buft_alloc_buffer(type, ggml_backend_buft_get_alloc_size(type, tensor)));
        if (buffer == nullptr) throw std::bad_alloc();
        ggml_backend_tensor_alloc(buffer.get(), tensor, ggml_backend_buffer_get_base(buffer.get()));
        kernels::prefer_huge_pages(tensor->data, ggml_nbytes(tensor), /*in_use=*/false);
    }

    Result compute(ggml_tensor* node) {
        ggml_cgraph* graph = ggml_new_graph_custom(context(), kTensors, /*grads=*/false);
        ggml_build_forward_expand(graph, node);
        const KernelThreads pool(launch_.threads);
        ggml_cplan plan = cpu_backend_function<decltype(ggml_graph_plan)>("ggml_graph_plan")(
            graph, launch_.threads, pool.get());
        std::vector<std::uint8_t> work(plan.work_size);
        plan.work_data = work.data();
        const KernelThreads::Affinity affinity(pool);
        if (launch_.kernels == Kernels::kOwn) own_kernels()->attach(pool.get(), this);
        auto* const run_graph = cpu_backend_function<decltype(ggml_graph_compute)>("ggml_graph_compute");
        auto least = std::chrono::duration<double>::max();
        for (int run = 0; run < launch_.runs; ++run) {
            const auto start = std::chrono::steady_clock::now();
            run_graph(graph, &plan);
            least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
        }
        const auto run_again = [&] {
            for (int run = 0; run < launch_.runs; ++run) run_graph(graph, &plan);
        };
        const auto instructions = launch_.counted ? count_instructions(run_again) : std::nullopt;
        if (launch_.kernels == Kernels::kOwn) own_kernels()->detach(pool.get());
        return {.values = {}, .seconds = least.count(), .instructions = instructions};
    }

    void read(const ggml_tensor& /*keys*/, std::span<std::int32_t> positions) const override {
        std::copy_n(positions_.begin(), std::min(positions.size(), positions_.size()), positions.begin());
    }

    Launch launch_;
    std::span<const std::int32_t> positions_;
    ggml_context_ptr context_{ggml_init(
        {.mem_size = (kTensors * ggml_tensor_overhead()) + ggml_graph_overhead_custom(kTensors, false),
         .mem_buffer = nullptr,
         .no_alloc = true})};
    std::vector<ggml_backend_buffer_ptr> buffers_;
};

}  // namespace

Result multiply(const Array& weights, const Array& activations, const std::optional<Array>& experts,
                const Launch& launch) {
    Graph graph(launch, {});
    ggml_tensor* matrix =
        launch.kernels == Kernels::kOwn ? graph.input(weights, own_buffer_type()) : graph.input(weights);
    ggml_tensor* tokens = graph.input(activations);
    return graph.result(experts ? ggml_mul_mat_id(graph.context(), matrix, tokens, graph.input(experts))
                                : ggml_mul_mat(graph.context(), matrix, tokens),
                        kernels::reference::multiply);
}

Result attend(const Attention& attention, const Launch& launch) {
    Graph graph(launch, attention.positions);
    ggml_tensor* q = graph.by_head(attention.queries);
    ggml_tensor* k = graph.by_head(attention.keys);
    ggml_tensor* v = graph.by_head(attention.values);
    ggml_tensor* mask = graph.input(attention.mask);
    ggml_tensor* node =
        attention.cell_lists
            ? ggml_flash_attn_ext_rows(graph.context(), q, k, v, mask, graph.input(attention.cell_lists),
                                       attention.scale, attention.max_bias, attention.softcap)
            : ggml_flash_attn_ext(graph.context(), q, k, v, mask, attention.scale, attention.max_bias,
                                  attention.softcap);
    ggml_flash_attn_ext_add_sinks(node, graph.input(attention.sinks));
    return graph.result(node, kernels::reference::attend);
}

}  // namespace reame::probe
