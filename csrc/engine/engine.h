#pragma once

#include <thread>

#include "engine/pacer.h"
#include "engine/scheduler.h"
#include "engine/speculator.h"

namespace reame {

struct EngineOptions {
    int parallel = 1;
    bool has_store = false;  ///< Someone answers `Fetch` events and keeps `Saved` ones.
    Experience experience;
};

struct Load {
    int running = 0;
    int waiting = 0;
    int cells_used = 0;
    int cells_pinned = 0;
    std::int64_t preemptions = 0;
    int drafted = 0;  ///< The drafted tokens in the latest pass: what the controller decided.
};

/// The step loop. Commands go in and events come out; every request ends in one `Finished`.
/// Any thread may post and read the load. One thread takes the events.
class Engine {
public:
    Engine(std::shared_ptr<Backend> backend, const EngineOptions& options);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine() { stop(); }

    /// Throws `std::invalid_argument` for a request that could never run. False after `stop`.
    bool post(Command command);
    /// As `post`, for requests that are to start in the same step.
    bool post_together(const std::vector<Request>& requests);
    /// With `wait`, blocks for an event, and returns none only once the engine has stopped.
    [[nodiscard]] std::vector<Event> events(bool wait);
    [[nodiscard]] Load load() const;
    /// As of the latest request to finish.
    [[nodiscard]] Experience experience() const;

    /// Whether the caller is on the thread that `start` made, as a draft source is.
    [[nodiscard]] bool on_own_thread() const { return std::this_thread::get_id() == thread_.get_id(); }
    /// Steps on a thread of its own until `stop`.
    void start();
    /// Cancels what is left, saves its KV and ends the events.
    void stop();
    /// One step, for callers that have not called `start`. False when there was nothing to do.
    bool step();

private:
    using Ready = std::vector<Sequence*>;

    void check(const Request& request) const;
    bool receive();
    [[nodiscard]] Ready ready();
    [[nodiscard]] Batch assemble(const Ready& sequences, int prefill_tokens) const;
    void read(const Ready& sequences, const Batch& batch);
    void run(const Ready& sequences, const Batch& batch);
    void accept(const Ready& sequences, const Batch& batch);
    void score_prompt(Sequence& sequence, const Batch::Share& share, int begin);
    void next_branch(Sequence& sequence);
    bool emit();
    void fail(Sequence& sequence, const std::string& error);
    void fail_running(const std::string& error);

    std::shared_ptr<Backend> backend_;
    Mailbox<Command> commands_;
    Mailbox<Event> events_;
    Resident resident_;
    BlockExchange exchange_;
    Scheduler scheduler_;
    Speculator speculator_;
    Pacer pacer_;

    mutable std::mutex load_mutex_;
    Load load_;
    Experience experience_;
    std::once_flag stopped_;
    std::thread thread_;
};

}  // namespace reame
