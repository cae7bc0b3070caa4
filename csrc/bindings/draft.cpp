#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "draft/archive_source.h"
#include "draft/callback_source.h"
#include "draft/form_source.h"
#include "draft/lookup_source.h"
#include "draft/model_source.h"
#include "draft/prediction_source.h"
#include "draft/record_source.h"
#include "draft/sibling_source.h"
#include "draft/word_source.h"

namespace reame::bindings {
namespace {

// reame/drafts.pxd declares the same function type, under the same name.
using CompiledDraft = int (*)(const Token* tokens, int count, Token* draft, int room, void* data);
constexpr const char* kCapsuleName = "reame.drafts.draft_function";
constexpr int kDraftRoom = 32;

std::unique_ptr<CallbackSource> from_capsule(std::string name, const py::capsule& capsule) {
    auto* function = reinterpret_cast<CompiledDraft>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
    if (function == nullptr) throw py::error_already_set();
    void* data = PyCapsule_GetContext(capsule.ptr());
    return std::make_unique<CallbackSource>(std::move(name), [function, data](std::span<const Token> tokens) {
        Tokens draft(kDraftRoom);
        draft.resize(std::clamp(
            function(tokens.data(), static_cast<int>(tokens.size()), draft.data(), kDraftRoom, data), 0,
            kDraftRoom));
        return draft;
    });
}

/// The caller keeps `function` alive, so that the engine's thread never has to release it.
std::unique_ptr<CallbackSource> from_callable(std::string name, const py::function& function) {
    return std::make_unique<CallbackSource>(
        std::move(name), [handle = py::handle(function)](std::span<const Token> tokens) {
            const py::gil_scoped_acquire gil;
            return handle(py::array_t<Token>(std::ssize(tokens), tokens.data())).cast<Tokens>();
        });
}

}  // namespace

void bind_draft_source(py::module_& module) {
    py::class_<Guess>(module, "Guess")
        .def_readonly("token", &Guess::token)
        .def_readonly("support", &Guess::support)
        .def_readonly("share", &Guess::share);

    py::classh<DraftSource>(module, "DraftSource")
        .def(
            "guess",
            [](DraftSource& self, const Tokens& context, int drafted, Slot slot) {
                return self.guess({.tokens = context, .drafted = drafted, .slot = slot});
            },
            "context"_a, "drafted"_a = 0, "slot"_a = -1);
}

void bind_draft(py::module_& module) {
    py::classh<Spelling>(module, "Spelling")
        .def(
            py::init([](const Backend& backend) { return std::make_unique<Spelling>(backend.vocabulary()); }),
            "backend"_a);

    py::classh<LookupSource, DraftSource>(module, "LookupSource").def(py::init());
    py::classh<WordSource, DraftSource>(module, "WordSource")
        .def(py::init<std::shared_ptr<const Spelling>>(), "spelling"_a);
    py::classh<FormSource, DraftSource>(module, "FormSource")
        .def(py::init<std::shared_ptr<const Spelling>>(), "spelling"_a);
    py::classh<RecordSource, DraftSource>(module, "RecordSource")
        .def(py::init<std::shared_ptr<const Spelling>>(), "spelling"_a);
    py::classh<PredictionSource, DraftSource>(module, "PredictionSource")
        .def(py::init<Tokens, int>(), "prediction"_a, "prompt_length"_a);
    py::classh<SiblingSource, DraftSource>(module, "SiblingSource").def(py::init<int>(), "prompt_length"_a);

    py::classh<ArchiveSource, DraftSource>(module, "ArchiveSource")
        .def(py::init<std::size_t>(), "token_budget"_a)
        .def(
            "add",
            [](ArchiveSource& self, const Tokens& context, const Tokens& text) { self.add(context, text); },
            "context"_a, "text"_a, WithoutGil());

    py::classh<ModelSource, DraftSource>(module, "ModelSource")
        .def(py::init([](std::shared_ptr<Backend> backend, const Backend& target) {
                 return std::make_unique<ModelSource>(std::move(backend), target.vocabulary());
             }),
             "backend"_a, "target"_a)
        .def("forget", &ModelSource::forget);

    py::classh<CallbackSource, DraftSource>(module, "CallbackSource")
        .def(py::init(&from_capsule), "name"_a, "function"_a, py::keep_alive<1, 3>())
        .def(py::init(&from_callable), "name"_a, "function"_a, py::keep_alive<1, 3>());
}

}  // namespace reame::bindings
