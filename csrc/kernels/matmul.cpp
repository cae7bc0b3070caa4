#include "kernels/matmul.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include "kernels/by_shorts.h"
#include "kernels/codings.h"
#include "kernels/floats.h"
#include "kernels/format_kernels.h"
#include "kernels/grouped.h"
#include "kernels/q4_q5_k.h"
#include "kernels/scaled.h"

namespace reame::kernels {
namespace {

template <typename Coding>
constexpr const Matmul* kScaled = &kMatmul<ScaledFormat<Isa, Coding>>;

/// For values that fill a byte, whose products with bytes need wide partial sums.
template <template <typename, typename> typename Format, typename Coding>
constexpr const Matmul* kFullBytes =
    &kMatmul<std::conditional_t<Isa::kWidePartials, Format<Isa, Coding>, ByShortsFormat<Isa, Coding>>>;

}  // namespace

const Matmul* matmul_for(const ggml_tensor& weights) {
    if (weights.ne[3] != 1 || weights.ne[0] % FloatBlock::kColumns != 0) return nullptr;
    switch (weights.type) {
        case GGML_TYPE_F32:
            return &kMatmul<FloatFormat<Isa, float>>;
        case GGML_TYPE_F16:
            return &kMatmul<FloatFormat<Isa, Half>>;
        case GGML_TYPE_BF16:
            return &kMatmul<FloatFormat<Isa, Bf16>>;
        case GGML_TYPE_Q8_0:
            return kFullBytes<ScaledFormat, Q8Coding<Isa>>;
        case GGML_TYPE_Q5_0:
            return kScaled<Q5Coding<Isa>>;
        case GGML_TYPE_Q5_1:
            return kScaled<Q5Coding<Isa, /*Minima=*/true>>;
        case GGML_TYPE_Q4_0:
            return kScaled<Q4Coding<Isa>>;
        case GGML_TYPE_Q4_1:
            return kScaled<Q4Coding<Isa, /*Minima=*/true>>;
        case GGML_TYPE_IQ4_NL:
            return kFullBytes<ScaledFormat, Iq4NlCoding<Isa>>;
        case GGML_TYPE_MXFP4:
            return kScaled<Mxfp4Coding<Isa>>;
        case GGML_TYPE_TQ2_0:
            return kScaled<TernaryCoding<Isa>>;
        case GGML_TYPE_Q6_K:
            return &kMatmul<GroupedFormat<Isa, Q6KCoding<Isa>>>;
        case GGML_TYPE_Q5_K:
            return &kMatmul<MinimumFormat<Isa, 5>>;
        case GGML_TYPE_Q4_K:
            return &kMatmul<MinimumFormat<Isa, 4>>;
        case GGML_TYPE_Q3_K:
            return &kMatmul<GroupedFormat<Isa, Q3KCoding<Isa>>>;
        case GGML_TYPE_IQ4_XS:
            return kFullBytes<GroupedFormat, Iq4XsCoding<Isa>>;
        default:
            return nullptr;
    }
}

}  // namespace reame::kernels

#endif
