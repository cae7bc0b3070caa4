#include "kernels/attention_plan.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace reame::kernels {
namespace {

constexpr std::uint16_t kHidden = 0xFC00;  // Minus infinity in half precision.

/// The cells that have a viewer, by position.
std::vector<std::int32_t> in_order(std::span<const std::uint32_t> viewers,
                                   std::span<const std::int32_t> positions) {
    std::vector<std::int32_t> cells;
    for (int cell = 0; cell < std::ssize(viewers); ++cell) {
        if (viewers[cell] != 0) cells.push_back(cell);
    }
    std::ranges::sort(cells, {}, [&](std::int32_t cell) { return std::pair(positions[cell], cell); });
    return cells;
}

/// A cell may not come before any tile that its viewers have already. Joining the last of those keeps
/// sequences that have parted in tiles of their own, though their positions alternate.
void place(std::vector<Tile>& tiles, std::int32_t cell, std::uint32_t viewers) {
    const auto last = std::ranges::find_if(
        tiles | std::views::reverse, [viewers](const Tile& tile) { return (tile.viewers & viewers) != 0; });
    Tile& tile = last != tiles.rend() && last->size < kTileCells ? *last : tiles.emplace_back();
    if (tile.size == 0) tile.cells.fill(cell);
    tile.cells[tile.size] = cell;
    tile.viewers |= viewers;
    for (; viewers != 0; viewers &= viewers - 1) {
        const int query = std::countr_zero(viewers);
        tile.visible[query] |= 1U << tile.size;
        if (tile.visible[query] == kWholeTile) tile.whole_viewers |= 1U << query;
    }
    ++tile.size;
}

}  // namespace

AttentionPlan::AttentionPlan(const AttentionNode& node, const CellPositions& source)
    : mask_(node.mask), cell_lists_(node.cell_lists), queries_(node.queries()), cells_(node.cells()) {
    std::vector<std::int32_t> positions(cells_);
    source.read(node.k, positions);

    std::vector<std::uint32_t> viewers(cells_);
    for (int first = 0; first < queries_; first += kBundleQueries) {
        Bundle& bundle = bundles_.emplace_back();
        bundle.first_query = first;
        bundle.queries = std::min(kBundleQueries, queries_ - first);
        for (int i = 0; i < bundle.queries; ++i) mark_cells(node, first + i, viewers);
        for (const std::int32_t cell : in_order(viewers, positions)) {
            place(bundle.tiles, cell, std::exchange(viewers[cell], 0));
        }
        most_tiles_ = std::max(most_tiles_, bundle.tiles.size());
    }
}

bool AttentionPlan::serves(const AttentionNode& node) const {
    return node.mask == mask_ && node.cell_lists == cell_lists_ && node.queries() == queries_ &&
           node.cells() == cells_;
}

void AttentionPlan::mark_cells(const AttentionNode& node, int query, std::span<std::uint32_t> viewers) {
    const std::uint16_t* mask = node.mask_of(query);
    const std::int32_t* cells = node.cells_of(query);
    const int columns = node.columns();
    for (int column = 0; column < columns; ++column) {
        const std::uint16_t bias = mask != nullptr ? mask[column] : 0;
        const std::int32_t cell = cells != nullptr ? cells[column] : column;
        if (bias == kHidden || cell < 0) continue;
        viewers[cell] |= 1U << (query % kBundleQueries);
        if (bias == 0) continue;
        bias_.resize(static_cast<std::size_t>(queries_) * cells_);
        bias_[(static_cast<std::size_t>(query) * cells_) + cell] = bias;
    }
}

}  // namespace reame::kernels
