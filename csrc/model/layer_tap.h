#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

struct ggml_tensor;
struct llama_context_params;

namespace reame {

/// Copies the outputs of chosen layers while llama.cpp computes a graph, and leaves the layers above out.
class LayerTap {
public:
    explicit LayerTap(int width) : width_(width) {}
    LayerTap(const LayerTap&) = delete;
    LayerTap& operator=(const LayerTap&) = delete;

    /// The context that is made from `params` must not outlive the tap.
    void install(llama_context_params& params);

    /// Makes room for the states of a batch. `layers` ascend, and count from 1.
    void open(std::span<const int> layers, std::size_t entries);
    /// Taps the one graph that `compute` runs, whose rows are these entries of the batch.
    void watch(std::span<const int> entries, const std::function<void()>& compute);
    /// Valid until the next `open`.
    [[nodiscard]] std::span<const float> state(int entry, int layer) const;

private:
    [[nodiscard]] bool wants(ggml_tensor& node);
    void copy(const ggml_tensor& node);
    void stop_watching();

    std::size_t width_;
    std::vector<int> layers_;
    std::vector<std::string> names_;  ///< Of the nodes that hold their outputs.
    std::vector<float> states_;       ///< By entry, then layer.
    std::span<const int> watched_;    ///< Empty while graphs run whole.
    std::size_t copied_ = 0;
    std::vector<ggml_tensor*> skipped_;
};

}  // namespace reame
