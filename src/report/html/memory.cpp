#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/terminal.hpp"
#include "report/html/padded_rows.hpp"
#include "report/html/sections.hpp"

namespace tilecheck {
namespace {

constexpr size_t kTensorsDrawn = 4;
constexpr size_t kCoreGroupsListed = 5;
constexpr size_t kCoresNamed = 3;
constexpr int64_t kMostPagesCounted = 1 << 22;

/// What a bank's bytes are for.
enum ByteUse : uint8_t { kPayload, kTilePadding, kAlignmentPadding, kUnusedRoom };
using BankBytes = std::array<int64_t, 4>;
constexpr std::array kByteStyles{"payload", "tile-padding", "alignment", "unused"};
constexpr std::array kByteMeanings{"payload", "tile padding", "alignment", "unused room"};

/// For every bank, as the allocator takes the same from each.
std::vector<BankBytes> bytes_by_bank(const TensorSpec& spec, const Chip& chip) {
  const TensorSizes& sizes = spec.sizes();
  const Size2 page = sizes.page_shape;
  const PaddedRows padded(spec);
  std::vector<int64_t> pages(chip.bank_count(spec.buffer_type()));
  std::vector<int64_t> elements(pages.size());
  for (int64_t row = 0; row < spec.page_grid().height; ++row) {
    for (int64_t col = 0; col < spec.page_grid().width; ++col) {
      const int64_t bank = spec.locate_page(row, col).bank;
      const Rect stored{row * page.height, page.height, col * page.width, page.width};
      ++pages.at(bank);
      elements.at(bank) += padded.logical(stored, spec.cols()).area();
    }
  }
  std::vector<BankBytes> banks(pages.size());
  for (size_t bank = 0; bank < banks.size(); ++bank) {
    BankBytes& bytes = banks[bank];
    if (pages[bank] > 0) {
      bytes[kPayload] =
          bytes_for(spec.dtype(), elements[bank]) + pages[bank] * spec.exponent_bytes();
      if (spec.type().tiled())
        bytes[kTilePadding] = pages[bank] * sizes.page_bytes - bytes[kPayload];
      bytes[kAlignmentPadding] = pages[bank] * (sizes.aligned_page_bytes - sizes.page_bytes) +
                                 sizes.reserved_bytes_per_bank - sizes.bytes_per_bank;
    }
    bytes[kUnusedRoom] = sizes.reserved_bytes_per_bank - std::reduce(bytes.begin(), bytes.end());
  }
  return banks;
}

class BankFigure {
 public:
  BankFigure(const TensorSpec& spec, const Chip& chip)
      : spec_(spec),
        chip_(chip),
        grid_(chip.bank_grid(spec.buffer_type())),
        banks_(bytes_by_bank(spec, chip)) {}

  Html html() const {
    return Html("<div class='beside'>{}{}</div><p class='aside'>{}</p>", grid(), groups(),
                remarks());
  }

 private:
  bool in_l1() const { return spec_.buffer_type() == BufferType::l1; }
  int64_t reserved() const { return spec_.sizes().reserved_bytes_per_bank; }
  bool is_idle(const BankBytes& bytes) const { return bytes[kUnusedRoom] == reserved(); }
  Core core_of(int64_t bank) const { return {bank % grid_.x, bank / grid_.x}; }

  /// A stacked bar.
  Html bar(const BankBytes& bytes, double x, double y, double width, double height) const {
    Html shapes;
    for (size_t use = 0; use < bytes.size(); ++use) {
      if (bytes[use] == 0) continue;
      const double part = width * static_cast<double>(bytes[use]) / static_cast<double>(reserved());
      shapes += Html("<rect class='{}' x='{:.2f}' y='{:g}' width='{:.2f}' height='{:g}'/>",
                     kByteStyles[use], x, y, part, height);
      x += part;
    }
    return shapes;
  }

  Html grid() const {
    constexpr int64_t kMargin = 18;
    const int64_t width = std::clamp<int64_t>(288 / grid_.x, 18, 36);
    const int64_t height = in_l1() ? 16 : 28;
    Html shapes;
    for (int64_t x = 0; x < grid_.x; ++x)
      shapes += Html("<text x='{}' y='12'>{}</text>", kMargin + x * width, x);
    for (int64_t y = 0; in_l1() && y < grid_.y; ++y)
      shapes += Html("<text class='end' x='14' y='{}'>{}</text>", kMargin + y * height + 11, y);
    for (int64_t bank = 0; bank < std::ssize(banks_); ++bank) {
      const Core core = core_of(bank);
      const BankBytes& bytes = banks_[bank];
      const Html cell =
          bar(bytes, kMargin + core.x * width, kMargin + core.y * height, width - 3, height - 3);
      shapes += is_idle(bytes) ? Html("<g class='idle'>{}</g>", cell)
                               : Html("\n<g><title>{}</title>{}</g>", tooltip(bank), cell);
    }
    return svg(kMargin + grid_.x * width, kMargin + grid_.y * height,
               in_l1() ? "The L1 of each core" : "Each bank of DRAM", shapes);
  }

  std::string tooltip(int64_t bank) const {
    std::vector<std::string> parts;
    for (size_t use = 0; use < kByteMeanings.size(); ++use) {
      if (banks_[bank][use] > 0)
        parts.push_back(fmt::format("{} {}", kByteMeanings[use], grouped(banks_[bank][use])));
    }
    return fmt::format("{}: {}", to_text(spec_.buffer_type(), core_of(bank)),
                       fmt::join(parts, ", "));
  }

  std::string group_name(const std::vector<int64_t>& banks) const {
    if (banks.size() > kCoresNamed) return counted(std::ssize(banks), in_l1() ? "core" : "bank");
    std::vector<std::string> names;
    for (const int64_t bank : banks) {
      const Core core = core_of(bank);
      names.push_back(in_l1() ? fmt::format("({}, {})", core.x, core.y) : std::to_string(bank));
    }
    return fmt::format("{}{}", in_l1() ? "" : "bank ", fmt::join(names, ", "));
  }

  /// A row for each set of banks that are filled alike, the fullest first.
  Html groups() const {
    std::map<BankBytes, std::vector<int64_t>, std::greater<>> alike;
    for (int64_t bank = 0; bank < std::ssize(banks_); ++bank) alike[banks_[bank]].push_back(bank);
    Html heading("<th>bytes on each of</th><th></th>");
    for (size_t use = 0; use < kByteStyles.size(); ++use)
      heading += Html("<th>{}</th>", legend_entry(kByteStyles[use], kByteMeanings[use]));
    Html rows;
    size_t listed = 0;
    for (const auto& [bytes, banks] : alike) {
      if (listed++ == kCoreGroupsListed) {
        rows += Html("<tr><td colspan='6'>and others; point at one for its bytes</td></tr>");
        break;
      }
      Html cells("<td>{}</td><td><svg aria-hidden='true' width='100' height='12'>{}</svg></td>",
                 group_name(banks), bar(bytes, 0, 0, 100, 12));
      for (const int64_t count : bytes) cells += Html("<td>{}</td>", grouped(count));
      rows += Html("<tr>{}</tr>\n", cells);
    }
    return scrolling_table("numbers", heading, rows);
  }

  std::string remarks() const {
    const TensorSizes& sizes = spec_.sizes();
    return fmt::format("{} of {} bytes, {} apart. Every {} reserves {} bytes{}.",
                       counted(sizes.num_pages, "page"), grouped(sizes.page_bytes),
                       grouped(sizes.aligned_page_bytes), in_l1() ? "core" : "bank",
                       grouped(reserved()), in_l1() ? " of its " + grouped(chip_.l1_bytes) : "");
  }

  const TensorSpec& spec_;
  const Chip& chip_;
  Core grid_;
  std::vector<BankBytes> banks_;
};

Html tensor_figure(const PlannedTensor& tensor, const Chip& chip) {
  const TensorSpec spec(tensor.type, chip);
  const int64_t pages = spec.sizes().num_pages;
  Html body("<p class='aside'>It has {}.</p>",
            pages == 0 ? "no pages" : "too many pages to draw; `tilecheck explain` has its sizes");
  if (pages > 0 && pages <= kMostPagesCounted) body = BankFigure(spec, chip).html();
  return Html("<figure class='memory'><figcaption><b>{}</b> {}</figcaption>\n{}</figure>\n",
              tensor.name, to_text(tensor.type), body);
}

/// The step's result and inputs, and then whatever else is in L1.
std::vector<TensorId> tensors_around(const OpCase& test_case, const Plan& plan, size_t step) {
  std::vector<bool> left_out(plan.tensors.size());
  std::vector<TensorId> ids;
  const auto add = [&](TensorId id) {
    if (!left_out[id] && !plan.tensors[id].on_host) ids.push_back(id);
    left_out[id] = true;
  };
  for (const TensorId id : plan.steps[step].results) add(id);
  for (const TensorId id : plan.steps[step].inputs) add(id);
  for (size_t earlier = 0; earlier < step; ++earlier) {
    if (test_case.steps[earlier].op != Op::deallocate) continue;
    for (const TensorId id : plan.steps[earlier].inputs) left_out[id] = true;
  }
  for (TensorId id = 0; id < plan.tensors.size() && plan.tensors[id].origin <= step; ++id) {
    if (plan.type(id).memory.buffer_type == BufferType::l1) add(id);
  }
  return ids;
}

}  // namespace

Html memory_figures(const OpCase& test_case, const Plan& plan, std::optional<size_t> step) {
  if (plan.tensors.empty()) return {};
  if (!step || *step >= plan.steps.size()) step = plan.tensors.back().origin;
  std::vector<TensorId> ids = tensors_around(test_case, plan, *step);
  const auto more = static_cast<int64_t>(ids.size() - std::min(ids.size(), kTensorsDrawn));
  ids.resize(ids.size() - more);
  std::ranges::sort(ids);
  Html figures;
  for (const TensorId id : ids) figures += tensor_figure(plan.tensors[id], plan.chip);
  if (more > 0) {
    figures += Html("<p class='aside'><code>tilecheck explain</code> has {}.</p>",
                    counted(more, "more tensor"));
  }
  return figures;
}

}  // namespace tilecheck
