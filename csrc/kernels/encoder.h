#pragma once

#include "kernels/api.h"

namespace reame::kernels {

extern const EncoderOperations kEncoderOperations;

}  // namespace reame::kernels
