#include "bindings/bindings.h"
#include "model/tokenizer.h"
#include "sampling/grammar.h"
#include "sampling/schema.h"

namespace reame::bindings {
namespace {

std::unique_ptr<Lexicon> create_lexicon(const std::shared_ptr<const Backend>& backend,
                                        const std::shared_ptr<const Tokenizer>& tokenizer) {
    const py::gil_scoped_release released;
    Lexicon::Encode encode;
    if (tokenizer) encode = [tokenizer](const std::string& text) { return tokenizer->encode(text, false); };
    return std::make_unique<Lexicon>(std::shared_ptr<const Vocabulary>(backend, &backend->vocabulary()),
                                     std::move(encode));
}

}  // namespace

void bind_constraints(py::module_& module) {
    py::classh<Lexicon>(module, "Lexicon")
        .def(py::init(&create_lexicon), "backend"_a, "tokenizer"_a)
        .def_static("of_bytes", &Lexicon::of_bytes);

    py::classh<SchemaCompiler>(module, "SchemaCompiler")
        .def(py::init([](std::shared_ptr<const Lexicon> lexicon, const std::string& library) {
                 const py::gil_scoped_release released;
                 return std::make_unique<SchemaCompiler>(std::move(lexicon), library);
             }),
             "lexicon"_a, "library"_a);

    py::classh<Schema>(module, "Schema")
        .def(py::init([](std::shared_ptr<const SchemaCompiler> compiler, const std::string& text) {
                 const py::gil_scoped_release released;
                 return std::make_unique<Schema>(std::move(compiler), text);
             }),
             "compiler"_a, "text"_a)
        .def("start", &Schema::start, WithoutGil());

    py::classh<Grammar>(module, "Grammar")
        .def(py::init([](std::shared_ptr<const Lexicon> lexicon, const std::string& text,
                         const Tokenizer* tokenizer) {
                 const py::gil_scoped_release released;
                 const Model* model = tokenizer != nullptr ? &tokenizer->model() : nullptr;
                 return std::make_unique<Grammar>(std::move(lexicon), parse_gbnf(text, model));
             }),
             "lexicon"_a, "text"_a, "tokenizer"_a)
        .def("start", &Grammar::start, WithoutGil());
}

}  // namespace reame::bindings
