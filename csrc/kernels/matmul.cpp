#include "kernels/matmul.h"

#include "kernels/isa.h"

#ifdef REAME_HAS_KERNELS

#include "kernels/floats.h"
#include "kernels/format_kernels.h"
#include "kernels/q4_q5_k.h"
#include "kernels/q6_k.h"
#include "kernels/q8_by_shorts.h"
#include "kernels/scaled.h"

namespace reame::kernels {
namespace {

using Q8Format =
    std::conditional_t<Isa::kWidePartials, ScaledFormat<Isa, Q8Coding<Isa>>, Q8ByShortsFormat<Isa>>;

}  // namespace

const Matmul* matmul_for(const ggml_tensor& weights) {
    if (weights.ne[3] != 1 || weights.ne[0] % FloatBlock::kColumns != 0) return nullptr;
    switch (weights.type) {
        case GGML_TYPE_F32:
            return &kMatmul<FloatFormat<Isa, float>>;
        case GGML_TYPE_F16:
            return &kMatmul<FloatFormat<Isa, Half>>;
        case GGML_TYPE_Q8_0:
            return &kMatmul<Q8Format>;
        case GGML_TYPE_Q5_0:
            return &kMatmul<ScaledFormat<Isa, Q5Coding>>;
        case GGML_TYPE_Q4_0:
            return &kMatmul<ScaledFormat<Isa, Q4Coding>>;
        case GGML_TYPE_TQ2_0:
            return &kMatmul<ScaledFormat<Isa, TernaryCoding>>;
        case GGML_TYPE_Q6_K:
            return &kMatmul<Q6KFormat<Isa>>;
        case GGML_TYPE_Q5_K:
            return &kMatmul<MinimumFormat<Isa, 5>>;
        case GGML_TYPE_Q4_K:
            return &kMatmul<MinimumFormat<Isa, 4>>;
        default:
            return nullptr;
    }
}

}  // namespace reame::kernels

#endif
