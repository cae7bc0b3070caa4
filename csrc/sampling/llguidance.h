#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

// The part of llguidance's C API that we call. Its wheel exports the functions but ships no header, so
// these declarations hold for the version that pyproject.toml pins.

namespace reame::llguidance {

struct Tokenizer;
struct Matcher;

/// `LlgTokenizerInitV2`, without the last fields, which the library takes as zero.
struct TokenizerInit {
    std::size_t struct_size = sizeof(TokenizerInit);
    std::uint32_t vocabulary_size = 0;
    std::uint32_t end_token = 0;
    const std::uint32_t* token_sizes = nullptr;
    const char* token_bytes = nullptr;
    const char* tokenizer_json = nullptr;
    bool tokenize_needs_utf8 = false;
    std::size_t (*tokenize)(const void* user, const char* text, std::size_t size, std::int32_t* tokens,
                            std::size_t room) = nullptr;
    bool tokenize_greedily = false;
    const void* user = nullptr;
};

/// `LlgConstraintInit`. The library fills it in.
struct MatcherInit {
    const Tokenizer* tokenizer = nullptr;
    std::uint32_t log_buffer_level = 0;
    std::uint32_t log_stderr_level = 0;
    std::array<std::uint64_t, 32> limits{};  ///< With room to spare.
};

/// Each member is the function `llg_<member>`. Those that return an integer return -1 on failure.
struct Api {
    /// Loads the library, for good.
    explicit Api(const std::string& path);

    Tokenizer* (*new_tokenizer_v2)(const TokenizerInit*, char* error, std::size_t room) = nullptr;
    void (*free_tokenizer)(Tokenizer*) = nullptr;
    void (*constraint_init_set_defaults)(MatcherInit*, const Tokenizer*) = nullptr;
    Matcher* (*new_matcher)(const MatcherInit*, const char* kind, const char* text) = nullptr;
    Matcher* (*clone_matcher)(const Matcher*) = nullptr;
    void (*free_matcher)(Matcher*) = nullptr;
    const char* (*matcher_get_error)(Matcher*) = nullptr;
    std::int32_t (*matcher_compute_mask)(Matcher*) = nullptr;
    const std::uint32_t* (*matcher_get_mask)(Matcher*) = nullptr;
    std::int32_t (*matcher_validate_tokens)(Matcher*, const std::int32_t*, std::size_t count) = nullptr;
    std::int32_t (*matcher_consume_token)(Matcher*, std::uint32_t) = nullptr;
    std::int32_t (*matcher_rollback)(Matcher*, std::size_t count) = nullptr;
    std::int32_t (*matcher_compute_ff_tokens)(Matcher*, std::int32_t*, std::size_t room) = nullptr;
    bool (*matcher_is_accepting)(Matcher*) = nullptr;
    bool (*matcher_is_stopped)(const Matcher*) = nullptr;
};

}  // namespace reame::llguidance
