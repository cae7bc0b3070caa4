#include "model/layer_tap.h"

#include <llama.h>

#include <algorithm>
#include <stdexcept>

namespace reame {
namespace {

constexpr auto kComputed = static_cast<unsigned>(GGML_TENSOR_FLAG_COMPUTE);

bool is_computed(const ggml_tensor& node) { return (static_cast<unsigned>(node.flags) & kComputed) != 0; }

void set_computed(ggml_tensor& node, bool computed) {
    node.flags =
        static_cast<int>((static_cast<unsigned>(node.flags) & ~kComputed) | (computed ? kComputed : 0U));
}

const ggml_tensor* storage_of(const ggml_tensor* tensor) {
    return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

bool gathers_states(const ggml_tensor& node) {
    return node.op == GGML_OP_GET_ROWS &&
           std::string_view(storage_of(node.src[0])->name).starts_with("cache_");
}

/// To put a batch's recurrent states side by side, llama.cpp moves those of other sequences out of the way,
/// layer by layer within the graph. That must happen in every layer, or those sequences are corrupted.
bool moves_states(const ggml_tensor& node) {
    return gathers_states(node) || (node.op == GGML_OP_CPY && gathers_states(*storage_of(node.src[0])));
}

}  // namespace

void LayerTap::install(llama_context_params& params) {
    params.cb_eval_user_data = this;
    // It is asked about each node in turn, and called again once a node that it wanted has been computed.
    params.cb_eval = [](ggml_tensor* node, bool asks, void* self) {
        auto& tap = *static_cast<LayerTap*>(self);
        if (asks) return tap.wants(*node);
        tap.copy(*node);
        return true;
    };
}

void LayerTap::open(std::span<const int> layers, std::size_t entries) {
    layers_.assign(layers.begin(), layers.end());
    states_.resize(entries * layers.size() * width_);
    names_.clear();
    for (const int layer : layers) names_.push_back("l_out-" + std::to_string(layer - 1));
}

void LayerTap::watch(std::span<const int> entries, const std::function<void()>& compute) {
    watched_ = entries;
    copied_ = 0;
    try {
        compute();
    } catch (...) {
        stop_watching();
        throw;
    }
    stop_watching();
    if (copied_ < layers_.size())
        throw std::runtime_error("this architecture does not show its hidden states");
}

std::span<const float> LayerTap::state(int entry, int layer) const {
    const std::size_t index = std::ranges::find(layers_, layer) - layers_.begin();
    const std::size_t offset = ((entry * layers_.size()) + index) * width_;
    if (index == layers_.size() || offset >= states_.size())
        throw std::out_of_range("that state was not read");
    return std::span(states_).subspan(offset, width_);
}

bool LayerTap::wants(ggml_tensor& node) {
    if (watched_.empty()) return false;
    if (copied_ < names_.size()) {
        if (node.name != names_[copied_]) return false;
        // Gemma 3n has several streams of states, one after another, of which the first is read.
        const bool has_rows = node.ne[1] == std::ssize(watched_) || ggml_nrows(&node) == std::ssize(watched_);
        return has_rows && node.nb[1] == width_ * sizeof(float) && ggml_is_contiguous(&node);
    }
    if (is_computed(node) && !moves_states(node)) {
        skipped_.push_back(&node);
        set_computed(node, false);
    }
    return false;
}

void LayerTap::copy(const ggml_tensor& node) {
    const auto* row = static_cast<const float*>(node.data);
    for (const int entry : watched_) {
        std::copy_n(row, width_, &states_[((entry * layers_.size()) + copied_) * width_]);
        row += width_;
    }
    ++copied_;
}

/// llama.cpp may use the same graph again, for a pass that needs all of it.
void LayerTap::stop_watching() {
    for (ggml_tensor* node : skipped_) set_computed(*node, true);
    skipped_.clear();
    watched_ = {};
}

}  // namespace reame
