// Where ggml meets the kernels. It offers every node to each extra buffer type, whatever the node's buffer.

#include "kernels/api.h"
#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include <ggml-cpu-impl.h>
#include <ggml-cpu.h>
#include <traits.h>

#include <algorithm>

#include "kernels/attention.h"
#include "kernels/encoder.h"
#include "kernels/matmul.h"
#include "kernels/product.h"
#include "kernels/routing.h"
#include "kernels/weight_buffer.h"

namespace reame::kernels {
namespace {

class MatmulTraits final : public ggml::cpu::tensor_traits {
public:
    bool work_size(int threads, const ggml_tensor* node, std::size_t& size) override {
        size = kernels::work_size(*node, threads);
        return true;
    }

    bool compute_forward(ggml_compute_params* params, ggml_tensor* node) override {
        multiply(*params, {.node = node, .result = node});
        return true;
    }
};

/// Looks tokens up in embeddings that are packed.
class RowTraits final : public ggml::cpu::tensor_traits {
public:
    bool work_size(int /*threads*/, const ggml_tensor* /*node*/, std::size_t& /*size*/) override {
        return false;
    }

    bool compute_forward(ggml_compute_params* params, ggml_tensor* node) override {
        const ggml_tensor& table = *node->src[0];
        const ggml_tensor& ids = *node->src[1];
        for (Index token = params->ith; token < ids.ne[0]; token += params->nth) {
            const auto row =
                value_at<std::int32_t>(static_cast<const std::byte*>(ids.data) + (token * ids.nb[0]));
            GGML_ASSERT(row >= 0 && row < table.ne[1]);
            matmul_for(table)->read_row(table, row, row_of(*node, token));
        }
        return true;
    }
};

class AttentionTraits final : public ggml::cpu::tensor_traits {
public:
    // ggml asks before each run of a graph. Its own size must stand, for the node may yet be left to it.
    bool work_size(int /*threads*/, const ggml_tensor* /*node*/, std::size_t& /*size*/) override {
        announce_graph();
        return false;
    }

    bool compute_forward(ggml_compute_params* params, ggml_tensor* node) override {
        return attend(*params, *node);
    }
};

class Hook final : public ggml::cpu::extra_buffer_type {
public:
    Hook()
        : type_{.iface = weight_buffer_interface(),
                .device = ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0),
                .context = static_cast<extra_buffer_type*>(this)} {
        auto& types = ggml_backend_cpu_get_extra_buffer_types();
        types.insert(types.begin(), &type_);
    }

    bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* node) override {
        // The loader asks about weights that have no data yet, and the scheduler about those we took.
        const auto is_offered = [&](const ggml_tensor* source) {
            return holds(source) && source->data == nullptr;
        };
        if (std::ranges::none_of(node->src, is_offered)) return true;
        return current_claim().repack && multiplies_our_weights(*node);
    }

    ggml::cpu::tensor_traits* get_tensor_traits(const ggml_tensor* node) override {
        if (node->op == GGML_OP_FLASH_ATTN_EXT) return &attention_;
        if (node->op == GGML_OP_GET_ROWS && reads_rows(*node->src[0])) return &rows_;
        // A few architectures announce a matrix of floats for a product, and then read it some other way.
        // ggml comes here for every node before any runs, on one thread, so there is time to give it back.
        const bool is_ours = multiplies_our_weights(*node);
        for (ggml_tensor* source : std::span(node->src).subspan(is_ours ? 1 : 0)) {
            if (holds(source) && is_packed(*source)) give_back(*source);
        }
        return is_ours && is_packed(*node->src[0]) ? &matmul_ : nullptr;
    }

    [[nodiscard]] bool reads_rows(const ggml_tensor& table) const {
        return holds(&table) && is_packed(table) && ggml_is_matrix(&table) &&
               matmul_for(table)->read_row != nullptr;
    }

private:
    [[nodiscard]] bool holds(const ggml_tensor* tensor) const {
        return tensor != nullptr && tensor->buffer != nullptr && tensor->buffer->buft == &type_ &&
               tensor->view_src == nullptr;
    }

    [[nodiscard]] bool multiplies_our_weights(const ggml_tensor& node) const {
        const bool is_dense = node.op == GGML_OP_MUL_MAT && node.src[0]->ne[2] == 1;
        if (!is_dense && node.op != GGML_OP_MUL_MAT_ID) return false;
        const ggml_tensor& activations = *node.src[1];
        return holds(node.src[0]) && matmul_for(*node.src[0]) != nullptr &&
               activations.type == GGML_TYPE_F32 && activations.nb[0] == sizeof(float);
    }

    ggml_backend_buffer_type type_;
    MatmulTraits matmul_;
    RowTraits rows_;
    AttentionTraits attention_;
};

const Hook& hook() {
    static const auto* const instance =
        new Hook;  // Never destroyed: a model may outlive this library's statics.
    return *instance;
}

constexpr Api kApi{.name = "reame-4-" REAME_ISA_NAME,
                   .instruction_set = REAME_ISA_NAME,
                   .claim_weights = [](Claim claim) { current_claim() = claim; },
                   .reads_rows = [](const ggml_tensor& table) { return hook().reads_rows(table); },
                   .attach = attach_attention,
                   .detach = detach_attention,
                   .encoder = &kEncoderOperations};

}  // namespace
}  // namespace reame::kernels

const reame::kernels::Api* reame_install_kernels() {
    reame::kernels::hook();
    return &reame::kernels::kApi;
}

#else

const reame::kernels::Api* reame_install_kernels() { return nullptr; }

#endif
