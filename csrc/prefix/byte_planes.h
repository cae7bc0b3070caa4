#pragma once

#include "model/backend.h"

namespace reame {

// KV is mostly 16-bit floats, whose high bytes are alike and whose low bytes are noise. Stored apart,
// the first compress and the second are passed over quickly.

/// Writes the bytes at even offsets, then those at odd offsets. Both spans have one size.
void split_planes(std::span<const std::uint8_t> bytes, std::span<std::uint8_t> planes);
/// Made here, since the bindings are optimised so little that they would fill and free it a byte at a time.
[[nodiscard]] std::shared_ptr<const Bytes> join_planes(std::span<const std::uint8_t> planes);

}  // namespace reame
