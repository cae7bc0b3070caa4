#pragma once

#include <ggml.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/matmul.h"
#include "kernels/memory.h"
#include "kernels/unroll.h"

namespace reame::kernels {

// Enough tokens to make unpacking cheap, and few enough that their activations stay in L2.
constexpr Index kBandTokens = 64;
constexpr Index kFewestBandTokens = 16;

/// A token's row of the activations or of the product, counted across their outer dimensions.
inline float* row_of(const ggml_tensor& tensor, Index token) {
    const Index outer = token / tensor.ne[1];
    return reinterpret_cast<float*>(
        static_cast<std::byte*>(tensor.data) + (token % tensor.ne[1] * tensor.nb[1]) +
        (outer % tensor.ne[2] * tensor.nb[2]) + (outer / tensor.ne[2] * tensor.nb[3]));
}

/// Tokens that are multiplied by one matrix, together.
struct Band {
    static constexpr Index kNoExpert = -1;  ///< Its products are zero.

    Index expert;
    Index first;  ///< How many tokens the bands before it have.
    Index width;
};

/// Groups the tokens of a product by expert, and cuts each group into bands. A token that goes to several
/// experts counts once for each, and a dense matrix is a lone expert.
///
/// Every thread works out the same routing for itself, which is cheaper than waiting for one that does.
class Routing {
public:
    static std::size_t scratch_size(const ggml_tensor& product) {
        const Index bands = groups_of(product) + (ggml_nrows(&product) / kFewestBandTokens);
        return divide_up((groups_of(product) * sizeof(Group)) + (bands * sizeof(Band)), kCacheLine) *
               kCacheLine;
    }

    /// `scratch` has `scratch_size` bytes for each thread.
    Routing(const ggml_tensor& product, Index band_tokens, std::byte* scratch, int thread)
        : product_(product),
          band_tokens_(band_tokens),
          groups_(reinterpret_cast<Group*>(scratch + (thread * scratch_size(product))), groups_of(product)),
          bands_(reinterpret_cast<Band*>(groups_.data() + groups_.size())) {
        std::ranges::fill(groups_, Group{});
        for (Index token = 0, tokens = ggml_nrows(&product); token < tokens; ++token)
            ++group_of(token).tokens;
        Index first = 0;
        Index expert = Band::kNoExpert;
        for (Group& group : groups_) {
            group.first_band = count_;
            for (Index left = group.tokens; left > 0; left -= band_tokens) {
                const Index width = std::min(left, band_tokens);
                bands_[count_++] = {.expert = expert, .first = first, .width = width};
                first += width;
            }
            ++expert;
        }
    }

    [[nodiscard]] std::span<const Band> bands() const { return {bands_, bands_ + count_}; }

    /// Calls `seat(token, its activations, band, place in it)` for the tokens [begin, end). Call it once.
    template <typename Seat>
    void deal(Index begin, Index end, const Seat& seat) {
        for (Index token = 0; token < end; ++token) {
            Group& group = group_of(token);
            const Index place = group.dealt++;
            if (token < begin) continue;
            seat(token, activations_of(token), bands_[group.first_band + (place / band_tokens_)],
                 place % band_tokens_);
        }
    }

private:
    struct Group {
        Index tokens = 0;
        Index dealt = 0;
        Index first_band = 0;
    };

    /// The first is for the tokens that have no expert.
    static Index groups_of(const ggml_tensor& product) { return product.src[0]->ne[2] + 1; }

    [[nodiscard]] Group& group_of(Index token) const {
        if (product_.op != GGML_OP_MUL_MAT_ID) return groups_.back();
        const ggml_tensor& ids = *product_.src[2];
        const auto expert =
            value_at<std::int32_t>(static_cast<const std::byte*>(ids.data) + (token % ids.ne[0] * ids.nb[0]) +
                                   (token / ids.ne[0] * ids.nb[1]));
        return groups_[expert - Band::kNoExpert];
    }

    /// A token's experts may share its activations.
    [[nodiscard]] const float* activations_of(Index token) const {
        const ggml_tensor& activations = *product_.src[1];
        const Index outer = token / product_.ne[1];
        return row_of(activations,
                      (outer * activations.ne[1]) + (token % product_.ne[1] % activations.ne[1]));
    }

    const ggml_tensor& product_;
    Index band_tokens_;
    std::span<Group> groups_;
    Band* bands_;
    Index count_ = 0;
};

}  // namespace reame::kernels
