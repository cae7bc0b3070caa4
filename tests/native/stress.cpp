// Drives the engine from several threads with seeded requests, for the sanitizers to watch.
// Every request that is not cancelled must give the tokens or states that it gives alone, on an empty engine.

#include <algorithm>
#include <atomic>
#include <iostream>
#include <random>

#include "draft/archive_source.h"
#include "draft/form_source.h"
#include "draft/lookup_source.h"
#include "draft/record_source.h"
#include "draft/sibling_source.h"
#include "draft/word_source.h"
#include "engine/engine.h"
#include "sampling/deferred.h"
#include "sampling/grammar.h"
#include "scripted_backend.h"

namespace reame {
namespace {

constexpr int kClients = 4;
constexpr int kRequests = 400;
constexpr std::string_view kAlphabet = "abc12 .,:\n\"{}-";

Vocabulary vocabulary() {
    Vocabulary made;
    for (const char each : kAlphabet) made.entries.push_back({.piece = {each}});
    made.entries.push_back({.piece = "<mark>", .control = true});
    return made;
}

std::shared_ptr<Backend> backend(bool rewinds) {
    const Limits limits{200, 200, 16, 128, 48, 8, rewinds, 4, 8};
    return std::make_shared<ScriptedBackend>(Script{vocabulary(), limits, {}, 3});
}

/// After a colon, a run of digits: root ::= ":" digits; digits ::= [0-9] digits
std::shared_ptr<Constraint> digits_after_colon() {
    using Kind = GrammarRules::Kind;
    const GrammarRules::Symbol rest{Kind::kRule, false, 1, {}};
    const GrammarRules rules{{{Kind::kCharacter, false, 0, {{':', ':'}}},
                              rest,
                              {},
                              {Kind::kCharacter, false, 0, {{'0', '9'}}},
                              rest,
                              {}},
                             {{"root", {0}}, {"digits", {3}}}};
    const auto lexicon = std::make_shared<Lexicon>(std::make_shared<Vocabulary>(vocabulary()), nullptr);
    return std::make_shared<Deferred>(
        lexicon, std::vector<std::string>{":"}, Deferred::Cue::kOptional,
        [grammar = Grammar(lexicon, rules)](std::string_view lead) { return grammar.start_after(lead); });
}

Request plain_request(RequestId id) {
    std::mt19937 random(id);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Request request;
    request.id = id;
    request.prompt.assign(below(40), below(2));
    for (int left = 1 + below(30); left > 0; --left) request.prompt.push_back(below(vocabulary().size()));
    if (id % 3 == 1) {
        const int length = static_cast<int>(request.prompt.size());
        const int prefix = below(length);
        request.reading = Reading{prefix, {1 + below(4)}, {1 + below(2), 3}, {prefix, length}};
        request.group = below(3);
        return request;
    }
    request.max_tokens = below(60);
    request.sampling.temperature = static_cast<float>(below(3));
    request.sampling.top_k = below(5);
    request.sampling.top_p = below(2) == 0 ? 1.0F : 0.8F;
    request.sampling.frequency_penalty = static_cast<float>(below(2));
    request.sampling.seed = id;
    request.stops = {"abc", "1.2"};
    if (below(5) == 0) request.constraint = digits_after_colon();
    if (below(4) == 0) request.scoring = Scoring{below(4)};
    request.scored_from = below(2) == 0 ? 1 : static_cast<int>(request.prompt.size());
    return request;
}

bool same(const Finished& a, const Finished& b) {
    return a.tokens == b.tokens && a.states.tokens == b.states.tokens && a.states.mean == b.states.mean &&
           a.states.last == b.states.last;
}

Finished alone(RequestId id, bool rewinds) {
    Engine engine(backend(rewinds), {});
    engine.post(plain_request(id));
    while (engine.step()) {
    }
    return std::get<Finished>(engine.events(false).back());
}

void send_requests(Engine& engine, std::atomic<int>& next, const std::atomic<int>& finished,
                   const DraftSources& sources) {
    for (int id = next++; id <= kRequests; id = next++) {
        while (id > finished + 12) std::this_thread::yield();
        Request request = plain_request(id);
        if (id % 7 != 0) request.root = Key{static_cast<std::uint8_t>(id % 2)};
        request.tenant = std::to_string(id / 3 % 3);
        request.tier = static_cast<Tier>(id % 4);
        request.stream = id % 2 == 0;
        request.sources = sources;
        request.sources.push_back(std::make_shared<SiblingSource>(request.prompt.size()));
        engine.post(std::move(request));
        if (id % 5 == 0) engine.post(Cancel{static_cast<RequestId>(id), id % 3});
        if (id % 97 == 0) engine.post(Clear{});
        static_cast<void>(engine.load());
        static_cast<void>(engine.experience());
    }
}

/// Answers a fetch with the whole blocks that were saved of its prompt.
Supply supply(const Fetch& fetch, const std::vector<Saved>& saved, bool rewinds) {
    Supply found;
    found.id = fetch.id;
    Key parent{static_cast<std::uint8_t>(fetch.id % 2)};
    for (int begin = 0; rewinds && begin + 8 <= std::ssize(fetch.tokens); begin += 8) {
        const auto tokens = std::span(fetch.tokens).subspan(begin, 8);
        const auto block = std::ranges::find_if(saved, [&](const Saved& each) {
            return each.parent == parent && std::ranges::equal(each.tokens, tokens);
        });
        if (block == saved.end()) break;
        if (begin + 8 > fetch.resident) found.blocks.push_back({{begin, begin + 8}, block->data});
        found.stored = found.common = begin + 8;
        parent = chain_hash(parent, tokens);
    }
    return found;
}

/// Returns the number of faults.
int stress(bool rewinds) {
    const auto spelling = std::make_shared<Spelling>(vocabulary());
    const auto archive = std::make_shared<ArchiveSource>(2000);
    const DraftSources sources{archive, std::make_shared<LookupSource>(),
                               std::make_shared<FormSource>(spelling), std::make_shared<WordSource>(spelling),
                               std::make_shared<RecordSource>(spelling)};
    Engine engine(backend(rewinds), {.parallel = 4, .has_store = true, .experience = {}});
    engine.start();
    std::atomic<int> next = 1;
    std::atomic<int> finished = 0;
    std::vector<std::thread> clients;
    clients.reserve(kClients);
    for (int client = 0; client < kClients; ++client) {
        clients.emplace_back([&] { send_requests(engine, next, finished, sources); });
    }

    int faults = 0;
    std::vector<Saved> saved;
    while (finished < kRequests) {
        for (Event& event : engine.events(true)) {
            if (const auto* fetch = std::get_if<Fetch>(&event)) engine.post(supply(*fetch, saved, rewinds));
            if (auto* block = std::get_if<Saved>(&event)) saved.push_back(std::move(*block));
            if (const auto* end = std::get_if<Finished>(&event)) {
                archive->add({}, end->tokens);
                ++finished;
                if (end->reason == FinishReason::kCancelled) continue;
                if (end->reason == FinishReason::kError || !same(*end, alone(end->id, rewinds))) {
                    std::cerr << "Request " << end->id << " went wrong. " << end->error << '\n';
                    ++faults;
                }
            }
        }
    }
    for (std::thread& client : clients) client.join();
    return faults + (engine.load().cells_pinned == 0 ? 0 : 1);
}

}  // namespace
}  // namespace reame

int main() try {
    return reame::stress(true) + reame::stress(false) == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
