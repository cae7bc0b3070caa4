#include "kernels/attention_plan.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <ranges>
#include <utility>

namespace reame::kernels {
namespace {

constexpr std::uint16_t kHidden = 0xFC00;  // Minus infinity in half precision.
constexpr std::int32_t kUnknown = -1;

/// What one query sees of a tile's positions.
struct View {
    std::array<std::int32_t, kTileSeats> cells{};
    Seats visible = 0;
};

bool has_room(const Tile& tile, const View& view) {
    if ((tile.filled & view.visible) == kAllSeats) return tile.cells == view.cells;
    for (Seats shared = tile.filled & view.visible; shared != 0; shared &= shared - 1) {
        const int seat = std::countr_zero(shared);
        if (tile.cells[seat] != view.cells[seat]) return false;
    }
    return true;
}

/// Moves a view to a tile that has no other cells in its seats. Sequences share tiles until they part.
void place(View& view, int query, std::vector<Tile>& tiles) {
    const auto found = std::ranges::find_if(tiles | std::views::reverse, [&](const Tile& tile) {
        return tile.viewers.back().query != query && has_room(tile, view);
    });
    Tile& tile = found != tiles.rend() ? *found : tiles.emplace_back();
    if (tile.filled == 0) tile.cells.fill(view.cells[std::countr_zero(view.visible)]);
    for (Seats added = view.visible & ~tile.filled; added != 0; added &= added - 1)
        tile.cells[std::countr_zero(added)] = view.cells[std::countr_zero(added)];
    tile.filled |= view.visible;
    tile.viewers.push_back({.query = query, .visible = std::exchange(view.visible, 0)});
}

/// Calls `body(cell, bias)` for the cells that a query sees.
template <typename Body>
void for_visible(const AttentionNode& node, int query, const Body& body) {
    const std::uint16_t* mask = node.mask_of(query);
    const std::int32_t* cells = node.cells_of(query);
    for (int column = 0, columns = node.columns(); column < columns; ++column) {
        const std::uint16_t bias = mask != nullptr ? mask[column] : 0;
        const std::int32_t cell = cells != nullptr ? cells[column] : column;
        if (bias != kHidden && cell >= 0) body(cell, bias);
    }
}

}  // namespace

AttentionPlan::AttentionPlan(const AttentionNode& node, const CellPositions& source, int bundle_queries)
    : mask_(node.mask),
      cell_lists_(node.cell_lists),
      queries_(node.queries()),
      positions_(node.cells(), kUnknown) {
    source.read(node.k, positions_);
    for (int first = 0; first < queries_; first += bundle_queries) {
        Bundle& bundle = bundles_.emplace_back();
        bundle.first_query = first;
        bundle.queries = std::min(bundle_queries, queries_ - first);
    }
}

void AttentionPlan::fill(const AttentionNode& node, std::size_t index) {
    Bundle& bundle = bundles_[index];
    const std::size_t stretches = (std::max(std::ranges::max(positions_), node.columns()) / kTileSeats) + 1;
    std::vector<View> views(stretches);
    std::vector<std::vector<Tile>> tiles(stretches);
    for (int query = 0; query < bundle.queries; ++query) {
        std::size_t seen = 0;  // Stands in for a position that is not known.
        for_visible(node, bundle.first_query + query, [&](std::int32_t cell, std::uint16_t bias) {
            const std::size_t position = positions_[cell] == kUnknown ? seen++ : positions_[cell];
            View& view = views[position / kTileSeats];
            const Seats seat = Seats{1} << (position % kTileSeats);
            // Only the patches of a picture share a position.
            if ((view.visible & seat) != 0) place(view, query, tiles[position / kTileSeats]);
            view.cells[position % kTileSeats] = cell;
            view.visible |= seat;
            if (bias == 0) return;
            bundle.bias.resize(bundle.queries * positions_.size());
            bundle.bias[(query * positions_.size()) + cell] = bias;
        });
        for (std::size_t i = 0; i < stretches; ++i) {
            if (views[i].visible != 0) place(views[i], query, tiles[i]);
        }
    }
    for (std::size_t i = 0; i < stretches; ++i)
        std::ranges::move(tiles[i], std::back_inserter(bundle.tiles[i % kHalves]));
}

bool AttentionPlan::serves(const AttentionNode& node) const {
    return node.mask == mask_ && node.cell_lists == cell_lists_ && node.queries() == queries_ &&
           node.cells() == std::ssize(positions_);
}

}  // namespace reame::kernels
