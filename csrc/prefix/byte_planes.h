#pragma once

#include "model/backend.h"

namespace reame {

// KV is mostly 16-bit floats, whose high bytes are alike and whose low bytes are noise. Stored apart,
// the first compress and the second are passed over quickly. Both spans have one size.

/// Writes the bytes at even offsets, then those at odd offsets.
void split_planes(std::span<const std::uint8_t> bytes, std::span<std::uint8_t> planes);
void join_planes(std::span<const std::uint8_t> planes, std::span<std::uint8_t> bytes);

}  // namespace reame
