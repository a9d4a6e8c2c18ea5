#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "core/terminal.hpp"
#include "report/html/padded_rows.hpp"
#include "report/html/sections.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

constexpr Size2 kMostCells{64, 128};
constexpr size_t kWrongShardsNamed = 8;

// In pixels.
constexpr Size2 kMapRoom{320, 640};
constexpr Size2 kLeastMap{96, 192};
constexpr int64_t kLargestCell = 48;
constexpr double kClosestBorders = 4;
constexpr double kMapLeft = 56;
constexpr double kMapTop = 22;

bool runs_fit(std::span<const ElementRun> runs, int64_t elements) {
  int64_t end = 0;
  for (const ElementRun& run : runs) {
    if (run.first < end || run.count < 1 || run.count > elements - run.first) return false;
    end = run.first + run.count;
  }
  return !runs.empty();
}

std::string index_range(std::string_view noun, int64_t first, int64_t count) {
  if (count == 1) return fmt::format("{} {}", noun, first);
  return fmt::format("{}s {} to {}", noun, first, first + count - 1);
}

/// One direction of the picture.
struct MapAxis {
  /// In stored elements.
  int64_t extent;
  /// Elements to a cell: a power of two, so that no cell straddles a tile's border.
  int64_t step;
  double origin;
  double cell_pixels = 0;

  MapAxis(int64_t elements, int64_t most_cells, double first_pixel)
      : extent(elements),
        step(static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(elements, most_cells)))),
        origin(first_pixel) {}

  int64_t cells() const { return ceil_div(extent, step); }
  double length(int64_t elements) const {
    return static_cast<double>(elements) * cell_pixels / static_cast<double>(step);
  }
  double at(int64_t element) const { return origin + length(std::min(element, extent)); }
  double end() const { return at(extent); }
  bool can_show(int64_t period) const { return length(period) >= kClosestBorders; }

  /// A distance between labels that falls on the borders and leaves each `pixels` of room.
  int64_t label_period(int64_t border, double pixels) const {
    int64_t period = border < extent ? border : 1;
    while (length(period) < pixels) period *= 2;
    return period;
  }
};

class WrongMap {
 public:
  WrongMap(const TensorSpec& spec, std::span<const ElementRun> runs)
      : spec_(spec),
        runs_(runs),
        padded_(spec),
        down_(spec.sizes().physical_shape.height, kMostCells.height, kMapTop),
        across_(spec.sizes().physical_shape.width, kMostCells.width, kMapLeft) {
    const int64_t side =
        std::min({kLargestCell, kMapRoom.height / down_.cells(), kMapRoom.width / across_.cells()});
    down_.cell_pixels = std::clamp(kLeastMap.height / down_.cells(), side, kLargestCell);
    across_.cell_pixels = std::clamp(kLeastMap.width / across_.cells(), side, kLargestCell);
  }

  Html figure(const std::string& name) const {
    Html shapes = box("padding", {0, down_.extent, 0, across_.extent}, {});
    for (int64_t row = 0; row < down_.extent; row += down_.step) shapes += cells_of_row(row);
    if (down_.step * across_.step == 1 && std::min(down_.cell_pixels, across_.cell_pixels) >= 8)
      shapes += borders("element-border", {1, 1});
    if (type().tiled()) shapes += borders("tile-border", type().tile);
    if (sharded()) shapes += borders("shard-border", type().memory.shard_shape) + shard_labels();
    shapes += axis_labels();
    return Html(
        "<figure class='wrong-map'><figcaption><b>{}</b> {}</figcaption>\n{}<p>{}</p>"
        "<p class='aside'>{}</p></figure>\n",
        name, to_text(type()),
        svg(across_.end() + 40, down_.end() + 8, "The wrong elements of " + name, shapes), legend(),
        remarks());
  }

 private:
  const TensorType& type() const { return spec_.type(); }
  /// Whether each shard is a rectangle of the map.
  bool sharded() const { return type().memory.sharded() && !type().memory.is_nd(); }
  int64_t runs_end() const { return runs_.back().first + runs_.back().count; }
  bool is_cut_short() const {
    return runs_.size() >= kMostWrongRuns && runs_end() < spec_.rows() * spec_.cols();
  }

  /// The wrong elements in a rectangle of the logical matrix.
  int64_t wrong_in(const Rect& rect) const {
    const int64_t cols = spec_.cols();
    const auto inside_before = [&](int64_t position) {
      position = std::clamp(position, rect.row * cols, rect.row_end() * cols);
      return position / cols * rect.cols +
             std::clamp<int64_t>(position % cols - rect.col, 0, rect.cols);
    };
    auto run = std::ranges::partition_point(
        runs_, [&](const ElementRun& it) { return it.first + it.count <= rect.row * cols; });
    int64_t count = 0;
    for (; run != runs_.end() && run->first < rect.row_end() * cols; ++run)
      count += inside_before(run->first + run->count) - inside_before(run->first);
    return count;
  }

  std::string_view state_of(const Rect& stored) const {
    const Rect rect = padded_.logical(stored, spec_.cols());
    if (rect.area() == 0) return "padding";
    if (const int64_t wrong = wrong_in(rect); wrong > 0)
      return wrong == rect.area() ? "wrong" : "partly";
    const int64_t last = (rect.row_end() - 1) * spec_.cols() + rect.col_end() - 1;
    return is_cut_short() && last >= runs_end() ? "unknown" : "right";
  }

  Html box(std::string_view kind, const Rect& stored, const Html& title) const {
    const double x = across_.at(stored.col);
    const double y = down_.at(stored.row);
    // A last cell that holds few elements must not vanish.
    return Html("<rect class='{}' x='{:g}' y='{:g}' width='{:g}' height='{:g}'>{}</rect>\n", kind,
                x, y, std::max(across_.at(stored.col_end()) - x, 2.0),
                std::max(down_.at(stored.row_end()) - y, 2.0), title);
  }

  Html stretch_of_cells(std::string_view state, const Rect& stored) const {
    if (state == "padding") return {};
    if (state == "right" || state == "unknown") return box(state, stored, {});
    const Rect rect = padded_.logical(stored, spec_.cols());
    return box(state, stored,
               Html("<title>{}, {}: {} wrong</title>", index_range("row", rect.row, rect.rows),
                    index_range("column", rect.col, rect.cols), grouped(wrong_in(rect))));
  }

  /// Neighbours that are alike share a rectangle.
  Html cells_of_row(int64_t row) const {
    const int64_t rows = std::min(down_.step, down_.extent - row);
    const auto state_at = [&](int64_t col) { return state_of({row, rows, col, across_.step}); };
    Html shapes;
    for (int64_t begin = 0, end = 0; begin < across_.extent; begin = end) {
      const std::string_view state = state_at(begin);
      end += across_.step;
      while (end < across_.extent && state_at(end) == state) end += across_.step;
      shapes += stretch_of_cells(state, {row, rows, begin, end - begin});
    }
    return shapes;
  }

  Html borders(std::string_view kind, Size2 period) const {
    Html path("M{:g} {:g}H{:g}V{:g}H{:g}Z", kMapLeft, kMapTop, across_.end(), down_.end(),
              kMapLeft);
    if (down_.can_show(period.height)) {
      for (int64_t row = period.height; row < down_.extent; row += period.height)
        path += Html("M{:g} {:g}H{:g}", kMapLeft, down_.at(row), across_.end());
    }
    if (across_.can_show(period.width)) {
      for (int64_t col = period.width; col < across_.extent; col += period.width)
        path += Html("M{:g} {:g}V{:g}", across_.at(col), kMapTop, down_.end());
    }
    return Html("<path class='{}' d='{}'/>\n", kind, path);
  }

  bool hides_borders(Size2 period) const {
    return (period.height < down_.extent && !down_.can_show(period.height)) ||
           (period.width < across_.extent && !across_.can_show(period.width));
  }

  Html shard_labels() const {
    const std::vector<Core> cores = cores_in_shard_order(type().memory);
    const Size2 page = spec_.sizes().page_shape;
    Html labels;
    for (int64_t shard = 0; shard < std::ssize(spec_.banks()); ++shard) {
      const Rect pages = spec_.shard_pages(shard);
      if (across_.length(pages.cols * page.width) < 44 ||
          down_.length(pages.rows * page.height) < 18)
        continue;
      const Core core = cores[shard];
      labels += Html("<text class='over' x='{:g}' y='{:g}'>{}</text>\n",
                     across_.at(pages.col * page.width) + 4, down_.at(pages.row * page.height) + 13,
                     spec_.buffer_type() == BufferType::l1 ? fmt::format("{},{}", core.x, core.y)
                                                           : fmt::format("bank {}", core.x));
    }
    return labels;
  }

  Html axis_labels() const {
    const Size2 tile = type().tiled() ? type().tile : Size2{1, 1};
    const Size2 shard = sharded() ? type().memory.shard_shape : tile;
    const int64_t rows =
        down_.label_period(shard.height < down_.extent ? shard.height : tile.height, 16);
    const int64_t cols = across_.label_period(
        shard.width < across_.extent ? shard.width : tile.width, spec_.cols() > 9999 ? 72 : 36);
    Html labels;
    for (int64_t col = 0; col < spec_.cols(); col += cols)
      labels += Html("<text x='{:g}' y='{:g}'>{}</text>", across_.at(col), kMapTop - 6, col);
    for (int64_t row = 0; row < down_.extent; row += rows) {
      if (padded_.logical_above(row + 1) == padded_.logical_above(row)) continue;
      labels += Html("<text class='end' x='{:g}' y='{:g}'>{}</text>", kMapLeft - 6,
                     down_.at(row) + 10, padded_.logical_above(row));
    }
    return labels;
  }

  Html legend() const {
    Html keys = legend_entry("wrong", "wrong");
    if (down_.step * across_.step > 1) keys += legend_entry("partly", "partly wrong");
    keys += legend_entry("right", "right");
    if (is_cut_short()) keys += legend_entry("unknown", "not recorded");
    if (down_.extent * across_.extent > spec_.rows() * spec_.cols())
      keys += legend_entry("padding", "padding");
    if (type().tiled()) keys += legend_entry("tile-border", "tile");
    if (sharded()) keys += legend_entry("shard-border", "shard");
    return keys;
  }

  std::string wrong_shards() const {
    const std::vector<Core> cores = cores_in_shard_order(type().memory);
    std::vector<std::string> names;
    for (int64_t shard = 0; shard < std::ssize(spec_.banks()); ++shard) {
      if (wrong_in(spec_.shard_elements(shard)) > 0)
        names.push_back(to_text(spec_.buffer_type(), cores[shard]));
    }
    const size_t count = names.size();
    names.resize(std::min(count, kWrongShardsNamed));
    return fmt::format(", in {} of {}: {}{}", count, counted(std::ssize(spec_.banks()), "shard"),
                       fmt::join(names, ", "), count > names.size() ? ", ..." : "");
  }

  std::string remarks() const {
    const Rect all{0, spec_.rows(), 0, spec_.cols()};
    std::string text = fmt::format("{}{} of {} wrong{}.", is_cut_short() ? "At least " : "",
                                   grouped(wrong_in(all)), counted(all.area(), "element"),
                                   sharded() ? wrong_shards() : "");
    if (rank_of(spec_.shape()) > 2) text += " The leading dims are folded into the rows.";
    if (down_.step * across_.step > 1)
      text += fmt::format(" A cell is {} by {} elements.", down_.step, across_.step);
    if ((type().tiled() && hides_borders(type().tile)) ||
        (sharded() && hides_borders(type().memory.shard_shape)))
      text += " Borders that lie too close to draw are left out.";
    return text;
  }

  const TensorSpec& spec_;
  std::span<const ElementRun> runs_;
  PaddedRows padded_;
  MapAxis down_;
  MapAxis across_;
};

}  // namespace

Html wrong_map(const std::string& name, const TensorSpec& spec, std::span<const ElementRun> wrong) {
  if (!runs_fit(wrong, element_count(spec.shape()))) return {};
  return WrongMap(spec, wrong).figure(name);
}

}  // namespace tilecheck
