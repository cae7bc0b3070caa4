#include "prefix/byte_planes.h"

namespace reame {

void split_planes(std::span<const std::uint8_t> bytes, std::span<std::uint8_t> planes) {
    const std::size_t pairs = bytes.size() / 2;
    const std::size_t odd = bytes.size() - pairs;
    for (std::size_t i = 0; i < pairs; ++i) {
        planes[i] = bytes[2 * i];
        planes[odd + i] = bytes[(2 * i) + 1];
    }
    if (odd > pairs) planes[pairs] = bytes.back();
}

std::shared_ptr<const Bytes> join_planes(std::span<const std::uint8_t> planes) {
    Bytes joined(planes.size());
    const std::span bytes(joined);
    const std::size_t pairs = bytes.size() / 2;
    const std::size_t odd = bytes.size() - pairs;
    for (std::size_t i = 0; i < pairs; ++i) {
        bytes[2 * i] = planes[i];
        bytes[(2 * i) + 1] = planes[odd + i];
    }
    if (odd > pairs) bytes.back() = planes[pairs];
    return std::make_shared<const Bytes>(std::move(joined));
}

}  // namespace reame
