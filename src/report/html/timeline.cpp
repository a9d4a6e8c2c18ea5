#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/terminal.hpp"
#include "neuron/kernel/text.hpp"
#include "report/html/sections.hpp"

namespace tilecheck {
namespace {

constexpr size_t kInstructionsDrawn = 14;

// In pixels.
constexpr double kLaneLeft = 64;
constexpr double kLaneHeight = 40;
constexpr double kBarHeight = 20;
constexpr double kLaneWidth = 700;
constexpr double kTimeLabelWidth = 48;

class RaceTimeline {
 public:
  RaceTimeline(const loops::LoopKernel& kernel, const loops::Collision& race)
      : kernel_(kernel), race_(race), shown_(nearest()) {
    std::set<double> moments;
    std::set<size_t> streams;
    for (const int32_t at : shown_) {
      moments.insert({race.times[at].begin, race.times[at].end});
      streams.insert(race.program[at].stream);
    }
    moments_.assign(moments.begin(), moments.end());
    lanes_.assign(streams.begin(), streams.end());
  }

  Html figure() const {
    Html shapes = time_axis() + lanes();
    for (const int32_t at : shown_) shapes += waits(at);
    for (const int32_t at : shown_) shapes += bar(at);
    const bool is_race = race_.finding.kind == FindingKind::race;
    if (is_race) shapes += arrow("missing-wait", race_.pair.first, race_.pair.second);
    const Html keys = legend_entry("wrong", is_race ? "the two that race" : "the two that meet") +
                      legend_entry("work", "others") + legend_entry("wait", "a semaphore wait") +
                      (is_race ? legend_entry("missing-wait", "the wait that is missing") : Html());
    return Html(
        "<figure class='timeline'><figcaption>{}</figcaption>\n{}<p>{}</p>{}<p class='aside'>Times "
        "are modelled, not measured, with the stalls that seed {} chooses. Events are evenly "
        "spaced, not to scale. These are {} of {}.</p></figure>\n",
        headline(),
        svg(kLaneLeft + kLaneWidth + kTimeLabelWidth, bottom() + 22, "The engines' timeline",
            shapes),
        keys, listing(), race_.seed, shown_.size(),
        counted(std::ssize(race_.program), "instruction"));
  }

 private:
  bool is_marked(int32_t at) const { return at == race_.pair.first || at == race_.pair.second; }
  bool is_shown(int32_t at) const { return std::ranges::count(shown_, at) > 0; }

  /// The two, and those that begin nearest to them, in the order of the program.
  std::vector<int32_t> nearest() const {
    const auto distance = [&](int32_t at) {
      const auto from = [&](int32_t it) {
        return std::abs(race_.times[at].begin - race_.times[it].begin);
      };
      return std::pair(
          is_marked(at) ? -1 : std::min(from(race_.pair.first), from(race_.pair.second)), at);
    };
    std::vector<int32_t> all(race_.program.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(all, {}, distance);
    all.resize(std::min(all.size(), kInstructionsDrawn));
    std::ranges::sort(all);
    return all;
  }

  /// One stall would squeeze the rest of a true scale.
  double x_of(double time) const {
    const auto place = std::ranges::lower_bound(moments_, time) - moments_.begin();
    return kLaneLeft + kLaneWidth * static_cast<double>(place) /
                           static_cast<double>(std::max<size_t>(moments_.size() - 1, 1));
  }
  double lane_middle(size_t stream) const {
    const auto lane = std::ranges::find(lanes_, stream) - lanes_.begin();
    return (static_cast<double>(lane) + 0.5) * kLaneHeight;
  }
  double bottom() const { return static_cast<double>(lanes_.size()) * kLaneHeight; }

  std::string tag(int32_t at) const {
    if (is_marked(at)) return at == race_.pair.first ? "A" : "B";
    return std::to_string(at);
  }
  std::string name(int32_t at) const {
    const loops::Instruction& it = race_.program[at];
    return loops::instance_name(it.instance, kernel_) + (it.is_deleted ? ", optimised away" : "");
  }

  Html headline() const {
    if (race_.finding.kind != FindingKind::race) {
      return Html("<b>A</b> writes another tile over what <b>B</b> reads of {}.",
                  race_.finding.buffer);
    }
    const bool overtakes = race_.times[race_.pair.second].begin < race_.times[race_.pair.first].end;
    const std::string& order = race_.finding.detail;
    return Html(
        "<b>B</b> {} what <b>A</b> {}, and nothing makes it wait. {}",
        order.starts_with("read") ? "reads" : "writes",
        order.ends_with("read") ? "reads" : "writes",
        overtakes ? "Here it begins before A has ended." : "Here it is late enough, by luck.");
  }

  Html time_axis() const {
    Html shapes("<text class='end' x='{:g}' y='{:g}'>\u00B5s</text>", kLaneLeft - 26,
                bottom() + 15);
    double free_from = 0;
    for (const double time : moments_) {
      const double x = x_of(time);
      if (x < free_from) continue;
      shapes += Html(
          "<path class='rule' d='M{0:.1f} 0V{1:g}'/>"
          "<text class='middle' x='{0:.1f}' y='{2:g}'>{3:.2f}</text>\n",
          x, bottom(), bottom() + 15, time);
      free_from = x + kTimeLabelWidth;
    }
    return shapes;
  }

  Html lanes() const {
    Html shapes;
    for (const size_t stream : lanes_) {
      shapes += Html(
          "<path class='rule' d='M{0:g} {1:g}h{2:g}'/>"
          "<text class='lane end' x='{3:g}' y='{4:g}'>{5}</text>\n",
          kLaneLeft, lane_middle(stream), kLaneWidth, kLaneLeft - 8, lane_middle(stream) + 4,
          loops::stream_name(stream));
    }
    return shapes;
  }

  Html bar(int32_t at) const {
    const double left = x_of(race_.times[at].begin);
    const double width = std::max(x_of(race_.times[at].end) - left, 2.0);
    const double middle = lane_middle(race_.program[at].stream);
    return Html(
        "<g class='{}'><title>{}</title><rect x='{:.1f}' y='{:g}' width='{:.1f}' height='{:g}' "
        "rx='3'/><text class='middle' x='{:.1f}' y='{:g}'>{}</text></g>\n",
        is_marked(at) ? "bar racing" : "bar", name(at), left, middle - kBarHeight / 2, width,
        kBarHeight, left + width / 2, middle + 4, tag(at));
  }

  /// From the end of one instruction to a dot at the beginning of another.
  Html arrow(std::string_view kind, int32_t from, int32_t to) const {
    const double from_y = lane_middle(race_.program[from].stream);
    const double to_y = lane_middle(race_.program[to].stream);
    const double edge = (to_y > from_y ? 1 : -1) * kBarHeight / 2;
    return Html(
        "<path class='{0}' d='M{1:.1f} {2:g}L{3:.1f} {4:g}'/>"
        "<circle class='{0}' cx='{3:.1f}' cy='{4:g}' r='2'/>\n",
        kind, x_of(race_.times[from].end), from_y + edge, x_of(race_.times[to].begin), to_y - edge);
  }

  Html waits(int32_t at) const {
    Html shapes;
    for (const int32_t earlier : race_.program[at].waits) {
      if (is_shown(earlier)) shapes += arrow("wait", earlier, at);
    }
    return shapes;
  }

  Html listing() const {
    Html rows;
    for (const int32_t at : shown_) {
      std::vector<std::string> awaited;
      for (const int32_t earlier : race_.program[at].waits) {
        if (earlier != loops::kNone) awaited.push_back(tag(earlier));
      }
      rows += Html(
          "<tr class='{}'><td>{}</td><td>{}</td><td>{}</td><td>{:.2f} to {:.2f}</td><td>{}</td>"
          "</tr>\n",
          is_marked(at) ? "racing" : "", tag(at), loops::stream_name(race_.program[at].stream),
          name(at), race_.times[at].begin, race_.times[at].end,
          fmt::to_string(fmt::join(awaited, ", ")));
    }
    return scrolling_table("instructions",
                           Html("<th></th><th>on</th><th>instruction, in the order of issue</th>"
                                "<th>modelled \u00B5s</th><th>waits for</th>"),
                           rows);
  }

  const loops::LoopKernel& kernel_;
  const loops::Collision& race_;
  std::vector<int32_t> shown_;
  std::vector<double> moments_;
  std::vector<size_t> lanes_;
};

}  // namespace

Html race_timeline(const loops::LoopKernel& kernel, const loops::Collision& race) {
  return RaceTimeline(kernel, race).figure();
}

}  // namespace tilecheck
