#include "bindings/bindings.h"
#include "model/tokenizer.h"
#include "sampling/deferred.h"
#include "sampling/grammar.h"
#include "sampling/preceded.h"
#include "sampling/schema.h"

namespace reame::bindings {
namespace {

std::unique_ptr<Lexicon> create_lexicon(const std::shared_ptr<const Backend>& backend,
                                        const Nullable<const Tokenizer>& tokenizer) {
    const py::gil_scoped_release released;
    Lexicon::Encode encode;
    if (tokenizer) encode = [own = *tokenizer](const std::string& text) { return own->encode(text, false); };
    return std::make_unique<Lexicon>(std::shared_ptr<const Vocabulary>(backend, &backend->vocabulary()),
                                     std::move(encode));
}

Nullable<Constraint> start_after(const Grammar& grammar, std::string_view lead) {
    std::shared_ptr<Constraint> constraint = grammar.start_after(lead);
    if (!constraint) return std::nullopt;
    return constraint;
}

using Cues = std::vector<std::string>;

std::unique_ptr<Constraint> start_on_cue(std::shared_ptr<const Lexicon> lexicon, const Cues& cues,
                                         const std::shared_ptr<const Grammar>& grammar) {
    return std::make_unique<Deferred>(
        std::move(lexicon), cues, Deferred::Cue::kOptional,
        [grammar](std::string_view lead) { return grammar->start_after(lead); });
}

std::unique_ptr<Constraint> start_after_cue(std::shared_ptr<const Lexicon> lexicon, const Cues& cues,
                                            const Tokens& bridge, std::shared_ptr<Constraint> constraint) {
    if (!bridge.empty()) constraint = std::make_shared<Preceded>(bridge, std::move(constraint));
    return std::make_unique<Deferred>(std::move(lexicon), cues, Deferred::Cue::kRequired,
                                      [constraint](std::string_view) { return constraint; });
}

}  // namespace

void bind_constraints(py::module_& module) {
    py::classh<Lexicon>(module, "Lexicon")
        .def(py::init(&create_lexicon), "backend"_a, "tokenizer"_a)
        .def("showing", &Lexicon::showing, "markers"_a, WithoutGil())
        .def_static("of_bytes", &Lexicon::of_bytes);

    py::classh<SchemaCompiler>(module, "SchemaCompiler")
        .def(py::init([](std::shared_ptr<const Lexicon> lexicon, const std::string& library) {
                 const py::gil_scoped_release released;
                 return std::make_unique<SchemaCompiler>(std::move(lexicon), library);
             }),
             "lexicon"_a, "library"_a);

    py::classh<Schema>(module, "Schema")
        .def(py::init([](std::shared_ptr<const SchemaCompiler> compiler, const std::string& text,
                         const std::string& kind) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Schema>(std::move(compiler), text, kind);
             }),
             "compiler"_a, "text"_a, "kind"_a = "json_schema")
        .def("start", &Schema::start, WithoutGil());

    py::classh<Grammar>(module, "Grammar")
        .def(py::init([](std::shared_ptr<const Lexicon> lexicon, const std::string& text,
                         const Nullable<const Tokenizer>& tokenizer) {
                 const py::gil_scoped_release released;
                 const Model* model = tokenizer ? &(*tokenizer)->model() : nullptr;
                 return std::make_unique<Grammar>(std::move(lexicon), parse_gbnf(text, model));
             }),
             "lexicon"_a, "text"_a, "tokenizer"_a)
        .def("start", &Grammar::start, WithoutGil())
        .def("start_after", &start_after, "lead"_a, WithoutGil());

    module.def("start_on_cue", &start_on_cue, "lexicon"_a, "cues"_a, "grammar"_a);
    module.def("start_after_cue", &start_after_cue, "lexicon"_a, "cues"_a, "bridge"_a, "constraint"_a);
}

}  // namespace reame::bindings
