#include "model/mtp_context.h"

#include <algorithm>
#include <cmath>

#include "model/runtime.h"

namespace reame {
namespace {

llama_context* create(const Model& weights, const Target& target, int extra_cells) {
    llama_context_params params = target.params;
    params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
    params.ctx_other = target.context;
    params.n_ctx += extra_cells;
    params.n_seq_max = params.n_outputs_max = target.slots + 1;
    return weights.create_context(params);
}

}  // namespace

int matching_steps(std::span<const Step> steps, std::span<const Token> tokens) {
    return static_cast<int>(std::ranges::mismatch(steps, tokens, {}, &Step::token).in1 - steps.begin());
}

HeadContext::HeadContext(const Model& weights, const Target& target, int extra_cells)
    : target_(target),
      zeros_(llama_model_n_embd_out(weights.handle())),
      context_(create(weights, target, extra_cells), llama_free),
      batch_(llama_batch_ext_init(get()), llama_batch_ext_free) {
    llama_set_embeddings_nextn(get(), true, /*masked=*/false);
}

bool HeadContext::run(Slot slot, std::span<const Input> inputs, bool wants_logits) {
    while (!inputs.empty()) {
        const auto batch = inputs.first(std::min<std::size_t>(inputs.size(), target_.params.n_batch));
        inputs = inputs.subspan(batch.size());
        if (!run_batch(slot, batch, wants_logits && inputs.empty())) {
            forget_llama_error();
            return false;
        }
    }
    return true;
}

bool HeadContext::run_batch(Slot slot, std::span<const Input> inputs, bool wants_logits) {
    llama_batch_ext_clear(batch_.get());
    for (const Input& input : inputs) {
        last_entry_ = llama_batch_ext_add_token(batch_.get(), slot, input.token);
        if (last_entry_ < 0) return false;
        const std::vector<float>& before = input.before ? *input.before : zeros_;
        llama_batch_ext_set_pos(batch_.get(), last_entry_, &input.position);
        llama_batch_ext_set_embd_state(batch_.get(), last_entry_, {before.data(), 1, before.size()});
    }
    llama_batch_ext_set_output_logits(batch_.get(), last_entry_, wants_logits);
    return target_.pools->decode(get(), batch_.get(), static_cast<int>(inputs.size()));
}

std::span<const float> HeadContext::logits() const {
    const std::size_t size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(get())));
    const std::span<const float> all(llama_get_logits_ith(get(), last_entry_), size);
    const bool is_damaged = !std::ranges::all_of(all, [](float logit) { return logit < INFINITY; });
    return is_damaged ? std::span<const float>{} : all;
}

Row HeadContext::row_of(llama_context* context, int entry) const {
    const float* row = llama_get_embeddings_nextn_ith(context, entry);
    if (row != nullptr) return std::make_shared<const std::vector<float>>(row, row + row_size());
    forget_llama_error();
    return nullptr;
}

}  // namespace reame
