#pragma once

#include <algorithm>

#include "bindings/bindings.h"
#include "engine/messages.h"

namespace reame::bindings {

/// Python's handle on a `Blob`. Passing it around copies no bytes.
struct SharedBlob {
    Blob bytes;
};

}  // namespace reame::bindings

/// A key is 32 `bytes` in Python.
template <>
struct pybind11::detail::type_caster<reame::Key> {
    PYBIND11_TYPE_CASTER(reame::Key, const_name("bytes"));

    bool load(handle source, bool /*convert*/) {
        if (!isinstance<bytes>(source)) return false;
        const auto text = source.cast<std::string_view>();
        if (text.size() != value.size()) return false;
        std::ranges::copy(text, value.begin());
        return true;
    }

    static handle cast(const reame::Key& key, return_value_policy /*policy*/, handle /*parent*/) {
        return bytes(reinterpret_cast<const char*>(key.data()), key.size()).release();
    }
};
