#pragma once

// Names the instruction set that this backend is compiled for, if the kernels cover it.

#if defined(__AVX512BW__) && defined(__AVX512VNNI__) && defined(__FMA__) && defined(__F16C__)
#include "kernels/avx512_vnni.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "avx512"
namespace reame::kernels {
using Isa = Avx512Vnni;
}
#elif defined(__AVX512BW__) && defined(__FMA__) && defined(__F16C__)
#include "kernels/avx512.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "avx512bw"
namespace reame::kernels {
using Isa = Avx512;
}
#elif defined(__AVXVNNI__) && defined(__FMA__) && defined(__F16C__)
#include "kernels/avx2_vnni.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "avxvnni"
namespace reame::kernels {
using Isa = Avx2Vnni;
}
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include "kernels/avx2.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "avx2"
namespace reame::kernels {
using Isa = Avx2;
}
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#include "kernels/neon_i8mm.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "i8mm"
namespace reame::kernels {
using Isa = NeonI8mm;
}
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#include "kernels/neon.h"
#define REAME_HAS_KERNELS
#define REAME_ISA_NAME "neon"
namespace reame::kernels {
using Isa = Neon;
}
#endif
