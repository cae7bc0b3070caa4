#include "engine/engine.h"

#include <algorithm>
#include <stdexcept>

namespace reame {
namespace {

// Past this width a pass costs the same for each token, and a longer draft only has more to lose.
constexpr int kLongestDraft = 31;

template <typename... Handlers>
struct Overloaded : Handlers... {
    using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace

Engine::Engine(std::shared_ptr<Backend> backend, const EngineOptions& options)
    : backend_(std::move(backend)),
      resident_(*backend_),
      exchange_(*backend_, resident_, events_, options.has_store),
      scheduler_(backend_->limits(), options.parallel, resident_, exchange_),
      drafter_(backend_->vocabulary()),
      controller_(backend_->limits().batch_logits) {}

bool Engine::step() {
    try {
        const bool received = receive();
        scheduler_.admit();
        const Ready sequences = ready();
        const bool urgent = std::ranges::any_of(
            sequences, [](const Sequence* s) { return s->request.idle || s->tally.generated > 0; });
        const int prefill_tokens = pacer_.prefill_tokens(urgent);

        draft(sequences, prefill_tokens);
        const Batch batch = assemble(sequences, prefill_tokens);
        run(batch);
        for (const auto& share : batch.shares) accept(*sequences[share.demand], batch, share);
        const bool retired = emit();
        return received || retired || !sequences.empty();
    } catch (const std::exception& error) {
        fail_running(error.what());
        return true;
    }
}

bool Engine::receive() {
    std::vector<Command> commands = commands_.take();
    for (Command& command : commands) {
        std::visit(Overloaded{[&](Request& request) { scheduler_.add(std::move(request)); },
                              [&](Cancel& cancel) { scheduler_.cancel(cancel.id); },
                              [&](Supply& supply) { scheduler_.supply(supply); },
                              [&](Clear&) { resident_.clear(); }},
                   command);
    }
    if (!commands.empty()) emit();  // What was cancelled frees its slot before the next admission.
    return !commands.empty();
}

/// The sequences that have something to compute. A prompt that was wanted only in memory ends here.
Engine::Ready Engine::ready() {
    Ready sequences;
    for (Sequence& sequence : scheduler_.running()) {
        if (sequence.parked) continue;
        if (resident_.length(sequence.slot) == sequence.length()) {
            sequence.finish = FinishReason::kLength;
        } else {
            sequences.push_back(&sequence);
        }
    }
    return sequences;
}

void Engine::draft(const Ready& sequences, int prefill_tokens) {
    const Limits& limits = backend_->limits();
    if (!limits.rewinds) return;  // A rejected draft could not be taken back.
    std::vector<Draft*> drafts;
    for (Sequence* sequence : sequences) {
        sequence->draft = {};
        if (sequence->length() - resident_.length(sequence->slot) > prefill_tokens) continue;
        const int longest = std::min(kLongestDraft, sequence->tokens_left() - 1);
        sequence->draft = drafter_.draft(sequence->request.sources, sequence->tokens, longest);
        drafts.push_back(&sequence->draft);
    }
    const int free_logits = limits.batch_logits - static_cast<int>(sequences.size());
    controller_.trim(drafts, std::min(scheduler_.spare_cells(), free_logits));
}

Batch Engine::assemble(const Ready& sequences, int prefill_tokens) const {
    const Limits& limits = backend_->limits();
    std::vector<Demand> demands;
    int room = limits.batch_tokens;
    for (const Sequence* sequence : sequences) {
        const int computed = resident_.length(sequence->slot);
        const auto checkpoint = sequence->checkpoints.upper_bound(computed);
        const bool pauses = !limits.rewinds && checkpoint != sequence->checkpoints.end();
        demands.push_back({.slot = sequence->slot,
                           .root = sequence->request.root,
                           .tokens = sequence->tokens,
                           .computed = computed,
                           .stop = pauses ? std::min(*checkpoint, sequence->length()) : sequence->length(),
                           .generates = sequence->tokens_left() > 0,
                           .draft = sequence->draft.tokens});
        room -= static_cast<int>(sequence->draft.tokens.size()) + (demands.back().pending() == 1 ? 1 : 0);
    }
    return assemble_batch(demands, std::min(prefill_tokens, room));
}

void Engine::run(const Batch& batch) {
    const int width = static_cast<int>(batch.entries.size());
    if (width == 0) return;
    if (!resident_.make_room(width)) throw std::logic_error("a batch was assembled without room for it");

    const auto start = Clock::now();
    backend_->run(batch.entries);
    const double seconds = seconds_since(start);
    pacer_.observe(width, seconds);
    if (std::ranges::all_of(batch.entries, &BatchEntry::wants_logits)) controller_.observe(width, seconds);
}

void Engine::accept(Sequence& sequence, const Batch& batch, const Batch::Share& share) {
    const int begin = resident_.length(sequence.slot);
    for (const BatchEntry& entry :
         std::span(batch.entries).subspan(share.first_entry, share.tokens + share.drafted)) {
        resident_.append(sequence.slot, {&entry.token, 1});
    }
    const int end = begin + share.tokens;
    if (begin < std::ssize(sequence.request.prompt) || share.tokens > 1)
        sequence.tally.computed += share.tokens;

    if (!backend_->limits().rewinds && sequence.checkpoints.contains(end)) {
        resident_.checkpoint(sequence.slot);
        exchange_.save_to_end(sequence);
    }
    if (share.samples) verify(sequence, share);
    sequence.reached = std::max(sequence.reached, resident_.length(sequence.slot));
}

/// Draws from each row of logits in turn, for as long as the draws are what was drafted.
void Engine::verify(Sequence& sequence, const Batch::Share& share) {
    const int length = sequence.length();
    int accepted = 0;
    for (int entry = share.first_entry + share.tokens - 1; !sequence.finish; ++entry) {
        const Token token = sequence.sampler.draw(backend_->logits(entry), sequence.tokens);
        drafter_.learn(sequence.request.sources, sequence.tokens, token);
        sequence.append(token, backend_->vocabulary());
        if (accepted == share.drafted || token != sequence.draft.tokens[accepted]) break;
        ++accepted;
    }
    resident_.truncate(sequence.slot, length + accepted);
    sequence.tally.drafted += share.drafted;
    sequence.tally.accepted += accepted;
}

/// True when a request has finished.
bool Engine::emit() {
    for (Sequence& sequence : scheduler_.running()) {
        if (sequence.request.stream && !sequence.finish) {
            if (std::string bytes = sequence.text.take_settled(); !bytes.empty()) {
                events_.push(Text{sequence.request.id, std::move(bytes)});
            }
        }
        exchange_.save_whole_blocks(sequence);
    }
    std::vector<Finished> finished = scheduler_.retire();
    {
        const std::scoped_lock lock(load_mutex_);
        load_ = {.running = static_cast<int>(scheduler_.running().size()),
                 .waiting = static_cast<int>(scheduler_.waiting().size()),
                 .cells_used = resident_.used_cells(),
                 .cells_pinned = backend_->limits().cells - resident_.unpinned_cells(),
                 .preemptions = scheduler_.preemptions()};
    }
    for (Finished& event : finished) events_.push(std::move(event));
    return !finished.empty();
}

/// After a failed step nobody knows what the running slots hold. Waiting requests are unharmed.
void Engine::fail_running(const std::string& error) {
    for (Sequence& sequence : scheduler_.running()) {
        resident_.truncate(sequence.slot, 0);
        sequence.finish = FinishReason::kError;
        sequence.error = error;
    }
    emit();
}

bool Engine::post(Command command) {
    if (const auto* request = std::get_if<Request>(&command)) check(*request);
    return commands_.push(std::move(command));
}

void Engine::check(const Request& request) const {
    const auto known = [&](Token token) { return backend_->vocabulary().contains(token); };
    if (!std::ranges::all_of(request.prompt, known) ||
        !std::ranges::all_of(request.sampling.logit_bias,
                             [&](const auto& bias) { return known(bias.first); })) {
        throw std::invalid_argument("a token is not in the model's vocabulary");
    }
    if (request.prompt.empty() || request.max_tokens < 0 ||
        std::ssize(request.prompt) + request.max_tokens > backend_->limits().sequence_tokens) {
        throw std::invalid_argument("a request is empty, or longer than the context");
    }
}

std::vector<Event> Engine::events(bool wait) {
    if (wait) events_.wait();
    return events_.take();
}

Load Engine::load() const {
    const std::scoped_lock lock(load_mutex_);
    return load_;
}

void Engine::start() {
    thread_ = std::thread([this] {
        while (!commands_.closed()) {
            if (!step()) commands_.wait();
        }
    });
}

void Engine::stop() {
    std::call_once(stopped_, [this] {
        commands_.close();
        if (thread_.joinable()) thread_.join();
        try {
            receive();
            scheduler_.cancel_all();
            emit();
        } catch (const std::exception& error) {
            scheduler_.cancel_all();
            fail_running(error.what());
        }
        events_.close();
    });
}

}  // namespace reame
