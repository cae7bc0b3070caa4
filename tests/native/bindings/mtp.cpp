#include <pybind11/numpy.h>

#include "bindings/testing.h"
#include "draft/source.h"
#include "mtp_probe.h"

namespace reame::bindings {
namespace {

DraftContext context_of(const Tokens& tokens, int drafted, Slot slot) {
    if (drafted < 0) throw std::invalid_argument("a draft cannot be shorter than nothing");
    return {.tokens = tokens, .drafted = drafted, .slot = slot};
}

/// A guess as (token, share, logits), or None.
py::object probe_guess(DraftSource& head, const Tokens& tokens, int drafted, Slot slot) {
    const auto guess = head.guess(context_of(tokens, drafted, slot));
    if (!guess) return py::none();
    return py::make_tuple(guess->token, guess->share,
                          py::array_t<float>(std::ssize(guess->logits), guess->logits.data()));
}

int probe_backlog(const DraftSource& head, const Tokens& tokens, int drafted, Slot slot) {
    return head.backlog(context_of(tokens, drafted, slot));
}

}  // namespace

void bind_mtp(py::module_& module) {
    module.def("probe_guess", &probe_guess, "head"_a, "tokens"_a, py::kw_only(), "drafted"_a, "slot"_a);
    module.def("probe_backlog", &probe_backlog, "head"_a, "tokens"_a, py::kw_only(), "drafted"_a, "slot"_a);
    module.def("probe_llama_cpp_drafts", &probe::llama_cpp_drafts, "model"_a, "drafter"_a, "tokens"_a,
               py::kw_only(), "prompt"_a, "length"_a, WithoutGil());
}

}  // namespace reame::bindings
