#include "model/llama_backend.h"

#include <llama.h>

#include <algorithm>
#include <stdexcept>

#include "model/mtp_built_in.h"
#include "model/mtp_drafter.h"
#include "model/runtime.h"

namespace reame {
namespace {

// The kernels reach their full rate well below this width, and a wider pass only needs more memory.
constexpr int kBatchTokens = 256;
// Large enough that a block's file and index row cost little beside its KV, small enough that
// restoring one to use a few of its tokens costs less than computing them.
constexpr int kBlockTokens = 64;
// Slots beyond the running ones hold finished sequences for reuse. They cost nothing but for a
// recurrent model, where each has a state of tens of megabytes. There a running sequence also needs
// a second slot, to which it returns when a draft is rejected.
constexpr int kSpareSlots = 28;
constexpr int kSpareRecurrentSlots = 8;
constexpr int kDraftLogits = 64;

constexpr auto kRecurrentOnly = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;

Limits limits_of(const Model& model, const ContextOptions& options) {
    const llama_model* handle = model.handle();
    if (model.is_drafter()) {
        throw std::runtime_error("it is an MTP head, which drafts for another model and cannot run alone");
    }
    if (llama_model_has_encoder(handle) || llama_model_is_diffusion(handle)) {
        throw std::runtime_error("it is not a decoder-only language model");
    }
    const bool rewinds = !llama_model_is_recurrent(handle) && !llama_model_is_hybrid(handle);
    // llama.cpp leaves out of a saved range what lies beyond the sliding window.
    const int window = llama_model_n_swa(handle);
    return {.cells = options.cells,
            .sequence_tokens = std::min(options.cells, model.trained_context()),
            .slots = rewinds ? options.parallel + kSpareSlots : (2 * options.parallel) + kSpareRecurrentSlots,
            .batch_tokens = kBatchTokens,
            .batch_logits = options.parallel + kDraftLogits,
            .block_tokens = window > 0 ? std::min(window, kBlockTokens) : kBlockTokens,
            .rewinds = rewinds,
            .layers = model.readable_layers(),
            .width = llama_model_n_embd(handle)};
}

ggml_type kv_type(const std::string& name) {
    for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
        if (name == ggml_type_name(type)) return type;
    }
    throw std::invalid_argument("unknown KV type " + name);
}

void append(Bytes& bytes, const Bytes& more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

/// The entries of a batch, by the graph that computes them. A graph of a recurrent model takes equally many
/// tokens of each slot. llama.cpp would divide the batch so by itself, but not tell where each entry went.
std::vector<std::vector<int>> graphs_of(std::span<const BatchEntry> batch, bool ragged) {
    std::vector<Range> runs;
    for (int entry = 0; entry < std::ssize(batch); ++entry) {
        if (entry == 0 || (!ragged && batch[entry].slot != batch[entry - 1].slot))
            runs.push_back({entry, entry});
        ++runs.back().end;
    }
    std::vector<std::vector<int>> graphs;
    while (!runs.empty()) {
        const int shortest = std::ranges::min(runs, {}, &Range::size).size();
        std::vector<int>& graph = graphs.emplace_back();
        for (Range& run : runs) {
            for (int taken = 0; taken < shortest; ++taken) graph.push_back(run.begin++);
        }
        std::erase_if(runs, [](const Range& run) { return run.size() == 0; });
    }
    return graphs;
}

}  // namespace

LlamaBackend::LlamaBackend(std::shared_ptr<const Model> model, const ContextOptions& options,
                           std::shared_ptr<const Model> drafter)
    : model_(std::move(model)),
      limits_(limits_of(*model_, options)),
      has_twins_(llama_model_n_swa(model_->handle()) > 0),
      pools_({options.threads, options.threads}),
      tap_(limits_.width),
      context_(create_context(options), llama_free),
      batch_(llama_batch_ext_init(context_.get()), llama_batch_ext_free) {
    if (memory() == nullptr) throw std::runtime_error("it is not a model that generates text");
    if (model_->uses_own_kernels()) {
        pools_.claim_attention(*memory());
        if (model_->options().huge_pages) move_to_huge_pages(*memory());
    }
    if (!limits_.rewinds) no_state_ = serialize(scratch(), kRecurrentOnly);
    head_ = create_head(options, std::move(drafter));
}

llama_context_params LlamaBackend::context_params(const ContextOptions& options) const {
    llama_context_params params = llama_context_default_params();
    // A saved block is loaded whole before it is trimmed, which needs room beyond the budget.
    params.n_ctx = std::max(limits_.cells + limits_.block_tokens, limits_.batch_tokens);
    params.n_batch = params.n_ubatch = limits_.batch_tokens;
    params.n_seq_max = sequence_ids();
    params.n_outputs_max = std::max(limits_.batch_logits, sequence_ids());
    params.n_threads = params.n_threads_batch = options.threads;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.type_k = params.type_v = kv_type(options.kv_type);
    params.kv_unified = true;
    params.swa_full = true;
    params.no_perf = true;
    return params;
}

llama_context* LlamaBackend::create_context(const ContextOptions& options) {
    llama_context_params params = context_params(options);
    tap_.install(params);
    return model_->create_context(params);
}

std::unique_ptr<Head> LlamaBackend::create_head(const ContextOptions& options,
                                                std::shared_ptr<const Model> drafter) {
    const Target target{.context = context_.get(),
                        .params = context_params(options),
                        .pools = &pools_,
                        .slots = limits_.slots,
                        .parallel = options.parallel};
    if (drafter) return std::make_unique<DrafterHead>(std::move(drafter), target);
    if (model_->has_built_in_head()) return std::make_unique<BuiltInHead>(*model_, target);
    return nullptr;
}

void LlamaBackend::run(std::span<const BatchEntry> batch) {
    if (std::ranges::count(batch, true, &BatchEntry::wants_logits) > limits_.batch_logits) {
        throw std::invalid_argument("a batch wants more logits than there is room for");
    }
    process(batch);
    if (head_) head_->observe(batch);
}

void LlamaBackend::read(std::span<const BatchEntry> batch, std::span<const int> layers) {
    tap_.open(layers, batch.size());
    for (const std::vector<int>& part : graphs_of(batch, /*ragged=*/limits_.rewinds)) {
        std::vector<BatchEntry> entries;
        entries.reserve(part.size());
        for (const int entry : part) entries.push_back(batch[entry]);
        tap_.watch(part, [&] { process(entries); });
    }
}

std::span<const float> LlamaBackend::state(int entry, int layer) const { return tap_.state(entry, layer); }

void LlamaBackend::process(std::span<const BatchEntry> batch) {
    llama_batch_ext_clear(batch_.get());
    for (const BatchEntry& entry : batch) {
        check(entry.slot);
        const int index = llama_batch_ext_add_token(batch_.get(), entry.slot, entry.token);
        if (index < 0) throw std::invalid_argument("a batch is too long, or holds an unknown token");
        llama_batch_ext_set_pos(batch_.get(), index, &entry.position);
        llama_batch_ext_set_output_logits(batch_.get(), index, entry.wants_logits);
    }
    if (!pools_.decode(context_.get(), batch_.get(), static_cast<int>(batch.size()))) {
        throw std::runtime_error(take_llama_error("the model could not run a batch"));
    }
    if (has_twins_) pin_to_twins(batch);
}

void LlamaBackend::pin_to_twins(std::span<const BatchEntry> batch) {
    for (auto first = batch.begin(); first != batch.end();) {
        const Slot slot = first->slot;
        llama_memory_seq_cp(memory(), slot, twin(slot), first->position, -1);
        first = std::find_if(first, batch.end(), [slot](const auto& entry) { return entry.slot != slot; });
    }
}

std::span<const float> LlamaBackend::logits(int entry) {
    const float* row = llama_get_logits_ith(context_.get(), entry);
    if (row == nullptr) throw std::invalid_argument(take_llama_error("that entry has no logits"));
    return {row, vocabulary().entries.size()};
}

void LlamaBackend::share(Slot from, Slot to, int length) {
    check(from);
    link(from, to, {0, length});
    if (head_) head_->share(from, to, length);
}

void LlamaBackend::truncate(Slot slot, int length) {
    check(slot);
    bool done = llama_memory_seq_rm(memory(), slot, length, -1);
    if (has_twins_) done &= llama_memory_seq_rm(memory(), twin(slot), length, -1);
    if (!done) throw std::logic_error("this model cannot rewind");
    if (head_) head_->truncate(slot, length);
}

Bytes LlamaBackend::save_cells(Slot slot, Range range) {
    check(slot);
    llama_memory_seq_rm(memory(), scratch(), -1, -1);  // A save that failed may have left cells.
    llama_memory_seq_cp(memory(), slot, scratch(), range.begin, range.end);
    if (!limits_.rewinds) {
        // The copy brought the whole recurrent state along; loading an empty one drops it.
        llama_state_seq_set_data_ext(context_.get(), no_state_.data(), no_state_.size(), scratch(),
                                     kRecurrentOnly);
    }
    Bytes saved = serialize(scratch(), LLAMA_STATE_SEQ_FLAGS_NONE);
    llama_memory_seq_rm(memory(), scratch(), -1, -1);
    if (head_) append(saved, head_->save_cells(slot, range));
    return saved;
}

bool LlamaBackend::restore_cells(Slot slot, Range range, std::span<const std::uint8_t> saved) {
    const auto read = llama_state_seq_set_data(context_.get(), saved.data(), saved.size(), scratch());
    bool loaded = read != 0;
    if (loaded && limits_.rewinds) {
        loaded = llama_memory_seq_pos_min(memory(), scratch()) <= range.begin &&
                 llama_memory_seq_pos_max(memory(), scratch()) >= range.end - 1;
    }
    if (loaded) link(scratch(), slot, range);
    llama_memory_seq_rm(memory(), scratch(), -1, -1);
    forget_llama_error();
    if (loaded && head_) head_->restore_cells(slot, range, saved.subspan(read));
    return loaded;
}

Bytes LlamaBackend::save_state(Slot slot) {
    check(slot);
    Bytes saved = serialize(slot, kRecurrentOnly);
    if (head_) append(saved, head_->save_state(slot));
    return saved;
}

bool LlamaBackend::restore_state(Slot slot, std::span<const std::uint8_t> saved) {
    check(slot);
    const auto read =
        llama_state_seq_set_data_ext(context_.get(), saved.data(), saved.size(), slot, kRecurrentOnly);
    forget_llama_error();
    if (read != 0 && head_) head_->restore_state(slot, saved.subspan(read));
    return read != 0;
}

llama_memory_i* LlamaBackend::memory() const { return llama_get_memory(context_.get()); }

Bytes LlamaBackend::serialize(int sequence, std::uint32_t flags) const {
    Bytes bytes(llama_state_seq_get_size_ext(context_.get(), sequence, flags));
    bytes.resize(llama_state_seq_get_data_ext(context_.get(), bytes.data(), bytes.size(), sequence, flags));
    if (bytes.empty()) throw std::runtime_error(take_llama_error("the model could not save its memory"));
    return bytes;
}

void LlamaBackend::link(int from, Slot to, Range range) {
    check(to);
    llama_memory_seq_cp(memory(), from, to, range.begin, range.end);
    if (has_twins_) llama_memory_seq_cp(memory(), from, twin(to), range.begin, range.end);
}

// llama.cpp aborts on a sequence id that is out of range.
void LlamaBackend::check(Slot slot) const {
    if (slot < 0 || slot >= limits_.slots) throw std::out_of_range("no such slot");
}

}  // namespace reame
