#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/api.h"
#include "kernels/attention_node.h"

namespace reame::kernels {

constexpr int kTileCells = 16;
constexpr unsigned kWholeTile = (1U << kTileCells) - 1;
constexpr int kBundleQueries = 32;

/// Cells that are read together, for all the queries of a bundle that see any of them.
struct Tile {
    std::array<std::int32_t, kTileCells> cells{};  ///< Those beyond `size` repeat the first.
    int size = 0;
    std::uint32_t viewers = 0;                            ///< A bit for each query of the bundle.
    std::uint32_t whole_viewers = 0;                      ///< Those that see all `kTileCells`.
    std::array<std::uint16_t, kBundleQueries> visible{};  ///< For each query, a bit for each cell.
};

/// Consecutive queries, of any sequences, and the cells that they see. Going through the tiles in order,
/// each query meets its own cells in order of position.
struct Bundle {
    int first_query = 0;
    int queries = 0;
    std::vector<Tile> tiles;
};

/// Who sees which cells under one mask. It holds for every layer of a pass that has that mask.
class AttentionPlan {
public:
    AttentionPlan(const AttentionNode& node, const CellPositions& source);

    [[nodiscard]] bool serves(const AttentionNode& node) const;
    [[nodiscard]] std::span<const Bundle> bundles() const { return bundles_; }
    /// The most tiles that any bundle has.
    [[nodiscard]] std::size_t most_tiles() const { return most_tiles_; }
    /// A query's mask by cell, in half precision. Null if the mask does nothing but hide cells.
    [[nodiscard]] const std::uint16_t* bias(int query) const {
        return bias_.empty() ? nullptr : &bias_[static_cast<std::size_t>(query) * cells_];
    }

private:
    void mark_cells(const AttentionNode& node, int query, std::span<std::uint32_t> viewers);

    const ggml_tensor* mask_;
    const ggml_tensor* cell_lists_;
    int queries_;
    int cells_;
    std::vector<Bundle> bundles_;
    std::size_t most_tiles_ = 0;
    std::vector<std::uint16_t> bias_;
};

}  // namespace reame::kernels
