#include "mtp_probe.h"

#include <llama-cpp.h>
#include <log.h>
#include <speculative.h>

#include <stdexcept>

namespace reame::probe {
namespace {

llama_context_ptr open(const Model& model, int cells, llama_context* target) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = cells;
    params.n_threads = params.n_threads_batch = 1;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.ctx_type = target != nullptr ? LLAMA_CONTEXT_TYPE_MTP : LLAMA_CONTEXT_TYPE_DEFAULT;
    params.ctx_other = target;
    llama_context_ptr context(llama_init_from_model(model.handle(), params));
    if (!context) throw std::runtime_error("llama.cpp finds no MTP head");
    return context;
}

void feed(llama_context* target, common_speculative* speculation, const Tokens& tokens, Range range) {
    common_batch batch(target);
    for (int i = range.begin; i < range.end; ++i) batch.add(tokens.at(i), i, 0, i + 1 == range.end);
    if (llama_process(target, LLAMA_PROCESS_TYPE_DECODE, batch.get()) != 0 ||
        !common_speculative_process(speculation, batch)) {
        throw std::runtime_error("llama.cpp could not run a batch");
    }
}

}  // namespace

std::vector<Tokens> llama_cpp_drafts(const Model& model, const Model* drafter, const Tokens& tokens,
                                     int prompt, int length) {
    common_log_set_verbosity_thold(-1);
    const int size = static_cast<int>(tokens.size());
    const llama_context_ptr target = open(model, size + length, nullptr);
    const llama_context_ptr head = open(drafter != nullptr ? *drafter : model, size + length, target.get());

    common_params_speculative params;
    params.types = {COMMON_SPECULATIVE_TYPE_DRAFT_MTP};
    params.draft.n_max = length;
    params.draft.backend_sampling = false;
    params.draft.ctx_tgt = target.get();
    params.draft.ctx_dft = head.get();
    const common_speculative_ptr speculation(common_speculative_init(params, 1));

    feed(target.get(), speculation.get(), tokens, {0, prompt});
    std::vector<Tokens> drafts;
    for (int position = prompt; position < size; ++position) {
        const Tokens before(tokens.begin(), tokens.begin() + position);
        common_speculative_draft_params& request = common_speculative_get_draft_params(speculation.get(), 0);
        request.drafting = true;
        request.pos0 = position;
        request.id_last = tokens[position];
        request.prompt = &before;
        request.result = &drafts.emplace_back();
        common_speculative_draft(speculation.get());
        llama_memory_seq_rm(llama_get_memory(head.get()), 0, position, -1);
        feed(target.get(), speculation.get(), tokens, {position, position + 1});
    }
    return drafts;
}

}  // namespace reame::probe
