#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/api.h"
#include "kernels/attention_node.h"

namespace reame::kernels {

/// A tile has a seat for each of this many consecutive positions, from a multiple of it.
constexpr int kTileSeats = 64;

using Seats = std::uint64_t;  ///< A bit for each seat of a tile.
constexpr Seats kAllSeats = ~Seats{0};

struct Viewer {
    int query;  ///< Within the bundle.
    Seats visible;
};

/// Cells that are read together. A query finds all its cells of those positions in one tile, each in the
/// seat of its position, so its sums do not depend on who shares the tile.
struct Tile {
    std::array<std::int32_t, kTileSeats> cells{};  ///< An empty seat repeats a cell.
    Seats filled = 0;
    std::vector<Viewer> viewers;
};

/// Stretches of `kTileSeats` positions belong to two halves in turn. Each half is summed on its own, so two
/// threads can divide a context between them and get the bits that one would.
constexpr int kHalves = 2;

/// Consecutive queries, of any sequences, and the cells that they see.
struct Bundle {
    int first_query = 0;
    int queries = 0;
    std::array<std::vector<Tile>, kHalves> tiles;  ///< In order of position.
    /// The mask by query and cell, in half precision. Empty if it does nothing but hide cells.
    std::vector<std::uint16_t> bias;
};

/// Who sees which cells under one mask. It holds for every layer of a pass that has that mask.
class AttentionPlan {
public:
    /// The bundles have no tiles until they are filled.
    AttentionPlan(const AttentionNode& node, const CellPositions& source, int bundle_queries);

    /// Different threads may fill different bundles.
    void fill(const AttentionNode& node, std::size_t index);

    [[nodiscard]] bool serves(const AttentionNode& node) const;
    [[nodiscard]] std::span<const Bundle> bundles() const { return bundles_; }

private:
    const ggml_tensor* mask_;
    const ggml_tensor* cell_lists_;
    int queries_;
    std::vector<std::int32_t> positions_;
    std::vector<Bundle> bundles_;
};

}  // namespace reame::kernels
