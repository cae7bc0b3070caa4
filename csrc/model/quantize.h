#pragma once

#include <string>
#include <vector>

namespace reame {

/// The names that `quantize` takes, such as "Q4_K_M".
[[nodiscard]] std::vector<std::string> quantizations();

/// Writes the F16, BF16 or F32 GGUF `source` again as `target`, in the named quantisation.
void quantize(const std::string& source, const std::string& target, const std::string& name, int threads);

}  // namespace reame
