#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>

#include "bindings/testing.h"
#include "instruction_count.h"
#include "kernel_probe.h"

namespace reame::bindings {
namespace {

#ifdef __clang__
constexpr auto kCompiler = "Clang " PYBIND11_TOSTRING(__clang_major__);
#else
constexpr auto kCompiler = "GCC " PYBIND11_TOSTRING(__GNUC__);
#endif

/// A type, a shape and the bytes.
using Packed = std::tuple<std::string, std::vector<std::int64_t>, py::bytes>;

probe::Array view(const Packed& packed) {
    const auto& [type, shape, bytes] = packed;
    return {.type = type, .shape = shape, .bytes = bytes_of(py::buffer(bytes).request())};
}

std::optional<probe::Array> view(const std::optional<Packed>& packed) {
    return packed ? std::optional(view(*packed)) : std::nullopt;
}

/// Binds both probes under a prefix. `answer` is what Python gets of a result.
void bind_probes(py::module_& module, const std::string& prefix, auto answer, bool counted = false) {
    module.def((prefix + "_matmul").c_str(),
               [answer, counted](const Packed& weights, const Packed& activations,
                                 const std::optional<Packed>& experts, probe::Kernels kernels, int threads,
                                 int runs) {
                   return answer(probe::multiply(
                       view(weights), view(activations), view(experts),
                       {.kernels = kernels, .threads = threads, .runs = runs, .counted = counted}));
               },
               "weights"_a, "activations"_a, py::kw_only(), "experts"_a = py::none(), "kernels"_a,
               "threads"_a, "runs"_a = 1);

    module.def((prefix + "_attention").c_str(),
               [answer, counted](const Packed& queries, const Packed& keys, const Packed& values,
                                 const std::optional<Packed>& mask, const std::optional<Packed>& cell_lists,
                                 const std::optional<Packed>& sinks,
                                 const std::vector<std::int32_t>& positions, float scale, float max_bias,
                                 float softcap, probe::Kernels kernels, int threads, int runs) {
                   return answer(probe::attend(
                       {.queries = view(queries),
                        .keys = view(keys),
                        .values = view(values),
                        .mask = view(mask),
                        .cell_lists = view(cell_lists),
                        .sinks = view(sinks),
                        .positions = positions,
                        .scale = scale,
                        .max_bias = max_bias,
                        .softcap = softcap},
                       {.kernels = kernels, .threads = threads, .runs = runs, .counted = counted}));
               },
               py::kw_only(), "queries"_a, "keys"_a, "values"_a, "mask"_a = py::none(),
               "cell_lists"_a = py::none(), "sinks"_a = py::none(), "positions"_a, "scale"_a,
               "max_bias"_a = 0, "softcap"_a = 0, "kernels"_a, "threads"_a, "runs"_a = 1);
}

}  // namespace

void bind_kernels(py::module_& module) {
    py::native_enum<probe::Kernels>(module, "Kernels", "enum.Enum")
        .value("OWN", probe::Kernels::kOwn)
        .value("STOCK", probe::Kernels::kStock)
        .value("REFERENCE", probe::Kernels::kReference)
        .finalize();

    bind_probes(module, "probe", [](const probe::Result& result) {
        return py::array_t<float>(std::ssize(result.values), result.values.data());
    });
    bind_probes(module, "time", [](const probe::Result& result) { return result.seconds; });
    bind_probes(
        module, "count", [](const probe::Result& result) { return result.instructions; }, /*counted=*/true);

    module.def(
        "count_instructions",
        [](const py::function& work) { return probe::count_instructions([&] { work(); }); }, "work"_a);
    module.attr("COMPILER") = kCompiler;
}

}  // namespace reame::bindings
